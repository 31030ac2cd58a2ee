"""Small programs for test_team.py. The argument names one, which every rank runs."""

import os
import signal
import sys
import time
from functools import partial

import dfc
from dfc.util.errors import ToolError, warn
from dfc.util.mpi.communicator import world
from dfc.util.mpi.exchange import Exchange
from dfc.util.mpi.team import on_rank_zero
from dfc.util.threads import thread_limit

comm = world()


def everywhere(action, team):
    values = []
    team.ask(lambda rank: action, lambda rank, value: values.append(value))
    return values


def describe(rank):
    warn("Said once.")
    return rank.comm.rank, rank.on_node, thread_limit()


def fail(error, rank):
    if rank.comm.rank > 0:
        raise error


def signal_one(rank):
    if rank.comm.rank == 1:
        os.kill(os.getpid(), signal.SIGINT)


def caught(program):
    """What the program gives or raises on each rank."""
    try:
        found = on_rank_zero(comm, program, lambda value: "for others")
    except (dfc.DfcError, KeyboardInterrupt) as error:
        found = f"{type(error).__name__}: {error}"
    return comm.gather(found)


def survives():
    """One failure after another, each of which leaves the ranks fit for the next call."""

    def interrupted(team):
        try:
            everywhere(signal_one, team)
        except KeyboardInterrupt:
            return len(everywhere(signal_one, team))  # a second one must not lose the first's work

    mine = comm.irecv(source=0) if comm.rank else None
    found = {
        "values": caught(partial(everywhere, describe)),
        "mendable": caught(partial(everywhere, partial(fail, ToolError("No driver.")))),
        "other": caught(partial(everywhere, partial(fail, MemoryError("Full.")))),
        "signal": caught(partial(everywhere, signal_one)),
        "two signals": caught(interrupted),
        "nested": caught(lambda team: on_rank_zero(comm, lambda inner: inner is team)),
    }
    for rank in range(1, comm.size) if comm.rank == 0 else ():
        comm.send("the user's own", rank)
    found["messages"] = comm.gather(mine and mine.wait())
    if comm.rank == 0:
        print(found)


SLEEPS = []  # the times at which this rank began one


def late_exchange(rank):
    """Rank 0 is late for a large halo, and then for a large reply. It gives the time of that."""
    sleep, other = time.sleep, {1 - rank.comm.rank: 1 << 18}
    exchange = Exchange(rank.comm, other, other)
    if rank.comm.rank:
        time.sleep = lambda seconds: (SLEEPS.append(time.monotonic()), sleep(seconds))
    else:
        sleep(0.05)
    exchange.begin(stop=False)
    exchange.send()
    exchange.finish()
    if rank.comm.rank:
        return bytes(1 << 22)
    sleep(0.05)
    return time.monotonic()


def transfers():
    """Prints how often rank 1 slept with a message under way, and whether it did once idle."""

    def program(team):
        taken = everywhere(late_exchange, team)[0]
        time.sleep(0.2)
        return taken

    taken = on_rank_zero(comm, program)
    if comm.rank:
        print(sum(x < taken for x in SLEEPS), bool(SLEEPS))


def uncaught():
    on_rank_zero(comm, partial(everywhere, partial(fail, ToolError("No driver."))))


def between_calls():
    on_rank_zero(comm, lambda team: None)
    if comm.rank == 1:
        time.sleep(0.1)
        raise ValueError("The user's mistake.")
    on_rank_zero(comm, lambda team: None)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
