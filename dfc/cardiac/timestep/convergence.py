"""Compares a run with the same run at a shorter step, measure by measure."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dfc.cardiac.analysis.beats import Beat, Trace
from dfc.cardiac.bench.traces import action_potentials, rms, signed_height
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.timestep import constants

Traces = Mapping[str, Trace]

# The names of the measures that other modules treat apart.
APD, BEATS, UPSTROKE, CONDUCTION = "APD90", "beats", "upstroke time", "conduction velocity"
PHASE = "phase of "  # followed by a variable's name: its error in a late part of a long path


@dataclass(frozen=True)
class Difference:
    """How far two runs differ by one measure, in one beat or stretch of one cell."""

    measure: str
    error: float
    bound: float
    time: float  # at which the measure is complete
    unit: str = ""  # "ms", "voltage", or none for a share
    cell: int = 0

    @property
    def share(self) -> float:
        """The error over its bound."""
        return math.inf if math.isnan(self.error) else self.error / self.bound


def order_of(method: str) -> int:
    """The order of accuracy that error estimates assume of a method."""
    return constants.ORDERS.get(method, 1)


def differences(result: Result, reference: Result, until: float = math.inf) -> list[Difference]:
    """The differences in every recorded variable and cell of two results with the same samples.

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
    """For each measure, the difference that takes the greatest share of its bound."""
    return {x.measure: x for x in sorted(found, key=lambda x: x.share)}


def predictable(
    found: Iterable[Difference],
    perturbed: Iterable[Difference],
    certain: float = -math.inf,
    onset: float = constants.CHAOS_ONSET,
) -> list[Difference]:
    """The differences that a shorter step could mend, which leaves out those due to chaos.

    `perturbed` are the differences that a tiny perturbation makes. If those alone take a cell past
    a bound, it is chaotic or on the edge of a threshold. The measures that they move then count
    only until they reach the share `onset` of a bound, or at least until the time `certain`.
    """
    moved = sorted((x for x in perturbed if x.share > onset), key=lambda x: -x.time)
    lost = {(x.cell, x.measure): x.time for x in moved if x.share > 1}
    shaken = {(x.cell, x.measure) for x in moved if x.share > constants.CHAOTIC_MEASURE}
    ends = {cell: min(x.time for x in moved if x.cell == cell) for cell, _ in lost}

    def is_sound(x: Difference) -> bool:
        key = x.cell, x.measure
        early = x.time <= certain and x.time < lost.get(key, math.inf)
        return early or key not in shaken or x.time < ends.get(x.cell, math.inf)

    return [x for x in found if is_sound(x)]


def has_afterdepolarisation(result: Result) -> bool:
    """Whether a beat has an afterdepolarisation, whose outcome a small error can change."""
    for traces in _cells(result) if result.voltage_name else ():
        voltage = traces[str(result.voltage_name)]
        for beat in action_potentials(result.t, voltage):
            end = np.fmin(beat.repolarisation(), beat.t[-1])
            begin = beat.t[0] + constants.LATE_IN_A_BEAT * (end - beat.t[0])
            late = beat.voltage[(beat.t > begin) & (beat.t < end)]
            rise = (late - np.minimum.accumulate(late)).max(initial=0)
            cut_short = beat.t[-1] == result.t[-1] and end - beat.t[0] < constants.CUT_SHORT_MS
            if rise > constants.AFTERDEPOLARISATION * (beat.peak - beat.rest) and not cut_short:
                return True
    return False


def _cells(result: Result) -> Iterator[Traces]:
    columns = {name: x.reshape(len(result.t), -1).T for name, x in result.traces.items()}
    for cell in zip(*columns.values(), strict=True):
        # A current may have gaps while every state is sound. The run itself says so.
        yield {name: np.where(np.isfinite(x), x, 0) for name, x in zip(columns, cell, strict=True)}


def _both(t: Trace, one: Trace, other: Trace) -> tuple[list[Beat], list[Beat]]:
    sign = np.sign(signed_height(other))
    return action_potentials(t, one, sign), action_potentials(t, other, sign)


