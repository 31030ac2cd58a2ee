import numpy as np
import pytest

import dfc
from dfc import Stimulus, Tissue
from dfc.util.errors import DivergenceError
from tests.cardiac.sim.small import bucket, clamp, explosion, leak, mitchell_schaeffer

DECAY = 0.75 ** np.arange(5)


def run(source, **options):
    return dfc.simulate(source, **{"duration": 4, "dt": 1, "method": "euler", **options})


def test_one_cell():
    result = run(leak(), sample=1)
    assert result.t.tolist() == [0, 1, 2, 3, 4]
    assert np.array_equal(result.voltage, DECAY)
    assert dict(result.final) == {"cell.v": DECAY[-1], "clock": 4}
    assert (result.dt, result.method, result.saturated) == (1, "euler", ())


def test_times_are_the_nearest_floats_to_the_decimals():
    assert run(leak(), duration=0.6, dt=0.02, sample=0.1).t.tolist() == [i / 10 for i in range(7)]


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"sample": 2}, [0, 2, 4]),
        ({"sample": 3}, [0, 3, 4]),
        ({"sample": 10}, [0, 4]),
        ({"sample": None}, []),
        ({"sample": 2, "record_from": 0.5}, [2, 4]),
        ({"sample": 1, "record_from": 4}, [4]),
        ({"duration": 0}, [0]),
    ],
)
def test_which_samples_are_kept(options, times):
    result = run(Tissue(leak(), (2, 3)), **options)
    assert result.t.tolist() == times
    assert result.voltage.shape == (len(times), 2, 3)
    assert np.array_equal(result.voltage[:, 1, 2], DECAY[times])


def test_the_default_sample_keeps_a_long_recording_small():
    assert np.allclose(np.diff(run(bucket(), dt=0.01).t), 0.1)
    assert run(Tissue(bucket(), 4000), duration=500, dt=0.1).t[1] == 0.2


def test_samples_stay_in_place_over_many_jobs():
    result = run(leak(), duration=200_000, sample=7, record_from=100, record=["clock"])
    assert np.array_equal(result["clock"], result.t)
    assert (result.t[0], result.t[-2], result.t[-1]) == (105, 199_997, 200_000)


def test_probes_come_in_the_order_given():
    start = np.arange(6.0).reshape(2, 3)
    result = run(Tissue(leak(), (2, 3)), initial={"v": start}, probes=[(1, 2), (0, 1), (-1, 0)])
    assert np.array_equal(result.voltage, np.outer(DECAY, [5, 1, 3]))
    assert result.final["v"].shape == (2, 3)
    line = run(Tissue(leak(), 6), initial={"v": start.ravel()}, probes=np.array([4, 4, -1]))
    assert line.voltage[0].tolist() == [4, 4, 5]


def test_record_takes_states_and_currents_by_short_or_full_name():
    taus = np.array([4.0, 2.0, 8.0])
    result = run(Tissue(leak(), 3), parameters={"tau": taus}, record=["current"], probes=[2, 1])
    expected = (1 - 1 / taus[[2, 1]]) ** np.arange(5)[:, None]
    assert np.array_equal(result["cell.v"], expected)
    assert np.array_equal(result["current"], expected / taus[[2, 1]])
    assert "cell.current" in result and "clock" not in result
    with pytest.raises(dfc.DfcError, match="pass record="):
        result["clock"]


def test_values_hold_for_one_run_only():
    cell = Tissue(leak(), (), stimuli=[Stimulus(1, duration=1)])
    changed = run(cell, initial={"v": 8}, parameters={"tau": 2}, stimuli=[])
    assert changed.voltage.tolist() == [8, 4, 2, 1, 0.5]
    assert run(cell).voltage[:2].tolist() == [1, 1.75]


def test_inputs_and_outputs():
    result = run(clamp(), inputs={"drive": [1, 2, -1, 0.5]})
    assert result["x"].tolist() == [0, 1, 3, 2, 2.5]
    assert result["sum"].tolist() == [1, 3, 2, 2.5, 3]
    assert run(clamp(), inputs={"drive": 2}).final["x"] == 8
    with pytest.raises(dfc.DfcError, match="no voltage"):
        _ = result.voltage


def test_inputs_stay_in_step_over_many_jobs():
    drive = np.random.default_rng(0).integers(-2, 3, 150_000)
    result = run(clamp(), duration=len(drive), inputs={"drive": drive})
    assert np.array_equal(result["x"][1:], np.cumsum(drive))


def test_a_resumed_run_has_the_bits_of_a_whole_one():
    pulse = Stimulus(0.5, start=0.33, duration=1, period=40.01, region=np.s_[:3])
    cable = Tissue(mitchell_schaeffer(), 20, dx=0.25, diffusion=0.1, stimuli=pulse)
    whole = run(cable, duration=100, dt=0.05, sample=0.1)
    first = run(cable, duration=40.7, dt=0.05, sample=0.1)  # in the middle of a pulse
    second = dfc.simulate(cable, duration=59.3, sample=0.1, resume=first)
    assert whole.voltage[:, -1].max() > 0.5
    assert np.array_equal(np.concatenate([first.t, second.t[1:]]), whole.t)
    assert np.array_equal(np.concatenate([first.voltage, second.voltage[1:]]), whole.voltage)
    assert np.array_equal(second.final["h"], whole.final["h"])


