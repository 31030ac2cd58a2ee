"""Interval Taylor arithmetic: bounds on the derivatives of a function of one argument near a point.

Row k of a series bounds the kth derivative over k!. Column 0 is for the point itself, and each
other column for a window round it. A series is undefined in a window with a jump, a kink or a pole.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce

import numpy as np

from dfc.ir import BOOL, Node
from dfc.ir.interval import Interval, choose, point
from dfc.ir.operator import Arithmetic
from dfc.ir.operator_table import FUNCTIONS, real_meaning
from dfc.ir.reals.bounds import bernoulli_operand, bounds
from dfc.ir.reals.evaluate import ancestors

TERMS = 16
_SAME = 1e-12  # roots this close, relative to their size, differ only by rounding
_ORDERS = np.arange(TERMS, dtype=float)[:, None]


def product_series(
    nodes: Sequence[Node], x: int, root: float, widths: Sequence[float], powers: Mapping[int, int]
) -> Interval:
    """The series of a product of nodes' powers, with a column for each of root ± widths."""
    reach = np.array([_SAME * abs(root), *widths])
    span = Interval(root - reach, root + reach)
    found = {x: _stacked([span, point(1.0)], len(reach))}
    series = _Series(len(reach))
    with np.errstate(all="ignore"):
        for index in ancestors(nodes, powers, [x]):
            node = nodes[index]
            if index == x or node.format == BOOL:
                continue
            if bernoulli_operand(nodes, index) is not None:
                found[index] = found[node.args[2]]
            elif node.op == "const":
                found[index] = _stacked(bounds(nodes, {}, [index]), len(reach))
            elif node.op == "select":
                (holds,) = bounds(nodes, {x: span}, node.args[:1])
                chosen = choose(holds.low == 1, found[node.args[1]], found[node.args[2]])
                found[index] = chosen.only_where(holds.low == holds.high)
            else:
                found[index] = series.apply(node.op, *(found[arg] for arg in node.args))
        above, below = (
            reduce(_product, [found[f] for f, n in powers.items() for _ in range(sign * n)])
            for sign in (1, -1)
        )
        return _quotient(above, below)[:, 1:]


class _Series(Arithmetic[Interval]):
    """Arithmetic on series with so many columns."""

    def __init__(self, columns: int) -> None:
        self._one = _stacked([point(1.0)], columns)
        self._expanding: list[str] = []

    def number(self, value: Fraction | float) -> Interval:
        return self._one if value == 1 else self._one * point(float(value))

    def apply(self, op: str, *args: Interval) -> Interval:
        u, v, one = args[0], args[-1], self._one
        start, bounds_of = u[0], real_meaning(op).bounds
        match op:
            case "add" | "sub" | "neg":
                return bounds_of(*args)
            case "mul":
                return _product(u, v)
            case "div":
                return _quotient(u, v)
            case "pow":
                return self.apply("exp", _product(v, self.apply("log", u)))
            case "sqrt":
                return self.apply("pow", u, one * point(0.5))
            case "abs":
                return choose(start.low > 0, u, -u).only_where(start.excludes_zero())
            case "floor":
                whole = bounds_of(start)
                return (one * whole).only_where(whole.low == whole.high)
            case "sin" | "cos":  # each is the other's derivative, so they grow together
                sine, cosine = (one * real_meaning(name).bounds(start) for name in ("sin", "cos"))
                for k in range(1, TERMS):
                    _put(sine, k, _chain_rule(u, cosine, k))
                    _put(cosine, k, -_chain_rule(u, sine, k))
                return sine if op == "sin" else cosine
        if op not in FUNCTIONS or len(args) > 1 or op in self._expanding:
            return one.only_where(False)  # nothing is proved, which is always sound
        return self._from_derivative(op, u)

    def times(self, a: Interval, b: Interval) -> Interval:
        return a if b is self._one else _product(a, b)

    def _from_derivative(self, op: str, u: Interval) -> Interval:
        """Solves y' = f'(u, y) u' row by row, with the derivative from the operator table."""
        meaning = real_meaning(op)
        y = self._one * meaning.bounds(u[0])
        self._expanding.append(op)
        for k in range(1, TERMS):
            _put(y, k, _chain_rule(u, meaning.derivative(self, y, [u], [self._one]), k))
        self._expanding.pop()
        return y


def _chain_rule(u: Interval, slope: Interval, k: int) -> Interval:
    """Row k of y, where y' = slope × u'. It needs only the slope's earlier rows."""
    return _sum(u[1 : k + 1] * point(_ORDERS[1 : k + 1] / k) * slope[k - 1 :: -1])


def _product(u: Interval, v: Interval) -> Interval:
    lag = np.subtract.outer(np.arange(TERMS), np.arange(TERMS)).T
    return _sum(choose(lag[..., None] >= 0, u[:, None] * v[lag], point(0.0)))


def _quotient(u: Interval, v: Interval) -> Interval:
    """The series of u / v. A root that both have is divided out, as by l'Hôpital's rule."""
    for _ in range(TERMS):
        if not all(w.low[0, 0] <= 0 <= w.high[0, 0] for w in (u, v)):
            break
        u, v = (w[np.roll(np.arange(TERMS), -1)].only_where(_ORDERS < TERMS - 1) for w in (u, v))
    y = u / v[0]
    for k in range(1, TERMS):
        _put(y, k, (u[k] - _sum(v[1 : k + 1] * y[k - 1 :: -1])) / v[0])
    return y


def _sum(terms: Interval) -> Interval:
    slack = TERMS * np.finfo(float).eps * abs(terms).high.sum(axis=0)
    return Interval(terms.low.sum(axis=0) - slack, terms.high.sum(axis=0) + slack)


def _stacked(rows: Sequence[Interval], columns: int) -> Interval:
    """A series that starts with those rows."""
    series = Interval(np.zeros((TERMS, columns)), np.zeros((TERMS, columns)))
    for k, row in enumerate(rows):
        _put(series, k, row)
    return series


def _put(series: Interval, k: int, row: Interval) -> None:
    series.low[k], series.high[k] = row.low, row.high
