"""A divided run against the same run on one engine: every byte of the saved result."""

import json

import pytest

from tests.cardiac.sim.engines.divided.cases import CASES
from tests.ranks import on_ranks

STOPPED = {"overflow", "divergence"}


@pytest.mark.parametrize(
    "selection",
    [
        "quick",
        pytest.param("formats", marks=pytest.mark.ci),
        pytest.param("all", marks=pytest.mark.slow),
    ],
)
def test_the_result_is_that_of_one_engine(selection, tmp_path):
    file = tmp_path / "found.json"
    done = on_ranks(4, "-m", "tests.cardiac.sim.engines.divided.cases", file, selection)
    assert done.returncode == 0, done.stderr
    found = json.loads(file.read_text())
    runs = [(name, run) for name, some in found.items() for run in some]
    assert [(name, run["run"], run["differing"]) for name, run in runs if run["differing"]] == []
    assert {name for name, run in runs if run["error"]} == STOPPED & found.keys() != set()
    assert len(found) > len(CASES) / 2 and max(run["blocks"] for _, run in runs) >= 3
    assert all("dfc/compressed/points" in run["members"] for _, run in runs)