def _of_beats(these: list[Beat], those: list[Beat], t: Trace) -> Iterator[Difference]:
    """The differences in the number of beats, and in the time, rest, peak and APD of each."""
    start, end = t[0], t[-1]
    # Whatever happens after this may fall beyond the end in one of the runs.
    closing = end - constants.TIMING_BOUND * (end - start) - constants.TIMING_BOUND_MS
    extra = [
        beat for beat in these[len(those) :] + those[len(these) :] if beat.activation < closing
    ]
    # A bound just above zero allows no extra beat, and can still be divided by.
    yield Difference(BEATS, len(extra), 1e-3, extra[0].activation if extra else end)
    for number, (one, other) in enumerate(zip(these, those, strict=False)):
        size, when = other.peak - other.rest, other.activation
        allowed = constants.TIMING_BOUND * (when - start) + constants.TIMING_BOUND_MS
        yield Difference(UPSTROKE, abs(one.activation - when), allowed, when, "ms")
        if number < constants.RESTS_COMPARED:
            error = abs(one.rest - other.rest)
            yield Difference("rest", error, constants.REST_BOUND * size, when, "voltage")
        if when < closing - constants.TO_PEAK_MS:
            error = abs(one.peak - other.peak) - (_sampling_loss(other.voltage) if number else 0)
            allowed = min(constants.PEAK_BOUND * size, constants.PEAK_BOUND_MV)
            yield Difference("peak", max(error, 0), allowed, when, "voltage")
        ends = [beat.repolarisation() for beat in (one, other)]
        if np.isfinite(ends).all():
            yield Difference(APD, abs(one.apd() / other.apd() - 1), constants.APD_BOUND, ends[1])
        elif min(one.t[-1], other.t[-1]) == end and (first := np.fmin.reduce(ends)) < closing:
            yield Difference(APD, math.inf, constants.APD_BOUND, first)


def _of_variable(
    name: str, x: Trace, y: Trace, these: list[Beat], those: list[Beat], t: Trace
) -> Iterator[Difference]:
    """The differences in a variable's mean, and in its greatest size in each beat."""
    size = np.abs(y).max() + 1e-300
    yield Difference(
        f"mean of {name}", abs(x.mean() - y.mean()) / size, constants.MEAN_BOUND, t[-1]
    )
    for number, pair in enumerate(zip(these, those, strict=False)):
        a, b = _during(pair[0], t, x), _during(pair[1], t, y)
        # A later beat that the end cuts off has had more time to rise in one of the runs.
        if not number or np.isfinite([beat.apd() for beat in pair]).all():
            error = abs(a.max() - b.max()) - (_sampling_loss(b) if number else 0)
            share = max(error, 0) / max(b.max(), constants.SMALLEST_PEAK * size)
            yield Difference(f"peak of {name}", share, constants.OTHER_PEAK_BOUND, pair[1].t[-1])


def _during(beat: Beat, t: Trace, trace: Trace) -> Trace:
    return np.abs(trace[np.searchsorted(t, beat.t[0]) :][: len(beat.t)])


def _sampling_loss(trace: Trace) -> float:
    """How far the samples may fall short of a peak, by a parabola through the top three."""
    top = int(trace.argmax())
    return (
        float(2 * trace[top] - trace[top - 1] - trace[top + 1]) / 8
        if 0 < top < len(trace) - 1
        else 0.0
    )


def _of_paths(one: Traces, other: Traces, t: Trace, until: float) -> Iterator[Difference]:
    """The differences in each variable of a cell or system with no action potential that ends."""
    travelled = np.max(
        [np.cumsum(np.abs(np.diff(y, prepend=y[0]))) / _size(y) for y in other.values()], axis=0
    )
    early, last = (
        1 + int(np.searchsorted(travelled, constants.EARLY_SWINGS)),
        int(np.searchsorted(t, until, "right")),
    )
    for name, y in other.items():
        x, size = one[name], _size(y[:early])
        yield Difference(f"path of {name}", rms((x - y)[:early] / size), constants.PATH_BOUND, t[0])
        ends = (abs(extreme(x[:early]) - extreme(y[:early])) for extreme in (np.min, np.max))
        yield Difference(f"peak of {name}", max(ends) / size, constants.OTHER_PEAK_BOUND, t[0])
        if last <= early:
            continue
        size, late = _size(y[:last]), slice((early + last) // 2, last)
        edges = np.linspace(early, last, constants.LATE_PARTS + 1).astype(int)
        for begin, end in pairwise(np.unique(edges)):
            yield Difference(
                PHASE + name, rms((x - y)[begin:end] / size), constants.PATH_BOUND, t[end - 1]
            )
        error = (
            abs(np.ptp(x[late]) - np.ptp(y[late]))
            - _sampling_loss(y[late])
            - _sampling_loss(-y[late])
        )
        yield Difference(
            f"peak of {name}", max(error, 0) / size, constants.OTHER_PEAK_BOUND, t[last - 1]
        )


def _size(trace: Trace) -> float:
    """A variable's range. One that hardly moves is judged against its value."""
    return float(max(np.ptp(trace), constants.SMALLEST_RANGE * np.abs(trace).max())) + 1e-300
