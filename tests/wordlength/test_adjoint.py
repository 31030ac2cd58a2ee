"""The adjoint, against finite differences of the recurrence itself."""

import numpy as np
import pytest

from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength.adjoint import Adjoint
from dfc.wordlength.ranges import analyse_ranges
from dfc.wordlength.restructure import restructure
from dfc.wordlength.sensitivity import Sensitivity
from dfc.wordlength.tabulate import tabulate
from tests.wordlength.blocks import STEPS, OutputError, oscillator, problem_of, simulate


def gain(per_step, steps):
    adjoint = Adjoint(np.array([[[per_step]]]), np.ones((1, 1, 1)), np.array([float(steps)]))
    return adjoint.transition(0, 1).item()


@pytest.mark.parametrize("per_step", [0.99, 1.0, 1.01])
def test_slow_growth_and_decay_compound(per_step):
    assert gain(per_step, 50) == pytest.approx(per_step**50, rel=0.02)


@pytest.mark.parametrize("steps", [8, 13, 100])
def test_an_instant_of_runaway_is_not_held_for_the_whole_row(steps):
    """An instability can double an error in one step, and be over in the next few."""
    assert 2.2**3 < gain(2.2, steps) < 2.2**5


@pytest.fixture(scope="module")
def analysed():
    """The oscillator's circuit and measure, and the (goal, step) weights of each of its nodes."""
    problem = problem_of(*oscillator())
    measure, restructured = OutputError(problem, 1.0), restructure(problem)
    circuit = tabulate(problem, restructured, analyse_ranges(problem, restructured, {}))
    effects = Sensitivity(circuit, problem.trajectories, measure).effects()
    return problem, circuit, measure, {index: each.weights for index, each in effects}


@pytest.mark.parametrize("op", ["update", "table", "mul"])
@pytest.mark.parametrize("when", [1, 57, STEPS - 9])
def test_an_error_in_one_value_on_one_step_moves_the_goals_by_its_weight(analysed, op, when):
    problem, circuit, measure, weights = analysed
    node = next(index for index in circuit.readers if circuit.op(index) == op)

    def goals(error):
        def step(number, given):
            if number == when:
                given = given | {node: evaluate(circuit.graph, given, [node])[0] + error}
            labels = list(circuit.graph.labelled("ret"))
            return dict(zip(labels, evaluate(circuit.graph, given, labels), strict=True))

        inputs = {"u": problem.trajectories[0].points["u"]}
        return simulate(problem.block, problem.ports, inputs, step)["y"] @ measure.weights

    expected = (goals(1e-6) - goals(-1e-6)) / 2e-6
    assert np.abs(expected).max() > 1e-3
    assert weights[node][:, when] == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


def test_rows_of_many_steps_agree_with_the_exact_adjoint_of_a_slow_system():
    jacobian, steps, rows = np.eye(2) + 0.002 * np.array([[-0.3, 1], [-1, -0.1]]), 10, 200
    weights = np.resize([[1.0], [0.5]], (rows, 2, 1))
    thinned = Adjoint(np.resize(jacobian, (rows, 2, 2)), weights, np.full(rows, float(steps)))
    # An error in the first row's next values acts on every later step through a matrix power.
    powers = np.cumsum([np.linalg.matrix_power(jacobian, k) for k in range(rows * steps)], axis=0)
    expected = weights[0].T @ powers[-steps - 1 : -1].sum(axis=0) / steps
    assert pytest.approx(expected, rel=0.01) == thinned.next_weights()[0].T
