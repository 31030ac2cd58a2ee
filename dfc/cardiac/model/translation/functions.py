"""sympy's functions, written with the operations of a step."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import sympy as sp
from sympy.codegen import cfunctions

from dfc.ir.operator_table import FUNCTIONS as ELEMENTARY
from dfc.ir.reals.algebra import Algebra

Rule = Callable[..., int]
_HALF = Fraction(1, 2)
_SQUARABLE = 2**30  # beyond it 1 + x² is x², which may overflow


def polynomial(a: Algebra, coefficients: Sequence[Fraction], x: int) -> int:
    """A polynomial in x, by Horner's rule. The constant term comes first."""
    terms = map(a.number, reversed(coefficients))
    return reduce(lambda higher, term: a.plus(a.times(higher, x), term), terms)


def _direct(op: str) -> Rule:
    return lambda a, x: a.apply(op, x)


def _reduced(op: str) -> Rule:
    return lambda a, *xs: reduce(lambda x, y: a.apply(op, x, y), xs)


def _extreme(of_two: Rule) -> Rule:
    """The rule for Min or Max. Constants come last, since only a first operand passes on a NaN."""
    return lambda a, *xs: reduce(partial(of_two, a), sorted(xs, key=lambda x: a[x].op == "const"))


def _reciprocal(rule: Rule) -> Rule:
    return lambda a, x: a.over(a.number(1), rule(a, x))


def _by_sign(a: Algebra, x: int, below: int, at: int, above: int) -> int:
    zero = a.number(0)
    if at == above:
        return a.select(a.apply("lt", x, zero), below, above)
    return a.select(a.apply("lt", zero, x), above, a.select(a.apply("lt", x, zero), below, at))


def _log(a: Algebra, x: int, base: int | None = None) -> int:
    if base is None:
        return a.apply("log", x)
    quotient = a.over(_log(a, x), _log(a, base))
    if a.value(quotient) is None:
        return quotient
    whole = round(a.value(quotient))  # floor(log10(1000)) must be 3
    return a.number(whole) if a.apply("pow", base, a.number(whole)) == x else quotient


def _log1p(a: Algebra, x: int) -> int:
    """log(1 + x). Near zero, one Newton iteration restores what rounding 1 + x loses."""
    whole = a.plus(x, a.number(1))
    rough = _log(a, whole)
    error = a.over(a.minus(a.apply("expm1", rough), x), whole)
    return a.select(_is_below(a, x, _HALF), a.minus(rough, error), rough)


def _is_below(a: Algebra, x: int, size: Fraction | int) -> int:
    return a.apply("lt", a.apply("abs", x), a.number(size))


def _with_sign_of(a: Algebra, x: int, size: int) -> int:
    return a.select(a.apply("lt", x, a.number(0)), a.scale(-1, size), size)


def _of_reciprocal(rule: Rule) -> Rule:
    return lambda a, x: rule(a, a.over(a.number(1), x))


def _tan(a: Algebra, x: int) -> int:
    return a.over(a.apply("sin", x), a.apply("cos", x))


def _sinh(a: Algebra, x: int) -> int:
    return a.scale(_HALF, a.minus(a.apply("expm1", x), a.apply("expm1", a.scale(-1, x))))


def _cosh(a: Algebra, x: int) -> int:
    return a.scale(_HALF, a.plus(a.apply("exp", x), a.apply("exp", a.scale(-1, x))))


def _hypotenuse(a: Algebra, x: int) -> int:
    """The square root of 1 + x²."""
    return a.apply("sqrt", a.plus(a.number(1), a.times(x, x)))


def _half_angle(a: Algebra, tangent: int) -> int:
    return a.over(tangent, a.plus(a.number(1), _hypotenuse(a, tangent)))


def _atan(a: Algebra, x: int) -> int:
    """Range reduction: above 1 it is pi/2 - atan(1/x), so that no square can overflow."""
    one, right = a.number(1), Fraction(math.pi / 2)
    steep = a.apply("lt", one, a.apply("abs", x))
    angle = _shallow_atan(a, a.over(a.select(steep, one, x), a.select(steep, x, one)))
    upright = a.select(a.apply("lt", x, a.number(0)), a.number(-right), a.number(right))
    return a.select(steep, a.minus(upright, angle), angle)


def _shallow_atan(a: Algebra, t: int) -> int:
    """atan for |t| <= 1: three half-angle reductions, and then a short Taylor series."""
    for _ in range(3):
        t = _half_angle(a, t)
    series = [Fraction(8 * (-1) ** n, 2 * n + 1) for n in range(11)]
    return a.times(t, polynomial(a, series, a.times(t, t)))


def _atan2(a: Algebra, y: int, x: int) -> int:
    angle, turn = _atan(a, a.over(y, x)), _with_sign_of(a, y, a.number(Fraction(math.pi)))
    upright = _by_sign(a, y, *(a.number(Fraction(n * math.pi / 2)) for n in (-1, 0, 1)))
    return _by_sign(a, x, a.plus(angle, turn), upright, angle)


def _asin(a: Algebra, x: int) -> int:
    one = a.number(1)
    cosine = a.apply("sqrt", a.times(a.minus(one, x), a.plus(one, x)))
    return a.scale(2, _shallow_atan(a, a.over(x, a.plus(one, cosine))))


