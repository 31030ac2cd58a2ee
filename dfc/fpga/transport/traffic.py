"""What a run asks of a transport, from which its time is predicted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stretch:
    """A part of a run in which the core works while tokens travel."""

    seconds: float  # that the core and the record queues would take with an instant link
    fed: float = 0  # bytes towards the core
    given: float = 0  # bytes from it
    bursts: int = 0  # in which those come, with none in between; 0 if they are spread evenly
    draining: float = 0  # the part of `seconds` that is within those bursts

    def lasts(self, carrying: float, buffered: float) -> float:
        """Its length on a link that takes `carrying` seconds over its bytes.

        The board can hold `buffered` seconds' worth. The rest of each burst stalls the core.
        """
        stalled = carrying - self.bursts * buffered - self.draining if self.bursts else 0
        return max(carrying, self.seconds + max(stalled, 0))


@dataclass(frozen=True)
class Traffic:
    """One run of a core, from connecting to reading its last register."""

    writes: int  # words, to the core and to the record queues
    reads: int  # words
    requests: int  # calls of `Connection.read` and `Connection.counts` that those are in
    stretches: tuple[Stretch, ...]  # one after another
