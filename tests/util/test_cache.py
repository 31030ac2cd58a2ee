import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dfc.tools.cli import main
from dfc.util.cache import build_once, cached_build, cached_json, read_json
from dfc.util.errors import ToolError
from dfc.util.files import cache_folder

SLOW_BUILD = """
import time
from dfc.util.cache import cached_build

def build(folder):
    print("built", end=" ")
    (folder / "result").write_text("half")
    time.sleep(1)
    (folder / "result").write_text("whole")

print((cached_build("things", ["key"], "Building", build) / "result").read_text())
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DFC_CACHE", str(tmp_path / "cache"))


def test_two_processes_share_one_build():
    command = [sys.executable, "-c", SLOW_BUILD]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(process.communicate()[0] for process in both) == ["built whole\n", "whole\n"]


def test_an_interrupted_build_is_begun_again():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_build("things", ["key"], "Building", interrupted)
    folder = cached_build("things", ["key"], "Building", lambda folder: (folder / "all").touch())
    assert (folder / "all").exists() and not (folder / "half").exists()
    assert cached_build("things", ["key"], "Building", interrupted) == folder
    assert cached_build("things", ["k", "ey"], "Building", lambda folder: None) != folder


@pytest.mark.parametrize("damage", [lambda file: file.write_text(""), lambda file: file.unlink()])
def test_damaged_data_is_made_again(damage):
    assert [cached_json("things", ["key"], "Making", make) for make in (list, dict)] == [[], []]
    (file,) = cache_folder().glob("things/*/*.json")
    damage(file)
    with pytest.raises(ToolError, match="dfc cache --clear"):
        read_json(file)
    assert cached_json("things", ["key"], "Making", dict) == {}


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(ToolError, match="set DFC_CACHE"):
        cached_build("things", ["key"], "Building", lambda folder: None)


def cache_command(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(["cache", *words])
    return stop.value.code, "".join(capsys.readouterr())


def fill(folder):
    (folder / "result").write_bytes(bytes(1_500_000))


def test_the_cache_shows_its_size_and_is_cleared(tmp_path, capsys):
    assert cache_command(capsys) == (0, f"dfc keeps 0.0 MB in {tmp_path / 'cache'}\n")
    things = [cached_build("things", [key], "Building", fill) for key in "ab"]
    tool = build_once(tmp_path / "cache/verilator-1.0", "Installing", fill)
    with pytest.raises(ZeroDivisionError):
        cached_build("things", ["half"], "Building", lambda folder: 1 / 0)
    said = " ".join(cache_command(capsys)[1].split())
    assert "keeps 4.5 MB" in said and "things 3.0 MB in 3 tools 1.5 MB in 1" in said
    assert cache_command(capsys, "--tools")[0] == 2

    assert cache_command(capsys, "--clear")[1].startswith("Entries deleted: 3.\ndfc keeps 1.5 MB")
    assert tool.exists() and not any(folder.exists() for folder in things)
    assert (cached_build("things", ["a"], "Building", fill) / "result").exists()
    assert "keeps 0.0 MB" in cache_command(capsys, "--clear", "--tools")[1] and not tool.exists()


def test_clearing_leaves_what_is_not_dfcs(tmp_path, capsys):
    own = cached_build("routes", ["key"], "Building", fill)
    names = ["a.txt", "routes/a.gpx", f"routes/{'0' * 32}/a", "verilator-5.052/a", "b/c/.whole"]
    others = [*(tmp_path / "cache" / name for name in names), tmp_path / "outside/.whole"]
    for file in others:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    for link in (own / "link", own.with_name("1" * 32)):
        link.symlink_to(tmp_path / "outside")
    assert "deleted: 1." in cache_command(capsys, "--clear", "--tools")[1]
    assert not own.exists() and all(file.exists() for file in others)


def test_clearing_leaves_what_is_being_built(capsys):
    def build(folder):
        fill(folder)
        with ThreadPoolExecutor(1) as other:
            assert "Being built: 1" in other.submit(cache_command, capsys, "--clear").result()[1]

    assert (cached_build("things", ["key"], "Building", build) / "result").exists()


def test_a_tilde_in_the_variable_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DFC_CACHE", "~/é 1")
    assert cache_folder() == tmp_path / "é 1"
