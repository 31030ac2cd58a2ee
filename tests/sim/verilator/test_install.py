import os

from dfc.sim.verilator.install import OLDEST, find_verilator


def put_on_path(version, folder, monkeypatch):
    script = folder / "verilator"
    script.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "Verilator {version} rev" || echo "{folder}"\n'
    )
    script.chmod(0o755)
    (folder / "include").mkdir()
    (folder / "include" / "verilated.mk").write_text("CXX = ccache clang++\n")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_a_new_verilator_on_the_path_is_used(tmp_path, monkeypatch):
    put_on_path("5.036", tmp_path, monkeypatch)
    found = find_verilator()
    assert (found.executable, found.compiler) == (tmp_path / "verilator", ("ccache", "clang++"))


def test_an_old_one_is_passed_over(tmp_path, monkeypatch):
    put_on_path("5.006", tmp_path, monkeypatch)
    found = find_verilator()
    assert found.executable.parent != tmp_path and found.version >= OLDEST
