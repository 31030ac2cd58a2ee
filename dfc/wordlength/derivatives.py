"""Automatic differentiation of a circuit, in forward and reverse mode, at many points at once."""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np

from dfc.ir import REAL
from dfc.ir.reals.calculus import partial_derivatives
from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength.circuit import RealCircuit
from dfc.wordlength.spans import Array, Points

_CHUNK = 4096  # rows that are evaluated at once, which bounds the memory


class Derivatives:
    """Each node's values and partial derivatives. A choice has those of the side that it takes."""

    def __init__(self, circuit: RealCircuit, points: Points) -> None:
        self._circuit = circuit
        nodes = list(circuit.readers)
        found = evaluate(circuit.graph, points, nodes)
        self.values = {index: _finite(x) for index, x in zip(nodes, found, strict=True)}
        # For each node, its real operands with its derivative by each.
        self.partials = {index: self._partials(index) for index in nodes}

    def jacobian(self, results: list[int], arguments: list[int], rows: slice) -> Array:
        """The (row, result, argument) derivatives, by sparse forward-mode differentiation."""
        ones = np.ones(next(iter(self.values.values())).shape)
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
        """Reverse mode: each node from the last, with the (goal, row) weights of an error in it."""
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
        if not operands or node.format != REAL:
            return []
        if index in circuit.tables:
            return [(operands[0], circuit.tables[index][1].slopes(x[0]))]
        if node.op == "ret":
            return [(operands[0], 1.0)]
        pairs = zip(operands, partial_derivatives(node.op, x, self.values[index]), strict=True)
        return [(i, _finite(slope)) for i, slope in pairs if circuit.graph[i].format == REAL]


def sizes(circuit: RealCircuit, points: Points, error: float) -> dict[int, float]:
    """Each value's greatest magnitude. One that nearly cancels is as large as its noise.

    `error` is the relative error that any value may have.
    """
    found = dict.fromkeys(circuit.readers, 0.0)
    for first in range(0, len(next(iter(points.values()))), _CHUNK):
        derivatives = Derivatives(
            circuit, {label: x[first : first + _CHUNK] for label, x in points.items()}
        )
        noise: dict[int, Array] = {}
        for index, partials in derivatives.partials.items():
            size = np.abs(derivatives.values[index])
            passed = (np.abs(partial) * noise[operand] for operand, partial in partials)
            noise[index] = reduce(np.maximum, passed, error * size)
            found[index] = max(found[index], float(size.max()), float(noise[index].max()))
    return found


def _finite(x: Array) -> Array:
    return x if np.isfinite(x).all() else np.nan_to_num(x, posinf=0, neginf=0)
