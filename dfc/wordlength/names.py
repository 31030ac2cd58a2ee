"""The user's names for a circuit's values. Regrouping loses them, so they are found by value."""

from collections.abc import Iterator

import numpy as np

from dfc.ir import REAL, Graph
from dfc.ir.evaluate import evaluate
from dfc.wordlength.circuit import Circuit
from dfc.wordlength.increments import Points

_ROWS = 48
_DIGITS = 7


def names_in(circuit: Circuit, step: Graph, points: Points) -> dict[int, str]:
    """A node that equals one of the step's has its name. A multiple of one adds `.scaled`."""
    count = len(next(iter(points.values())))
    few = {label: x[:: max(count // _ROWS, 1)] for label, x in points.items()}
    named = [index for index, node in enumerate(step.nodes) if node.name]
    known: dict[bytes, list[tuple[str, float]]] = {}
    for index, pattern, scale in _patterns(step, few, named):
        known.setdefault(pattern, []).append((step[index].name, scale))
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
