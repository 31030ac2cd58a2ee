"""Converts Myokit's expressions to sympy's, with exact numbers and the author's order of terms."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import myokit
import sympy as sp
from sympy.codegen.cfunctions import log10

from dfc.cardiac.model.expressions import MAX_NESTING, exact, too_deep
from dfc.cardiac.model.importing.mathml import CARRIED
from dfc.util.errors import ModelError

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

_sign, _size, _floor, _mod = (
    partial(function, evaluate=False) for function in (sp.sign, sp.Abs, sp.floor, sp.Mod)
)
_LARGEST_FACTORIAL = 170  # in float64


def _quotient(x: sp.Expr, y: sp.Expr) -> sp.Expr:
    return times(_sign(x), _sign(y), _floor(times(_size(x), power(_size(y), -1))))


def _root(x: sp.Expr, degree: sp.Expr) -> sp.Expr:
    """The root of any degree. A negative number has a real root of an odd degree."""
    if degree.is_Rational and not degree.is_odd:
        return power(x, power(degree, -1))
    mirrored = sp.And(sp.Lt(x, 0, evaluate=False), sp.Eq(_mod(degree, 2), 1, evaluate=False))
    sign = sp.Piecewise((-1, mirrored), (1, True), evaluate=False)
    return times(sign, power(times(sign, x), power(degree, -1)))


def _factorial(x: sp.Expr) -> sp.Expr:
    """The factorial as a table. It is NaN for anything but a whole number from 0 up."""
    table = [(sp.factorial(n), sp.Eq(x, n, evaluate=False)) for n in range(_LARGEST_FACTORIAL + 1)]
    undefined = power(plus(-1, times(-1, _size(x))), sp.S.Half)
    return sp.Piecewise(*table, (undefined, True), evaluate=False)


_CHOOSING: dict[str, Callable[..., sp.Expr]] = {"root": _root, "factorial": _factorial}
_MATHML: dict[str, Callable[..., sp.Expr]] = {
    "rem": lambda x, y: times(_sign(x), _mod(_size(x), _size(y))),
    "quotient": _quotient,
    "logbase": partial(sp.log, evaluate=False),
    "min": partial(sp.Min, evaluate=False),
    "max": partial(sp.Max, evaluate=False),
    **{
        name: partial(getattr(sp, name.replace("arc", "a")), evaluate=False)
        for name in CARRIED
        if name.endswith("h")
    },
}


def rational(value: float) -> sp.Rational:
    """The decimal that a float was written as, as a sympy number."""
    return sp.Rational(*exact(value).as_integer_ratio())


@dataclass(frozen=True)
class Converter:
    """Converts the expressions in one variable's equation."""

    place: str
    reference: Callable[[Any], sp.Expr]  # gives a variable, or a state's derivative
    named: Callable[[sp.Expr], sp.Expr]  # gives a new variable with that value
    from_mathml: bool  # so its quotients stand for the operators in `CARRIED`

    def convert(self, e: Any, depth: int = 0, compared: bool = False) -> sp.Basic:
        """The sympy form of an expression. `compared` says that it is part of a condition."""
        if depth > MAX_NESTING:
            raise too_deep(self.place)
        inner = partial(self.convert, depth=depth + 1, compared=compared)
        if isinstance(e, myokit.Number) and math.isfinite(e.eval()):
            return rational(e.eval())
        if isinstance(e, myokit.Name | myokit.Derivative):
            return self.reference(e)
        if isinstance(e, myokit.Plus | myokit.Minus):
            terms = _flattened(e, myokit.Plus, myokit.Minus)
            return plus(*(times(-1, inner(t)) if minus else inner(t) for t, minus in terms))
        if isinstance(e, myokit.Multiply | myokit.Divide):
            factors = _flattened(e, myokit.Multiply, myokit.Divide)
            return times(*(power(inner(f), -1) if under else inner(f) for f, under in factors))
        if isinstance(e, myokit.If | myokit.Piecewise):
            return self._apart(self._piecewise(e, depth + 1), compared)
        if isinstance(e, myokit.Quotient) and self.from_mathml:
            operator = CARRIED[int(e[1].eval())]
            operands = [
                operand for operand, _ in _flattened(e[0], myokit.Remainder, myokit.Remainder)
            ]
            if operator in _CHOOSING:
                chosen = _CHOOSING[operator](*(inner(x, compared=True) for x in operands))
                return self._apart(chosen, compared)
            return _MATHML[operator](*map(inner, operands))
        if type(e) not in _RULES:
            raise ModelError(f"The equation for {self.place} uses {e}, which dfc cannot compute.")
        return _RULES[type(e)](*map(inner, e))

    def _piecewise(self, e: Any, depth: int) -> sp.Expr:
        *parts, otherwise = e
        pieces = [
            (self.convert(value, depth), self.convert(condition, depth, compared=True))
            for condition, value in zip(parts[::2], parts[1::2], strict=True)
        ]
        if not (isinstance(otherwise, myokit.Number) and math.isnan(otherwise.eval())):
            pieces.append((self.convert(otherwise, depth), sp.true))
        return sp.Piecewise(*pieces, evaluate=False)

    def _apart(self, choice: sp.Expr, compared: bool) -> sp.Expr:
        """Gives a choice within a condition a variable of its own.

        sympy rewrites a condition that holds a choice, and not always to the same effect.
        """
        return self.named(choice) if compared else choice


def _flattened(e: Any, forward: type, inverse: type) -> list[tuple[Any, bool]]:
    """The operands of a - b + c, each with whether it is inverted. They count as one level."""
    operands = []
    while type(e) in (forward, inverse):
        operands.append((e[1], type(e) is inverse))
        e = e[0]
    return [(e, False), *reversed(operands)]
