import pickle

import numpy as np
import pytest
import sympy as sp

import dfc
from tests.cardiac.model.making import function_of, observe

POINTS = np.array([-2.5, -0.3, 0.0, 0.4, 1.0, 3.0])
FUNCTIONS = {
    "arithmetic": (lambda x: (3 * x - 1) / (x + 7) - x, lambda x: (3 * x - 1) / (x + 7) - x),
    "powers": (lambda x: x**5 + (x + 3) ** -1.3 + 2**x, lambda x: x**5 + (x + 3) ** -1.3 + 2**x),
    "exp": (sp.exp, np.exp),
    "log": (lambda x: sp.log(x + 3), lambda x: np.log(x + 3)),
    "sqrt": (lambda x: sp.sqrt(x + 3), lambda x: np.sqrt(x + 3)),
    "tanh": (sp.tanh, np.tanh),
    "Abs": (sp.Abs, np.abs),
    "Min": (lambda x: sp.Min(x, 0.5, x * x), lambda x: np.minimum(np.minimum(x, 0.5), x * x)),
    "Max": (lambda x: sp.Max(x, 0), lambda x: np.maximum(x, 0)),
    "Heaviside": (sp.Heaviside, lambda x: np.heaviside(x, 0.5)),
    "Piecewise": (
        lambda x: sp.Piecewise((x, x < 0), (2, sp.Eq(x, 1)), (-x, True)),
        lambda x: np.where(x < 0, x, np.where(x == 1, 2, -x)),
    ),
    **{name: (getattr(sp, name), getattr(np, name)) for name in ("sin", "cos", "tan", "sinh")},
    **{name: (getattr(sp, name), getattr(np, name)) for name in ("cosh", "floor", "sign")},
    "ceiling": (sp.ceiling, np.ceil),
    "Mod": (lambda x: sp.Mod(x, 2), lambda x: x % 2),
    "atan": (sp.atan, np.arctan),
    "asin": (lambda x: sp.asin(x / 3), lambda x: np.arcsin(x / 3)),
    "acos": (lambda x: sp.acos(x / 4), lambda x: np.arccos(x / 4)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_equals_numpys(name):
    symbolic, numeric = FUNCTIONS[name]
    assert observe(function_of(symbolic), V=POINTS) == pytest.approx(numeric(POINTS), rel=1e-13)


def decay():
    model = dfc.Model("decay")
    v = model.state("v", 1.0)
    model.ode(v, -model.variable("leak", model.parameter("g", 0.5) * v))
    return model


def final(model, **options):
    return dfc.simulate(model, duration=2, dt=0.01, method="rk4", **options).final["v"]


def test_copies_have_other_constants_and_leave_the_original_alone():
    model = decay()
    assert final(model.with_parameters({"g": 2})) == pytest.approx(np.exp(-4))
    assert final(model.scaled("leak", by=3)) == pytest.approx(np.exp(-3))
    assert final(model.scaled("g", by=0.5)) == pytest.approx(np.exp(-0.5))
    assert final(model) == pytest.approx(np.exp(-1))


def test_a_model_can_go_to_another_process():
    assert final(pickle.loads(pickle.dumps(decay()))) == pytest.approx(np.exp(-1))


def test_a_scale_factor_can_differ_by_cell():
    cells = dfc.Tissue(decay().scaled("leak", by="unblocked"), 3)
    found = final(cells, parameters={"unblocked": [0, 0.5, 1]})
    assert found == pytest.approx(np.exp([0, -0.5, -1]))


def test_one_design_serves_every_factor():
    cells = dfc.Tissue(decay().scaled("leak", by="unblocked"), 3)
    options = {"dt": 0.01, "method": "euler", "precision": dfc.dfeFloat(8, 24)}
    design = dfc.compile(cells, runtime={"unblocked": (0, 1)}, **options)
    found = design.run(duration=0.5, parameters={"unblocked": [0, 0.5, 1]}, engine="golden")
    assert found.final["v"] == pytest.approx(np.array([1, 0.9975, 0.995]) ** 50, rel=1e-5)


def test_a_model_that_is_changed_after_a_run_runs_as_changed():
    model = decay()
    final(model)
    model.parameters["g"] = 1.0
    assert final(model) == pytest.approx(np.exp(-2))


def test_a_voltage_clamp_streams_in_and_out():
    model = dfc.Model("clamp", voltage=None)
    v, n = model.input("v", range=(0, 2)), model.state("n", 0)
    model.ode(n, (v - n) / 4)
    model.output("current", n * v)
    command = np.repeat([0.0, 2.0], [10, 91])
    result = dfc.simulate(
        model, duration=10, dt=0.1, sample=0.1, method="rush-larsen", inputs={"v": command}
    )
    expected = np.where(result.t < 1, 0, 4 * -np.expm1((1 - result.t) / 4))
    assert result["current"] == pytest.approx(expected, abs=1e-12)


def deep(x):
    for _ in range(200):
        x = sp.exp(x, evaluate=False)
    return x


def loop(model):
    model.variable("a", sp.Symbol("b") + 1)
    model.ode(model.state("x", 0), model.variable("b", sp.Symbol("a")))


V = sp.Symbol("v")
MISTAKES = {
    "The state x has no equation": lambda m: m.state("x", 0),
    "for x: There is no symbol 'gg'": lambda m: m.ode(m.state("x", 0), sp.Symbol("gg")),
    "for x: dfc has no function gamma": lambda m: m.ode(m.state("x", 0), sp.gamma(V)),
    "for x: dfc has no function f": lambda m: m.ode(m.state("x", 0), sp.Function("f")(V)),
    "for x: zoo is not a finite": lambda m: m.ode(m.state("x", 0), V / 0),
    "v already has an equation": lambda m: m.ode("v", 0),
    "already has something named 'g'": lambda m: m.state("g", 0),
    "There is no state 'g'": lambda m: m.ode("g", 0),
    "initial value of x must be a finite number": lambda m: m.state("x", np.nan),
    "must be a number or a sympy expression": lambda m: m.variable("x", "v + 1"),
    r"range of x must be \(low, high\)": lambda m: m.input("x", range=(1, 0)),
    "There is no parameter 'h'": lambda m: m.with_parameters({"h": 1}),
    "takes a dict": lambda m: m.with_parameters([1]),
    "There is no variable or parameter 'v'": lambda m: m.scaled("v", by=2),
    "nested more than 100 deep": lambda m: m.variable("x", deep(V)),
    "algebraic loop: . uses . uses": loop,
    "has no states": lambda m: m.initial.clear(),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_each_mistake_gets_its_own_error(message):
    model = decay()
    with pytest.raises(dfc.DfcError, match=message):
        MISTAKES[message](model)
        final(model)


@pytest.mark.parametrize("dt", [None, 0.1])
def test_an_unknown_method_lists_the_known_ones(dt):
    with pytest.raises(dfc.DfcError, match=r"no method 'heun'.*rush-larsen"):
        dfc.simulate(decay(), duration=1, dt=dt, method="heun")
