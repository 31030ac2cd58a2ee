"""The sorting of states never changes the equations, and suits any voltage, input or parameter."""

import numpy as np
import pytest
import sympy as sp
from sympy import Piecewise, exp

import dfc
from dfc.cardiac.model.equations import equations, sample_points
from dfc.cardiac.model.integrators.classification import Structure
from dfc.cardiac.model.integrators.methods import find_structure
from dfc.ir.reals.algebra import Algebra
from tests.cardiac.model.making import one_step


def system(initial, rates, voltage="v"):
    model = dfc.Model("system", voltage=voltage)
    states = [model.state(name, value) for name, value in initial.items()]
    for state, rate in zip(states, rates(model, *states), strict=True):
        model.ode(state, rate)
    return model


def stiff_states(model, dt, ranges):
    graph, a = equations(model, tuple(ranges)), Algebra("rates")
    rates = a.replay(graph.nodes, {}, [graph.labelled("ret", "rate:")[x] for x in model.initial])
    states = {a.argument("state:" + name): name for name in model.initial}
    voltage = a.argument("state:" + model.voltage)
    structure = Structure(
        a, dict(zip(states, rates, strict=True)), voltage, sample_points(model, ranges)
    )
    fast = [x for chain in structure.chains for x in structure.fast(chain, dt)]
    return [states[x] for x in structure.stiff(dt) + fast]


@pytest.mark.parametrize("v", [0.3, 150])
def test_a_gate_stays_where_its_rates_vanish_in_a_narrow_or_distant_range(v):
    def rates(_, v, x):
        on = Piecewise((0, (sp.Abs(v - 0.3) < 0.01) | (v > 100)), (exp(v / 50), True))
        return 0, on * (1 - x) - on**2 * x

    assert one_step(system({"v": 0, "x": 0.3}, rates), 0.1, "rush-larsen", v=v)["x"] == 0.3


def test_a_target_may_be_undefined_where_the_gate_is_frozen():
    model = system(
        {"v": -5, "x": 0.3}, lambda _, v, x: (0, Piecewise((sp.log(v) - x, v > 1), (0, True)))
    )
    assert one_step(model, 0.1, "rush-larsen")["x"] == 0.3


def test_a_jump_in_a_very_fast_chain_is_seen_at_the_present_state():
    def rates(_, v, a, b):
        flux = 1000 * (a - b)
        return 0, -flux, flux + Piecewise((1, a > 0.25), (0, True))

    after = one_step(system({"v": -80, "a": 0.5, "b": 0.5}, rates), 0.1, "rush-larsen")
    assert after["a"] + after["b"] == pytest.approx(1.1)


def clamped(model, closed, opened, gate):
    v = model.input("v", range=(-120, 60))
    flux = exp(-v / 10) * opened - closed
    return flux, -flux, exp(v / 10) * (1 - gate) - gate


def test_a_model_with_no_voltage_has_gates_and_is_stable_over_its_inputs_range():
    model = system({"closed": 0, "open": 1, "gate": 0}, clamped, None)
    assert find_structure(model) == (["gate"], [["closed", "open"]])
    final = dfc.simulate(
        model, duration=1, dt=0.002, method="rush-larsen", inputs={"v": -120}
    ).final
    assert final["open"] == pytest.approx(1 / (1 + np.exp(12)))


@pytest.mark.parametrize(
    ("name", "low", "high"), [("karma", 0, 3.5), ("minimal", 0, 1.5), ("beeler_reuter", -90, 50)]
)
def test_the_voltages_that_are_tried_suit_the_model(name, low, high):
    (tried,) = sample_points(getattr(dfc.models, name)()).spanned.values()
    assert tried[0] <= low and high <= tried[1] and np.ptp(tried) < 2 * (high - low)


def test_stiffness_is_judged_where_a_dimensionless_voltage_goes():
    def rates(_, v, near, far):
        inside = exp(-(v**2))
        return v * (v - 0.1) * (1 - v), 1 - 1e3 * inside * near**2, 1 - (1 + v**2) * far**2

    assert stiff_states(system({"v": 0, "near": 0, "far": 1}, rates), 0.1, {}) == ["near"]


@pytest.mark.parametrize(("ends", "stiff"), [((1, 2), []), ((1, 1e4), ["c", "a"])])
def test_stiffness_is_judged_over_the_range_of_a_run_time_parameter(ends, stiff):
    def rates(model, v, c, a, b):
        k = model.parameter("k", 1)
        return 0, 1 - k * c**2, b - k * a, k * a - b

    model = system({"v": -80, "c": 1, "a": 1, "b": 0}, rates)
    assert stiff_states(model, 0.01, {"k": ends}) == stiff
