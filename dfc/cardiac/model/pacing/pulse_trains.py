"""Finds the pulse trains in a piecewise constant function of time, however it is written.

The function is followed from breakpoint to breakpoint in exact fractions, with each node as a
linear segment.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from dfc.ir import Graph, Node
from dfc.ir.reals.evaluate import ancestors, evaluate
from dfc.util.serial import saved_as_list

_EXACT_PULSES = 64  # pulses followed exactly, before a regular train is only sampled
_REGULAR = 4  # pulses, evenly spaced, that make a train regular
FOR_EVER = 1 << 17  # a train of this many pulses is taken to be endless
MAX_TRAINS = 16
_MAX_EDGES = 4096
_AHEAD = 16  # edges of each comparison, followed to see whether the trains explain them
_SCANNED = 1 << 14  # periods, in which the gaps between pulses are sampled too
_NARROWEST = 1e-6  # ms: float64 cannot be trusted to land between edges that are closer
OFF_CENTRE = Fraction(191, 500)  # a sample there falls on no other edge, as a midpoint may


class NotPulses(Exception):
    """Raised for a function of time that is not a few pulse trains on a constant level."""


@dataclass(frozen=True)
class Train:
    """A train of `count` equal rectangular pulses, `period` apart."""

    level: Fraction
    start: Fraction
    duration: Fraction
    period: Fraction | None = None
    count: int | None = 1  # None is for ever


saved_as_list(Train)


class _Segment(NamedTuple):
    """A node's value and slope just after some time. They hold `until` a later time."""

    value: Any
    slope: Any = 0
    until: Any = math.inf


