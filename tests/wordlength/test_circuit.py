from collections import Counter

import numpy as np
import pytest

import dfc
from dfc.cardiac.kernel.sweep import make_sweep
from dfc.cardiac.model.integrators.integrate import make_step
from dfc.cardiac.tissue.tissue import as_tissue
from dfc.cardiac.tuning.search import tune
from dfc.cardiac.tuning.trials import Trials
from dfc.ir.device import find_target
from dfc.ir.evaluate import evaluate
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import decode, encode
from dfc.sim import golden
from dfc.wordlength.tabulate import make_circuit


def trials_of(model, dt, method):
    return Trials(as_tissue(model), make_step(model, dt=dt, method=method))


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
    circuit = make_circuit(trials.step, trials, {})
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
    cell = tune(step, trials, find_target("ulx3s-85f"))
    circuit = make_circuit(step, trials, {})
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
