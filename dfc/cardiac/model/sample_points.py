"""Sample points at which a model's equations are evaluated, to learn how they behave.

What is learnt may only choose between equal forms of a value, or between consistent methods.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.signature import Port, Signature
from dfc.ir import Graph
from dfc.ir.reals.evaluate import evaluate

POINTS = 256
MILLIVOLTS = (-120.0, 80.0)
DIMENSIONLESS = 10.0  # a voltage that stays smaller than this is not in mV
_DISTANCES = np.geomspace(0.01, 200, 96)  # from the voltage's start
_MARGIN = 1.25

Points = dict[int, Any]  # a column of values for each argument's node
Range = tuple[float, float]


@dataclass(frozen=True)
class SamplePoints:
    """Describes where a model's arguments usually lie, and draws `POINTS` samples from there."""

    typical: Mapping[Port, float]  # a usual value of each argument
    voltage: Port | None
    spanned: Mapping[Port, Range] = field(default_factory=dict)  # the voltage and the inputs
    ranges: Mapping[Port, Range] = field(default_factory=dict)  # of run-time parameters

    @property
    def in_millivolts(self) -> bool:
        """Whether the model has a voltage whose range is that of one in mV."""
        return (
            self.voltage is not None and max(map(abs, self.spanned[self.voltage])) > DIMENSIONLESS
        )

    def near(self, graph: Graph) -> Points:
        """Samples that span the voltage, inputs and parameters, with states near their start."""
        return {index: self._near(node["label"]) for index, node in graph.find("arg")}

    def _near(self, label: Port) -> NDArray[np.float64]:
        # Each label has its own numbers, so that a run-time parameter changes no other column.
        random = np.random.default_rng(list(label.encode()))
        if label in self.spanned:
            values = np.linspace(*self.spanned[label], POINTS)
            return values if label == self.voltage else random.permutation(values)
        if label in self.ranges:
            return random.choice(self.ranges[label], POINTS)
        return (self.typical.get(label) or 1e-3) * random.uniform(0.8, 1, POINTS)


def voltage_range(graph: Graph, samples: SamplePoints) -> Range:
    """The range of a voltage that starts near zero: as far as its own rate can drive it.

    That tells a dimensionless model from one whose mV are counted from rest.
    """
    assert samples.voltage is not None
    start, random = samples.typical[samples.voltage], np.random.default_rng(0)
    signature = Signature.of(graph)
    points = samples.near(graph) | {signature[Port.stimulus()].node: 0}
    for state in signature.states.values():
        if 0 <= samples.typical[state.port] <= 1:
            x = state.node
            points[x] = np.where(random.random(POINTS) < 0.5, points[x], random.random(POINTS))
    offsets = np.concatenate([-_DISTANCES, _DISTANCES])[:, None]
    points[signature[samples.voltage].node] = start + offsets
    (rates,) = evaluate(graph, points, [Port.rate(samples.voltage.name)])
    outward = (np.sign(rates) == np.sign(offsets)).any(axis=1).reshape(2, -1)
    # Only as far as the first barrier: beyond it, equations are often meaningless.
    below, above = (_MARGIN * _first_reach(side) for side in outward)
    if not below + above:
        return MILLIVOLTS
    low, high = start - max(below, above / 4), start + max(above, below / 4)
    if max(-low, high) <= DIMENSIONLESS:
        return low, high
    return min(low, MILLIVOLTS[0]), max(high, MILLIVOLTS[1])


def _first_reach(outward: NDArray[np.bool_]) -> float:
    """The distance at which the voltage first stops being able to move outwards."""
    ends = np.flatnonzero(outward & ~np.append(outward[1:], False))
    return float(_DISTANCES[ends[0]]) if ends.size else 0.0
