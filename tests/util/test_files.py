"""How a user's file is replaced."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dfc import DfcError
from dfc.util.files import replacing

KILLED = """\
import os, signal, sys
from dfc.util.files import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_file_keeps_its_mode(tmp_path, mode):
    (tmp_path / "a.csv").touch()
    (tmp_path / "a.csv").chmod(mode)
    write(tmp_path / "a.csv", "new")
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == mode


def test_a_new_file_has_the_mode_that_open_gives(tmp_path):
    (tmp_path / "plain").touch()
    write(tmp_path / "a.csv", "new")
    assert (tmp_path / "a.csv").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_is_written_through(tmp_path, dangling):
    (tmp_path / "store").mkdir()
    if not dangling:
        (tmp_path / "store/blob").write_text("old")
    (tmp_path / "a.csv").symlink_to("store/blob")
    with replacing(tmp_path / "a.csv") as draft:
        assert draft.suffix == ".csv"
        draft.write_text("new")
    assert (tmp_path / "a.csv").is_symlink() and (tmp_path / "store/blob").read_text() == "new"
    assert names(tmp_path) == ["a.csv", "store"] and names(tmp_path / "store") == ["blob"]


def test_a_link_to_a_missing_folder_is_an_error(tmp_path):
    (tmp_path / "a.csv").symlink_to("unmounted/a.csv")
    with pytest.raises(DfcError, match=r"Cannot write .*a\.csv: No such file"):
        write(tmp_path / "a.csv", "new")


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.csv")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(pipe, "rows")
        assert reader.read() == "rows" and pipe.is_fifo()


def test_a_failed_write_leaves_only_the_earlier_file(tmp_path):
    write(tmp_path / "a.csv", "old")
    with pytest.raises(DfcError, match="No space"), replacing(tmp_path / "a.csv") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert names(tmp_path) == ["a.csv"] and (tmp_path / "a.csv").read_text() == "old"


def test_the_next_write_clears_up_after_a_killed_one_but_not_after_a_running_one(tmp_path):
    with replacing(tmp_path / "running.csv") as running:
        running.write_text("whole")
        done = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "killed.csv"])
        assert done.returncode == -signal.SIGKILL and list(tmp_path.glob(".*/*/killed.csv"))
        write(tmp_path / "next.csv", "new")
    assert names(tmp_path) == ["next.csv", "running.csv"]


def test_another_machines_draft_is_cleared_once_it_is_old(tmp_path):
    draft = tmp_path / f".dfc-writing-{os.getuid()}" / "00000000-1-x" / "a.csv"
    draft.parent.mkdir(parents=True)
    draft.touch()
    os.utime(draft.parent, (0, 0))
    write(tmp_path / "b.csv", "new")
    assert draft.exists()
    os.utime(draft, (0, 0))
    write(tmp_path / "b.csv", "new")
    assert names(tmp_path) == ["b.csv"]


def test_many_write_to_one_folder_at_once(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: write(tmp_path / f"{n:03}", "text"), range(200)))
    assert names(tmp_path) == [f"{n:03}" for n in range(200)]
