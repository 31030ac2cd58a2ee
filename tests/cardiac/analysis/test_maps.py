from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dfc
from dfc import analysis
from dfc.cardiac.analysis.traces import Traces
from dfc.cardiac.sim.results import disk_arrays
from tests.cardiac.sim.small import bucket

T = np.arange(401) / 2


def wave(arrival, fall=100):
    """From -80 up to 20 in 2 ms around each arrival, and down again in `fall`."""
    return np.interp(np.subtract.outer(T, arrival), [-1, 1, 1 + fall], [-80, 20, -80])


@given(arrays(float, (30, 6), elements=st.integers(0, 12), fill=st.nothing()), st.integers(-3, 2))
def test_a_map_holds_what_each_cell_gives_alone(traces, beat):
    traces, t = traces**2, np.arange(30.0) ** 1.5
    level = (traces.min() + traces.max()) / 2
    options = {"threshold": level, "beat": beat}
    with mock.patch.object(Traces, "uncertainty", lambda self, index, *_: 0.0 * index):
        found = [analysis.beats(t, trace, threshold=level) for trace in traces.T]
        for measured, measure in (
            (analysis.activation_times(t, traces, **options), lambda x: x.activation),
            (analysis.apd(t, traces, **options), lambda x: x.time_above(level)),
        ):
            expected = [measure(x[beat]) if -len(x) <= beat < len(x) else np.nan for x in found]
            np.testing.assert_array_equal(measured, expected)


def test_a_slab_measured_a_few_cells_at_a_time(monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_VALUES", 7 * len(T))
    arrival = 5 + np.arange(60).reshape(3, 4, 5) / 2
    np.testing.assert_allclose(analysis.activation_times(T, wave(arrival)), arrival)
    np.testing.assert_allclose(analysis.repolarisation_times(T, wave(arrival)), arrival + 91)
    np.testing.assert_allclose(analysis.repolarisation_times(T, wave(arrival), 50), arrival + 51)


def filling(**options):
    """Cell n rises by 1 a ms from n ms on. The last is not tissue."""
    ramps = [dfc.Stimulus(1, start=n, duration=4, region=np.s_[n : n + 2 : 3]) for n in range(3)]
    return dfc.Tissue(bucket(), 4, dx=0.5, mask=[True] * 3 + [False], stimuli=ramps, **options)


def test_a_result_brings_its_mask_through_a_file(tmp_path):
    dfc.simulate(filling(), duration=8, dt=0.5).save(tmp_path / "run.npz")
    result = dfc.load_result(tmp_path / "run.npz")
    result.voltage[:, 3] = np.nan
    np.testing.assert_array_equal(analysis.activation_times(result), [2, 3, 4, np.nan])


def test_timers_need_no_samples_and_survive_a_resume(tmp_path):
    tissue = filling(activation=1.25)
    dfc.simulate(tissue, duration=2, dt=0.5, sample=None).save(tmp_path / "run.npz")
    result = dfc.simulate(tissue, duration=6, resume=dfc.load_result(tmp_path / "run.npz"))
    np.testing.assert_array_equal(analysis.activation_times(result), [1.5, 2.5, 3.5, np.nan])
    later = analysis.activation_times(result, threshold=3.25)
    np.testing.assert_array_equal(later, [3.25, 4.25, 5.25, np.nan])
    with pytest.raises(dfc.DfcError, match="activation= threshold"):
        analysis.activation_times(replace(result, compressed=None, t=result.t[:1]), threshold=1)


def test_timers_give_a_velocity_too():
    ramps = [dfc.Stimulus(1, start=2 * n, duration=2, region=np.s_[n : n + 1]) for n in range(3)]
    cable = dfc.Tissue(bucket(), 3, dx=0.5, activation=1.25, stimuli=ramps)
    result = dfc.simulate(cable, duration=6, dt=0.5, sample=None)
    assert analysis.conduction_velocity(result) == pytest.approx(0.25)


def test_velocity_along_probes_needs_their_distance():
    result = dfc.simulate(filling(), duration=8, dt=0.5, probes=[0, 2])
    assert analysis.conduction_velocity(result, dx=1) == pytest.approx(0.5)
    with pytest.raises(dfc.DfcError, match="distance between them"):
        analysis.conduction_velocity(result)


@pytest.mark.parametrize("direction", [[-1], [0.6, 0.8], [2 / 7, -3 / 7, 6 / 7]])
def test_velocity_of_an_oblique_plane_wave_round_a_hole(direction):
    places = 0.25 * np.indices((7,) * len(direction))
    arrival = np.tensordot(direction, places, 1) / 0.4
    arrival[(3,) * len(direction)] = np.nan
    found = analysis.velocities(arrival, 0.25)
    np.testing.assert_allclose(found.speed, 0.4 + 0 * arrival)
    np.testing.assert_allclose(found.direction, direction + 0 * arrival[..., None])


def test_velocity_of_an_elliptical_wave():
    x, y = 0.25 * (np.indices((81, 81)) - 40)
    speed = analysis.velocities(np.hypot(x / 0.6, y / 0.2), 0.25).speed
    assert [speed[70, 40], speed[40, 10]] == pytest.approx([0.6, 0.2])
    assert np.isnan(speed[40, 40])


def test_a_strong_stimulus_does_not_lift_the_default_threshold_past_the_wave():
    arrival = np.arange(10.0, 30)
    voltage = wave(arrival)
    voltage[24:27, 0] = 500
    np.testing.assert_allclose(analysis.activation_times(T, voltage), arrival, atol=0.3)
