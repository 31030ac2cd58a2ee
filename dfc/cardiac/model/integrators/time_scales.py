"""Finds the time scales of equations that depend on time, which a long step could skip."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import islice, pairwise

import numpy as np

from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.equations import equations
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.pacing.pulse_trains import NotPulses, stretches
from dfc.cardiac.model.signature import Port, Signature
from dfc.cardiac.model.step import TIME
from dfc.ir import Graph
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.bounds import Interval, bounds
from dfc.ir.reals.calculus import Sources
from dfc.ir.reals.evaluate import ancestors, evaluate
from dfc.util.checks import decimal
from dfc.util.errors import warn

_FOLLOWED = 32  # the most constant pieces of each switch that are followed
_ROUNDING = 1e-7  # ms: edges so close, such as 0.3 and 0.1 + 0.2, are meant as one
_SEARCHED = 1 << 15  # ms in which the edges of a switch that is not linear in time are sought
_SPLITS, _PARTS, _MOST_BOXES = 9, 8, 2048
_MISREAD = 0.002  # of a stretch's length: the most that a step may add to it, or take away

Values = tuple[tuple[str, float], ...]  # of run-time parameters
Stretch = tuple[float, float]


@dataclass(frozen=True)
class TimeScales:
    """The durations of the features in those parts of the equations that depend on time alone."""

    stretches: frozenset[Stretch] = frozenset()  # between two switches in one rate
    smooth: float = math.inf  # the briefest half wave, or smooth pulse

    @property
    def shortest(self) -> float:
        """The shortest time between two switches."""
        return min((end - start for start, end in self.stretches), default=math.inf)

    def are_resolved_by(self, dt: float) -> bool:
        """Whether a step is short enough to see every feature.

        If not, two step sizes can make the same error, which their difference then does not show.
        """
        edges = np.reshape([*self.stretches], (-1, 2))
        lengths, read = np.diff(edges), dt * np.diff(np.round(edges / dt))
        return dt <= self.smooth / 2 and bool(np.all(np.abs(read - lengths) <= _MISREAD * lengths))


def warn_if_skipped(model: Model, dt: float) -> None:
    """Warns if the equations hold a pulse that is shorter than the step."""
    if (length := time_scales(model, ((),)).shortest) < dt * (1 - 1e-9):
        warn(
            f"The equations of {model.name} hold a pulse of {length:g} ms, which dt = {dt:g} ms "
            "may step over. Use a shorter dt, or give the pulse as a dfc.Stimulus."
        )


@cached_per_model
def time_scales(model: Model, cells: tuple[Values, ...]) -> TimeScales:
    """The time scales over all `cells`, each of which gives values to the same parameters."""
    if TIME not in model.initial:
        return TimeScales()
    graph = equations(model, tuple(dict(cells[0])))
    signature, sources = Signature.of(graph), Sources(graph.nodes)
    time = signature.states[TIME].node
    parameters = {name: x.node for name, x in signature.parameters.items()}
    known = {time, *parameters.values()}
    by_rate = [
        [x for x in ancestors(graph.nodes, [rate]) if time in sources[x] and sources[x] <= known]
        for rate in (x.node for x in signature.rates.values())
    ]
    read = {source for timed in by_rate for x in timed for source in sources[x]}
    settings = {
        tuple((parameters[name], x) for name, x in cell if parameters.get(name) in read)
        for cell in cells
    }
    switched, smooth = set[Stretch](), set[Stretch]()
    for setting in settings:
        a = Algebra(model.name)
        given = {index: a.number(decimal(value)) for index, value in setting}
        moved = [a.replay(graph.nodes, given, timed) for timed in by_rate]
        edges = _Edges(a, a.argument(Port.state(TIME)))
        for timed in (ancestors(a.nodes, nodes) for nodes in moved):
            switched.update(_between(edges.of_switch, timed))
            smooth.update(_between(edges.of_exponential, timed))
            smooth.update(x for node in timed for x in _between(edges.of_wave, [node]))
    return TimeScales(frozenset(switched), TimeScales(frozenset(smooth)).shortest)


def _between(edges: Callable[[int], list[float]], nodes: Iterable[int]) -> Iterator[Stretch]:
    pooled = sorted({edge for node in nodes for edge in edges(node)})
    return ((start, end) for start, end in pairwise(pooled) if end - start > _ROUNDING)


class _Edges:
    """The first times at which each node of a function of time changes."""

    def __init__(self, a: Algebra, time: int) -> None:
        self._a, self._time, self._graph = a, time, a.snapshot()
        self.of_switch = cache(self._of_switch)

    def _of_switch(self, node: int) -> list[float]:
        found: list[float] = []
        flat = stretches(self._graph, self._time, node, Fraction(0))
        try:
            for _, start, _ in islice(flat, 1, _FOLLOWED + 1):
                found.append(float(start))
        except NotPulses:
            if not found and self._a[node].op in ("lt", "le", "floor"):
                return _bisected(self._graph, self._time, node)
        return found

    def of_exponential(self, node: int) -> list[float]:
        """The times at which an exponential passes 1 / e, as on both sides of a Gaussian."""
        own = self._a[node]
        return self._crossings(own.args[0], -1) if own.op in ("exp", "expm1", "tanh") else []

    def of_wave(self, node: int) -> list[float]:
        return self._crossings(node, 0) if self._a[node].op in ("sin", "cos") else []

    def _crossings(self, node: int, level: int) -> list[float]:
        below = self._a.apply("lt", node, self._a.number(level))
        return _bisected(self._a.snapshot(), self._time, below)


def _bisected(graph: Graph, time: int, node: int) -> list[float]:
    """The times at which a node changes, found by interval arithmetic and subdivision."""
    starts, width = np.arange(float(_SEARCHED)), 1.0
    for _ in range(_SPLITS):
        (found,) = bounds(graph.nodes, {time: Interval(starts, starts + width)}, [node])
        unproved = starts[np.broadcast_to(found.low != found.high, starts.shape)][:_MOST_BOXES]
        width /= _PARTS
        starts = np.add.outer(unproved, width * np.arange(_PARTS)).ravel()
    (before,), (after,) = (evaluate(graph, {time: x}, [node]) for x in (starts, starts + width))
    changed = np.broadcast_to(before != after, starts.shape)
    return [*map(float, starts[changed & (starts > 0)][:_FOLLOWED])]
