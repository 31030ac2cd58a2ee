"""Runs a command that has `--mpi`: rank 0 does all of it, and the others compute their cells."""

import signal
from collections.abc import Callable

from dfc.util.mpi.communicator import world
from dfc.util.mpi.signals import STOPPING
from dfc.util.mpi.team import Team, on_rank_zero


def on_all_ranks(command: Callable[[], None]) -> str | int | None:
    """Gives this rank's exit status. The others' is 0, so that mpiexec gives that of rank 0."""

    def status(team: Team) -> str | int | None:
        try:
            command()
        except SystemExit as exit:
            return exit.code
        return 0

    comm = world()
    for number in STOPPING:  # a rank that a signal killed could not hand over its states
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    return on_rank_zero(comm, status, for_others=lambda status: 0)
