"""One beat's measurements at every recorded cell.

Each takes a result, a list of results that each resume the one before, or times and an array with
time on its first axis.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from dfc.cardiac.analysis.action_potential import repolarised_level
from dfc.cardiac.analysis.beat_detection import ACTIVATION_MS, DetectedBeats, too_coarse
from dfc.cardiac.analysis.beats import checked_percent
from dfc.cardiac.analysis.trace_sources import CompressedSource, Recording, TraceSource
from dfc.cardiac.analysis.traces import Array, Flags, Indices
from dfc.cardiac.model.step import ACTIVATION_TIMER, REPOLARISATION_TIMER
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running import activation_timers
from dfc.util.checks import is_whole, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress

MOST_COARSE = 0.1  # of the cells, which are then NaN; with more, there is no map
TRANSIT = 0.02  # how uncertain an arrival may be, as a share of the time to cross a line

# Gives a value for each beat, how far off it may be, and whether that is too far.
Measure = Callable[[DetectedBeats, float], tuple[Array, Array, Flags]]


def coarse_samples(what: str) -> DfcError:
    """The error for a measure that the samples are too far apart to give."""
    return DfcError(
        f"The samples are too far apart to give {what}. Run with a shorter sample=, or pass the "
        "result of a software engine itself, which needs none. In hardware, or past two million "
        "cells, a Tissue with activation= and repolarisation= keeps its first beat's times itself."
    )


class SampledTimes(np.ndarray):
    """Activation times from samples, which tell `velocities` how far off they may be."""

    uncertainty = 0.0  # ms

    def __array_finalize__(self, source: Any) -> None:
        self.uncertainty = source.uncertainty if isinstance(source, SampledTimes) else 0.0

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        return super().__array_wrap__(array, context, scalar) if array.ndim else array[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def within(self, uncertainty: float) -> Self:
        """Sets the times' uncertainty in ms, and gives the array."""
        self.uncertainty = uncertainty
        return self


@suggests_keywords
def activation_times(
    t: Any, voltage: Any = None, *, threshold: float | None = None, beat: int = 0
) -> Any:
    """When each cell rises through `threshold`, by default half way up its action potentials.

    `beat` counts from 0, or from the end if negative. A cell without that beat gives NaN.
    A tissue with `activation=` has kept its first times itself, in hardware too.
    """
    if _is_timed(t, ACTIVATION_TIMER, beat, voltage, threshold):
        return activation_timers.activation_times(t)
    times, error = _each_cell(Recording(t, voltage), threshold, beat, _activation, "an upstroke")
    return times.view(SampledTimes).within(error) if error and times.ndim else times[()]


@suggests_keywords
def repolarisation_times(
    t: Any,
    voltage: Any = None,
    percent: float | None = None,
    *,
    threshold: float | None = None,
    beat: int = 0,
) -> Any:
    """When each cell's action potential ends, in the same sense as for `apd`."""
    if _is_timed(t, REPOLARISATION_TIMER, beat, voltage, threshold, percent):
        return activation_timers.repolarisation_times(t)
    measure = _repolarisation(percent, threshold, lambda rise, fall: fall)
    return _each_cell(Recording(t, voltage), threshold, beat, measure, "that time")[0][()]


@suggests_keywords
def apd(
    t: Any,
    voltage: Any = None,
    percent: float | None = None,
    *,
    threshold: float | None = None,
    beat: int = 0,
) -> Any:
    """Each cell's action potential duration: APD90, another percentage, or time above `threshold`.

    A cell that does not finish that beat, or had not repolarised before it, gives NaN. A tissue
    with `repolarisation=` has timed its first beat itself, from its `activation` to that voltage.
    """
    if _is_timed(t, REPOLARISATION_TIMER, beat, voltage, threshold, percent):
        return activation_timers.durations(t)
    measure = _repolarisation(percent, threshold, lambda rise, fall: fall - rise)
    return _each_cell(Recording(t, voltage), threshold, beat, measure, "an APD")[0][()]


@suggests_keywords
def conduction_velocity(
    t: Any,
    voltage: Any = None,
    dx: float | None = None,
    *,
    threshold: float | None = None,
    beat: int = 0,
) -> float:
    """The speed, in mm/ms, of a wave along a line of cells `dx` mm apart.

    It is fitted to the middle half of the line, clear of the stimulus and of the far end, or to all
    of a line of up to four probes. NaN if the wave does not cross that stretch in one direction.
    """
    recording = Recording(t, voltage)
    run = recording.runs[0] if recording.runs else None
    probed = run is not None and run.probes is not None
    timed = _is_timed(t, ACTIVATION_TIMER, beat, voltage, threshold)
    if timed and not (len(t.t) and (probed or t.compressed)):
        arrivals, error = activation_times(t), 0.0
    elif probed and dx is None:
        raise DfcError("For a run with probes, pass dx=, the distance between them in mm.")
    else:
        arrivals, error = _each_cell(recording, threshold, beat, _arrival, "a velocity")
    if arrivals.ndim != 1 or len(arrivals) < 2:
        raise DfcError(
            f"A velocity needs a line of two cells or more, not shape {arrivals.shape}. "
            "Pick one row of a sheet, as in voltage[:, 0], or use velocities."
        )
    if dx is None and (run is None or run.dx is None):
        raise DfcError("This needs the distance between cells. Pass dx=, in mm.")
    spare = len(arrivals) // 4 if len(arrivals) > 4 else 0
    middle = arrivals[spare : len(arrivals) - spare]
    places = positive(run.dx if run and dx is None else dx, "dx") * np.arange(len(middle))
    if not (np.all(np.diff(middle) > 0) or np.all(np.diff(middle) < 0)):
        return math.nan
    if error > TRANSIT * np.ptp(middle):
        raise coarse_samples("a velocity")
    return 1 / abs(float(np.polyfit(places, middle, 1)[0]))


