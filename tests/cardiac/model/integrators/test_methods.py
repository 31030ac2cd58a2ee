from collections import Counter

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import dfc
from dfc.cardiac.model.integrators.methods import find_structure, make_step
from tests.cardiac.model.making import one_step


def system(initial, rates, voltage=None):
    model = dfc.Model("system", voltage=voltage)
    states = [model.state(name, value) for name, value in initial.items()]
    for state, rate in zip(states, rates(*states), strict=True):
        model.ode(state, rate)
    return model


def excitable(v, n, c):
    return v - v**3 / 3 - n * c, (v - n) / 2, n - c**2


def test_euler_and_sequential_euler_by_hand():
    model = system({"v": 1.5, "n": 0.5, "c": 2}, excitable, "v")
    plain, staged = (one_step(model, 0.1, method) for method in ("euler", "euler-sequential"))
    assert plain == pytest.approx({"v": 1.5 + 0.1 * (0.375 - 1), "n": 0.55, "c": 1.65})
    assert staged == pytest.approx({"v": 1.5 + 0.1 * (0.375 - 1.1), "n": 0.55, "c": 1.655})


@pytest.mark.parametrize(
    ("method", "order"),
    [("euler", 1), ("euler-sequential", 1), ("rush-larsen", 1), ("backward-euler", 1), ("rk4", 4)],
)
def test_each_method_converges_at_its_order(method, order):
    model = system({"v": 1.5, "n": 0.5, "c": 2}, excitable, "v")
    exact = solve_ivp(lambda _, y: excitable(*y), (0, 2), [1.5, 0.5, 2], rtol=1e-12, atol=1e-13)
    finals = (dfc.simulate(model, duration=2, dt=dt, method=method).final for dt in (0.02, 0.01))
    coarse, fine = (np.linalg.norm(list(x.values()) - exact.y[:, -1]) for x in finals)
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.15)


def test_backward_euler_solves_its_equation():
    after = one_step(system({"x": 2}, lambda x: [-(x**2)]), 0.1, "backward-euler")["x"]
    assert after == pytest.approx((np.sqrt(1.8) - 1) / 0.2, rel=1e-10)


def through_variables(model, v, x):
    alpha = model.variable("alpha", 3 * model.variable("boost", sp.exp(v)))
    opening = model.variable("opening", alpha * model.variable("shut", 1 - x))
    return opening - model.variable("closing", model.parameter("beta", 1) * x)


def by_calcium(model, v, x):
    calcium = model.state("calcium", 3)
    model.ode(calcium, 0)
    return calcium * (1 - x) - x


GATES = {
    "alpha and beta": lambda m, v, x: 3 * sp.exp(v) * (1 - x) - x,
    "target and tau": lambda m, v, x: (0.75 + v - x) / (0.25 + v**2),
    "constant rates": lambda m, v, x: 3 - 4 * x,
    "piecewise": lambda m, v, x: sp.Piecewise((3 - 4 * x, v < 1), (-x, True)),
    "through variables": through_variables,
    "not by voltage": by_calcium,
}


@pytest.mark.parametrize("form", GATES)
def test_a_gate_is_exact_however_it_is_written(form):
    model = dfc.Model("gate")
    v, x = model.state("v", 0), model.state("x", 0.1)
    model.ode(v, 0)
    model.ode(x, GATES[form](model, v, x))
    assert make_step(model, dt=2, method="rush-larsen").gates == ("x",)
    assert one_step(model, 2, "rush-larsen")["x"] == pytest.approx(0.75 - 0.65 * np.exp(-8))


def test_a_gate_whose_rates_both_vanish_stays():
    model = system({"v": 0, "x": 0.3}, lambda v, x: (0, v**2 * (1 - x) - v**4 * x), "v")
    assert one_step(model, 0.1, "rush-larsen")["x"] == 0.3


def chain(speed):
    def rates(v, closed, opened, blocked):
        first, second = speed * (sp.exp(v / 50) * closed - opened), 0.2 * opened - 0.1 * blocked
        return 0, -first, first - second, second

    return system({"v": 0, "closed": 1, "open": 0, "blocked": 0}, rates, "v")


@pytest.mark.parametrize("speed", [0.5, 1e5])
def test_a_markov_chain_keeps_its_sum_and_follows_the_matrix_exponential(speed):
    assert find_structure(chain(speed)) == ([], [["closed", "open", "blocked"]])
    final = list(dfc.simulate(chain(speed), duration=5, dt=0.02).final.values())[1:]
    matrix = np.array([[-speed, speed, 0], [speed, -speed - 0.2, 0.1], [0, 0.2, -0.1]])
    assert sum(final) == pytest.approx(1, abs=1e-10)
    assert final == pytest.approx(expm(5 * matrix)[:, 0], abs=1e-3)


def test_only_the_fast_states_of_a_chain_cost_a_division():
    graphs = (make_step(chain(speed), dt=0.02, method="rush-larsen").graph for speed in (0.5, 1e5))
    divisions = [
        sum(graph[node.args[1]].op != "const" for _, node in graph.find("div")) for graph in graphs
    ]
    assert divisions == [0, 2]


def test_a_stiff_buffer_is_stable_and_loses_no_calcium():
    def rates(v, free, bound):
        binding = 5e4 * free * (0.1 - bound) - 50 * bound
        return 0, -binding, binding

    model = system({"v": 0, "free": 0.01, "bound": 0.04}, rates, "v")
    final = dfc.simulate(model, duration=5, dt=0.05).final
    assert final["free"] + final["bound"] == pytest.approx(0.05, abs=1e-14)
    assert final["free"] * (0.1 - final["bound"]) / final["bound"] == pytest.approx(1e-3)
    with pytest.raises(dfc.DfcError, match="diverged"):
        dfc.simulate(model, duration=5, dt=0.05, method="euler")


@pytest.mark.parametrize(
    ("name", "products", "quotients"),
    [("karma", 9, 0), ("minimal", 20, 2), ("beeler_reuter", 62, 18), ("tp06", 163, 63)],
)
def test_the_cost_of_a_step_is_frozen(name, products, quotients):
    step = make_step(getattr(dfc.models, name)(), dt=0.02, method="rush-larsen")
    count = Counter(node.op for node in step.graph.nodes)
    assert (count["mul"], count["div"]) == (products, quotients)
