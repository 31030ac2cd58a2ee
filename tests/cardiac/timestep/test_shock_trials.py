import pytest

import dfc
from dfc.cardiac.simulation import simulator, stepping_for


def cable(model, amplitude, start=1):
    shock = dfc.Shock(amplitude, duration=0.3, start=start, anode=0, cathode=-1)
    return dfc.Tissue(model, 16, dx=0.25, diffusion=0.124, extracellular=0.446, stimuli=shock)


@pytest.mark.parametrize(
    ("model", "amplitude"),
    [
        (dfc.models.beeler_reuter, 10_000),
        pytest.param(dfc.models.tp06, 20_000, marks=pytest.mark.ci),
    ],
)
def test_the_cells_at_the_electrodes_reach_the_converged_peak(model, amplitude):
    tissue, run = cable(model(), amplitude), {"duration": 3, "probes": [0, 1, 2, 13, 14, 15]}
    usual = dfc.simulate(tissue, **run)
    fine = dfc.simulate(tissue, dt=0.001, method="rush-larsen-2", **run)
    assert usual.voltage.max(axis=0) == pytest.approx(fine.voltage.max(axis=0), abs=2.4)
    assert usual.voltage.min(axis=0) == pytest.approx(fine.voltage.min(axis=0), abs=2.4)
    assert simulator(tissue)(**run).dt == usual.dt


def test_a_shock_after_the_end_of_the_run_is_not_tried():
    tissue = cable(dfc.models.beeler_reuter(), 10_000)
    assert stepping_for(tissue, duration=1).dt > stepping_for(tissue, duration=3).dt
