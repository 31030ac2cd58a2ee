"""Rewrites that save a division.

Each keeps the infinities and zeros of the written form. So two fractions are never put over one
denominator: a product of exponentials overflows long before its factors do.
"""

from collections import Counter
from fractions import Fraction

from dfc.ir import REAL, Builder, Graph
from dfc.ir.reals.evaluate import ancestors

_POLYNOMIAL = frozenset({"arg", "const", "add", "sub", "mul", "neg"})
_MODEST = Fraction(2**64)  # no constant beyond this, or its reciprocal, is moved


class DivisionCutter:
    """Rebuilds a graph's nodes. `moved` has the new node for each old one that is built."""

    def __init__(self, graph: Graph, b: Builder, moved: dict[int, int]) -> None:
        self._graph, self._b, self._moved = graph, b, moved
        self._uses = Counter(arg for node in graph.nodes for arg in node.args)
        quotients = (node.args for _, node in graph.find("div"))
        self._divisors = Counter(bottom for top, bottom in quotients if self._constant(top))

    def rebuilt(self, index: int) -> int | None:
        """A cheaper form of a node, if it has one."""
        node = self._graph[index]
        if node.op == "div" and (top := self._constant(node.args[0])):
            return self._constant_over(top, node.args[1])
        if node.op == "log" and (quotient := self._quotient(node.args[0])):
            top, bottom = quotient  # log(c / x) is -log(x / c)
            return self._apply("neg", self._apply("log", self._scaled(bottom, 1 / top)))
        return None

    def _constant_over(self, top: Fraction, bottom: int) -> int:
        node, moved = self._graph[bottom], self._moved
        if self._divisors[bottom] > 1:
            return self._scaled(self._apply("div", self._number(1), moved[bottom]), top)
        if self._uses[bottom] == 1 and (cheaper := self._over_quotient(top, bottom)) is not None:
            return cheaper
        if self._uses[bottom] == 1 and node.op == "select":
            condition, *choices = node.args
            if any(map(self._quotient, choices)):
                quotients = (self._constant_over(top, choice) for choice in choices)
                return self._apply("select", moved[condition], *quotients)
        return self._apply("div", self._number(top), moved[bottom])

    def _over_quotient(self, top: Fraction, bottom: int) -> int | None:
        """A constant over c / x, over k (y / x), or over k + c / x."""
        node = self._graph[bottom]
        if quotient := self._quotient(bottom):
            return self._scaled(quotient[1], top / quotient[0])
        if node.op not in ("add", "mul") or not (k := self._constant(node.args[1])):
            return None
        inner = self._graph[node.args[0]]
        if inner.op != "div" or self._uses[node.args[0]] > 1:
            return None
        y, x = (self._moved[arg] for arg in inner.args)
        if node.op == "mul":
            return self._scaled(self._apply("div", x, y), top / k)
        # This would be NaN for an infinite x, which a polynomial is only if the states diverge.
        made_of = {self._graph[i].op for i in ancestors(self._graph.nodes, inner.args[1:])}
        if not (c := self._constant(inner.args[0])) or not made_of <= _POLYNOMIAL:
            return None
        share = self._apply("div", x, self._apply("add", x, self._number(c / k)))
        return self._scaled(share, top / k)

    def _quotient(self, index: int) -> tuple[Fraction, int] | None:
        """c and the new node x, if an old node is c / x and has one reader."""
        node = self._graph[index]
        if node.op == "div" and self._uses[index] == 1 and (top := self._constant(node.args[0])):
            return top, self._moved[node.args[1]]
        return None

    def _constant(self, index: int) -> Fraction | None:
        value = Fraction(self._graph[index].attrs.get("value", 0))
        return value if 1 / _MODEST < abs(value) < _MODEST else None

    def _scaled(self, value: int, factor: Fraction) -> int:
        return value if factor == 1 else self._apply("mul", value, self._number(factor))

    def _number(self, value: Fraction | int) -> int:
        return self._b.constant(Fraction(value), REAL)

    def _apply(self, op: str, *args: int) -> int:
        return self._b.add(op, args, REAL)
