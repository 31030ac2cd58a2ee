"""The trials are shown steps that are wrong in a known way."""

from functools import cache

import numpy as np
import pytest

import dfc
from dfc import Stimulus, Tissue
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.tissue.tissue import as_tissue
from dfc.cardiac.tuning.accuracy.tolerance import APD, TIMING, VELOCITY, Errors
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.util.errors import DivergenceError, ToleranceError
from tests.cardiac.sim.small import clamp, explosion, leak, mitchell_schaeffer

DT = 0.05


def step_of(source, dt=DT, runtime=(), method="euler"):
    tissue = as_tissue(source)
    weights = tissue.grid.weights
    return make_step(tissue.model, dt=dt, method=method, weights=weights, runtime=tuple(runtime))


def trials_of(source, dt=DT, method="euler", **options):
    step = step_of(source, dt, options.get("runtime", ()), method)
    return Trials(as_tissue(source), step, **options)


def cable(diffusion=0.1, model=None):
    return Tissue(model or mitchell_schaeffer(), 500, dx=0.25, diffusion=diffusion)


@cache
def cable_trials():
    return trials_of(cable())


def oscillator(speed=1.0):
    """FitzHugh and Nagumo's, driven so that it fires by itself."""
    model = dfc.Model("oscillator")
    v, w = model.state("v", -1.0), model.state("w", 1.0)
    model.ode(v, speed * (v - v**3 / 3 - w + 0.5))
    model.ode(w, speed * 0.08 * (v + 0.7 - 0.8 * w))
    return model


def test_the_step_itself_has_no_error():
    trials = cable_trials()
    measures = (APD, TIMING, VELOCITY, "RMS v", "state h")
    assert trials.validate(trials.step.graph).worst == dict.fromkeys(measures, 0)


def test_what_is_found_out_about_a_cell_holds():
    cell, model = cable_trials().physiology, mitchell_schaeffer()

    def beats(*stimuli):
        result = dfc.simulate(model, duration=300, dt=DT, method="euler", stimuli=stimuli)
        return dfc.analysis.beats(result.t, result.voltage, threshold=0.6)

    assert cell.kind == "paced"
    assert beats(cell.pulses(0))[0].apd() == pytest.approx(cell.apd, rel=1e-3)
    assert not beats(Stimulus(0.7 * cell.threshold, duration=1))
    assert len(beats(cell.pulses(0, cell.refractory + 20))) == 2


def test_validation_shares_no_run_with_calibration_and_judges_premature_beats():
    trials = cable_trials()
    tuned, checked = (
        [(lane.stimuli, lane.initial) for trial in group for lane in trial.lanes]
        for group in (trials.calibration, trials.validation)
    )
    assert not any(lane in tuned for lane in checked)
    assert trials.calibration[-1].options["stimuli"] != trials.validation[-1].options["stimuli"]
    assert any("premature" in row.trial for row in trials.validate(trials.step.graph).rows)


def test_two_percent_more_diffusion_is_about_one_percent_of_velocity():
    errors = cable_trials().validate(step_of(cable(0.102)).graph)
    assert errors.worst[VELOCITY] == pytest.approx(0.01, rel=0.25)
    assert errors.worst["RMS v"] == 0
    assert not errors.passed and "conduction velocity" in str(errors)


def test_an_error_in_apd_is_the_one_that_a_user_would_measure():
    trials, model = cable_trials(), mitchell_schaeffer()
    wrong = model.scaled("inward", by=1.02)
    options = {"duration": 200, "dt": DT, "method": "euler", "stimuli": trials.physiology.pulses(0)}
    right_apd, wrong_apd = (
        dfc.analysis.apd(result.t, result.voltage)
        for result in (dfc.simulate(each, **options) for each in (model, wrong))
    )
    rows = trials.calibrate(step_of(cable(model=wrong)).graph).rows
    slow = next(row for row in rows if row.trial.startswith("pacing") and row.measure == APD)
    assert slow.error == pytest.approx(wrong_apd / right_apd - 1, rel=0.01)


def test_a_cell_that_does_not_fire_fails_by_the_most_there_is():
    dead = mitchell_schaeffer().scaled("inward", by=0.001)
    assert cable_trials().screen(step_of(cable(model=dead)).graph).worst[APD] == 1


def test_a_pacemaker_is_judged_beat_by_beat():
    trials = trials_of(oscillator())
    assert trials.physiology.kind == "spontaneous"
    rows = trials.validate(step_of(oscillator(speed=1.01)).graph).rows
    worst = Errors(tuple(row for row in rows if not row.stress)).worst
    assert (worst[APD], worst[TIMING]) == pytest.approx((0.01, 0.01), rel=0.15)


def test_without_an_action_potential_each_state_is_judged():
    trials = trials_of(leak())
    assert trials.physiology.kind == "passive"
    errors = trials.validate(step_of(leak().with_parameters({"rate": 1.01})).graph)
    assert errors.worst["RMS cell.v"] == 0
    assert errors.worst["RMS clock"] == pytest.approx(0.01 / 3**0.5, rel=0.01)


