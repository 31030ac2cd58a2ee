"""Time in a cell: an exact count, whatever the precision of the rest.

In an ordinary format dt is rounded, so edges drift, and the time soon leaves its range. So the
piecewise linear functions of time are cut out of the step, and the rest is given its formats with
arguments in their place. They are joined to it again in fixed point that is wide enough.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.bench import Lane, on_step
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.model.pulses import NotPulses, stretches
from dfc.cardiac.model.step import INPUT, NEXT, OVERFLOW, STATE, TIME
from dfc.cardiac.tuning.protocols import ONSET
from dfc.ir import BOOL, REAL, Builder, Graph, Node, rewrite
from dfc.ir.evaluate import ancestors, evaluate

Points = Mapping[str, NDArray[np.float64]]

LASTS = 2**28  # steps, at least, before a clock overflows
_SWITCHES = ("lt", "le", "eq", "floor")
_LINEAR = ("add", "sub", "neg", "abs", "and", "or", "not", *_SWITCHES)
_TURN = Fraction(2 * math.pi)
_EXPONENTS = (-96, 710)  # where the exponential underflows in binary32, and overflows in binary64
_EDGES = 3  # of each condition, that the trials should meet
_MOST_LANES = 32
_SAMPLES = 1 << 16  # of a function of time, to find its range
_REACH = 4  # times what the trials saw, for a function that grows for ever


class Clock:
    """`rest` is the step without its functions of time. With no clock it is the step itself."""

    def __init__(self, step: Graph) -> None:
        self._ticks = _ticks(step)  # by state
        self.rest = self._graph = step
        self._cuts: dict[str, int] = {}  # by the label of the argument in its place
        if self._ticks:
            self._graph = _with_bounded_operands(step, self._ticks)
            self._cut()

    def extended(self, points: Points) -> dict[str, NDArray[np.float64]]:
        """Values of the step's arguments, with those of the new ones."""
        times = {STATE + name: points[STATE + name] for name in self._ticks}
        found = evaluate(self._graph, times, self._cuts.values())
        return {**points, **{x: v.astype(float) for x, v in zip(self._cuts, found, strict=True)}}

    def ranges(self, seen: Points) -> dict[str, tuple[float, float]]:
        """Of the new arguments. One that stays bounded has the range of the longest run."""
        steps, ends = np.geomspace(1, LASTS, _SAMPLES), {}
        ticks = {STATE + name: float(tick) for name, tick in self._ticks.items()}
        sampled = self.extended({x: seen[x].min() + tick * steps for x, tick in ticks.items()})
        for label, index in self._cuts.items():
            values, tried = sampled[label], seen[label]
            bounded = _is_bounded(values, steps)
            further = values if bounded else values[0] + _REACH * (tried - values[0])
            values = np.append(tried, further)
            margin = (np.ptp(values) or abs(values[0]) or 1) / 64
            low, high = float(values.min() - margin), float(values.max() + margin)
            ends[label] = (0.0, 1.0) if self._graph[index].format == BOOL else (low, high)
        return ends

    def late_lanes(self, cell: Physiology) -> list[Lane]:
        """Lanes that start just before the first switches which a trial from time 0 never meets."""
        if TIME not in self._ticks:
            return []
        graph, edges = self._graph, set[float]()
        time = graph.labelled("arg", STATE)[TIME]
        for index in _piecewise_linear(graph, {TIME: self._ticks[TIME]}):
            if graph[index].op in _SWITCHES:
                with suppress(NotPulses):
                    for _, start, _ in islice(stretches(graph, time, index, Fraction(0)), _EDGES):
                        edges.add(float(start))
        starts, last = [0.0], float(self._ticks[TIME]) * LASTS - 2 * cell.horizon
        for edge in sorted(edges):
            if starts[-1] + cell.horizon / 2 < edge < last:
                starts.append(on_step(edge - ONSET, float(self._ticks[TIME])))
        return [
            Lane(f"from {start:g} ms", initial={**cell.rest, TIME: start})
            for start in starts[1 :: math.ceil(len(starts) / _MOST_LANES)]
        ]

    def joined(self, cell: Graph) -> Graph:
        """A cell with the step's ports, from one that was made of `rest`."""
        if not self._ticks:
            return cell
        from dfc.cardiac.tuning.exact_time import ExactTime  # its package is slow to import

        exact = ExactTime(cell.name, self._graph, self._ticks, LASTS)
        b, flags, moved = exact.builder, dict(exact.overflows), list[int]()
        owner = OVERFLOW + next(iter(self._ticks))  # takes the flags of the functions
        dropped = {prefix + name for name in self._ticks for prefix in (NEXT, OVERFLOW)}
        raised = []
        for node in cell.nodes:
            label, args = node.attrs.get("label", ""), [moved[arg] for arg in node.args]
            b.origin = node.origin
            if label in self._cuts or label.removeprefix(STATE) in self._ticks:
                index = self._cuts.get(label, self._graph.labelled("arg").get(label, -1))
                new, lost = exact.converted(index, node.format)
                raised += [lost] if label in self._cuts else []
            elif label in dropped:
                new = args[0]
            elif node.op == "ret" and INPUT + label.removeprefix(OVERFLOW) in self._cuts:
                raised.append(new := args[0])
            else:
                new = b.give_name(b.copy(node, args), node.name)
            moved.append(new)
        flags[owner] = reduce(b.either, raised, flags[owner])
        for label, value in (exact.nexts | flags).items():
            b.ret(label, value)
        return b.finish()

    def _cut(self) -> None:
        graph, name = self._graph, next(iter(self._ticks))
        timed, b = _needing_width(graph, self._ticks), Builder(graph.name)
        moved: dict[int, int] = {}
        stand_ins: dict[int, int] = {}

        def stand_in(index: int) -> int:
            if index not in stand_ins:
                label = f"{INPUT}{name} {len(self._cuts) + 1}"
                self._cuts[label], value = index, b.add("arg", (), REAL, label=label)
                if graph[index].format == BOOL:
                    value = b.add("lt", [b.constant(Fraction(1, 2), REAL), value], BOOL)
                stand_ins[index] = b.give_name(value, graph[index].name)
            return stand_ins[index]

        for index, node in enumerate(graph.nodes):
            b.origin = node.origin
            own = index in timed or node.attrs.get("label", "").removeprefix(NEXT) in self._ticks
            args = [stand_in(x) if x in timed and not own else moved[x] for x in node.args]
            moved[index] = b.give_name(b.copy(node, args), node.name)
        self.rest = b.finish()


