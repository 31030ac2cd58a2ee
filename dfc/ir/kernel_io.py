"""What an engine is given to run a kernel once, and what it gives back: patterns, by label."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from dfc.ir.values import Patterns
from dfc.util.errors import BoardError, KernelError


@dataclass(frozen=True)
class Wanted:
    """The only fields of an output's first tokens that will be looked at.

    An engine with a slow link may give zeros for the others.
    """

    tokens: int  # how many; a multiple of the length of `fields`
    fields: Sequence[Sequence[int]]  # of one token after another, round and round


@dataclass(frozen=True)
class KernelInputs:
    """All that one run of a kernel needs. The caller has checked that it is whole and in range."""

    streams: Mapping[str, Sequence[Patterns]]  # one array for each field
    scalars: Mapping[str, int] = field(default_factory=dict)  # with the lengths that the host sets
    memories: Mapping[str, Patterns] = field(default_factory=dict)  # from address 0 on
    ticks: int | None = None  # the run also ends when an enabled input has no token left
    # Without `ticks`, a run that goes this long taking no token will never end: a KernelError.
    idle_timeout_ticks: int = 1 << 24
    wanted: Mapping[str, Wanted] = field(default_factory=dict)  # by output
    # A run that needs what the one before left in the core gives the status that that one ended
    # with. An engine whose core shows another raises `StateLostError`, and starts nothing.
    follows: Mapping[str, int] = field(default_factory=dict)
    computes: bool = True  # a run that only loads or reads the core is not slowed by its link


@dataclass(frozen=True)
class Forecast:
    """A run of a kernel with what will come of it, from which its time is predicted."""

    inputs: KernelInputs
    ticks: int
    given: Mapping[str, int]  # each output's tokens, but for those in `last`
    bursts: int = 0  # in which those come, stalling the kernel; 0 if they are spread evenly
    first: Collection[str] = ()  # the inputs whose tokens are all taken at the start
    last: Mapping[str, int] = field(default_factory=dict)  # the tokens that come at the end


@dataclass(frozen=True)
class KernelOutputs:
    """All that one run of a kernel gives."""

    streams: Mapping[str, Sequence[Patterns]]
    status: Mapping[str, int]
    ticks: int  # how many the run had
    taken: Mapping[str, int]  # tokens from each input, in those ticks
    clocks: int | None = None  # from start to done, where the engine has a clock
    dropped: int = 0  # the samples that a run in real time had no room for


KernelEngine = Callable[[KernelInputs], KernelOutputs]


class StateLostError(BoardError):
    """A core that was reset, loaded again or used by another run, since the run to be followed."""


def idle_timeout_error(inputs: KernelInputs) -> KernelError:
    """The error for a run that has taken no token for its `idle_timeout_ticks`."""
    return KernelError(
        f"The kernel has taken no token for {inputs.idle_timeout_ticks} ticks, so its run will "
        "never end. Give the number of ticks."
    )
