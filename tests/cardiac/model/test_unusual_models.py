"""Ways of writing a model that are legal but rare."""

import numpy as np
import pytest
import sympy as sp

import dfc
from dfc.util.errors import DfcWarning
from dfc.wordlength.curves import safe_span
from dfc.wordlength.ranges import Span
from tests.cardiac.model.making import LEAKY_MMT, function_of, load_mmt, observe


@pytest.mark.parametrize("slope", [0.024, -0.024, 0.24])
def test_a_steep_switch_whose_constant_sympy_takes_out_of_the_exponential(slope):
    model = function_of(lambda v: 1 / (1 + sp.exp(-(v + 40) / slope)))
    v = np.array([-90, -40.05, -40, -39.98, 30])
    assert observe(model, V=v) == pytest.approx((1 + np.tanh((v + 40) / slope / 2)) / 2, abs=1e-10)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: sp.asinh(x - 0.5), lambda x: np.arcsinh(x - 0.5)),
        (lambda x: sp.acosh(1 + x), lambda x: np.arccosh(1 + x)),
        (sp.atanh, np.arctanh),
        (lambda x: sp.atan(9 * x - 4), lambda x: np.arctan(9 * x - 4)),
        (lambda x: sp.sec(x) + sp.csc(x), lambda x: 1 / np.cos(x) + 1 / np.sin(x)),
        (sp.csch, lambda x: 1 / np.sinh(x)),
        (lambda x: sp.Abs(sp.exp(1 / x)), lambda x: np.exp(1 / x)),
    ],
)
def test_rarer_functions(function, expected):
    x = np.array([0.1, 0.4, 0.9])
    assert observe(function_of(function, 0.5), V=x) == pytest.approx(expected(x), rel=1e-12)


def test_a_branch_that_is_never_taken_may_be_meaningless(tmp_path):
    lines = "k = 0\ntau = if(k > 0, log(k) / k + sqrt(k - 1) + (k - 1)^0.3, 5)"
    assert observe(load_mmt(tmp_path, LEAKY_MMT.replace("tau = 5", lines)), "cell.tau") == 5


def test_a_stimulus_that_is_not_pulses_gets_a_warning_with_a_remedy_that_works(tmp_path):
    text = LEAKY_MMT.replace("-20 * engine.pace", "size * sin(engine.time)\nsize = -20")
    with pytest.warns(DfcWarning, match="cell.i_stim is not a train of flat pulses"):
        model = load_mmt(tmp_path, text)
    silent = model.with_parameters({"size": 0})
    assert dfc.simulate(silent, duration=5, dt=0.1).voltage == pytest.approx(-80)


@pytest.mark.parametrize("voltage", [None, "x"])
def test_a_solution_that_grows_for_ever_still_gets_a_step(voltage):
    model = dfc.Model("growth", voltage=voltage)
    model.ode("x", model.state("x", 1))
    assert dfc.simulate(model, duration=3).final["x"] == pytest.approx(np.exp(3), rel=0.005)


def test_growth_is_not_taken_for_stiffness():
    model = dfc.Model("growth", voltage=None)
    model.ode("x", model.state("x", 1))
    assert dfc.simulate(model, duration=3, dt=0.01).final["x"] == pytest.approx(np.exp(3))


def test_backward_euler_takes_enough_iterations_or_refuses():
    model = dfc.Model("cubic", voltage=None)
    model.ode("x", -1000 * model.state("x", 1) ** 3)
    run = {"duration": 0.1, "dt": 0.1, "method": "backward-euler"}
    assert dfc.simulate(model, **run).final["x"] == pytest.approx(0.2, rel=0.002)  # x + 100 x³ = 1
    with pytest.raises(dfc.DfcError, match="do not settle x"):
        dfc.simulate(model, **run, initial={"x": 1000})


def test_the_tuner_takes_a_gate_that_has_decayed_to_a_subnormal_number():
    wanted = Span(0, 1)
    assert safe_span([], Span(5e-324, 0.9), wanted, 0) == wanted


def test_an_inverse_cosine_of_two_states_is_tuned():
    model = dfc.Model("angle", voltage=None)
    x, y = model.state("x", 0.9), model.state("y", 0.5)
    model.ode(x, (sp.acos(x * y) / 3 - x) / 100)
    model.ode(y, (sp.atan(x + 2 * y) / 2 - y) / 50)
    design = dfc.compile(model, dt=0.1, method="euler")
    expected = dfc.simulate(model, duration=200, dt=0.1, method="euler").final
    assert dict(design.run(duration=200).final) == pytest.approx(dict(expected), abs=0.003)