def _ticks(step: Graph) -> dict[str, Fraction]:
    """What each clock gains in a step. A state that rises evenly is one if a switch reads it."""
    states, ticks = step.labelled("arg", STATE), {}
    for name, ret in step.labelled("ret", NEXT).items():
        update = step[step[ret].args[0]]
        if update.op == "add" and update.args[0] == states[name]:
            rise = step[update.args[1]]
            if rise.op == "const" and rise["value"] > 0:
                ticks[name] = Fraction(rise["value"])
    switches = [i for i in _piecewise_linear(step, ticks) if step[i].op in _SWITCHES]
    read = ancestors(step.nodes, switches)
    return {name: tick for name, tick in ticks.items() if name == TIME or states[name] in read}


def _piecewise_linear(graph: Graph, clocks: Mapping[str, Fraction]) -> set[int]:
    """The clocks, the piecewise linear functions of them alone, and the conditions on those."""
    found = {graph.labelled("arg", STATE)[name] for name in clocks}
    for index, node in enumerate(graph.nodes if found else ()):
        varying = [arg for arg in node.args if graph[arg].op != "const"]
        if not varying or not found.issuperset(varying):
            continue
        scales = (
            node.op in ("mul", "div") and varying == [node.args[0]] and graph[node.args[1]]["value"]
        )
        # A choice of constants is left to the rest, which has more use for it.
        if node.op in _LINEAR or scales or (node.op == "select" and len(varying) > 1):
            found.add(index)
    return found


def _growing(graph: Graph, clocks: Mapping[str, Fraction]) -> set[int]:
    """Those of the piecewise linear functions that seem to grow for ever."""
    steps, nodes = np.geomspace(1, LASTS, _SAMPLES // 16), sorted(_piecewise_linear(graph, clocks))
    found = evaluate(graph, {STATE + x: float(tick) * steps for x, tick in clocks.items()}, nodes)
    return {i for i, x in zip(nodes, found, strict=True) if not _is_bounded(x.astype(float), steps)}


def _is_bounded(values: NDArray[np.float64], steps: NDArray[np.float64]) -> bool:
    return bool(np.ptp(values) <= 1.25 * np.ptp(values[steps < LASTS / 2]))


def _needing_width(graph: Graph, clocks: Mapping[str, Fraction]) -> set[int]:
    """Those that a switch reads, or that read one which grows. Others are cheaper in the rest."""
    linear, growing = _piecewise_linear(graph, clocks), _growing(graph, clocks)
    switches = (i for i in linear if graph[i].op == "floor" or graph[i].format == BOOL)
    readers = (i for i in linear if growing.intersection(graph[i].args))
    return linear.intersection(ancestors(graph.nodes, [*switches, *readers]))


def _with_bounded_operands(step: Graph, clocks: Mapping[str, Fraction]) -> Graph:
    """An angle loses its whole turns, and an exponent stops where it no longer matters."""
    growing = _growing(step, clocks)

    def rule(b: Builder, node: Node, args: list[int]) -> int | None:
        if node.op not in ("sin", "cos", "exp", "expm1", "tanh") or node.args[0] not in growing:
            return None
        if node.op not in ("sin", "cos"):
            x, (low, high) = args[0], (b.constant(Fraction(end), REAL) for end in _EXPONENTS)
            x = b.add("select", [b.add("lt", [x, low], BOOL), low, x], REAL)
            return b.copy(node, [b.add("select", [b.add("lt", [x, high], BOOL), x, high], REAL)])
        turns = b.add("mul", [args[0], b.constant(1 / _TURN, REAL)], REAL)
        part = b.add("sub", [turns, b.add("floor", [turns], REAL)], REAL)
        return b.copy(node, [b.add("mul", [part, b.constant(_TURN, REAL)], REAL)])

    return rewrite(step, rule)
