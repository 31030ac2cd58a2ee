"""The values of a real block's nodes: quickly with NumPy, or precisely with mpmath.

Values are given for arguments, or for any nodes that cut the wanted ones off from them. A node is
named by its index or, if it is an argument or a result, by its label.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import mpmath
import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfc.ir.formats import BOOL
from dfc.ir.nodes import Graph, Node
from dfc.ir.operator_table import real_meaning

Key = int | str
Nodes = Sequence[Node]


def evaluate(
    graph: Graph, given: Mapping[Any, ArrayLike], wanted: Iterable[Key]
) -> list[NDArray[Any]]:
    """The wanted nodes in float64, each of the shape that the given values broadcast to."""
    values = {
        index: np.asarray(value, bool if graph[index].format == BOOL else np.float64)
        for index, value in zip(_indices(graph, given), given.values(), strict=True)
    }
    shape = np.broadcast_shapes(*(value.shape for value in values.values()))
    with np.errstate(all="ignore"):
        found = _walk(graph, values, _indices(graph, wanted), _in_numpy)
    return [np.broadcast_to(value, shape) for value in found]


def evaluate_precisely(
    graph: Graph, given: Mapping[Any, Any], wanted: Iterable[Key], *, bits: int = 128
) -> list[Any]:
    """The wanted nodes at one point, as mpmath numbers. 0/0 and log(-1) are NaN, as in IEEE 754."""
    with mpmath.workprec(bits):
        values = {
            index: bool(value) if graph[index].format == BOOL else to_mpf(value)
            for index, value in zip(_indices(graph, given), given.values(), strict=True)
        }
        return _walk(graph, values, _indices(graph, wanted), _in_mpmath)


def ancestors(nodes: Nodes, wanted: Iterable[int], cut: Collection[int] = ()) -> list[int]:
    """The wanted nodes and all that they need, in order. It does not look behind `cut` nodes."""
    needed = set(wanted)
    pending = list(needed)
    while pending:
        index = pending.pop()
        fresh = set() if index in cut else set(nodes[index].args) - needed
        needed |= fresh
        pending += fresh
    return sorted(needed)


def to_mpf(value: Any) -> Any:
    """A Python or NumPy number as one of mpmath's, at its working precision."""
    if isinstance(value, Fraction):
        return mpmath.mpf(value.numerator) / value.denominator
    return mpmath.mpf(value.item() if isinstance(value, np.generic) else value)


def apply_precisely(op: str, operands: Sequence[Any]) -> Any:
    """One operation on mpmath numbers, at mpmath's working precision."""
    meaning = real_meaning(op)
    if meaning.mpmath_limit == math.inf or abs(operands[-1]) < meaning.mpmath_limit:
        try:
            result = meaning.mpmath(*operands)
            return mpmath.nan if isinstance(result, mpmath.mpc) else result
        except ZeroDivisionError:
            pass
    with np.errstate(all="ignore"):
        return mpmath.mpf(float(meaning.numpy(*map(float, operands))))


def _indices(graph: Graph, keys: Iterable[Key]) -> list[int]:
    keys = list(keys)
    ports = graph.find("arg", "ret") if any(isinstance(key, str) for key in keys) else ()
    labels = {node["label"]: index for index, node in ports}
    return [labels[key] if isinstance(key, str) else key for key in keys]


def _walk(
    graph: Graph, values: dict[int, Any], wanted: list[int], apply: Callable[[Node, list[Any]], Any]
) -> list[Any]:
    pending = [index for index in ancestors(graph.nodes, wanted, values) if index not in values]
    last_reader = {arg: index for index in pending for arg in graph[index].args}
    kept = set(wanted)
    for index in pending:
        node = graph[index]
        if node.op == "arg":
            raise KeyError(f"no value is given for {node['label']}")
        values[index] = apply(node, [values[arg] for arg in node.args])
        for arg in set(node.args) - kept:
            if last_reader[arg] == index:
                del values[arg]
    return [values[index] for index in wanted]


def _in_numpy(node: Node, operands: list[Any]) -> Any:
    if node.op == "const":
        return (np.bool_ if node.format == BOOL else np.float64)(node["value"])
    if node.op == "rom":
        address = np.clip(np.nan_to_num(operands[0]), 0, len(node["contents"]) - 1)
        return np.asarray(node["contents"], np.float64)[address.astype(np.intp)]
    return real_meaning(node.op).numpy(*operands)


def _in_mpmath(node: Node, operands: list[Any]) -> Any:
    if node.op == "const":
        return bool(node["value"]) if node.format == BOOL else to_mpf(node["value"])
    if node.op == "rom":
        return to_mpf(_in_numpy(node, [float(operands[0])]))
    return apply_precisely(node.op, operands)
