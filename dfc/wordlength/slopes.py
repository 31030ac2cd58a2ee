"""A circuit's values and derivatives at many points at once."""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np

from dfc.ir import REAL
from dfc.ir.evaluate import evaluate
from dfc.wordlength.circuit import Circuit
from dfc.wordlength.curves import Array
from dfc.wordlength.increments import Points

_CHUNK = 4096


class Slopes:
    """Jumps are left out: a choice has the derivative of the side that it takes."""

    def __init__(self, circuit: Circuit, points: Points) -> None:
        self._circuit = circuit
        nodes = list(circuit.readers)
        found = evaluate(circuit.graph, points, nodes)
        self.values = {index: _finite(x) for index, x in zip(nodes, found, strict=True)}
        # For each node, its real operands with its derivative by each.
        self.partials = {index: self._partials(index) for index in nodes}

    def jacobian(self, results: list[int], arguments: list[int], rows: slice) -> Array:
        """(row, result, argument). Most nodes depend on few arguments, so it is kept sparse."""
        ones = np.ones(self.values[arguments[0]].shape)
        found = {index: {column: ones[rows]} for column, index in enumerate(arguments)}
        for index, partials in self.partials.items():
            mine = found.setdefault(index, {})
            for operand, partial in partials:
                factor = partial[rows] if isinstance(partial, np.ndarray) else partial
                for column, slope in found[operand].items():
                    mine[column] = mine.get(column, 0) + slope * factor
        matrix = np.zeros((len(ones[rows]), len(results), len(arguments)))
        for row, index in enumerate(results):
            for column, slope in found[index].items():
                matrix[:, row, column] = slope
        return _finite(matrix)

    def backwards(self, seeds: Mapping[int, Array]) -> Iterator[tuple[int, Array]]:
        """Each node from the last, with the (goal, row) weights of an error in its value."""
        pending, nothing = dict(seeds), np.zeros_like(next(iter(seeds.values())))
        for index in reversed(self.partials):
            weights = pending.pop(index, nothing)
            for operand, partial in self.partials[index]:
                pending[operand] = pending.get(operand, 0) + weights * partial
            yield index, weights

    def _partials(self, index: int) -> list[tuple[int, Array | float]]:
        circuit = self._circuit
        node, operands = circuit.graph[index], circuit.operands(index)
        x = [self.values[operand] for operand in operands]
        found: list[Array | float]
        match "table" if index in circuit.tables else node.op:
            case "table":
                found = [circuit.tables[index][1].slopes(x[0])]
            case "add" | "ret":
                found = [1.0] * len(x)
            case "sub":
                found = [1.0, -1.0]
            case "neg":
                found = [-1.0]
            case "abs":
                found = [np.sign(x[0])]
            case "mul":
                found = [x[1], x[0]]
            case "div":
                inverse = 1 / np.where(x[1], x[1], np.inf)
                found = [inverse, -self.values[index] * inverse]
            case "select":
                found = [0.0, x[0], 1.0 - x[0]]
            case _:
                return []
        pairs = zip(operands, found, strict=True)
        return [pair for pair in pairs if circuit.graph[pair[0]].format == REAL]


def sizes(circuit: Circuit, points: Points, error: float) -> dict[int, float]:
    """Each value's greatest magnitude. One that nearly cancels is as large as its noise.

    `error` is the relative error that any value may have.
    """
    found = dict.fromkeys(circuit.readers, 0.0)
    for first in range(0, len(next(iter(points.values()))), _CHUNK):
        slopes = Slopes(circuit, {label: x[first : first + _CHUNK] for label, x in points.items()})
        noise: dict[int, Array] = {}
        for index, partials in slopes.partials.items():
            size = np.abs(slopes.values[index])
            passed = (np.abs(partial) * noise[operand] for operand, partial in partials)
            noise[index] = reduce(np.maximum, passed, error * size)
            found[index] = max(found[index], float(size.max()), float(noise[index].max()))
    return found


def _finite(x: Array) -> Array:
    return x if np.isfinite(x).all() else np.nan_to_num(x, posinf=0, neginf=0)
