"""Points at which to try a model's equations.

What is learnt from them may only choose between forms of one value, or between consistent methods.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.step import RATE, STATE, STIMULUS
from dfc.ir import Graph
from dfc.ir.evaluate import evaluate

POINTS = 256
MILLIVOLTS = (-120.0, 80.0)
DIMENSIONLESS = 10.0  # a voltage that stays smaller than this is not in mV
_DISTANCES = np.geomspace(0.01, 200, 96)  # from the voltage's start
_MARGIN = 1.25

Points = dict[int, Any]  # a column of values for each argument's node
Range = tuple[float, float]


@dataclass(frozen=True)
class Probes:
    typical: Mapping[str, float]  # by label
    voltage: str | None  # its label
    swept: Mapping[str, Range] = field(default_factory=dict)  # the voltage and the inputs
    ranges: Mapping[str, Range] = field(default_factory=dict)  # of run-time parameters

    @property
    def in_millivolts(self) -> bool:
        return self.voltage is not None and max(map(abs, self.swept[self.voltage])) > DIMENSIONLESS

    def near(self, graph: Graph) -> Points:
        """All voltages, inputs and run-time parameters, with the states near their start."""
        return {index: self._near(node["label"]) for index, node in graph.find("arg")}

    def _near(self, label: str) -> NDArray[np.float64]:
        # Each label has its own numbers, so that a run-time parameter changes no other column.
        random = np.random.default_rng(list(label.encode()))
        if label in self.swept:
            values = np.linspace(*self.swept[label], POINTS)
            return values if label == self.voltage else random.permutation(values)
        if label in self.ranges:
            return random.choice(self.ranges[label], POINTS)
        return (self.typical.get(label) or 1e-3) * random.uniform(0.8, 1, POINTS)


def voltage_range(graph: Graph, probes: Probes) -> Range:
    """For a voltage that starts near zero: as far as its own rate can drive it from there.

    That tells a dimensionless model from one whose mV are counted from rest.
    """
    assert probes.voltage is not None
    start, random = probes.typical[probes.voltage], np.random.default_rng(0)
    points = probes.near(graph) | {graph.labelled("arg")[STIMULUS]: 0}
    for name, x in graph.labelled("arg", STATE).items():
        if 0 <= probes.typical[STATE + name] <= 1:
            points[x] = np.where(random.random(POINTS) < 0.5, points[x], random.random(POINTS))
    offsets = np.concatenate([-_DISTANCES, _DISTANCES])[:, None]
    points[graph.labelled("arg")[probes.voltage]] = start + offsets
    (rates,) = evaluate(graph, points, [RATE + probes.voltage.removeprefix(STATE)])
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
    """The distance at which the first stretch ends in which the voltage can move outwards."""
    ends = np.flatnonzero(outward & ~np.append(outward[1:], False))
    return float(_DISTANCES[ends[0]]) if ends.size else 0.0