def find_trains(graph: Graph, time: int, result: int) -> tuple[list[Train], Fraction]:
    """The pulse trains of the node `result` over the node `time`, and the level between them."""
    rest = _resting_level(graph, time, result)
    trains: list[Train] = []
    now = Fraction(0)
    while len(trains) <= MAX_TRAINS:
        pulses = list(islice(_pulses(graph, time, result, now, rest), _EXACT_PULSES))
        joined = [join(trains, pulse) for pulse in pulses]
        if len(pulses) < _EXACT_PULSES:
            return trains, rest
        now = pulses[-1].start + pulses[-1].duration
        recent = {index: trains[index] for index in joined[_EXACT_PULSES // 2 :]}
        if all(_continues(train, now) for train in recent.values()):
            regular = list(recent.values())
            ends = [_last_start(train, graph, time, result) for train in regular]
            now = max(now, min(*ends, _explained_until(regular, rest, graph, time, result, now)))
            for index, train in recent.items():
                trains[index] = _until(train, now)
            if now == math.inf:
                return trains, rest
    raise NotPulses


def _resting_level(graph: Graph, time: int, result: int) -> Fraction:
    """The level between pulses: zero if that occurs, else the level that is held longest."""
    held: Counter[Fraction] = Counter()
    for level, start, end in islice(stretches(graph, time, result, Fraction(0)), _EXACT_PULSES):
        if level == 0:
            return level
        held[level] += end - start
    return held.most_common(1)[0][0]


def join(trains: list[Train], pulse: Train) -> int:
    """Adds a pulse to the latest train of its shape, or starts one. Gives that train's index."""
    shape = pulse.level, pulse.duration
    for index in [i for i, t in enumerate(trains) if (t.level, t.duration) == shape][-1:]:
        train = trains[index]
        period = train.period or pulse.start - train.start
        if train.count and pulse.start == train.start + train.count * period:
            trains[index] = replace(train, period=period, count=train.count + 1)
            return index
    trains.append(pulse)
    return len(trains) - 1


def _continues(train: Any, now: Fraction) -> bool:
    """Whether a train is regular, and has not missed a pulse by now."""
    return train.count >= _REGULAR and train.start + train.count * train.period >= now


def _last_start(train: Any, graph: Graph, time: int, result: int) -> Any:
    """The start of a train's last pulse whose middle is on, or infinity.

    That pulse may be cut short, so the caller follows it exactly.
    """
    middles = float(train.start + train.duration / 2) + float(train.period) * np.arange(FOR_EVER)
    (levels,) = evaluate(graph, {time: middles}, [result])
    missing = np.flatnonzero(levels != levels[0])
    return train.start + (int(missing[0]) - 1) * train.period if missing.size else math.inf


def _explained_until(
    trains: list[Any], rest: Fraction, graph: Graph, time: int, result: int, now: Fraction
) -> Any:
    """The start of a pulse before the function first differs from the trains, as at a late S2."""
    period = max(train.period for train in trains)
    edges = _edges(graph, time, result, now)
    spans = pairwise([*edges, edges[-1] + period])
    times = np.array([a + (b - a) * OFF_CENTRE for a, b in spans if b - a > _NARROWEST], float)
    repeats = np.add.outer(float(period) * np.arange(_SCANNED), times[times < float(now + period)])
    times = np.append(times, repeats)
    times = times[times < float(min(t.start + (FOR_EVER - 1) * t.period for t in trains))]
    expected = float(rest) + sum(
        float(t.level) * ((times - float(t.start)) % float(t.period) < float(t.duration))
        for t in trains
    )
    (levels,) = evaluate(graph, {time: times}, [result])
    strays = times[np.abs(levels - expected) > 1e-9 * float(max(abs(t.level) for t in trains))]
    if not strays.size:
        return math.inf
    sound = Fraction(strays.min()) - period
    return min(sound - (sound - train.start) % train.period for train in trains)


def _edges(graph: Graph, time: int, result: int, now: Fraction) -> list[Fraction]:
    """The times at which each comparison can change: from now, and after each one-off change."""
    tests = [i for i in ancestors(graph.nodes, [result]) if graph[i].op in ("lt", "le", "eq")]

    def ahead(start: Fraction) -> list[list[Fraction]]:
        return [[t for t, _ in islice(_breakpoints(graph, time, i, start), _AHEAD)] for i in tests]

    found = ahead(now)
    for start in {t for moments in found if len(moments) < _AHEAD for t in moments[1:]}:
        found += ahead(start)
    return sorted({now}.union(*found))


def _until(train: Any, end: Any) -> Train:
    """A regular train with all its pulses that start before `end`."""
    count = None if end == math.inf else math.ceil((end - train.start) / train.period)
    return replace(train, count=count)


def stretches(
    graph: Graph, time: int, result: int, now: Fraction
) -> Iterator[tuple[Fraction, Fraction, Any]]:
    """The level, start and end of each constant piece of a function of time, from `now` on.

    The last may end at infinity. It raises `NotPulses` where the function is not constant.
    """
    level, since = None, now
    for moment, (value, slope, until) in islice(_breakpoints(graph, time, result, now), _MAX_EDGES):
        if slope:
            raise NotPulses
        if value != level:
            if level is not None:
                yield level, since, moment
            level, since = Fraction(value), moment
        if until == math.inf:
            yield Fraction(value), since, until
            return
    raise NotPulses


def _breakpoints(
    graph: Graph, time: int, result: int, now: Any
) -> Iterator[tuple[Fraction, _Segment]]:
    """Now and each later time at which the function can change, with its segment from there."""
    needed = [index for index in ancestors(graph.nodes, [result]) if index != time]
    while now != math.inf:
        segments = {time: _Segment(now, 1)}
        for index in needed:
            segments[index] = _segment(
                graph[index], [segments[arg] for arg in graph[index].args], now
            )
        yield now, segments[result]
        now = segments[result].until


def _pulses(graph: Graph, time: int, result: int, now: Fraction, rest: Fraction) -> Iterator[Train]:
    for level, start, end in stretches(graph, time, result, now):
        if level != rest:
            if end == math.inf:
                raise NotPulses
            yield Train(level - rest, start, end - start)


def _segment(node: Node, operands: list[_Segment], now: Fraction) -> _Segment:
    if node.op == "const":
        return _Segment(node["value"])
    if node.op in ("and", "or"):
        deciding = [x for x in operands if bool(x.value) == (node.op == "or")]
        pick = max if deciding else min
        return pick(deciding or operands, key=lambda x: x.until)
    if node.op == "select":
        condition, yes, no = operands
        # While both choices agree, the condition does not matter.
        settled = max(condition.until, min(yes.until, no.until) if yes[:2] == no[:2] else now)
        chosen = yes if condition.value else no
        return chosen._replace(until=min(chosen.until, settled))
    if node.op == "mul" and (zeros := [x for x in operands if x[:2] == (0, 0)]):
        return max(zeros, key=lambda x: x.until)
    value, slope, lasts = _arithmetic(node.op, operands)
    return _Segment(value, slope, min(now + lasts, *(x.until for x in operands)))


def _arithmetic(op: str, operands: list[_Segment]) -> tuple[Any, Any, Any]:
    """An operation's value and slope, and how long they hold if those of its operands do."""
    match op, operands:
        case "add", [x, y]:
            return x.value + y.value, x.slope + y.slope, math.inf
        case "sub", [x, y]:
            return x.value - y.value, x.slope - y.slope, math.inf
        case "neg", [x]:
            return -x.value, -x.slope, math.inf
        case "mul", [x, y] if not (x.slope and y.slope):
            return x.value * y.value, x.value * y.slope + x.slope * y.value, math.inf
        case "div", [x, y] if y.value and not y.slope:
            return x.value / y.value, x.slope / y.value, math.inf
        case "not", [x]:
            return not x.value, 0, math.inf
        case "abs", [x]:
            sign = -1 if x[:2] < (0, 0) else 1
            return sign * x.value, sign * x.slope, _time_to_zero(x.value, x.slope)
        case "lt" | "le" | "eq", [x, y]:
            gap = (x.value - y.value, x.slope - y.slope)
            holds = {"lt": gap < (0, 0), "le": gap <= (0, 0), "eq": gap == (0, 0)}[op]
            return holds, 0, _time_to_zero(*gap)
        case "floor", [x]:
            whole = Fraction(math.ceil(x.value) - 1 if x.slope < 0 else math.floor(x.value))
            return whole, 0, _time_to_zero(x.value - whole - (x.slope > 0), x.slope)
    raise NotPulses


def _time_to_zero(value: Fraction, slope: Fraction) -> Any:
    return -value / slope if value * slope < 0 else math.inf
