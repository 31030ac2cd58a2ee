"""Finds and checks an MPI communicator, and waits for its messages."""

import os
import time
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from dfc.util.errors import DfcError, ToolError, missing_extra

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Communicator: TypeAlias = "Intracomm"

SPIN_SECONDS = 0.0002  # of a wait, before it starts to sleep
SLEEP_SHARE = 1 / 16  # of the time waited so far, so that sleeping lengthens a wait by no more
LONGEST_SLEEP = 0.02
POLLS_A_TURN = 16  # before a spinning wait offers its core to another process
LAUNCHED_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # set by MPICH's mpiexec, and Open MPI's


def mpi() -> ModuleType:
    """The module `mpi4py.MPI`. Importing it starts MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):  # the second, if it finds no MPI library
        raise missing_extra("A run on several ranks needs mpi4py and MPI.", "mpi") from None
    return MPI


def world() -> Communicator:
    """All the ranks that were started together."""
    comm: Communicator = mpi().COMM_WORLD
    if comm.size == 1 and any(os.environ.get(name, "1") != "1" for name in LAUNCHED_SIZES):
        raise ToolError(
            f"This mpiexec is not that of {mpi().get_vendor()[0]}, which mpi4py uses, so each "
            "process would do the whole run alone. Use that library's own mpiexec."
        )
    return comm


def checked(comm: object) -> Communicator:
    """The option `comm`, if it is a communicator that this process is in."""
    if not isinstance(comm, mpi().Intracomm) or comm == mpi().COMM_NULL:
        raise DfcError(
            "comm must be an mpi4py communicator that holds this process, such as "
            f"MPI.COMM_WORLD, not {comm!r}."
        )
    found: Communicator = comm
    return found


def spin_until(done: Callable[[], bool]) -> None:
    """Polls with no sleep, for a transfer. MPI may move only a few kilobytes at each poll."""
    while not any(done() for _ in range(POLLS_A_TURN)):
        os.sched_yield()


def wait_until(done: Callable[[], bool]) -> None:
    """Polls while no data is under way. MPI's own waits would hold a core, and block signals."""
    began = time.monotonic()
    while not done():
        waited = time.monotonic() - began
        if waited < SPIN_SECONDS:
            os.sched_yield()
        else:
            time.sleep(min(waited * SLEEP_SHARE, LONGEST_SLEEP))
