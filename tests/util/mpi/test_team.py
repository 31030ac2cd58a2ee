import ast
import os
import sys

import pytest

from dfc.util.errors import DfcError, ToolError
from dfc.util.mpi import communicator
from dfc.util.threads import fair_share, usable_cores
from tests.ranks import on_ranks

PROGRAMS = ("-m", "tests.util.mpi.programs")


def test_values_errors_and_signals_reach_every_rank(monkeypatch):
    monkeypatch.delenv("DFC_THREADS", raising=False)
    done = on_ranks(3, *PROGRAMS, "survives")
    assert done.returncode == 0, done.stderr
    share, others = max(len(usable_cores()) // 3, 1), ["for others"] * 2
    assert ast.literal_eval(done.stdout) == {
        "values": [[(rank, rank, share) for rank in range(3)], *others],
        "mendable": ["ToolError: On rank 1: No driver."] * 3,
        "other": ["DfcError: Rank 1 failed: MemoryError: Full."] * 3,
        "signal": ["KeyboardInterrupt: "] * 3,
        "two signals": [3, *others],
        "nested": [True, *others],
        "messages": [None, "the user's own", "the user's own"],
    }
    assert done.stderr.count("Said once.") == 1


def test_a_rank_sleeps_only_with_no_message_under_way():
    # Without direct access to the other's memory, MPI moves 8 KiB each time that the sender polls.
    done = on_ranks(2, *PROGRAMS, "transfers")
    assert done.stdout.split() == ["0", "True"], done.stderr


def test_an_uncaught_error_is_printed_once():
    done = on_ranks(3, *PROGRAMS, "uncaught")
    assert done.returncode == 1
    assert done.stderr.count("Traceback") == done.stderr.count("On rank 1: No driver.") == 1


def test_an_error_between_two_calls_ends_the_ranks_that_wait():
    done = on_ranks(2, *PROGRAMS, "between_calls")
    assert done.returncode != 0 and done.stderr.count("ValueError: The user's mistake.") == 1


def test_ranks_share_only_the_cores_that_they_have_in_common(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    assert fair_share([{0, 1, 2, 3}, {4, 5, 6, 7}]) == 4
    assert fair_share([{0, 1, 2, 3}] * 2 + [{4, 5, 6, 7}] * 2) == 2
    assert fair_share([{0, 1, 2, 3}] * 5) == 1


def test_without_mpi4py_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ToolError, match=r"pip install '\.\[mpi\]'"):
        communicator.world()


def test_what_is_no_communicator_is_refused():
    with pytest.raises(DfcError, match=r"such as MPI\.COMM_WORLD, not 4"):
        communicator.checked(4)


def test_another_librarys_launcher_is_refused(monkeypatch):
    communicator.mpi()
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "4")
    with pytest.raises(ToolError, match="each process would do the whole run alone"):
        communicator.world()
