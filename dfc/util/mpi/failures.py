"""How an error on one rank reaches the others, and is printed once."""

import sys
import time
import traceback
from dataclasses import dataclass
from functools import cache
from types import TracebackType
from typing import NoReturn

from dfc.util import errors
from dfc.util.errors import DfcError
from dfc.util.mpi.communicator import Communicator, mpi

SHARED = "dfc_shared"  # an attribute of an exception that every rank raises
PRINTING_SECONDS = 0.5  # left to rank 0, since some launchers end all ranks when one fails


@dataclass(frozen=True)
class RankFailure:
    """An exception as plain data, without the result that it may hold."""

    kind: type[BaseException]
    message: str
    details: str = ""  # the traceback of an error that is not the user's to mend

    @staticmethod
    def of(error: BaseException, rank: int | None = None) -> "RankFailure":
        """The failure that stands for an exception. With a `rank`, its message names that."""
        if isinstance(error, KeyboardInterrupt):
            return RankFailure(KeyboardInterrupt, "")
        if isinstance(error, DfcError):
            kind = next(x for x in type(error).__mro__ if x.__module__ == errors.__name__)
            return RankFailure(kind, str(error) if rank is None else f"On rank {rank}: {error}")
        said = "".join(traceback.format_exception_only(error)).strip()
        details = "".join(traceback.format_exception(error))
        return RankFailure(DfcError, f"Rank {rank or 0} failed: {said}", details)

    def error(self) -> BaseException:
        """An exception to raise on this rank."""
        error = self.kind(self.message)
        if self.details:
            error.add_note(self.details)
        return error


def shared(error: BaseException, comm: Communicator) -> BaseException:
    """Marks an exception that all ranks of `comm` raise, so that only its rank 0 prints it."""
    vars(error)[SHARED] = (comm.rank, comm.size)
    return error


@cache
def end_all_on_uncaught_errors() -> None:
    """Makes an exception that ends this rank's program end the others, which may wait for it."""
    from mpi4py.run import set_abort_status

    usual = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        rank, ranks = vars(error).get(SHARED, (0, 1))
        if rank == 0:
            usual(kind, error, trace)
        else:
            time.sleep(PRINTING_SECONDS)
        if ranks < mpi().COMM_WORLD.size:
            set_abort_status(error)

    sys.excepthook = hook


def abort(comm: Communicator) -> NoReturn:
    """Prints the exception in hand and ends every rank. It is for a message that went astray."""
    print(f"Rank {comm.rank} cannot go on:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
    time.sleep(PRINTING_SECONDS)
    comm.Abort(1)