def test_a_state_that_hardly_moves_does_not_stop_the_others_being_judged():
    model = leak().copy()
    model.ode(model.state("potassium", 140.0), 1e-6)
    errors = trials_of(model).validate(step_of(model.with_parameters({"rate": 1.01})).graph)
    assert not errors.passed and "RMS clock" in str(errors)


def test_a_model_that_nothing_could_follow_is_not_passed():
    model = dfc.Model("logistic_map", voltage=None)
    x = model.state("x", 0.3)
    model.ode(x, 100 * (3.99 * x * (1 - x) - x))
    trials = trials_of(model, dt=0.01)
    with pytest.raises(ToleranceError, match="No tolerance can be checked"):
        trials.validate(trials.step.graph)


def test_inputs_cover_their_range_and_outputs_are_judged():
    trials = trials_of(clamp(), dt=1)
    drive = trials.visited.points["input:drive"]
    assert (drive.min(), drive.max()) == (-2, 2)
    assert set(trials.validate(trials.step.graph).worst) == {"RMS x", "state x", "RMS sum"}


def test_a_chaotic_run_is_judged_only_while_it_can_be_followed():
    def lorenz(rho):
        model = dfc.Model("lorenz", voltage=None)
        x, y, z = (model.state(name, 1.0) for name in "xyz")
        for state, rate in zip(
            "xyz", (10 * (y - x), x * (rho - z) - y, x * y - 8 * z / 3), strict=True
        ):
            model.ode(state, rate)
        return model

    trials = trials_of(lorenz(28), dt=0.01)
    assert trials.validate(step_of(lorenz(28 + 1e-9), dt=0.01).graph).passed
    assert not trials.validate(step_of(lorenz(28.5), dt=0.01).graph).passed


def test_run_time_parameters_are_tried_across_their_range():
    model, runtime = mitchell_schaeffer(), {"tau_in": (0.2, 0.4)}
    trials = trials_of(model, runtime=runtime)
    values = trials.visited.points["parameter:tau_in"]
    assert (values.min(), values.max()) == (0.2, 0.4)
    rows = trials.validate(step_of(model.scaled("inward", by=1.02), runtime=runtime).graph).rows
    assert any("other parameters" in row.trial and row.error > row.bound for row in rows)


def test_a_mapping_adds_variables_with_bounds_of_their_own():
    trials = trials_of(mitchell_schaeffer(), tolerance={"v": 0.05, "h": 1e-5, "inward": 0.5})
    errors = trials.validate(step_of(mitchell_schaeffer().scaled("inward", by=1.001)).graph)
    bounds = {row.measure: row.bound for row in errors.rows if not row.stress}
    named = {"RMS v": 0.05, "RMS h": 1e-5, "RMS inward": 0.5}
    assert bounds == {APD: 0.05, TIMING: 0.05, "state h": 0.25, **named}
    assert not errors.passed and "RMS h" in str(errors)


def test_the_users_runs_widen_the_ranges():
    line = Tissue(mitchell_schaeffer(), 3)
    own = {"duration": 5, "initial": {"v": np.array([0, 0, -0.9])}, "sample": 1}
    assert trials_of(line).visited.points["state:v"].min() > -0.9
    assert trials_of(line, calibrate=[own]).visited.points["state:v"].min() == -0.9


def test_a_model_that_diverges_in_float64_says_so():
    with pytest.raises(DivergenceError, match="Try a dt below"):
        _ = trials_of(explosion(), dt=1).physiology


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 0}, "greater than 0"),
        ({"tolerance": 2}, "such as 0.002 for 0.2 %"),
        ({"tolerance": "tight"}, "finite number"),
        ({"tolerance": {"calcium": 0.01}}, "no variable 'calcium'"),
        ({"tolerance": {"h": -1}}, "tolerance on h"),
        ({"calibrate": [500]}, "each a dict of run options"),
        ({"calibrate": [{"stimuli": []}]}, "with a duration"),
        ({"calibrate": [{"duration": 5, "stimulus": []}]}, "no option of a calibration run"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        trials_of(mitchell_schaeffer(), **options)


@pytest.mark.parametrize(
    ("file", "dt", "kind", "sign"),
    [
        ("files/hodgkin-1952.mmt", 0.02, "paced", 1),
        ("awkward/v2_hodgkin_huxley_1952.cellml", 0.02, "paced", -1),
        ("files/noble_model_1962.cellml", 0.1, "spontaneous", 1),
        ("awkward/lotka-volterra.mmt", 0.01, "passive", 1),
    ],
)
def test_published_models(shared, file, dt, kind, sign):
    trials = trials_of(dfc.load(shared / "models" / file), dt, "rush-larsen")
    assert (trials.physiology.kind, trials.physiology.sign) == (kind, sign)
    faster = make_step(dfc.load(shared / "models" / file), dt=1.02 * dt, method="rush-larsen")
    assert not trials.validate(faster.graph).passed


def test_a_wave_shorter_than_the_cable_is_not_taken_for_the_next_one(shared):
    axon = cable(model=dfc.load(shared / "models" / "files" / "hodgkin-1952.mmt"))
    trials = trials_of(axon, 0.02, "rush-larsen")
    assert trials.cables[0].refractory > 2 * trials.physiology.apd
