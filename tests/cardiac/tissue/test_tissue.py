import numpy as np
import pytest

import dfc
from dfc import Stimulus, Tissue
from dfc.cardiac.tissue.grid import Box, Grid, Mask
from dfc.cardiac.tissue.regions import place
from tests.cardiac.sim.small import bucket, clamp

SHEET = {"shape": (3, 4), "dx": 1, "diffusion": (1, 0.5)}


def run(tissue, **options):
    return dfc.simulate(tissue, method="euler", **{"duration": 1, "dt": 1, **options})


@pytest.mark.parametrize(
    "region",
    [
        np.s_[:2],
        np.s_[1:, -2:],
        np.s_[..., 3],
        np.s_[-1],
        np.s_[::2, 1::3],
        np.s_[::-1, 3:0:-1],
        np.s_[:100],
        np.eye(4, 5, dtype=bool),
        None,
    ],
    ids=str,
)
def test_a_region_picks_the_cells_that_numpy_would(region):
    expected = np.zeros((4, 5))
    expected[region] = 1
    sheet = Tissue(bucket(), (4, 5), stimuli=Stimulus(1, duration=1, region=region))
    assert np.array_equal(run(sheet).final["v"], expected)


def test_a_mask_that_is_a_box_takes_no_memory_in_hardware():
    assert place(np.array([False, True, True]), Grid((3,))) == Box(((1, 3),))
    assert isinstance(place(np.array([True, False, True]), Grid((3,))), Mask)


def test_each_axis_diffuses_at_its_own_rate_and_its_ends_mirror():
    start = np.random.default_rng(0).uniform(size=(3, 4, 5))
    slab = Tissue(bucket(), start.shape, dx=2, diffusion=(0.4, 0, 0.8))
    padded = np.pad(start, 1, mode="reflect")
    expected = (
        start
        + 0.1 * (padded[2:, 1:-1, 1:-1] + padded[:-2, 1:-1, 1:-1] - 2 * start)
        + 0.2 * (padded[1:-1, 1:-1, 2:] + padded[1:-1, 1:-1, :-2] - 2 * start)
    )
    np.testing.assert_allclose(run(slab, initial={"v": start}).final["v"], expected, rtol=1e-14)


def test_without_diffusion_cells_are_independent():
    assert run(Tissue(bucket(), 3), initial={"v": [0, 5, 0]}).final["v"].tolist() == [0, 5, 0]


def test_without_stimuli_every_cell_gets_the_models_own():
    model = bucket().copy()
    model.stimuli = (Stimulus(3, duration=1),)
    assert run(Tissue(model, 2)).final["v"].tolist() == [3, 3]
    assert run(Tissue(model, 2, stimuli=[])).final["v"].tolist() == [0, 0]


@pytest.mark.parametrize(("shape", "limit"), [((8,), 0.312), ((8, 8), 0.156), ((8, 1, 8), 0.156)])
def test_a_dt_that_is_unstable_for_the_diffusion(shape, limit):
    tissue = Tissue(bucket(), shape, dx=0.25, diffusion=0.1)  # the limit is dx² / (2 D axes)
    with pytest.raises(dfc.DfcError, match=f"unstable.*Use dt = {limit} or less"):
        run(tissue, dt=limit + 0.001, duration=0)
    assert run(tissue, dt=limit, duration=limit).dt == limit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "karma"}, "made of a dfc.Model"),
        ({"model": dfc.models.karma}, "Call the function"),
        ({"shape": (0,)}, "shape must be"),
        ({"shape": (2.5,)}, "shape must be"),
        ({"shape": (2, 2, 2, 2)}, "one to three"),
        ({"shape": (10**6,) * 3}, "GiB of memory.*fewer cells"),
        ({"diffusion": 0.1}, "needs dx"),
        ({"dx": 0}, "dx must be greater than 0"),
        ({"dx": 1, "diffusion": -1}, "diffusion must be 0 or more"),
        ({"dx": 1, "diffusion": (1, 1)}, "2 values for a tissue of shape"),
        ({"dx": 1e-200, "diffusion": 1}, "finite"),
        ({"stimuli": [0.5]}, "list of dfc.Stimulus"),
        ({"stimuli": Stimulus(1, duration=1, region=np.s_[8:])}, r"\[8:\] touches no cell"),
        ({"stimuli": Stimulus(1, duration=1, region=-9)}, "touches no cell"),
        ({"stimuli": Stimulus(1, duration=1, region=np.s_[:1, :1])}, "more axes"),
        ({"stimuli": Stimulus(1, duration=1, region=[True] * 3)}, r"mask has shape \(3,\)"),
        ({"stimuli": Stimulus(1, duration=1, region=[False] * 8)}, "False everywhere"),
        ({"model": clamp(), "dx": 1, "diffusion": 1}, "no voltage"),
        ({"model": clamp(), "activation": 0}, "no voltage"),
        ({"activation": True}, "activation must be a finite number"),
        ({"mask": [True] * 3}, r"mask has shape \(3,\), but the tissue has shape \(8,\)"),
        ({"mask": [False] * 8}, "leaves no tissue"),
        ({"mask": np.arange(8)}, "only True and False"),
        ({"mask": "heart.npy"}, "array of numbers"),
        (
            {"mask": np.arange(8) > 3, "stimuli": Stimulus(1, duration=1, region=np.s_[:4])},
            r"\[:4\] touches no cell: all of it lies outside",
        ),
        ({"periodic": (0,)}, "periodic must be True, False"),
        ({"periodic": (True, True)}, "for each axis"),
        ({"shape": (10**5,) * 3, "mask": np.broadcast_to(True, (10**5,) * 3)}, "GiB of memory"),
        (SHEET | {"diffusion": np.ones((4, 3))}, r"diffusion has shape \(4, 3\)"),
        (SHEET | {"diffusion": np.ones((2, 2))}, r"diffusion has shape \(2, 2\)"),
        (SHEET | {"diffusion": [[1, 2], [3]]}, "rows of one length"),
        (SHEET | {"diffusion": -np.eye(3, 4)}, "diffusion must be 0 or more"),
        (SHEET | {"fibres": (1, 1), "diffusion": 1}, r"diffusion=\(along, across\)"),
        (SHEET | {"fibres": np.ones((2, 3, 4))}, r"shape \(2, 3, 4\).*of shape \(3, 4, 2\)"),
        (SHEET | {"fibres": (1, 0, 0)}, r"fibres has shape \(3,\)"),
        (SHEET | {"fibres": (1, np.nan)}, "finite"),
        (SHEET | {"fibres": np.stack([np.eye(3, 4)] * 2, -1)}, r"no direction in cell \[0, 1\]"),
    ],
)
def test_bad_tissues(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        Tissue(**{"model": bucket(), "shape": (8,), **options})


def test_the_published_figures_of_the_100_cell_cable():
    pulses = Stimulus(0.66, start=(0, 300, 700), duration=1, region=np.s_[:5])
    cable = Tissue(dfc.models.minimal("epi"), (100,), dx=0.25, diffusion=0.1171, stimuli=[pulses])
    result = dfc.simulate(cable, duration=1100, dt=0.0125, method="euler", sample=0.025)
    found = dfc.analysis.beats(result.t, result.voltage[:, 80], threshold=0.15)
    assert [beat.activation for beat in found] == pytest.approx([27.335, 727.256], abs=0.001)
    assert [beat.time_above(0.15) for beat in found] == pytest.approx([272.25, 265.03], abs=0.005)
    velocity = dfc.analysis.conduction_velocity(result.t, result.voltage, 0.25, threshold=0.15)
    assert velocity == pytest.approx(0.707, abs=0.0005)
