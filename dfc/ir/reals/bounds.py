"""Interval analysis: bounds on a node that hold for all values of the arguments within theirs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfc.ir import Node
from dfc.ir.interval import ANY, LARGEST, Interval, boxes, increasing, never_zero, point, rounded
from dfc.ir.operator_table import real_meaning
from dfc.ir.reals.evaluate import ancestors

_MAX_SPLITS = 5


def whole_line() -> Interval:
    """Boxes that cover all numbers: narrow ones out to ±200, and finer still near zero."""
    half = np.concatenate([np.geomspace(1e-3, 8, 64)[:-1], np.arange(8, 200, 0.5), [math.inf]])
    return boxes(np.concatenate([-half[::-1], [0], half]))


def bounds(
    nodes: Sequence[Node], given: Mapping[int, Interval], wanted: Sequence[int]
) -> list[Interval]:
    """An interval for each wanted node. An argument that is not given may have any value."""
    found = dict(given)
    with np.errstate(all="ignore"):
        for index in ancestors(nodes, wanted, given):
            if index in found:
                continue
            node, u = nodes[index], bernoulli_operand(nodes, index)
            if u is not None:
                found[index] = increasing(lambda y: _bernoulli(-y))(-found[u])
            elif node.op == "mul" and node.args[0] == node.args[1]:
                size = abs(found[node.args[0]])
                found[index] = size * size
            else:
                found[index] = _of_node(node, [found[arg] for arg in node.args])
    return [found[index] for index in wanted]


def is_positive(nodes: Sequence[Node], given: Mapping[int, Interval], index: int) -> bool:
    """Whether a node is proved positive. Each outcome of its comparisons is bounded apart."""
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


def _of_node(node: Node, operands: list[Interval]) -> Interval:
    if node.op == "arg":
        return ANY
    if node.op == "const":
        value = float(node["value"])
        return point(value) if value == node["value"] else rounded(value, value)
    return real_meaning(node.op).bounds(*operands)


def _bernoulli(u: Any) -> Any:
    u = np.minimum(u, LARGEST)
    return np.where(u == 0, 1, never_zero(u / np.expm1(u), 1))
