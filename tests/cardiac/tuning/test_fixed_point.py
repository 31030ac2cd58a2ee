from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dfc
from dfc.cardiac.analysis.beats import beats
from dfc.cardiac.kernel.sweep import make_sweep
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.signature import Port
from dfc.cardiac.tissue.tissue import as_tissue
from dfc.cardiac.tuning import goals
from dfc.cardiac.tuning.accuracy.tolerance import APD, VELOCITY, Errors, Row
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.fixed_point import CellMeasure, findings_of, tune
from dfc.cardiac.tuning.paths import record_paths
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.reals.evaluate import evaluate
from dfc.ir.values import decode, encode
from dfc.sim import golden
from dfc.targets import find_target
from dfc.wordlength.measure import LocalConstraint
from dfc.wordlength.ranges import analyse_ranges
from dfc.wordlength.restructure import restructure
from dfc.wordlength.sensitivity import Sensitivity
from dfc.wordlength.steering import worst_ratios
from dfc.wordlength.tabulate import tabulate


def trials_of(model, dt, method):
    return Trials(as_tissue(model), make_step(model, dt=dt, method=method))


@cache
def circuit_of(trials):
    problem = CellMeasure(trials, record_paths(trials)).problem()
    restructured = restructure(problem)
    return tabulate(problem, restructured, analyse_ranges(problem, restructured, {}))


@pytest.fixture(scope="module")
def beeler_reuter():
    return trials_of(dfc.models.beeler_reuter(), 0.1, "rush-larsen")


@pytest.fixture(scope="module")
def minimal():
    return trials_of(dfc.models.minimal(), 0.1, "euler")


@pytest.mark.parametrize(
    ("name", "tables", "products"), [("minimal", 4, 5), ("beeler_reuter", 15, 14)]
)
def test_the_circuit_is_small_and_computes_the_step(name, tables, products, request):
    trials = request.getfixturevalue(name)
    circuit = circuit_of(trials)
    counts = Counter(map(circuit.op, circuit.readers))
    assert (counts["table"], counts["mul"], counts["div"]) == (tables, products, 0)
    labels = list(trials.step.graph.labelled("ret"))
    expected = evaluate(trials.step.graph, trials.visited.points, labels)
    actual = evaluate(circuit.graph, trials.visited.points, labels)
    assert np.allclose(actual, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", ["minimal", "beeler_reuter"])
def test_no_value_wraps_anywhere_in_the_ranges(name, request):
    """From any state, however unlikely, a step is near the real one, or it says that it is not."""
    trials = request.getfixturevalue(name)
    step, count = trials.step, 5000
    cell = tune(trials, find_target("ulx3s-85f"))
    circuit = circuit_of(trials)
    draws = np.random.default_rng(0)
    spans, patterns, points = {}, {}, {}
    for label, index in cell.labelled("arg").items():
        low, high = spans[label] = circuit.domains[circuit.graph.labelled("arg")[label]]
        format = cell[index].format
        x = draws.uniform(1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low, count)
        patterns[label] = encode(x.clip(low + float(format.ulp), high - float(format.ulp)), format)
        points[label] = decode(patterns[label], format)
    sweep = make_sweep(cell, as_tissue(dfc.models.karma()).grid, step.voltage)
    outputs = golden.run(
        sweep, KernelInputs({k: [x] for k, x in patterns.items()}, {}, ticks=count)
    )
    for state, index in cell.labelled("ret", "next:").items():
        low, high = spans[f"state:{state}"]
        (expected,) = evaluate(step.graph, points, [f"next:{state}"])
        actual = decode(outputs.streams[f"next:{state}"][0], cell[index].format)
        change = np.abs(expected - points[f"state:{state}"])
        assert np.all(np.abs(actual - expected.clip(low, high)) < 0.02 * (high - low) + change / 10)
        if np.any((expected < low - 0.02 * (high - low)) | (expected > high + 0.02 * (high - low))):
            assert outputs.status[f"overflow:{state}"]


def test_each_measure_steers_its_own_budget():
    rows = [Row("", APD, 1, 4), Row("", VELOCITY, 0.1, 1), Row("", APD, 0.3, 1, stress=True)]
    findings = findings_of(Errors((*rows, Row("", "resting calcium", 0.2, 1))))
    ratios = worst_ratios(findings.measurements)
    assert (ratios[goals.SPEED], ratios[goals.STRESS]) == (0.1, 0.3)
    calcium = LocalConstraint(goals.STATES, Port.next("calcium"))
    assert ratios.keys() == {goals.SHAPE, goals.SPEED, goals.STRESS, goals.STATES, calcium}


@pytest.mark.slow
@pytest.mark.parametrize("state", ["V", "f", "x1"])
def test_the_adjoint_predicts_what_a_bias_in_one_state_does_to_a_beat(beeler_reuter, state):
    """The state gains a little on every step of one beat, which is run here by the step alone."""
    trials, dt = beeler_reuter, beeler_reuter.step.dt
    path = goals.slowest_paced(trials, record_paths(trials))
    path = replace(path, beats=path.beats[:1])
    measure, circuit = CellMeasure(trials, [path]), circuit_of(trials)
    effects = dict(Sensitivity(circuit, measure.problem().trajectories, measure).effects())
    weights = effects[circuit.graph.labelled("ret")[Port.next(state)]].weights[goals.APD]
    bias = 1e-8 * np.ptp(path.points[Port.state(state)])
    predicted = bias * weights.sum() * trials.tolerance.default

    t = np.arange(0, path.beats[0].activation + 1.2 * path.beats[0].apd(), dt)
    states = trials.step.signature.states
    held = {x.port: np.full(2, path.points[x.port][0]) for x in states.values()}
    voltages = []
    for time in t:
        given = held | {Port.stimulus(): path.points[Port.stimulus()][path.row(time + dt / 2)]}
        nexts = evaluate(trials.step.graph, given, [x.next_port for x in states.values()])
        held = dict(zip(held, nexts, strict=True))
        held[Port.state(state)] = held[Port.state(state)] + [0, bias]
        voltages.append(given[Port.state("V")])
    plain, biased = (beats(t, x)[0].apd() for x in np.transpose(voltages))
    assert predicted == pytest.approx(biased / plain - 1, rel=0.05)
