"""Recovers the user's names, which restructuring loses, by comparing the nodes' values."""

from collections.abc import Iterator

import numpy as np

from dfc.ir import REAL, Graph
from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength.circuit import RealCircuit
from dfc.wordlength.spans import Points

_ROWS, _DIGITS = 48, 7  # two values are the same if they agree at so many rows to so many digits


def names_in(circuit: RealCircuit, block: Graph, points: Points) -> dict[int, str]:
    """A node that equals one of the block's has its name. A multiple of one adds `.scaled`."""
    count = len(next(iter(points.values())))
    few = {label: x[:: max(count // _ROWS, 1)] for label, x in points.items()}
    named = [index for index, node in enumerate(block.nodes) if node.name]
    known: dict[bytes, list[tuple[str, float]]] = {}
    for index, pattern, scale in _patterns(block, few, named):
        known.setdefault(pattern, []).append((block[index].name, scale))
    names = {}
    for index, pattern, scale in _patterns(circuit.graph, few, list(circuit.readers)):
        if pattern in known and circuit.op(index) not in ("arg", "ret"):
            equal = (name for name, other in known[pattern] if np.isclose(scale, other, atol=0))
            names[index] = next(equal, f"{known[pattern][0][0]}.scaled")
    return names


def _patterns(graph: Graph, points: Points, nodes: list[int]) -> Iterator[tuple[int, bytes, float]]:
    """For each node that varies: its values over the largest of them, and that largest."""
    for index, x in zip(nodes, evaluate(graph, points, nodes), strict=True):
        if graph[index].format == REAL and np.isfinite(x).all() and np.ptp(x):
            scale = float(x[np.abs(x).argmax()])
            yield index, (np.round(x / scale, _DIGITS) + 0.0).tobytes(), scale
