"""Compares a run with the same run at a shorter step, measure by measure."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat, beats
from dfc.cardiac.sim.result import Result

Trace = NDArray[np.float64]
Traces = Mapping[str, Trace]

# What is allowed. Heights are shares of the action potential's.
DURATION = 0.006  # of APD90
PEAK, PEAK_MV = 0.02, 2.4
REST = 0.002
TIMING, TIMING_MS = 0.01, 0.5  # of the time of an upstroke
VELOCITY = 0.03  # of conduction, on the same grid
OTHER_PEAK = 0.01  # of each other variable, such as calcium or a current
MEAN = 0.02  # of the same, as a share of its greatest size
PATH = 0.002  # with no action potential: of each variable's RMS, as a share of its range

RESTS = 3  # beats whose rest is compared. In a fast train it only repeats the APD, magnified.
SWINGS = 8  # a path is followed closely until a variable has covered its range so many times
PARTS = 16  # into which the rest of it is cut, so that a growing error shows
PHASE = "phase of "  # + name: the error in one of those
TO_PEAK_MS = 20.0  # a beat that starts so near the end may not have peaked
MILLIVOLT_SWING, OTHER_SWING = 40.0, 0.5  # the least height of an action potential
LATE, AFTERDEPOLARISATION = 0.35, 0.02  # shares of a beat's length, and of its height
DISTURBED = 0.01  # of a bound: where chaos is first taken to show
# The order of accuracy that it is safe to assume, if not 1. A switch in the equations spoils RK4's
# fourth, and an upstroke of a few steps the second of rush-larsen-2.
ORDERS = {"rk4": 2}


@dataclass(frozen=True)
class Difference:
    measure: str
    error: float
    bound: float
    time: float  # at which the measure is complete
    unit: str = ""  # "ms", "voltage", or none for a share
    cell: int = 0

    @property
    def share(self) -> float:
        """Of what is allowed."""
        return math.inf if math.isnan(self.error) else self.error / self.bound


def order_of(method: str) -> int:
    return ORDERS.get(method, 1)


def differences(result: Result, reference: Result, until: float = math.inf) -> list[Difference]:
    """Of every recorded variable and cell. Both results have the same sample times.

    After its first swings, a path with no action potential is followed only `until` that time.
    """
    found: list[Difference] = []
    voltage, t = reference.voltage_name, reference.t
    for cell, (one, other) in enumerate(zip(_cells(result), _cells(reference), strict=True)):
        own: list[Difference] = []
        these, those = ([], []) if voltage is None else _both(t, one[voltage], other[voltage])
        if these or those:
            own += _of_beats(these, those, t)
        if any(np.isfinite(beat.apd()) for beat in those):
            for name in (name for name in other if name != voltage):
                own += _of_variable(name, one[name], other[name], these, those, t)
        else:
            own += _of_paths(one, other, t, until)
        found += (replace(difference, cell=cell) for difference in own)
    return found


def worst_by_measure(found: Iterable[Difference]) -> dict[str, Difference]:
    return {x.measure: x for x in sorted(found, key=lambda x: x.share)}


def predictable(
    found: Iterable[Difference],
    disturbed: Iterable[Difference],
    certain: float = -math.inf,
    showing: float = DISTURBED,
) -> list[Difference]:
    """Those that some step could mend. `disturbed` are the differences that a tiny push makes.

    If that alone takes a cell past a bound, it is chaotic or on a knife's edge. The measures that
    the push moves are then compared only until it is `showing` by that share of a bound, or until
    the time `certain`.
    """
    moved = sorted((x for x in disturbed if x.share > showing), key=lambda x: -x.time)
    lost = {(x.cell, x.measure): x.time for x in moved if x.share > 1}
    shaken = {(x.cell, x.measure) for x in moved if x.share > 10 * DISTURBED}
    ends = {cell: min(x.time for x in moved if x.cell == cell) for cell, _ in lost}

    def is_sound(x: Difference) -> bool:
        key = x.cell, x.measure
        early = x.time <= certain and x.time < lost.get(key, math.inf)
        return early or key not in shaken or x.time < ends.get(x.cell, math.inf)

    return [x for x in found if is_sound(x)]


def height(voltage: Trace) -> float:
    """Of the action potential. It is negative for Hodgkin and Huxley, who counted downwards."""
    span, rest = float(np.ptp(voltage)), min(voltage[0], np.median(voltage))
    return -span if rest > -5 and voltage.max() - rest < 0.2 * span else span


def least_height(voltage: Trace) -> float:
    return MILLIVOLT_SWING if np.abs(voltage).max() > 10 else OTHER_SWING


def is_sensitive(result: Result) -> bool:
    """Whether a beat has an afterdepolarisation, whose outcome a small error can change."""
    for traces in _cells(result) if result.voltage_name else ():
        voltage = traces[str(result.voltage_name)]
        for beat in _beats(result.t, np.sign(height(voltage)) * voltage):
            end = np.fmin(beat.repolarisation(), beat.t[-1])
            late = beat.voltage[(beat.t > beat.t[0] + LATE * (end - beat.t[0])) & (beat.t < end)]
            rise = (late - np.minimum.accumulate(late)).max(initial=0)
            cut_short = beat.t[-1] == result.t[-1] and end - beat.t[0] < 15 * TO_PEAK_MS
            if rise > AFTERDEPOLARISATION * (beat.peak - beat.rest) and not cut_short:
                return True
    return False


def _cells(result: Result) -> Iterator[Traces]:
    columns = {name: x.reshape(len(result.t), -1).T for name, x in result.traces.items()}
    for cell in zip(*columns.values(), strict=True):
        # A current may have gaps while every state is sound. The run itself says so.
        yield {name: np.where(np.isfinite(x), x, 0) for name, x in zip(columns, cell, strict=True)}


def _beats(t: Trace, voltage: Trace) -> list[Beat]:
    return beats(t, voltage) if np.ptp(voltage) > least_height(voltage) else []


def _both(t: Trace, one: Trace, other: Trace) -> tuple[list[Beat], list[Beat]]:
    sign = np.sign(height(other))
    return _beats(t, sign * one), _beats(t, sign * other)


def _of_beats(these: list[Beat], those: list[Beat], t: Trace) -> Iterator[Difference]:
    start, end = t[0], t[-1]
    # Whatever happens after this may fall beyond the end in one of the runs.
    closing = end - TIMING * (end - start) - TIMING_MS
    extra = [
        beat for beat in these[len(those) :] + those[len(these) :] if beat.activation < closing
    ]
    yield Difference("beats", len(extra), 1e-3, extra[0].activation if extra else end)
    for number, (one, other) in enumerate(zip(these, those, strict=False)):
        size, when = other.peak - other.rest, other.activation
        allowed = TIMING * (when - start) + TIMING_MS
        yield Difference("upstroke time", abs(one.activation - when), allowed, when, "ms")
        if number < RESTS:
            yield Difference("rest", abs(one.rest - other.rest), REST * size, when, "voltage")
        if when < closing - TO_PEAK_MS:
            error = abs(one.peak - other.peak) - (_missed(other.voltage) if number else 0)
            yield Difference("peak", max(error, 0), min(PEAK * size, PEAK_MV), when, "voltage")
        ends = [beat.repolarisation() for beat in (one, other)]
        if np.isfinite(ends).all():
            yield Difference("APD90", abs(one.apd() / other.apd() - 1), DURATION, ends[1])
        elif min(one.t[-1], other.t[-1]) == end and (first := np.fmin.reduce(ends)) < closing:
            yield Difference("APD90", math.inf, DURATION, first)


def _of_variable(
    name: str, x: Trace, y: Trace, these: list[Beat], those: list[Beat], t: Trace
) -> Iterator[Difference]:
    """Its mean, and its peak in each beat. A peak is the value furthest from 0."""
    size = np.abs(y).max() + 1e-300
    yield Difference(f"mean of {name}", abs(x.mean() - y.mean()) / size, MEAN, t[-1])
    for number, pair in enumerate(zip(these, those, strict=False)):
        a, b = _during(pair[0], t, x), _during(pair[1], t, y)
        # A later beat that the end cuts off has had more time to rise in one of the runs.
        if not number or np.isfinite([beat.apd() for beat in pair]).all():
            error = abs(a.max() - b.max()) - (_missed(b) if number else 0)
            share = max(error, 0) / max(b.max(), size / 10)
            yield Difference(f"peak of {name}", share, OTHER_PEAK, pair[1].t[-1])


def _during(beat: Beat, t: Trace, trace: Trace) -> Trace:
    return np.abs(trace[np.searchsorted(t, beat.t[0]) :][: len(beat.t)])


def _missed(trace: Trace) -> float:
    """How far the samples may fall short of a peak. Later beats drift against the sample times."""
    top = int(trace.argmax())
    return (
        float(2 * trace[top] - trace[top - 1] - trace[top + 1]) / 8
        if 0 < top < len(trace) - 1
        else 0.0
    )


def _of_paths(one: Traces, other: Traces, t: Trace, until: float) -> Iterator[Difference]:
    """For a cell or a system with no action potential that ends."""
    travelled = np.max(
        [np.cumsum(np.abs(np.diff(y, prepend=y[0]))) / _size(y) for y in other.values()], axis=0
    )
    early, last = (
        1 + int(np.searchsorted(travelled, SWINGS)),
        int(np.searchsorted(t, until, "right")),
    )
    for name, y in other.items():
        x, size = one[name], _size(y[:early])
        yield Difference(f"path of {name}", _rms((x - y)[:early] / size), PATH, t[0])
        ends = (abs(extreme(x[:early]) - extreme(y[:early])) for extreme in (np.min, np.max))
        yield Difference(f"peak of {name}", max(ends) / size, OTHER_PEAK, t[0])
        if last <= early:
            continue
        size, late = _size(y[:last]), slice((early + last) // 2, last)
        for begin, end in pairwise(np.unique(np.linspace(early, last, PARTS + 1).astype(int))):
            yield Difference(PHASE + name, _rms((x - y)[begin:end] / size), PATH, t[end - 1])
        error = abs(np.ptp(x[late]) - np.ptp(y[late])) - _missed(y[late]) - _missed(-y[late])
        yield Difference(f"peak of {name}", max(error, 0) / size, OTHER_PEAK, t[last - 1])


def _rms(values: Trace) -> float:
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.mean(values**2)))


def _size(trace: Trace) -> float:
    """A variable's range. One that hardly moves is judged against its value."""
    return float(max(np.ptp(trace), 0.01 * np.abs(trace).max())) + 1e-300
