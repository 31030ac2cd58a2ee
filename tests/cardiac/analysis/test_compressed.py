"""Maps from compressed traces, against those from a sample on every step."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dfc
from dfc import analysis
from dfc.cardiac.sim.results import compressed
from dfc.cardiac.sim.running import run as driver
from dfc.cardiac.simulation import simulator
from dfc.ir import Float
from tests.cardiac.sim.small import in_format, mitchell_schaeffer

DT = 0.05
PACING = dfc.Stimulus(0.5, start=2, duration=1, period=70, region=np.s_[:5])
CABLE = dfc.Tissue(
    mitchell_schaeffer(), 41, dx=0.25, diffusion=0.1, stimuli=PACING, mask=np.arange(41) < 40
)


@cache
def runner():
    return simulator(CABLE, dt=DT, method="euler")


def run(duration=280, **options):
    return runner()(duration=duration, **options)


def assert_same_maps(actual, every_step, beats=(0, 1, -1)):
    for beat in beats:
        for measure, options, margin in (
            (analysis.activation_times, {}, DT / 10),
            (analysis.activation_times, {"threshold": 0.2}, DT / 10),
            (analysis.apd, {}, 0.25),
            (analysis.apd, {"percent": 50}, 0.25),
            (analysis.repolarisation_times, {"threshold": 0.3}, 0.25),
        ):
            expected = measure(every_step, beat=beat, **options)
            found = measure(actual, beat=beat, **options)
            np.testing.assert_allclose(found, expected, atol=margin)
            assert np.nanmean(np.abs(found - expected)) < 2 * DT


@pytest.mark.parametrize(
    ("sample", "options"),
    [(None, {}), (20, {"probes": [30, 40, 8, 30]}), (None, {"record_from": 65.05})],
)
def test_maps_do_not_depend_on_the_samples(sample, options):
    assert_same_maps(run(sample=sample, **options), run(sample=DT, **options))


def test_they_are_saved_and_cut_into_jobs_without_a_change(tmp_path, monkeypatch):
    whole = run(sample=None)
    monkeypatch.setattr("dfc.cardiac.sim.running.job_cutting.MOST_STEPS", 333)
    run(sample=None).save(tmp_path / "run.npz")
    loaded = dfc.load_result(tmp_path / "run.npz")
    np.testing.assert_equal(vars(loaded.compressed), vars(whole.compressed))
    assert analysis.conduction_velocity(loaded) == analysis.conduction_velocity(whole) > 0


def test_traces_that_do_not_suit_their_file_are_damage(tmp_path):
    result = run(10)
    odd = replace(result.compressed, cells=result.compressed.cells + 2)
    replace(result, compressed=odd).save(tmp_path / "run.npz")
    with pytest.raises(dfc.DfcError, match="is damaged"):
        dfc.load_result(tmp_path / "run.npz")


@pytest.mark.parametrize("sample", [None, DT])
def test_runs_that_resume_one_another_are_measured_together(sample):
    parts = [run(7, sample=sample)]
    for duration in (13, 100, 160):
        parts.append(run(duration, sample=sample, resume=parts[-1]))
    assert_same_maps(parts, run(sample=DT), beats=[0])
    with pytest.raises(dfc.DfcError, match="ends at 7 ms, and the next is recorded from 20"):
        analysis.apd(parts[::2])


def test_a_beat_that_was_under_way_at_a_resume_has_its_true_apd_or_none():
    whole = run(90, sample=None)
    later = run(80, sample=None, resume=run(10, sample=None))
    due = analysis.activation_times(whole) > 10
    errors = (analysis.apd(later) / analysis.apd(whole) - 1)[due]
    assert 1 <= np.isnan(errors).sum() <= 7 and np.nanmax(np.abs(errors)) < 0.01


def test_a_run_that_is_stopped_keeps_no_later_point(monkeypatch):
    def interrupted(recorder, job, outcome):
        if recorder.compressor.steps > 1000:
            raise KeyboardInterrupt

    monkeypatch.setattr("dfc.cardiac.sim.running.job_cutting.MOST_STEPS", 1000)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as stop:
        patch.setattr("dfc.cardiac.sim.running.recording.Recorder.add", interrupted)
        run(sample=None)
    for beat in (0, 1):
        found = (analysis.activation_times(x, beat=beat) for x in (stop.value.result, run(50)))
        np.testing.assert_array_equal(*found)


@pytest.mark.slow
def test_a_long_run_keeps_its_first_beats_and_its_last(monkeypatch):
    monkeypatch.setattr(compressed, "USUAL_POINTS", 1)
    monkeypatch.setattr(compressed, "ENOUGH_POINTS", 512)
    result, every_step = run(1400, sample=20), run(1400, sample=DT)
    assert result.compressed.points.shape == (compressed.ENOUGH_POINTS, 40)
    assert_same_maps(result, every_step, beats=(0, 1, -2, -1))
    for lost in (10, -10):
        with pytest.raises(dfc.DfcError, match="only the first and the last beats"):
            analysis.apd(result, beat=lost)
    fine = analysis.apd(run(1400, sample=2 * DT), beat=10)
    np.testing.assert_allclose(fine, analysis.apd(every_step, beat=10), atol=DT)


def test_without_them_coarse_samples_are_refused(monkeypatch):
    monkeypatch.setattr(compressed, "MOST_POINTS", 40 * compressed.FEWEST_POINTS - 1)
    for measure in (analysis.activation_times, analysis.apd, analysis.conduction_velocity):
        with pytest.raises(dfc.DfcError, match="too far apart"):
            measure(run(sample=10))


def test_a_design_gives_its_own_maps():
    design = in_format(CABLE, Float(8, 24), dt=DT, engine="native")
    runs = (driver.run(*design, duration=140, sample=sample) for sample in (None, DT))
    assert_same_maps(*runs)


@pytest.mark.ci
def test_a_long_run_has_the_velocity_of_a_short_one():
    pulse = dfc.Stimulus(1, duration=1, region=np.s_[:5, :])
    sheet = dfc.Tissue(dfc.models.minimal(), (256, 256), dx=0.25, diffusion=0.1171, stimuli=[pulse])
    result = dfc.simulate(sheet, duration=1000, dt=0.1, method="euler")
    assert result.t[1] == 5
    speed = analysis.velocities(analysis.activation_times(result), 0.25).speed[15:45, 128]
    assert speed == pytest.approx(0.636, rel=0.03)


def test_runs_with_different_steps_are_measured_as_one():
    """A resumed run shortens a step that dfc chose, if it needs to."""
    first = run(duration=20, sample=DT)
    later = {"duration": 200, "resume": first, "dt": 0.02, "method": "euler"}
    unsampled = [run(duration=20, sample=None), dfc.simulate(CABLE, sample=None, **later)]
    assert_same_maps(unsampled, [first, dfc.simulate(CABLE, sample=0.02, **later)])
