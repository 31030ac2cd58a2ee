"""Default designs against float64, on the runs that users bring."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import dfc
from dfc import Stimulus, Tissue, analysis
from dfc.cardiac.bench.runner import Trial
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.tuning.accuracy.scoring import TrialScorer
from dfc.cardiac.tuning.accuracy.tolerance import APD, Errors, Row
from dfc.cardiac.tuning.accuracy.trials import Trials
from tests.cardiac.sim.small import mitchell_schaeffer
from tests.cardiac.tuning.accuracy.test_trials import cable, step_of, trials_of


def apds(result):
    return np.array([beat.apd() for beat in analysis.beats(result.t, np.ravel(result.voltage))])


def pulse(**repeat):
    return [Stimulus(50, duration=2, region=np.s_[:5], **repeat)]


def beeler_reuter_cable(stimuli):
    return Tissue(dfc.models.beeler_reuter(), 64, dx=0.25, diffusion=0.1, stimuli=stimuli)


def apd_error(source, design, **run):
    expected = apds(dfc.simulate(source, dt=design.dt, method=design.method, **run))
    actual = apds(design.run(**run, check=False))
    assert len(actual) == len(expected) > 1
    return np.nanmax(np.abs(actual / expected - 1))


@pytest.mark.ci
def test_a_cable_follows_fast_pacing_through_alternans_to_block():
    tissue = beeler_reuter_cable(pulse())
    design = dfc.compile(tissue, dt=0.02)
    for period in (330, 320, 310, 300, 290, 280):
        run = {"duration": 12 * period, "sample": 0.2, "probes": [55]}
        assert apd_error(tissue, design, **run, stimuli=pulse(period=period)) < 0.01


@pytest.mark.slow
def test_the_tissues_own_alternans_is_held_to_the_full_tolerance():
    tissue = beeler_reuter_cable(pulse(period=320))
    run = {"duration": 3840, "sample": 0.1, "probes": [55]}
    assert apd_error(tissue, dfc.compile(tissue, dt=0.02), **run) < 0.002


@pytest.mark.slow
def test_holding_currents():
    model = dfc.models.beeler_reuter()
    design = dfc.compile(model, dt=0.05)
    for current in (-0.6, 0.9, 2.3):
        stimuli = [Stimulus(current, duration=4000), Stimulus(30, duration=2, period=900)]
        run = {"duration": 4000, "sample": 0.1, "stimuli": stimuli[: 1 if current > 2 else 2]}
        assert apd_error(model, design, **run) < 0.01


def test_a_calibration_run_is_held_to_the_tolerance():
    karma = dfc.models.karma()
    run = {"duration": 5000, "sample": 0.2, "stimuli": [Stimulus(0.0703125, duration=5000)]}
    design = dfc.compile(karma, dt=0.1, calibrate=[run])
    exact = dfc.simulate(karma, dt=0.1, **run)
    periods = [
        np.diff([beat.activation for beat in analysis.beats(each.t, each.voltage)])[-2]
        for each in (design.run(**run), exact)
    ]
    assert periods[0] == pytest.approx(periods[1], rel=0.002)
    assert {row.trial for row in design.evidence.own_errors} == {"calibrate[0]"}


@pytest.mark.ci
def test_states_that_do_not_move_the_voltage_are_right_too():
    model = dfc.models.beeler_reuter()

    def contraction(part):
        calcium = part.shared("Cai") / 0.0025
        bound, bridges = part.state("bound", 0.0), part.state("bridges", 0.0)
        part.ode(bound, 0.1 * (calcium**2 * (1 - bound) - bound))
        part.ode(bridges, 0.02 * ((bound / 0.35) ** 5 * (1 - bridges) - bridges))

    model.add_part("contraction", contraction)
    cell = Tissue(model, 1, stimuli=[Stimulus(40, start=10, duration=2, period=1000)])
    design = dfc.compile(cell)
    run = {"duration": 3000, "record": ["Cai", "bridges"]}
    tuned, exact = design.run(**run), dfc.simulate(cell, dt=design.dt, method=design.method, **run)
    assert np.abs(tuned["bridges"] - exact["bridges"]).max() < 0.01
    assert tuned.final["Cai"] == pytest.approx(exact.final["Cai"], rel=0.01)


def buffered(resting=0.01):
    """Calcium that follows the voltage, and acts on nothing."""
    model = mitchell_schaeffer().copy()
    calcium = model.state("calcium", 0.01)
    voltage = model.variable("influx", sp.Symbol("v", real=True) ** 2 / 100)
    model.ode(calcium, voltage * (2 - calcium) - (calcium - resting) * (1 + calcium) / 20)
    return model


def test_a_small_error_at_rest_counts_against_the_resting_concentration():
    trials = trials_of(buffered())
    worst = trials.validate(step_of(buffered(0.0103)).graph).worst
    assert trials.physiology.concentrations == ("calcium",)
    assert worst["resting calcium"] == pytest.approx(0.03, rel=0.05)
    assert worst["state calcium"] < 0.002 and worst[APD] == 0


def test_the_stress_trials_go_from_every_beat_to_block():
    trials = trials_of(cable())
    followed = [
        len(watch.beats) / len(watch.onsets)
        for judge in trials.calibrators
        for watch in judge.references
        if "sustained" in watch.name
    ]
    assert max(followed) > 0.9 and min(followed) < 0.6
    names = [watch.name for judge in trials.calibrators for watch in judge.references]
    assert any("holding" in name for name in names)
    assert any("cable" in name and "ever faster" in name for name in names)


def test_a_validation_that_fails_is_replaced_and_not_shown(monkeypatch, tmp_path):
    validate, seen = Trials.validate, []

    def failing_once(trials, cell):
        errors = validate(trials, cell)
        seen.append({row.trial for row in errors.rows if " every " in row.trial})
        return errors if seen[1:] else Errors((Row("run", APD, 0.004, 0.002),))

    monkeypatch.setattr(Trials, "validate", failing_once)
    monkeypatch.setenv("DFC_CACHE", str(tmp_path))
    design = dfc.compile(mitchell_schaeffer(), dt=0.1, method="euler")
    shown = {row.trial for row in design.evidence.errors}
    assert seen[0] and not seen[0] & shown and seen[1] <= shown


def test_the_trials_that_a_cell_fails_join_the_calibration():
    trials, wrong = trials_of(mitchell_schaeffer()), mitchell_schaeffer().scaled("inward", by=1.02)
    graph = step_of(wrong).graph
    failed = {row.trial for row in trials.validate(graph).rows if row.error > row.bound}
    trials.learn_from(graph)
    assert failed and failed <= {row.trial for row in trials.calibrate(graph).rows}


@pytest.mark.slow
def test_own_stimuli_are_judged_in_every_cell_type():
    """The longer type is close to block. Judged in the other type alone, it is 1.5 % off."""

    def closing_in(closing):
        model = dfc.Model("mitchell_schaeffer")
        v, h, tau = model.state("v", 0.0), model.state("h", 1.0), model.parameter("tau", closing)
        model.ode(v, h * v**2 * (1 - v) / 0.3 - v / 6)
        model.ode(h, sp.Piecewise(((1 - h) / 120, v < 0.13), (-h / tau, True)))
        return model

    types, pacing = {closing_in(190): np.s_[2:]}, dfc.Stimulus(0.5, duration=1, period=350)
    cells = dfc.Tissue(closing_in(150), 4, cell_types=types, stimuli=[pacing])
    assert dfc.check(dfc.compile(cells), duration=3000).precision["APD90"].error < 0.002


@pytest.mark.parametrize("now", [0.0, 700_000.0])
def test_steady_fast_pacing_is_judged_to_its_last_beat(now):
    """A perturbed pulse comes a little sooner, which must not count as a beat on a knife's edge."""
    karma = dfc.models.karma()
    trials = Trials(Tissue(karma, ()), make_step(karma, dt=0.1, method="rush-larsen"))
    cell, start = trials.physiology, dfc.simulate(karma, duration=0, dt=0.1)
    period = round(1.2 * cell.refractory)
    run = {"duration": 10 * period, "stimuli": [cell.pulses((now + 20) % period, period=period)]}
    run["resume"] = replace(start, snapshot=replace(start.snapshot, time=now))
    trial = Trial("", trials.setup.grid, run, probes=((),), kind="stress")
    judge = TrialScorer(trials.reference, trial, cell, trials.tolerance)
    judge.perturb()
    judge.perturb()
    assert len(judge.references[0].scored_beats) == 10