def _acos(a: Algebra, x: int) -> int:
    """acos from the tangent of a quarter of the angle, which keeps its digits near x = 1."""
    one = a.number(1)
    sine, cosine = (a.apply("sqrt", a.scale(_HALF, a.apply(op, one, x))) for op in ("sub", "add"))
    return a.scale(4, _shallow_atan(a, a.over(sine, a.plus(one, cosine))))


def _asinh(a: Algebra, x: int) -> int:
    """asinh, with no absolute value near zero, so that a 0/0 point there is seen to be smooth."""
    size = a.apply("abs", x)
    small = _log1p(a, a.plus(x, a.times(x, _half_angle(a, x))))
    root = a.select(_is_below(a, x, _SQUARABLE), _hypotenuse(a, x), size)
    large = _with_sign_of(a, x, _log(a, a.plus(size, root)))
    return a.select(_is_below(a, x, _HALF), small, large)


def _acosh(a: Algebra, x: int) -> int:
    below, above = (a.plus(x, a.number(n)) for n in (-1, 1))
    return _log1p(a, a.plus(below, a.times(a.apply("sqrt", below), a.apply("sqrt", above))))


def _atanh(a: Algebra, x: int) -> int:
    return a.scale(_HALF, a.minus(_log1p(a, x), _log1p(a, a.scale(-1, x))))


def _mod(a: Algebra, x: int, y: int) -> int:
    """The remainder with the sign of y, as in Python."""
    return a.minus(x, a.times(y, a.apply("floor", a.over(x, y))))


def _xor(a: Algebra, x: int, y: int) -> int:
    return a.apply("and", a.apply("or", x, y), a.apply("not", a.apply("and", x, y)))


def _if(a: Algebra, condition: int, yes: int, no: int) -> int:
    otherwise = a.apply("and", a.apply("not", condition), no)
    return a.apply("or", a.apply("and", condition, yes), otherwise)


# The rules for all but the elementary functions of the operator table.
FUNCTIONS: dict[Any, Any] = {
    sp.floor: _direct("floor"),
    sp.log: _log,
    cfunctions.log10: lambda a, x: _log(a, x, a.number(10)),
    cfunctions.log2: lambda a, x: _log(a, x, a.number(2)),
    cfunctions.log1p: _log1p,
    sp.Abs: _direct("abs"),
    sp.Min: _extreme(Algebra.lesser_of),
    sp.Max: _extreme(Algebra.greater_of),
    sp.Heaviside: lambda a, x, at_zero: _by_sign(a, x, a.number(0), at_zero, a.number(1)),
    sp.sign: lambda a, x: _by_sign(a, x, *map(a.number, (-1, 0, 1))),
    sp.ceiling: lambda a, x: a.scale(-1, a.apply("floor", a.scale(-1, x))),
    sp.Mod: _mod,
    sp.frac: lambda a, x: _mod(a, x, a.number(1)),
    sp.tan: _tan,
    sp.cot: _reciprocal(_tan),
    sp.sinh: _sinh,
    sp.cosh: _cosh,
    sp.sech: _reciprocal(_cosh),
    sp.coth: _reciprocal(_direct("tanh")),
    sp.atan: _atan,
    sp.asin: _asin,
    sp.acos: _acos,
    sp.atan2: _atan2,
    sp.acot: _of_reciprocal(_atan),
    sp.asec: _of_reciprocal(_acos),
    sp.acsc: _of_reciprocal(_asin),
    sp.sec: _reciprocal(_direct("cos")),
    sp.csc: _reciprocal(_direct("sin")),
    sp.csch: _reciprocal(_sinh),
    sp.asinh: _asinh,
    sp.acosh: _acosh,
    sp.atanh: _atanh,
    sp.acoth: _of_reciprocal(_atanh),
    sp.asech: _of_reciprocal(_acosh),
    sp.acsch: _of_reciprocal(_asinh),
    sp.sinc: lambda a, x: a.select(
        a.apply("eq", x, a.number(0)), a.number(1), a.over(a.apply("sin", x), x)
    ),
    # sympy brings these in by itself, as in Abs(exp(1 / x)), where it cannot prove a value real.
    sp.re: lambda a, x: x,
    sp.im: lambda a, x: a.number(0),
    sp.And: _reduced("and"),
    sp.Or: _reduced("or"),
    sp.Not: _direct("not"),
    sp.Xor: lambda a, *xs: reduce(lambda x, y: _xor(a, x, y), xs),
    sp.ITE: _if,
}


def rule_for(call: sp.Basic) -> Rule | None:
    """The rule that translates a call of a sympy function, given the nodes of its arguments.

    An elementary function of the operator table stands for the sympy function of the same name.
    """
    if call.func in FUNCTIONS:
        return FUNCTIONS[call.func]
    function = ELEMENTARY.get(call.func.__name__)
    if function is None or len(call.args) != function.least:
        return None
    return lambda a, *xs: a.apply(function.name, *xs)


def function_names() -> list[str]:
    """The names of the sympy functions that a model may use."""
    elementary = (name for name in ELEMENTARY if name != "pow")  # which is written x**y
    return list(dict.fromkeys([*elementary, *(function.__name__ for function in FUNCTIONS)]))
