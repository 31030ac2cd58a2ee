"""What can be wrong between a host and a core on a board."""

from dataclasses import dataclass
from enum import Enum, auto


class Cause(Enum):
    """The faults that a host can tell apart."""

    NO_ADAPTER = auto()
    NO_PERMISSION = auto()
    BUSY = auto()
    NO_ANSWER = auto()  # only the board's LEDs can tell more
    GARBLED = auto()
    ECHO = auto()
    NO_LOCK = auto()
    OTHER_DEVICE = auto()
    OTHER_DESIGN = auto()
    CORE_STOPPED = auto()
    UNRELIABLE = auto()


@dataclass(frozen=True)
class Fault:
    """A cause, with the words that tell a user what was seen and what to do."""

    cause: Cause
    message: str
