"""Conditions, jumps and narrow features beside a 0/0 point keep the values that they are given."""

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from sympy import Abs, Piecewise, exp

import dfc
from dfc.cardiac.model.equations import equations
from tests.cardiac.model.making import function_of, observe


def bernoulli(v):
    """Its limit at zero is 25."""
    return v / (exp(v / 25) - 1)


def comparisons(model):
    return len(list(equations(model, ()).find("lt", "le")))


def test_a_real_condition_near_a_removable_singularity_is_kept():
    model = dfc.Model("rectified")
    v, load, released = (model.state(*s) for s in (("v", -25.0), ("load", 0.0), ("released", 0.0)))
    surplus = bernoulli(v) - load
    model.ode(v, 0)
    model.ode(load, 1)
    model.ode(released, Piecewise((surplus, surplus > 0), (0, True)))
    end = dfc.simulate(model, duration=100, dt=0.01, method="euler").final
    assert end["released"] == pytest.approx((25 / (1 - np.exp(-1))) ** 2 / 2, rel=0.001)


def test_calcium_release_that_a_net_influx_triggers():
    """The shape of release in Purkinje models such as Trovato's: a GHK flux less diffusion."""

    def rates(v, calcium, release, exp, positive):
        influx = 0.002 * v * (calcium * exp(v / 13) / 1000 - 0.6) / (1 - exp(v / 13))
        net = influx - calcium / 5
        return (10.3 - v) / 5, net + release / 10, (positive(15 * net) - release) / 2

    model = dfc.Model("release")
    states = [model.state(*s) for s in (("v", -85), ("calcium", 0), ("release", 0))]
    written = rates(*states, exp, lambda x: Piecewise((x, x > 0), (0, True)))
    for state, rate in zip(states, written, strict=True):
        model.ode(state, rate)
    result = dfc.simulate(model, duration=30, dt=0.001, sample=1, record=["calcium"])
    exact = solve_ivp(
        lambda _, y: rates(*y, np.exp, lambda x: max(x, 0)),
        (0, 30),
        [-85, 0, 0],
        "LSODA",
        result.t,
        rtol=1e-9,
        atol=1e-12,
    )
    assert result["calcium"] == pytest.approx(exact.y[1], rel=0.002)


@pytest.mark.parametrize(
    "guarded",
    [
        lambda v: Piecewise((25, sp.Eq(v, 0)), (bernoulli(v), True)),
        lambda v: Piecewise((25.001, Abs(v) < 1e-6), (bernoulli(v), True)),
        lambda v: Piecewise((25 - v / 2, (v >= -1e-7) & (v <= 1e-7)), (bernoulli(v), True)),
        lambda v: Piecewise((bernoulli(v), v**2 > 1e-6), (25, True)),
    ],
)
def test_a_guard_gives_way_to_the_limit(guarded):
    model = function_of(guarded)
    assert comparisons(model) == 0
    assert observe(model, V=0) == pytest.approx(25, rel=1e-14)


def test_so_does_one_that_depends_on_a_concentration():
    model = function_of(lambda v: v)
    v, c = sp.Symbol("V", real=True), model.state("c", 1)
    model.ode(c, 0)
    flux = bernoulli(v) * (c * exp(v / 25) - 2)
    model.output("right", Piecewise((25 * (c - 2), Abs(v) < 1e-6), (flux, True)))
    assert comparisons(model) == 0
    model.output("right_at_first", Piecewise((25 * (c**2 - 2), Abs(v) < 1e-6), (flux, True)))
    assert observe(model, "right_at_first", V=0, c=3) == pytest.approx(175)


@pytest.mark.parametrize(
    ("condition", "value", "at"),
    [
        (lambda v: Abs(v) < 1e-6, 7, 0),
        (lambda v: Abs(v) < 0.04, 0, 0.03),
        (lambda v: (Abs(v) < 1e-6) | (Abs(v - 17.3) < 1e-3), 25, 17.3),
        (lambda v: (Abs(v) < 1e-6) | (v < -3000), 25, -4000),
    ],
    ids=["another value", "a notch", "a second window", "far away"],
)
def test_what_only_looks_like_a_guard_is_kept(condition, value, at):
    model = function_of(lambda v: Piecewise((value, condition(v)), (bernoulli(v), True)))
    assert observe(model, V=at) == value


def test_so_is_a_window_that_a_run_can_widen():
    model = function_of(lambda v: v, start=-5)
    v, width = sp.Symbol("V", real=True), model.parameter("width", 1e-6)
    model.output("z", Piecewise((25, Abs(v) < width), (bernoulli(v), True)))
    assert dfc.simulate(model, duration=0.1, dt=0.1, parameters={"width": 10})["z"][0] == 25


@pytest.mark.parametrize(
    "feature",
    [
        lambda v: Piecewise((1, Abs(v - 0.22) < 0.01), (0, True)),
        lambda v: exp(-((500 * v - 110) ** 2)),
    ],
    ids=["window", "bump"],
)
def test_a_polynomial_does_not_cover_a_narrow_feature(feature):
    model = function_of(lambda v: (sp.sin(v) + v * feature(v)) / v)
    assert observe(model, V=[0, 0.22]) == pytest.approx([1, np.sin(0.22) / 0.22 + 1])


def test_a_state_that_another_drives_negative_is_an_error_under_a_root():
    model = dfc.Model("driven", voltage=None)
    drive, x, y = (model.state(*s) for s in (("drive", 1), ("x", 0.5), ("y", 0)))
    model.ode(drive, -1)
    model.ode(x, drive - x)
    model.ode(y, sp.sqrt(x))
    with pytest.raises(dfc.DfcError, match="y is not finite"):
        dfc.simulate(model, duration=5, dt=0.1, method="euler")


def test_only_the_rounding_of_a_gate_is_forgiven():
    model = function_of(lambda v: v)
    x, y = model.state("x", 0.5), model.state("other", 1)
    model.ode(x, 1 - 2 * x)
    model.ode(y, -1)
    model.output("root", sp.sqrt(x * y))
    found = observe(model, "root", x=[-1e-18, 0.5, -0.5], other=[1, -1, 1])
    assert found == pytest.approx([1e-9, np.nan, np.nan], nan_ok=True)


def test_a_gap_among_many_conditions_is_found():
    model = dfc.Model("corner", voltage=None)
    states = [model.state(f"x{i}", 1) for i in range(15)]
    for state in states:
        model.ode(state, 0)
    model.output("y", Piecewise(*((i + 1, x < 0) for i, x in enumerate(states)), evaluate=False))
    with pytest.warns(dfc.DfcWarning, match="no otherwise"):
        assert observe(model) == 0


@pytest.mark.filterwarnings("error")
def test_conditions_that_meet_leave_no_gap_however_they_are_written():
    model = function_of(lambda v: Piecewise((1, 2 * v + 80 < 0), (2, -v < 40), evaluate=False))
    assert list(observe(model, V=[-41, -40, -39])) == [1, 2, 2]
