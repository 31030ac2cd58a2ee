"""The testbench that each design's folder has, run as a user would run it."""

import re
import subprocess
import sys

import pytest

import dfc
from tests.backends.verilog.kernels import awkward, design_of, plus
from tests.designs import SMALL, leaky_cell, small_design

slow = pytest.mark.slow


def run_pytest(folder, cwd):
    command = [sys.executable, "-m", "pytest", "-s", folder]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(small_design, id="cable"),
        pytest.param(lambda: dfc.compile(leaky_cell(), **SMALL), id="clamped cell", marks=slow),
        pytest.param(lambda: design_of(awkward, "class"), id="kernel", marks=slow),
    ],
)
def test_it_passes_from_another_folder_and_leaves_nothing(make, tmp_path):
    folder = make().save(tmp_path / "my designs" / "one")
    before = sorted(tmp_path.rglob("*"))
    done = run_pytest(folder.relative_to(tmp_path), tmp_path)
    assert done.returncode == 0, done.stdout
    assert "TESTS=2 PASS=2" in done.stdout
    assert sorted(tmp_path.rglob("*")) == before


@slow
def test_it_fails_when_the_folders_verilog_is_wrong(tmp_path):
    path = design_of(plus).save(tmp_path) / "design.v"
    text, count = re.subn(r"= x_s1 \+", "= x_s1 -", path.read_text())
    assert count == 1
    path.write_text(text)
    done = run_pytest(".", tmp_path)
    assert done.returncode == 1
    assert re.search(r"AssertionError: matches_golden.*token \d+ of 'y'", done.stdout)