def test_initial_overrides_part_of_a_resumed_state():
    assert dict(run(leak(), resume=run(leak()), initial={"v": 0}).final) == {
        "cell.v": 0,
        "clock": 8,
    }


def test_changing_a_result_does_not_change_what_it_resumes_from():
    first = run(Tissue(leak(), 2))
    first.final["clock"][:] = 100
    assert run(Tissue(leak(), 2), resume=first).final["clock"].tolist() == [8, 8]


def test_divergence_names_the_step_and_carries_the_run_so_far():
    with pytest.raises(
        DivergenceError, match=r"t = 1024 ms: v is not finite in cell \[1\]"
    ) as stop:
        run(Tissue(explosion(), 3), duration=2000, initial={"v": [0, 1, 0.5]}, sample=1)
    assert np.array_equal(stop.value.result.voltage[:, 1], 2.0 ** np.arange(1024))
    assert stop.value.result.final["v"][1] == 2.0**1023


def test_a_flagged_run_goes_on_and_cannot_be_resumed():
    result = run(explosion(), duration=2000, on_overflow="flag")
    assert (result.t[-1], result.saturated) == (2000, ("v",))
    with pytest.raises(dfc.DfcError, match="diverged"):
        run(explosion(), resume=result)


def test_a_current_that_is_not_finite_gives_a_warning():
    model = leak().copy()
    model.variable("inverse", 1 / (model.state("fall", 2.0)))
    model.ode("fall", -1)
    with pytest.warns(dfc.DfcWarning, match="inverse is not finite at t = 2 ms"):
        run(model, record="inverse")


def test_save(tmp_path):
    run(leak(), record=["clock"]).save(tmp_path / "new" / "run.npz")
    with np.load(tmp_path / "new" / "run.npz") as saved:
        assert [name for name in saved if "/" not in name] == ["t", "voltage", "clock"]
        assert np.array_equal(saved["voltage"], DECAY)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"duration": 4.6}, "not a multiple of dt = 1 ms. The nearest is 5"),
        ({"duration": -1}, "duration must be 0 or more"),
        ({"duration": np.inf}, "finite"),
        ({"duration": 1e15}, "more than 1e.13 steps"),
        ({"duration": 1e12, "sample": 1}, "GiB of memory.*probes"),
        ({"sample": 0.3}, "The nearest is 1"),
        ({"sample": 0}, "sample must be greater than 0"),
        ({"sample": "all"}, "sample must be a finite"),
        ({"dt": 0}, "dt must be greater than 0"),
        ({"method": "heun"}, "no method 'heun'"),
        ({"record_from": 5}, "after the run's end"),
        ({"record": ["calcium"]}, "no variable 'calcium'"),
        ({"probes": [3]}, r"probe \[3\] is outside"),
        ({"probes": [0.5]}, "probes must list cells"),
        ({"probes": [(0, 0)]}, "probes must list cells"),
        ({"probes": []}, "probes must list cells"),
        ({"probes": 1}, "probes must list cells"),
        ({"initial": {"w": 1}}, "no state 'w'"),
        ({"initial": [1, 2]}, "initial must be a dict"),
        ({"initial": {"v": [1, 2]}}, r"shape \(2,\).*\(3,\)"),
        ({"initial": {"v": np.nan}}, "must be finite"),
        ({"initial": {"v": "rest"}}, "must be a number"),
        ({"initial": {"v": 1j}}, "must be a number"),
        ({"initial": {"v": 1, "cell.v": 2}}, "twice"),
        ({"parameters": {"tua": 1}}, "no parameter 'tua'.*cell.tau"),
        ({"inputs": {"drive": 1}}, "no input 'drive'"),
        ({"stimuli": "pulse"}, "list of dfc.Stimulus"),
        ({"resume": "run.npz"}, "result of a run"),
        ({"on_overflow": "ignore"}, '"raise" or "flag"'),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        run(Tissue(leak(), 3), **options)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("karma", {}, "Expected a dfc.Model or a dfc.Tissue"),
        (clamp(), {}, "drive has no value"),
        (clamp(), {"inputs": {"drive": [1, 2]}}, "the run has 4 steps"),
        (clamp(), {"inputs": {"drive": 0}, "stimuli": Stimulus(1, duration=1)}, "no voltage"),
    ],
)
def test_options_that_do_not_suit_the_source(source, options, message):
    with pytest.raises(dfc.DfcError, match=message):
        run(source, **options)


def test_only_the_same_model_shape_and_time_grid_resume():
    earlier = run(leak())
    for source, dt, message in [
        (bucket(), 1, "another model"),
        (Tissue(leak(), 2), 1, "initial=result.final"),
        (leak(), 3, "time to resume from"),
    ]:
        with pytest.raises(dfc.DfcError, match=message):
            run(source, resume=earlier, dt=dt, duration=3)


def test_stimuli_from_an_iterator_outlast_the_choice_of_dt():
    model = dfc.Model("bucket")
    model.ode(model.state("v", 0.0), 0)
    result = dfc.simulate(model, duration=2, stimuli=iter([dfc.Stimulus(3, duration=1)]))
    assert result.final["v"] == pytest.approx(3)
