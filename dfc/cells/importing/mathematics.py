"""Myokit's expressions as sympy's, with exact numbers, and shaped as their author wrote them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import myokit
import sympy as sp
from sympy.codegen.cfunctions import log10

from dfc.cells.expressions import MAX_NESTING, exact, too_deep
from dfc.errors import ModelError

plus, times, power = (partial(kind, evaluate=False) for kind in (sp.Add, sp.Mul, sp.Pow))

_SAME = {
    myokit.Power: sp.Pow,
    myokit.Exp: sp.exp,
    myokit.Log10: log10,
    myokit.Sin: sp.sin,
    myokit.Cos: sp.cos,
    myokit.Tan: sp.tan,
    myokit.ASin: sp.asin,
    myokit.ACos: sp.acos,
    myokit.ATan: sp.atan,
    myokit.Floor: sp.floor,
    myokit.Ceil: sp.ceiling,
    myokit.Abs: sp.Abs,
    myokit.Remainder: sp.Mod,
    myokit.Log: sp.log,
    myokit.Equal: sp.Eq,
    myokit.NotEqual: sp.Ne,
    myokit.Less: sp.Lt,
    myokit.LessEqual: sp.Le,
    myokit.More: sp.Gt,
    myokit.MoreEqual: sp.Ge,
}
_RULES: dict[type, Callable[..., sp.Basic]] = {
    **{kind: partial(function, evaluate=False) for kind, function in _SAME.items()},
    myokit.PrefixPlus: lambda x: x,
    myokit.PrefixMinus: lambda x: times(-1, x),
    myokit.Sqrt: lambda x: power(x, sp.S.Half),
    myokit.Quotient: lambda x, y: sp.floor(times(x, power(y, -1)), evaluate=False),
    myokit.And: sp.And,
    myokit.Or: sp.Or,
    myokit.Not: sp.Not,
}


def rational(value: float) -> sp.Rational:
    return sp.Rational(*exact(value).as_integer_ratio())


def convert(e: Any, place: str, reference: Callable[[Any], sp.Expr], depth: int = 0) -> sp.Basic:
    """`reference` gives the expression for a variable, or for a state's derivative."""
    if depth > MAX_NESTING:
        raise too_deep(place)
    inner = partial(convert, place=place, reference=reference, depth=depth + 1)
    if isinstance(e, myokit.Number) and math.isfinite(e.eval()):
        return rational(e.eval())
    if isinstance(e, myokit.Name | myokit.Derivative):
        return reference(e)
    if isinstance(e, myokit.Plus | myokit.Minus):
        terms = _chain(e, myokit.Plus, myokit.Minus)
        return plus(*(times(-1, inner(t)) if minus else inner(t) for t, minus in terms))
    if isinstance(e, myokit.Multiply | myokit.Divide):
        factors = _chain(e, myokit.Multiply, myokit.Divide)
        return times(*(power(inner(f), -1) if under else inner(f) for f, under in factors))
    if isinstance(e, myokit.If | myokit.Piecewise):
        *parts, otherwise = e
        pieces = list(zip(map(inner, parts[1::2]), map(inner, parts[::2]), strict=True))
        if not (isinstance(otherwise, myokit.Number) and math.isnan(otherwise.eval())):
            pieces.append((inner(otherwise), sp.true))
        return sp.Piecewise(*pieces, evaluate=False)
    if type(e) not in _RULES:
        raise ModelError(f"The equation for {place} uses {e}, which dfc cannot compute.")
    return _RULES[type(e)](*map(inner, e))


def _chain(e: Any, forward: type, inverse: type) -> list[tuple[Any, bool]]:
    """The operands of a - b + c, each with whether it is inverted. Its length is not nesting."""
    operands = []
    while type(e) in (forward, inverse):
        operands.append((e[1], type(e) is inverse))
        e = e[0]
    return [(e, False), *reversed(operands)]
