import numpy as np
import pytest

import dfc
from tests.designs import cable, plain_cell, stepping


def sheet(diffusion):
    pulse = dfc.Stimulus(amplitude=1, duration=1, region=np.s_[:2, :2])
    return dfc.Tissue(plain_cell(), (4, 5), dx=1, diffusion=diffusion, stimuli=[pulse])


def test_a_run_sets_the_diffusion_and_the_axes_keep_their_ratio():
    options = {"duration": 3, "dt": 0.125, "method": "euler"}
    actual = dfc.simulate(sheet([0.2, 0.4]), parameters={"diffusion": 1.2}, **options)
    expected = dfc.simulate(sheet([0.6, 1.2]), **options)
    np.testing.assert_allclose(actual.voltage, expected.voltage, atol=1e-14)


def test_dt_must_suit_the_top_of_the_range():
    with pytest.raises(dfc.DfcError, match="unstable for diffusion 4"):
        dfc.compile(sheet(1), dt=0.125, method="euler", runtime={"diffusion": (0.5, 4)})


def test_the_diffusion_is_the_same_for_all_cells():
    with pytest.raises(dfc.DfcError, match="one number for all cells"):
        dfc.simulate(sheet(1), duration=1, dt=0.125, parameters={"diffusion": np.ones((4, 5))})


@pytest.mark.slow
def test_a_tuned_cable_keeps_its_tolerance_across_the_range():
    tissue = cable("karma", start=0)
    design = dfc.compile(tissue, **stepping("karma"), runtime={"diffusion": (0.05, 0.2)})
    velocities = []
    for diffusion in (0.05, 0.13, 0.2):
        plain = dfc.Tissue(tissue.model, 100, dx=0.25, diffusion=diffusion, stimuli=tissue.stimuli)
        runs = (
            design.run(duration=150, parameters={"diffusion": diffusion}),
            dfc.simulate(plain, duration=150, **stepping("karma")),
        )
        actual, expected = (dfc.analysis.conduction_velocity(r.t, r.voltage, 0.25) for r in runs)
        assert actual == pytest.approx(expected, rel=0.002)
        velocities.append(actual)
    assert velocities[2] > 1.9 * velocities[0]
