"""Fronts and tips of waves that are written down in closed form."""

from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.analysis import spiral_tips, wavefronts
from tests.cardiac.sim.small import bucket

DX = 0.25
T = np.arange(41.0)
TIME = T[:, None, None]
X, Y = DX * np.indices((81, 61))
Z = X + 1j * Y


def as_result(voltage, **options):
    tissue = dfc.Tissue(bucket(), voltage.shape[1:], dx=DX, stimuli=[], **options)
    return replace(dfc.simulate(tissue, duration=0, dt=1), t=T, traces={"v": voltage})


def pulse(behind):
    """A wave 3 mm long, by the distance behind its front."""
    return (np.tanh(2 * behind) - np.tanh(2 * (behind - 3))) / 2


def rotor(field, period=40):
    """It is zero at all times where the field is, and turns anticlockwise round a zero of Z."""
    return np.real(field / (1 + abs(field)) * np.exp(-2j * np.pi * TIME / period))


@pytest.mark.parametrize("outward", [1, -1])
def test_a_circular_front_has_the_curvature_of_its_radius(outward):
    voltage = pulse(0.2 * (TIME - 20) - outward * (abs(Z - 10 - 7.4j) - 4))
    (front,) = wavefronts(T, voltage, DX, time=20.2, threshold=0.5)  # and not its back
    assert front.closed and front.length == pytest.approx(8 * np.pi, rel=0.001)
    np.testing.assert_allclose(np.hypot(*(front.points - (10, 7.4)).T), 4, atol=0.01)
    np.testing.assert_allclose(front.curvature, outward / 4, rtol=0.02)


def test_an_ellipse_bends_most_at_its_ends():
    voltage = pulse(0.2 * (TIME - 20) + 5 * (1 - np.hypot((X - 10) / 8, (Y - 7.5) / 5)))
    (front,) = wavefronts(T, voltage, DX, time=20, threshold=0.5, span=1.5)
    x, y = (front.points - (10, 7.5)).T
    exact = 1 / (8**2 * 5**2 * np.hypot(x / 8**2, y / 5**2) ** 3)  # from 0.08 to 0.32
    np.testing.assert_allclose(front.curvature, exact, atol=0.01)


def test_a_scar_cuts_a_plane_front_in_two_and_makes_no_tip():
    result = as_result(pulse(0.5 * TIME - 0.8 * X - 0.6 * Y), mask=abs(Z - 8 - 6j) > 2)
    found = wavefronts(result, time=20, threshold=0.5)
    assert len(found) == 2 and found[0].length > found[1].length
    for front in found:
        np.testing.assert_allclose(front.points @ (0.8, 0.6), 10, atol=0.01)
        assert not front.closed and np.abs(front.curvature).max() < 0.005
    assert not spiral_tips(result).count.any()


@pytest.mark.parametrize("centre", [7.13 + 9.41j, 10 + 5j], ids=["between cells", "on a cell"])
@pytest.mark.parametrize("period", [40, -40, 4000])
def test_a_rotor_has_one_tip_at_its_centre(centre, period):
    voltage = rotor((Z - centre) * np.exp(0.5j * np.sign(period) * abs(Z - centre)), period)
    tips = spiral_tips(T, voltage, DX, threshold=0)
    (path,) = tips.paths
    assert tips.t.tolist() == path.t.tolist() == T[5:].tolist() and set(tips.count) == {1}
    assert path.turn == np.sign(period)
    assert np.abs(path.points @ (1, 1j) - centre).max() < DX / 4


def test_two_drifting_tips_are_followed_until_they_meet():
    left, right = 4 + 0.2 * TIME + 7.6j, 16 - 0.2 * TIME + 7.6j
    field = (Z - left) * np.conj(Z - right) * (TIME < 30)
    tips = spiral_tips(T, rotor(field, period=4), DX, threshold=0, delay=1)
    assert set(tips.count[:25]) == {2} and set(tips.count[30:]) == {0}
    paths = {path.turn: path for path in tips.paths}
    for turn, place in ((1, left), (-1, right)):
        error = paths[turn].points[:25] @ (1, 1j) - place.ravel()[1:26]
        assert np.abs(error).max() < 0.3  # it moves 0.2 mm between the two frames
    assert len(tips.paths) == 2


def test_a_tip_is_followed_across_a_periodic_edge():
    around = 2 * np.pi / (81 * DX)
    field = 5 * np.sin(around * (X - 17 - 0.15 * TIME)) + 1j * (Y - 7.1)
    result = as_result(rotor(field, period=4), periodic=(True, False))
    tips = spiral_tips(result, threshold=0, delay=1)
    assert set(tips.count) == {2} and sorted(path.turn for path in tips.paths) == [-1, 1]
    path = next(path for path in tips.paths if path.turn == 1)
    assert path.points[[0, -1], 0] == pytest.approx([17.1, 22.9 - 81 * DX], abs=0.15)


def test_a_layer_of_a_slab():
    slab = np.stack([rotor(Z - 5.1 - 5.1j), rotor(Z - 9.1 - 5.1j)], axis=2)
    (path,) = spiral_tips(T, slab, DX, threshold=0, plane=np.s_[:, -1]).paths
    np.testing.assert_allclose(path.points, [[9.1, 5.1]] * 36, atol=0.02)


def test_an_isoline_that_only_creeps_has_no_tips():
    creeping = np.tanh(Y - 12 + 0.1 * np.sin(X) * np.sin(TIME / 5))
    voltage = np.where(Y > 8, creeping, np.where(Y < 6, 2 * pulse(0.5 * TIME - X) - 1, np.nan))
    result = as_result(voltage, mask=np.isfinite(voltage[0]))
    assert not spiral_tips(result).count.any()
    assert len(wavefronts(result, time=20)) == 1


SHEET = rotor(Z - 5 - 5j)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda: spiral_tips(T, SHEET), "Pass dx="),
        (lambda: spiral_tips(SHEET), "a result, or times and a voltage"),
        (lambda: spiral_tips(T, SHEET[:, 0], DX), "lie in a sheet"),
        (lambda: spiral_tips(T, SHEET[:, :1], DX), "two cells or more each way"),
        (lambda: spiral_tips(T, SHEET[..., None], DX, plane=np.s_[:, :, 1]), "pick one layer"),
        (lambda: spiral_tips(T, SHEET, DX, delay=41), "shorter than delay"),
        (lambda: spiral_tips(T, SHEET * np.nan, DX), "finite"),
        (lambda: wavefronts(T, SHEET, DX, time=50), "outside the recording, 0 to 40"),
        (lambda: wavefronts(T, SHEET, DX, time=2), "a later time"),
        (lambda: wavefronts(replace(as_result(SHEET), probes=np.arange(2)), time=9), "probes"),
    ],
)
def test_bad_input(measure, message):
    with pytest.raises(dfc.DfcError, match=message):
        measure()


def test_samples_with_whole_waves_between_them_are_refused():
    with pytest.raises(dfc.DfcError, match="too far apart: the nearest is 50 ms earlier"):
        spiral_tips(50 * T, rotor(Z - 5.1 - 7.1j), DX)
