import runpy

import pytest

import dfc
from tests.paths import ROOT

EXAMPLE = ROOT / "examples" / "drug_block.py"


@pytest.mark.slow
def test_a_cell_of_the_design_follows_that_cell_alone_in_float64(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    factors, apd = example["population"](4)
    model = dfc.models.tp06("epi")
    for name, values in factors.items():
        model = model.scaled(name, by=values[2])
    pacing = dfc.Stimulus(52, start=10, duration=1, period=1000)
    alone = dfc.simulate(model, duration=2000, dt=0.02, sample=0.2, stimuli=[pacing])
    assert apd[2] == pytest.approx(dfc.analysis.beats(alone.t, alone.voltage)[1].apd(), rel=0.002)
    assert apd[-1] > apd[0] + 10
    example["draw"](factors, apd, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").stat().st_size > 5000
