"""Points at which the equations, computed as written, give NaN."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from sympy import exp

import dfc
from tests.cardiac.model.making import function_of, observe, one_step

# Each with its point. The same functions serve mpmath, which is asked just beside the point.
REMOVABLE = {
    "sodium rate": (lambda v, m: (v + 47) / (1 - m.exp(-(v + 47) / 10)), -47),
    "with floats": (lambda v, m: 0.1 * (v + 47.0) / (1 - m.exp(-0.1 * (v + 47.0))), -47),
    "GHK": (lambda v, m: v * (m.exp(v / 13) / 1000 - 2) / (m.exp(v / 13) - 1), 0),
    "two exponentials": (lambda v, m: (m.exp(v / 9) - m.exp(-v / 20)) / v, 0),
    "sinh": (lambda v, m: (v - 15) / m.sinh((v - 15) / 27), 15),
    "tanh": (lambda v, m: (v + 5) / m.tanh((v + 5) / 20), -5),
    "sine": (lambda v, m: m.sin(v - 3) / (v - 3), 3),
    "second order": (lambda v, m: (1 - m.cos(v / 10)) / v**2, 0),
    "nested": (lambda v, m: (m.sin(v) / v - 1) / v**2, 0),
    "logarithm": (lambda v, m: m.log(1 + v / 16) / (m.sqrt(1 + v / 16) - 1), 0),
    "inverse functions": (lambda v, m: m.asinh(v) / m.atan(v), 0),
    "polynomials": (lambda v, m: (v**2 - 400) / (v - 20), 20),
}
BESIDE = np.array([0, 2.0**-40, -(2.0**-18), 2.0**-10, -0.125, 0.5, -2, 9])


def precisely(function, points):
    with mpmath.workprec(600):
        return [float(function(mpmath.mpf(x) + mpmath.mpf(2) ** -100, mpmath)) for x in points]


@pytest.mark.parametrize("name", REMOVABLE)
def test_a_removable_point_takes_its_limit(name):
    function, root = REMOVABLE[name]
    found = observe(function_of(lambda v: function(v, sp)), V=root + BESIDE)
    assert found == pytest.approx(precisely(function, root + BESIDE), rel=1e-9)


@pytest.mark.parametrize(("bits", "within"), [(24, 1e-5), (12, 1e-2)])
@pytest.mark.parametrize("name", ["with floats", "GHK", "sinh", "polynomials"])
def test_it_does_so_in_narrow_formats(name, bits, within):
    function, root = REMOVABLE[name]
    points = root + np.array([0, 2.0 ** (6 - bits), -(2.0 ** (7 - bits)), 0.25, -2, 9])
    cells = dfc.Tissue(function_of(lambda v: function(v, sp)), len(points))
    design = dfc.compile(cells, dt=0.1, method="euler", precision=dfc.dfeFloat(8, bits))
    result = design.run(duration=0.1, sample=0.1, initial={"V": points}, engine="golden")
    assert result["y"][0] == pytest.approx(precisely(function, points), rel=within)


def test_a_point_split_over_variables_and_set_by_a_run_time_parameter():
    model = function_of(lambda v: 0, start=0.0)
    v, calcium = sp.Symbol("V", real=True), model.state("Ca", 0.5)
    model.ode(calcium, 0)
    z = model.variable("z", v / model.parameter("RT_F", 26.0))
    model.output("flux", model.variable("top", v * (calcium * exp(z) - 2)) / (exp(z) - 1))
    result = dfc.simulate(model, duration=0.1, dt=0.1, parameters={"RT_F": 30})
    assert result["flux"][0] == pytest.approx(30 * (0.5 - 2))


def test_a_pole_and_a_jump_are_left_alone():
    near_miss = function_of(lambda v: (v - 3.001) / sp.sin(v - 3))
    assert observe(near_miss, V=3 + 1e-6) == pytest.approx(-999)
    assert list(observe(function_of(lambda v: v / sp.Abs(v)), V=[-1e-9, 1e-9])) == [-1, 1]


OVERFLOWING = {
    "logistic": lambda v, m: 1 / (1 + m.exp(-11 * v)),
    "quotient": lambda v, m: m.exp(-11 * v) / (1 + m.exp(-11 * v)),
    "tanh by hand": lambda v, m: (m.exp(-22 * v) - 1) / (m.exp(-22 * v) + 1),
    "bell": lambda v, m: m.exp(-11 * v) / (1 + m.exp(-11 * v)) ** 2,
    "two slopes": lambda v, m: (2 + m.exp(-11 * v)) / (3 + m.exp(-12 * v)),
    "exp(-22,000)": lambda v, m: 1 + m.exp(-55 * v**2 / 16),
}


@pytest.mark.parametrize("name", OVERFLOWING)
def test_an_exponential_may_overflow_where_the_result_does_not(name):
    points = np.array([-80, -1, 0, 0.1, 80])
    cells = dfc.Tissue(function_of(lambda v: OVERFLOWING[name](v, sp)), len(points))
    found = dfc.simulate(cells, duration=0.1, dt=0.1, initial={"V": points})["y"][0]
    assert found == pytest.approx(precisely(OVERFLOWING[name], points), rel=1e-12, abs=1e-28)


def test_so_may_one_of_another_state_in_binary32():
    model = function_of(lambda v: v)
    x = model.state("x", 0.01)
    model.ode(x, 100)
    model.output("switch", exp(x) / (1 + exp(x)))
    design = dfc.compile(model, dt=0.1, precision=dfc.dfeFloat(8, 24))
    assert design.run(duration=10, sample=10, engine="golden")["switch"][1] == 1


def gate(rate, start=0.25):
    model = dfc.Model("gate")
    v, x = model.state("V", -80), model.state("x", start)
    model.ode(v, 0)
    model.ode(x, rate(v, x, model))
    return model


@pytest.mark.parametrize(
    "rate",
    [
        lambda v, x, m: (1 - x) / m.variable("tau", exp(-(v**2))),
        lambda v, x, m: m.variable("alpha", exp(-11 * v)) * (1 - x) - x,
    ],
    ids=["tau underflows", "alpha overflows"],
)
def test_a_gate_with_no_time_constant_left_jumps_to_its_target(rate):
    assert one_step(gate(rate), 0.01, "rush-larsen")["x"] == 1


@pytest.mark.parametrize(
    "decay",
    [
        lambda y: sp.Piecewise((0, y > 0.2), (0.5, True)),
        lambda y: sp.Max(0.2 - y, 0),
    ],
)
def test_a_gate_that_only_accumulates_while_another_state_is_high(decay):
    """The Luo-Rudy family sums the calcium that enters during an upstroke in this way."""

    def rate(v, x, model):
        y = model.state("y", 0)
        model.ode(y, exp(v))
        return 3 - decay(y) * x

    assert one_step(gate(rate), 0.01, "rush-larsen", y=0.9)["x"] == pytest.approx(0.28)


@pytest.mark.parametrize(
    ("function", "start", "expected"),
    [
        (lambda x: x**1.5, -1e-17, 0),
        (lambda x: (3 * x) ** 2.7, -1e-17, 0),
        (lambda x: x * sp.log(x), -1e-17, 0),
        (lambda x: sp.sqrt(1 - x) + 1, 1 + 2**-52, 1),
    ],
)
def test_a_gate_that_rounding_takes_out_of_range(function, start, expected):
    model = gate(lambda v, x, m: exp(v) * (1 - x) - x, start)
    model.output("y", function(sp.Symbol("x")))
    assert observe(model) == pytest.approx(expected, abs=1e-7)


def test_a_state_that_truly_goes_negative_is_still_an_error():
    model = gate(lambda v, x, m: -1 - x)
    model.ode(model.state("y", 0), sp.sqrt(sp.Symbol("x")))
    with pytest.raises(dfc.DfcError, match="y is not finite"):
        dfc.simulate(model, duration=5, dt=0.1)


def test_a_piecewise_with_no_otherwise():
    covered = function_of(
        lambda v: sp.Piecewise((1, v < -40), (2, (v > -40) & (v < 0)), (3, v > 0))
    )
    assert list(observe(covered, V=[-50, -40, -20, 0, 5])) == [1, 2, 2, 3, 3]
    with pytest.warns(dfc.DfcWarning, match="y has no otherwise"):
        found = observe(function_of(lambda v: sp.Piecewise((1, v < -40), (2, v > 0))), V=[-20, 5])
    assert list(found) == [0, 2]


def test_a_pulse_in_the_equations_is_never_skipped_in_silence():
    model = dfc.Model("pulse")
    v, t = model.state("V", 0), model.time
    model.ode(v, sp.Piecewise((10, (t > 1.0305) & (t < 1.0605)), (0, True)))
    with pytest.warns(dfc.DfcWarning, match=r"pulse of 0\.03 ms"):
        dfc.simulate(model, duration=2, dt=0.1)
    assert dfc.simulate(model, duration=2).final["V"] == pytest.approx(0.3)


def test_a_pulse_between_two_separate_conditions_is_seen_too():
    model = dfc.Model("gated")
    v, t = model.state("V", 0), model.time
    model.ode(v, sp.Piecewise((0, t < 1.0205), (10 * (1 - v), t < 1.0505), (0, True)))
    with pytest.warns(dfc.DfcWarning, match=r"pulse of 0\.03 ms"):
        dfc.simulate(model, duration=2, dt=0.1)


@pytest.mark.filterwarnings("error")
def test_switches_in_different_rates_or_at_one_time_make_no_pulse():
    model = dfc.Model("steps")
    v, w, t = model.state("V", 1), model.state("w", 1), model.time
    model.ode(v, sp.Piecewise((0, t < 0.3), (w, t < 0.1 + 0.2), (-v, True)))
    model.ode(w, sp.Piecewise((0, t < 0.31), (-w, True)))
    dfc.simulate(model, duration=1, dt=0.1)
