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

    @property
    def burst_bytes(self) -> float:
        """The bytes in each burst, or 0 if there are none."""
        return self.given / self.bursts if self.bursts else 0

    def lasts(self, carrying: float, accepting: float) -> float:
        """Its length on a link that takes `carrying` seconds over all its bytes.

        The core stalls for the `accepting` seconds in which the link's buffers take in a burst.
        What is left of the last burst then has to travel.
        """
        if not self.bursts:
            return max(carrying, self.seconds)
        each = max(accepting, self.draining / self.bursts)
        rest = max(carrying / self.bursts - each, 0)
        return max(carrying, self.seconds - self.draining + self.bursts * each + rest)


@dataclass(frozen=True)
class Traffic:
    """One run of a core, from connecting to reading its last register."""

    writes: int  # words, to the core and to the record queues
    reads: int  # words
    requests: int  # calls of `Connection.read` and `Connection.counts` that those are in
    stretches: tuple[Stretch, ...]  # one after another
    clock_hertz: float  # the core's, at which the transport's own logic runs too
