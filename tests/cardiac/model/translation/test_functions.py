"""Every function, on small, large and negative operands, whether they vary or are constants."""

import itertools
import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from sympy.codegen import cfunctions

import dfc
from dfc.cardiac.model.translation.translator import Translator
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import evaluate

SIZES = [1e-200, 1e-9, 0.3, 0.5, 0.75, 1 - 2**-30, 1, 1 + 2**-30, 2.5, 8, 700, 1e9, 1e200]
OPERANDS = [0, *SIZES, *(-size for size in SIZES)]
NAMES = (
    "exp log sin cos tan cot sec csc sinh cosh tanh coth sech csch asin acos atan acot asec acsc"
)
NAMES += " asinh acosh atanh acoth asech acsch floor sign frac sinc"
UNARY = {getattr(sp, name): getattr(mpmath, name) for name in NAMES.split()} | {
    sp.ceiling: mpmath.ceil,
    sp.Abs: abs,
    cfunctions.expm1: mpmath.expm1,
    cfunctions.log1p: mpmath.log1p,
    cfunctions.log10: mpmath.log10,
    cfunctions.log2: lambda x: mpmath.log(x, 2),
}
BINARY = {sp.Mod: lambda x, y: x % y, sp.atan2: mpmath.atan2, sp.Pow: mpmath.power}


def computed(function, operands, constant):
    """The operands at the positions in `constant` are numbers, and the others arguments."""
    a = Algebra("function")
    given = {f"x{i}": x for i, x in enumerate(operands) if i not in constant}
    args = [sp.Rational(x) if i in constant else sp.Symbol(f"x{i}") for i, x in enumerate(operands)]
    translator = Translator(a, {name: a.argument(name) for name in given})
    node = translator.translate(function(*args, evaluate=False), "y")
    return float(evaluate(a.snapshot(), given, [node])[0])


def check(function, reference, operands, constant, rel):
    try:
        with mpmath.workprec(1000):
            expected = reference(*map(mpmath.mpf, operands))
    except ZeroDivisionError:
        return
    found = computed(function, operands, constant)
    if isinstance(expected, mpmath.mpc) or math.isinf(expected):
        assert not math.isfinite(found), operands
    else:
        assert found == pytest.approx(float(expected), rel=rel, abs=1e-300), operands


@pytest.mark.parametrize("constant", [(), (0,)], ids=["varying", "constant"])
@pytest.mark.parametrize("function", UNARY, ids=str)
def test_a_function_of_one_operand(function, constant):
    for x in OPERANDS:
        # Rounding 1 / x moves these by more, so close to the end of their domain.
        steep = function in (sp.asec, sp.acsc, sp.acoth, sp.asech) and abs(abs(x) - 1) < 1e-6
        if abs(x) < 1e100 or function not in (sp.exp, sp.sinh, sp.cosh, sp.sech, sp.csch):
            check(function, UNARY[function], [x], constant, 1e-7 if steep else 1e-13)


@pytest.mark.parametrize("constant", [(), (0,), (1,), (0, 1)], ids=str)
@pytest.mark.parametrize("function", BINARY, ids=str)
def test_a_function_of_two(function, constant):
    firsts, seconds = [-1e3, -7.25, -1, 0, 0.5, 8, 1e3], [-65, -3, -1.5, 0, 0.25, 2, 2.5, 66]
    for operands in itertools.product(firsts, seconds):
        check(function, BINARY[function], operands, constant, 1e-12)


@pytest.mark.parametrize(("function", "reference"), [(sp.Min, min), (sp.Max, max)])
def test_the_least_and_greatest_of_several(function, reference):
    for operands in itertools.permutations([-1e9, -0.5, 0, 3]):
        assert computed(function, operands, (1, 2)) == reference(operands)


@pytest.mark.parametrize("function", [sp.Min, sp.Max])
def test_a_limit_does_not_hide_an_undefined_value(function):
    assert math.isnan(computed(function, [3, math.nan], (0,)))


def test_constants_that_are_whole_numbers_stay_whole():
    def floor_of(function):
        return lambda *args, evaluate: sp.floor(function(*args, evaluate=False), evaluate=False)

    for n in range(1, 16):
        assert computed(floor_of(cfunctions.log10), [10**n], (0,)) == n
        assert computed(floor_of(sp.Pow), [n**3, sp.Rational(1, 3)], (0, 1)) == n


def test_a_run_takes_roots_and_powers_of_negative_numbers():
    model = dfc.Model("negative")
    v = model.state("v", 0)
    model.ode(v, 0)
    model.output("root", sp.real_root(v, 3))
    model.output("power", v ** model.parameter("n", 2))
    model.output("asinh", sp.asinh(v))
    x = np.array([-1e9, -8, 1e-12, 27])
    result = dfc.simulate(
        dfc.Tissue(model, 4), duration=0.1, dt=0.1, initial={"v": x}, parameters={"n": 3}
    )
    for name, expected in {"root": np.cbrt(x), "power": x**3, "asinh": np.arcsinh(x)}.items():
        assert result[name][0] == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize("divisor", [7, 49, -103, sp.Rational(49, 3), 350])
def test_whole_multiples_of_a_constant_divisor_round_to_themselves(divisor):
    x, a = sp.Symbol("x"), Algebra("multiples")
    translator = Translator(a, {"x": a.argument("x")})
    formulas = sp.floor(x / divisor), sp.ceiling(x / divisor), sp.Mod(x, sp.numer(divisor))
    nodes = [translator.translate(formula, "y") for formula in formulas]
    wholes = np.arange(-300, 301, 3)
    found = evaluate(a.snapshot(), {"x": np.array(wholes * divisor, float)}, nodes)
    assert [each.tolist() for each in found] == [wholes.tolist()] * 2 + [[0] * len(wholes)]
