"""Interval arithmetic: bounds on a node that hold for all values of the arguments within theirs.

Bounds are arrays, so that one pass covers many boxes. They are rounded outwards, and NaN means that
the value may be undefined. A truth value lies within [0, 1].
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from dfc.ir import BOOL, Node
from dfc.ir.evaluate import ancestors

TINY = math.ulp(0)  # stands for any positive number that underflows, so that signs are kept
_LARGEST = np.finfo(float).max
_ROUNDING = 2.0**-50  # covers NumPy's functions too
_MAX_SPLITS = 5


@dataclass(frozen=True)
class Interval:
    """Use its operations under `np.errstate(all="ignore")`."""

    low: Any
    high: Any

    def __getitem__(self, key: Any) -> "Interval":
        return Interval(self.low[key], self.high[key])

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        nearest = np.maximum(np.maximum(self.low, -self.high), 0)
        return Interval(nearest, np.maximum(-self.low, self.high))

    def __add__(self, other: "Interval") -> "Interval":
        return rounded(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        ends = [_times(x, y) for x in (self.low, self.high) for y in (other.low, other.high)]
        return rounded(reduce(np.minimum, ends), reduce(np.maximum, ends))

    def __truediv__(self, other: "Interval") -> "Interval":
        ends = (_signed(np.divide(1, end), np.sign(end)) for end in (other.high, other.low))
        return self * rounded(*ends).only_where(other.excludes_zero())

    def excludes_zero(self) -> Any:
        return (self.low > 0) | (self.high < 0)

    def only_where(self, defined: Any) -> "Interval":
        return choose(defined, self, UNDEFINED)


ANY = Interval(-math.inf, math.inf)
POSITIVE = Interval(TINY, math.inf)
UNDEFINED = Interval(math.nan, math.nan)


def point(value: Any) -> Interval:
    return Interval(value, value)


def rounded(low: Any, high: Any) -> Interval:
    low, high = np.minimum(low, _LARGEST), np.maximum(high, -_LARGEST)
    return Interval(low - np.abs(low) * _ROUNDING, high + np.abs(high) * _ROUNDING)


def boxes(edges: Any) -> Interval:
    return Interval(edges[:-1], edges[1:])


def choose(condition: Any, yes: Interval, no: Interval) -> Interval:
    return Interval(np.where(condition, yes.low, no.low), np.where(condition, yes.high, no.high))


def whole_line() -> Interval:
    """Boxes that cover all numbers: narrow ones for a voltage, in mV or dimensionless."""
    half = np.concatenate([np.geomspace(1e-3, 8, 64)[:-1], np.arange(8, 200, 0.5), [math.inf]])
    return boxes(np.concatenate([-half[::-1], [0], half]))


def bounds(
    nodes: Sequence[Node], given: Mapping[int, Interval], wanted: Sequence[int]
) -> list[Interval]:
    """Of the wanted nodes. An argument that is not given may have any value."""
    found = dict(given)
    with np.errstate(all="ignore"):
        for index in ancestors(nodes, wanted, given):
            if index in found:
                continue
            node, u = nodes[index], bernoulli_operand(nodes, index)
            if u is not None:
                found[index] = _monotonic(lambda y: _bernoulli(-y), -found[u])
            elif node.op == "mul" and node.args[0] == node.args[1]:
                size = abs(found[node.args[0]])
                found[index] = size * size
            else:
                found[index] = _of_node(node, [found[arg] for arg in node.args])
    return [found[index] for index in wanted]


def is_positive(nodes: Sequence[Node], given: Mapping[int, Interval], index: int) -> bool:
    """Whether a node is proved so. Each outcome of its comparisons is bounded by itself."""
    tests = [i for i in ancestors(nodes, [index]) if nodes[i].op in ("lt", "le")][:_MAX_SPLITS]
    cases = np.arange(2 ** len(tests))[:, None]
    outcomes = {test: point((cases >> bit) % 2) for bit, test in enumerate(tests)}
    proved = bounds(nodes, {**given, **outcomes}, [index])[0].low > 0
    for outcome, possible in zip(outcomes.values(), bounds(nodes, given, tests), strict=True):
        proved = proved | (outcome.low < possible.low) | (outcome.low > possible.high)
    return bool(np.all(proved))


def bernoulli_operand(nodes: Sequence[Node], index: int) -> int | None:
    """u, if the node is `Algebra.bernoulli(u)`. Bounds on its parts would see only a 0/0."""
    if nodes[index].op != "select":
        return None
    test, one, quotient = (nodes[arg] for arg in nodes[index].args)
    if (test.op, one.attrs.get("value"), quotient.op) != ("eq", 1, "div"):
        return None
    (u, zero), (top, bottom) = test.args, quotient.args
    matches = (top, nodes[bottom].op, nodes[bottom].args) == (u, "expm1", (u,))
    return u if matches and nodes[zero].attrs.get("value") == 0 else None


def function(op: str, x: Interval) -> Interval:
    """An operation with one real operand."""
    match op:
        case "exp":
            return _monotonic(lambda y: _signed(np.exp(y), 1), x)
        case "log":
            return _monotonic(np.log, x).only_where(x.low > 0)
        case "sqrt":
            return _monotonic(np.sqrt, x).only_where(x.low >= 0)
        case "floor":
            return Interval(np.floor(x.low), np.floor(x.high))
        case "sin" | "cos":  # neither is steeper than 1
            middle, radius = x.low / 2 + x.high / 2, x.high / 2 - x.low / 2
            reach = radius + np.abs(middle) * _ROUNDING
            y = _monotonic(getattr(np, op), point(middle)) + Interval(-reach, reach)
            return Interval(np.fmax(y.low, -1), np.fmin(y.high, 1)).only_where(x.low <= x.high)
    return _monotonic(getattr(np, op), x)  # expm1 or tanh


def _of_node(node: Node, operands: list[Interval]) -> Interval:
    match node.op, operands:
        case "arg", _:
            return ANY
        case "const", _:
            value = float(node["value"])
            return point(value) if value == node["value"] else rounded(value, value)
        case "neg", [x]:
            return -x
        case "abs", [x]:
            return abs(x)
        case "add", [x, y]:
            return x + y
        case "sub", [x, y]:
            return x - y
        case "mul", [x, y]:
            return x * y
        case "div", [x, y]:
            return x / y
        case "pow", [x, y]:
            power = function("exp", y * function("log", Interval(np.maximum(x.low, TINY), x.high)))
            from_zero = Interval(0, power.high).only_where((x.low == 0) & (y.low > 0))
            return choose(x.low > 0, power, from_zero)
        case "select", [condition, yes, no]:
            either = Interval(np.minimum(yes.low, no.low), np.maximum(yes.high, no.high))
            return choose(condition.low == 1, yes, choose(condition.high == 0, no, either))
    return _truth(node.op, operands) if node.format == BOOL else function(node.op, *operands)


def _truth(op: str, operands: list[Interval]) -> Interval:
    x, y = operands[0], operands[-1]
    match op:
        case "not":
            return Interval(1 - x.high, 1 - x.low)
        case "and" | "or":
            pick = np.minimum if op == "and" else np.maximum
            return Interval(pick(x.low, y.low), pick(x.high, y.high))
        case "lt":
            always, never = x.high < y.low, x.low >= y.high
        case "le":
            always, never = x.high <= y.low, x.low > y.high
        case _:
            always = (x.high <= y.low) & (x.low >= y.high)
            never = (x.high < y.low) | (x.low > y.high)
    return Interval(np.where(always, 1.0, 0.0), np.where(never, 0.0, 1.0))


def _monotonic(rising: Callable[[Any], Any], x: Interval) -> Interval:
    return rounded(rising(x.low), rising(x.high))


def _bernoulli(u: Any) -> Any:
    u = np.minimum(u, _LARGEST)
    return np.where(u == 0, 1, _signed(u / np.expm1(u), 1))


def _times(x: Any, y: Any) -> Any:
    """An infinite bound is never reached, so zero times it is zero."""
    sign = np.sign(x) * np.sign(y)
    return np.where(sign == 0, 0, _signed(x * y, sign))


def _signed(value: Any, sign: Any) -> Any:
    return np.where(value == 0, sign * TINY, value)