def _is_timed(run: Any, timer: str, beat: int, *options: Any) -> bool:
    """Whether that timer of the tissue's holds what is asked for: the first beat, with no options.

    It raises if the run has timers which do not, and nothing else to measure.
    """
    if not isinstance(run, Result) or not activation_timers.has_timer(run, ACTIVATION_TIMER):
        return False
    kept = activation_timers.has_timer(run, timer)
    if kept and beat == 0 and all(option is None for option in options):
        return True
    if len(run.t) or run.compressed:
        return False
    if not kept:
        raise DfcError(
            "This run has no samples, and kept only activation times. Give its Tissue the voltage "
            "at which a beat ends too, with repolarisation=."
        )
    raise DfcError(
        "This run has no samples, and its timers hold only each cell's first beat, at the Tissue's "
        "own thresholds. Leave out the other options. For a later beat, run until just before it, "
        'and resume with initial={"activation": 0}.'
    )


def _activation(found: DetectedBeats, level: float) -> tuple[Array, Array, Flags]:
    time, error = found.activation()
    return time, error, error > ACTIVATION_MS


def _arrival(found: DetectedBeats, level: float) -> tuple[Array, Array, Flags]:
    """Activation times for a velocity. None is too coarse alone, since a long line averages."""
    time, error = found.activation()
    return time, error, np.zeros(len(time), bool)


def _repolarisation(percent: Any, threshold: Any, value: Callable[..., Array]) -> Measure:
    """The measure that applies `value` to the times of each beat's rise and fall."""
    if threshold is not None and percent is not None:
        raise DfcError("An APD is measured at a percentage or at a threshold. Give only one.")
    share = checked_percent(90 if percent is None else percent) / 100

    def measure(found: DetectedBeats, level: float) -> tuple[Array, Array, Flags]:
        levels = np.full(len(found.peak), level)
        if threshold is None:
            levels = repolarised_level(found.rest, found.peak, share)
            levels[~found.repolarised()] = np.nan
        rise, fall, error = found.crossings(levels)
        return value(rise, fall), error, too_coarse(fall - rise, error)

    return measure


def _each_cell(
    recording: Recording, threshold: Any, beat: int, measure: Measure, what: str
) -> tuple[Array, float]:
    """One beat's measure at each cell, and the mean uncertainty of those values."""
    if not is_whole(beat):
        raise DfcError(f"beat must be a whole number, such as 0 for the first, not {beat!r}.")
    compressed = recording.compressed()
    found = _measured(compressed or recording.samples(), threshold, beat, measure)
    if found.lost.any():
        if any(len(run.t) < 2 for run in recording.runs):
            raise _no_room(beat)
        found = _measured(recording.samples(), threshold, beat, measure)
    known = np.isfinite(found.values)
    if np.count_nonzero(found.coarse) > MOST_COARSE * np.count_nonzero(known):
        raise _no_room(beat) if compressed else coarse_samples(what)
    error = float(found.errors[known].mean()) if known.any() else 0.0
    return np.where(found.coarse, np.nan, found.values), error


def _no_room(beat: int) -> DfcError:
    return DfcError(
        f"This run had room for only the first and the last beats of each cell, which do not "
        f"include beat {beat}, and its samples are too far apart to give it. Run again with a "
        "record_from just before that beat, with probes, or with a shorter sample."
    )


class _MeasuredMap(NamedTuple):
    """A measure at each cell, with what may be wrong with it."""

    values: Array
    errors: Array
    coarse: Flags
    lost: Flags  # the beat may lie among points that there was no room for


def _measured(source: TraceSource, threshold: Any, beat: int, measure: Measure) -> _MeasuredMap:
    """Applies a measure to the beat of that number in each cell of a source."""
    criteria, size = source.criteria(threshold), math.prod(source.shape)
    values, errors = np.full((2, size), np.nan)
    (coarse, lost), blocks = np.zeros((2, size), bool), source.blocks()
    if isinstance(source, CompressedSource):
        lost[source.lost()], blocks = True, source.blocks(half=0 if beat >= 0 else -1)
    with progress("Measuring", size) as advance:
        for cells, traces in blocks:
            found = DetectedBeats(traces, criteria)
            if (chosen := _chosen(found.trace, beat)).size:
                trace, measured = found.trace[chosen], measure(found, criteria.level)
                places = cells[trace]
                values[places], errors[places], coarse[places] = (x[chosen] for x in measured)
                # A beat is whole if it does not reach the gap, or has ended before it.
                if beat < 0:
                    lost[places] &= found.start[chosen] == traces.edges[trace]
                else:
                    reaches = found.end[chosen] + 1 == traces.edges[trace + 1]
                    lost[places] &= reaches & np.isnan(values[places])
            advance(len(cells))
    return _MeasuredMap(*(array.reshape(source.shape) for array in (values, errors, coarse, lost)))


def _chosen(trace: Indices, beat: int) -> Indices:
    """Which beats have that number within their trace."""
    ends = np.searchsorted(trace, trace, side="left" if beat >= 0 else "right")
    return np.flatnonzero(np.arange(len(trace)) - ends == beat)
