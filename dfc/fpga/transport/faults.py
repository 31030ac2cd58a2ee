"""What can be wrong between a host and a core on a board."""

from dataclasses import dataclass
from enum import Enum, auto

from dfc.util.errors import BoardError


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


class FaultError(BoardError):
    """An error whose cause a connection already knows."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.fault = Fault(cause, message)

    def __reduce__(self) -> tuple[type, tuple[Cause, str]]:
        return type(self), (self.fault.cause, self.fault.message)
