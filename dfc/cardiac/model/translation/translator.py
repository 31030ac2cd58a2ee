"""Translates a model's sympy expressions to nodes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import reduce

import sympy as sp

from dfc.cardiac.model.expressions import exact
from dfc.cardiac.model.translation.functions import function_names, rule_for
from dfc.cardiac.model.translation.piecewise import cover, with_boundary
from dfc.ir import Origin
from dfc.ir.reals.algebra import Algebra
from dfc.util.errors import ModelError, unknown_name, warn

_COMPARISONS = {sp.Lt: "lt", sp.Le: "le", sp.Gt: "lt", sp.Ge: "le", sp.Eq: "eq", sp.Ne: "eq"}
_MODEST = 2.0**64


class Translator:
    """Translates expressions whose symbols are among `bound`, which gives each name's node."""

    def __init__(self, algebra: Algebra, bound: Mapping[str, int]) -> None:
        self.algebra = algebra
        self.bound = bound
        self._done: dict[sp.Basic, int] = {}

    def translate(self, expression: sp.Expr, place: str) -> int:
        """The node of an expression, whose origin is the equation named `place`."""
        self.algebra.origin = Origin(place)
        return self._node(expression)

    def _node(self, expression: sp.Basic) -> int:
        if expression not in self._done:
            self._done[expression] = self._fresh(expression)
        return self._done[expression]

    def _fresh(self, e: sp.Basic) -> int:
        algebra = self.algebra
        if e.is_Symbol:
            if e.name not in self.bound:
                raise self._fault(unknown_name("symbol", e.name, self.bound))
            return self.bound[e.name]
        if e.is_Atom:
            return self._literal(e)
        if e.is_Add:
            return self._sum(e)
        if e.is_Mul or e.is_Pow:
            factor, rest = self._product(e)
            return algebra.scale(factor, rest)
        if isinstance(e, sp.Piecewise):
            return self._piecewise(e)
        if e.func in _COMPARISONS:
            sides = e.args[::-1] if e.func in (sp.Gt, sp.Ge) else e.args
            holds = algebra.apply(_COMPARISONS[e.func], *map(self._node, sides))
            return algebra.apply("not", holds) if e.func is sp.Ne else holds
        if (rule := rule_for(e)) is None:
            known = ", ".join(function_names())
            raise self._fault(f"dfc has no function {e.func.__name__}. Write it with: {known}.")
        return rule(algebra, *map(self._node, e.args))

    def _literal(self, e: sp.Basic) -> int:
        if e in (sp.true, sp.false):
            return self.algebra.truth(bool(e))
        if not (e.is_real and abs(e) < 2**1023):
            raise self._fault(f"{e} is not a finite real number. Look for a division by zero.")
        if e.is_Float:
            return self.algebra.number(exact(e))
        ratio = e if e.is_Rational else sp.Rational(e.evalf(40))
        return self.algebra.number(Fraction(ratio.p, ratio.q))

    def _piecewise(self, e: sp.Piecewise) -> int:
        """Nested selects. With no otherwise, a boundary goes to its last piece, and a gap is 0."""
        a = self.algebra
        pieces = [(self._node(value), self._node(holds)) for value, holds in e.args]
        conditions = [holds for _, holds in pieces]
        if any(map(a.value, conditions)):
            otherwise = pieces[-1][0]
        elif cover(a, conditions, boundaries=False):
            for value, holds in pieces[::-1]:
                closed = with_boundary(a, holds)
                conditions.append(closed)
                if cover(a, conditions, boundaries=True):
                    break
                pieces.append((value, closed))
            otherwise = value
        else:
            otherwise = a.number(0)
            place = a.origin.place
            text = f"The equation for {place} has no otherwise, and is 0 where no condition holds."
            warn(text)
        return reduce(lambda no, p: a.select(p[1], p[0], no), reversed(pieces), otherwise)

    def _sum(self, e: sp.Add) -> int:
        """A sum whose terms with one constant factor share a product. Constants come last."""
        algebra = self.algebra
        groups: dict[Fraction, list[int]] = defaultdict(list)
        constant = Fraction(0)
        for term in _flat(e, lambda part: part.is_Add):
            factor, rest = self._product(term)
            if algebra.value(rest) is not None:
                constant += factor * algebra.value(rest)
            else:
                groups[abs(factor)].append(algebra.scale(1 if factor > 0 else -1, rest))
        terms = (algebra.scale(factor, algebra.total(rests)) for factor, rests in groups.items())
        return algebra.plus(algebra.total(terms), algebra.number(constant))

    def _product(self, e: sp.Basic) -> tuple[Fraction, int]:
        """A product as a constant factor and the rest, which has at most one division."""
        algebra = self.algebra
        factor = algebra.number(1)
        above: list[int] = []
        below: list[int] = []
        for node, inverted in self._factors(e, False):
            if not algebra.value(node):
                (below if inverted else above).append(node)
            else:
                factor = algebra.apply("div" if inverted else "mul", factor, node)
        if algebra.value(factor) is None or (below and not above):
            above, factor = [factor, *above], algebra.number(1)
        # Choices of constants divide one at a time, which makes each a multiplication.
        choices = [node for node in below if algebra[node].op == "select"]
        divisor = algebra.product(node for node in below if node not in choices)
        return algebra.value(factor), reduce(
            algebra.over, [divisor, *choices], algebra.product(above)
        )

    def _factors(self, e: sp.Basic, inverted: bool) -> Iterator[tuple[int, bool]]:
        for part in _rejoined(list(_flat(e, lambda part: part.is_Mul))):
            if not part.is_Pow:
                yield self._node(part), inverted
            elif part.exp == -1:
                yield from self._factors(part.base, not inverted)
            else:
                exponent = self._node(part.exp)
                negative = (self.algebra.value(exponent) or 0) < 0
                size = self.algebra.scale(-1 if negative else 1, exponent)
                yield self.algebra.apply("pow", self._node(part.base), size), inverted != negative

    def _fault(self, text: str) -> ModelError:
        return ModelError(f"In the equation for {self.algebra.origin.place}: {text}")


def _rejoined(factors: list[sp.Basic]) -> list[sp.Basic]:
    """The factors, with an extreme constant put back inside the exponential.

    sympy writes exp(-50 V - 2000.0) as 2.6e-869 exp(-50 V), and no format holds either part.
    """
    powers = [part.exp for part in factors if part.func is sp.exp]
    size = next((part for part in factors if part.is_Float), None)
    if not powers or not size or 1 / _MODEST < abs(size) < _MODEST:
        return factors
    factors.remove(size)
    joined = sp.exp(sp.Add(*powers, sp.log(abs(size))), evaluate=False)
    return [sp.sign(size), joined, *(part for part in factors if part.func is not sp.exp)]


def _flat(e: sp.Basic, opens: Callable[[sp.Basic], bool]) -> Iterator[sp.Basic]:
    if opens(e):
        for arg in e.args:
            yield from _flat(arg, opens)
    else:
        yield e
