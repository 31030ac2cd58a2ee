"""Interval Taylor arithmetic: bounds on the derivatives of a function of one argument near a point.

Row k of a series bounds the kth derivative over k!. Column 0 is for the point itself, and each
other column for a window round it. A series is undefined in a window with a jump, a kink or a pole.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np

from dfc.ir import BOOL, Node
from dfc.ir.evaluate import ancestors
from dfc.ir.intervals import UNDEFINED, Interval, bernoulli_operand, bounds, choose, function, point

TERMS = 16
_SAME = 1e-12  # roots this close, relative to their size, differ only by rounding
_ORDERS = np.arange(TERMS, dtype=float)[:, None]


def product_series(
    nodes: Sequence[Node], x: int, root: float, widths: Sequence[float], powers: Mapping[int, int]
) -> Interval:
    """Of the product of some nodes' powers, with a column for each of root ± widths."""
    reach = np.array([_SAME * abs(root), *widths])
    span = Interval(root - reach, root + reach)
    found = {x: _stacked([span, point(1.0)], len(reach))}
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
                found[index] = _applied(node.op, *(found[arg] for arg in node.args))
        above, below = (
            reduce(_product, [found[f] for f, n in powers.items() for _ in range(sign * n)])
            for sign in (1, -1)
        )
        return _quotient(above, below)[:, 1:]


def _applied(op: str, u: Interval, v: Interval = UNDEFINED) -> Interval:
    start, one = u[0], _stacked([point(1.0)], u.low.shape[1])
    match op:
        case "add":
            return u + v
        case "sub":
            return u - v
        case "neg":
            return -u
        case "mul":
            return _product(u, v)
        case "div":
            return _quotient(u, v)
        case "pow":
            return _applied("exp", _product(v, _applied("log", u)))
        case "abs":
            return choose(start.low > 0, u, -u).only_where(start.excludes_zero())
        case "floor":
            whole = function(op, start)
            return (one * whole).only_where(whole.low == whole.high)
        case "sin" | "cos":
            sine, cosine = (one * function(name, start) for name in ("sin", "cos"))
            for k in range(1, TERMS):
                _put(sine, k, _chained(u, cosine, k))
                _put(cosine, k, -_chained(u, sine, k))
            return sine if op == "sin" else cosine
    slopes: dict[str, Callable[[Interval], Interval]] = {
        "exp": lambda y: y,
        "expm1": lambda y: y + one,
        "tanh": lambda y: one - _product(y, y),
    }
    if op == "sqrt":
        return _applied("pow", u, one * point(0.5))
    inverse = _quotient(one, u) if op == "log" else UNDEFINED
    y = one * function(op, start)
    for k in range(1, TERMS):
        _put(y, k, _chained(u, inverse if op == "log" else slopes[op](y), k))
    return y


def _chained(u: Interval, slope: Interval, k: int) -> Interval:
    """Row k of y, where y' = slope × u'. It needs only the slope's earlier rows."""
    return _sum(u[1 : k + 1] * point(_ORDERS[1 : k + 1] / k) * slope[k - 1 :: -1])


def _product(u: Interval, v: Interval) -> Interval:
    lag = np.subtract.outer(np.arange(TERMS), np.arange(TERMS)).T
    return _sum(choose(lag[..., None] >= 0, u[:, None] * v[lag], point(0.0)))


def _quotient(u: Interval, v: Interval) -> Interval:
    """A root that both have at the point is divided out, which moves each up by a row."""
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
