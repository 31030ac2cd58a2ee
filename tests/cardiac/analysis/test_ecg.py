from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.analysis import pseudo_ecg
from dfc.cardiac.analysis.ecg import Ecg
from tests.cardiac.sim.small import bucket

DX = 0.125
T = np.arange(5.0)
FRONTS = 3 + T  # mm along the first axis, with 100 mV more behind than ahead


def wave(shape, **options):
    options = {"dx": DX, "diffusion": 0.001, "stimuli": [], **options}
    result = dfc.simulate(dfc.Tissue(bucket(), shape, **options), duration=0, dt=1)
    behind = np.subtract.outer(FRONTS, DX * np.indices(shape)[0])
    return replace(result, t=T, traces={"v": -30 + 50 * np.tanh(behind / 0.1)})


def solid_angle(width, height, distance):
    """Of a rectangle, from a point on its axis."""
    return 4 * np.arctan(
        width * height / (2 * distance * np.hypot(2 * distance, np.hypot(width, height)))
    )


@pytest.mark.parametrize("shape", [(81,), (81, 1), (81, 1, 1)])
def test_a_front_in_a_cable_is_a_dipole(shape):
    ecg = pseudo_ecg(wave(shape), [(20, 0), (-10, 0), (5, 8)], conductivity=0.3, thickness=0.5)
    along, aside = np.subtract.outer([20, -10, 5], FRONTS).T, np.array([0, 0, 8])
    expected = 0.3 * 100 * 0.25 / (4 * np.pi) * along / np.hypot(along, aside) ** 3
    np.testing.assert_allclose(ecg.potential, expected, rtol=0.001, atol=1e-9)
    assert (ecg.potential[:, 0] > 0).all()  # it approaches


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({}, 1),
        ({"diffusion": (0.001, 0.0002), "fibres": (1, 0, 0)}, 1),
        ({"diffusion": (0.001, 0.0002), "fibres": (0, 1, 0)}, 0.2),
    ],
)
def test_a_front_in_a_slab_gives_its_solid_angle(options, share):
    ecg = pseudo_ecg(wave((81, 33, 17), **options), (12, 2, 1))
    expected = share * 100 / (4 * np.pi) * solid_angle(4, 2, 12 - FRONTS)
    np.testing.assert_allclose(ecg.potential, expected, rtol=0.001)


def test_only_the_tissue_in_a_mask_counts():
    mask = np.zeros((81, 41), bool)
    mask[:, 5:21] = True
    result = wave(mask.shape, mask=mask)
    result.voltage[:, ~mask] = np.nan
    ecg = pseudo_ecg(result, (12, 12.5 * DX), thickness=0.01)
    depths = 0.1 * np.arctanh(np.arange(-99, 100, 2) / 100)  # so near, the front's depth matters
    angles = solid_angle(16 * DX, 0.01, 12 - np.add.outer(FRONTS, depths))
    expected = 100 / (4 * np.pi) * angles.mean(axis=1)
    np.testing.assert_allclose(ecg.potential, expected, rtol=0.001)
    pseudo_ecg(result, (5, 4))  # in the grid, but clear of the tissue


def test_qt_ends_where_the_tangent_meets_zero():
    t = np.arange(1200) / 2
    qrs = np.interp(t, [10, 11, 30, 31], [0, 1, 1, 0])
    bump = 0.3 * np.exp(-(((t - 300) / 25) ** 2) / 2)  # its tangent meets zero two deviations on
    biphasic = np.roll(-2 * bump, -240) + bump
    leads = np.stack([qrs + bump, qrs - bump, qrs + biphasic, qrs], axis=1)
    np.testing.assert_allclose(Ecg(t, leads, np.eye(4, 3)).qt(), [340] * 3 + [np.nan], atol=0.01)
    assert np.isnan(Ecg(t[:660], leads[:660, 0], np.eye(3)[:1]).qt())
    with pytest.raises(dfc.DfcError, match="too far apart"):
        Ecg(t[::10], leads[::10, 0], np.eye(3)[:1]).qt()


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda: pseudo_ecg(wave((81,)), 5), "touches the tissue"),
        (lambda: pseudo_ecg(wave((81,)), (1, 2, 3, 4)), "one place in mm"),
        (lambda: pseudo_ecg(wave((81,)), [(1, 2), (3,)]), "finite number"),
        (lambda: pseudo_ecg(wave((81,), diffusion=None), 20), "with diffusion"),
        (lambda: pseudo_ecg(replace(wave((2,)), probes=np.arange(2)), 20), "Omit probes"),
    ],
)
def test_bad_input(measure, message):
    with pytest.raises(dfc.DfcError, match=message):
        measure()
