import runpy

import numpy as np
import pytest

import dfc
from tests.paths import ROOT

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "niederer.py"))
pytestmark = pytest.mark.slow


def test_the_coarse_slab_is_within_a_percent_of_the_independent_program(tmp_path, capsys):
    EXAMPLE["main"](["--dx", "0.5", "--picture", str(tmp_path / "plot.png")])
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "float64" in line)
    assert [*map(float, row.split()[1:10])] == pytest.approx(EXAMPLE["EXPECTED"][0.5], rel=0.01)
    assert (tmp_path / "plot.png").stat().st_size > 5000


def test_a_tuned_slab_follows_the_reference_and_its_verilog_matches_golden():
    tissue = EXAMPLE["slab"](dfc.models.tp06("epi"), 0.5)
    design = dfc.compile(tissue, **EXAMPLE["STEPPING"], target="vu9p")
    times = EXAMPLE["nine_points"](EXAMPLE["activation_map"](design.run))
    np.testing.assert_allclose(times, EXAMPLE["EXPECTED"][0.5], rtol=0.01)
    rising = design.run(duration=1.1, sample=None)  # the corner activates at 1.24 ms
    assert design.cosim(duration=0.3, resume=rising) >= 30 * 20 * tissue.grid.cells


def test_the_tuned_fine_slab_is_within_a_percent_of_the_independent_program(shared):
    model = dfc.load(shared / "models" / "files" / "ten_tusscher_model_2006_epi.cellml")
    design = dfc.compile(EXAMPLE["slab"](model, 0.2), **EXAMPLE["STEPPING"], target="vu9p")
    times = EXAMPLE["nine_points"](EXAMPLE["activation_map"](design.run))
    np.testing.assert_allclose(times, EXAMPLE["EXPECTED"][0.2], rtol=0.01)
