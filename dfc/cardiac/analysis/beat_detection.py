"""Beat detection: finds the action potentials in many cells' traces at once, by a threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dfc.cardiac.analysis import action_potential
from dfc.cardiac.analysis.resting_level import beat_starts
from dfc.cardiac.analysis.traces import (
    Array,
    Flags,
    Indices,
    Traces,
    first_from,
    last_until,
    over,
    spread,
)

# A new beat needs a fall this far from the threshold towards the baseline, so that a notch or an
# afterdepolarisation is not one.
RECOVERY = 0.5
# A beat has an APD only if the cell had come this near to its baseline, as a share of the way to
# the peak. A model's initial state, and a first beat before any undershoot, may lie further off.
REPOLARISED, ROUGHLY_REPOLARISED = 0.2, 0.4
SURELY_REPOLARISED_MV = -70.0
# A beat that has risen so far when a recording begins has no known rest. Less will do on the foot
# of a wave, whose slope grows by CURVED in two intervals, as that of a stimulus does not.
UNDER_WAY, ON_FOOT, CURVED = 0.02, 0.005, 1.02
UNDONE, FASTER = 0.9, 1.2  # of the height and of the slope of a rise that undoes a fall

# How uncertain coarse samples may make a measure.
ACTIVATION_MS = 0.5
DURATION, SHORT_DURATION = 0.006, 0.05  # of an APD; the second up to ACTIVATION_MS


@dataclass(frozen=True)
class Criteria:
    """What counts as a beat in a recording."""

    sign: float  # -1 where action potentials go down. The other voltages are times this.
    level: float  # the threshold
    screened: bool  # whether a rise through it must also look like an action potential
    rest: float | None = None  # the model's initial voltage


class DetectedBeats:
    """The beats in some traces, as arrays with an entry for each, by trace and then by time.

    `rise` is the point before a beat crosses the threshold, `start` and `end` are its first and
    last points, and `trace` is the number of its trace. `rest` and `peak` are voltages.
    """

    def __init__(self, traces: Traces, criteria: Criteria) -> None:
        self.traces, self._criteria = traces.signed(criteria.sign), criteria
        level, usual = criteria.level, self.traces.baselines
        self._baselines = np.where(usual < level, usual, self.traces.lows)
        self._recovered = level - RECOVERY * (level - self._baselines)
        self._divide(self._rises())
        if criteria.screened and len(self.rise) and not (fired := self._fired()).all():
            self._divide(self.rise[fired])

    def _rises(self) -> Indices:
        """The point before each rise that is a trace's first, or follows a recovery."""
        traces = self.traces
        above = traces.v >= self._criteria.level
        rising = above[1:] > above[:-1]
        rising[traces.edges[1:-1] - 1] = False
        rise = np.flatnonzero(rising)
        if len(rise) < 2:
            return rise
        trace = np.searchsorted(traces.edges, rise, side="right") - 1
        troughs = np.minimum.reduceat(traces.v, rise + 1)[:-1]
        return rise[np.append(True, (np.diff(trace) > 0) | (troughs <= self._recovered[trace[1:]]))]

    def _divide(self, rise: Indices) -> None:
        """Cuts the traces into one beat for each of these rises."""
        traces = self.traces
        self.rise, self.trace = rise, np.searchsorted(traces.edges, rise, side="right") - 1
        self._opening, closing = traces.edges[self.trace], traces.edges[self.trace + 1] - 1
        self._first = np.maximum(self._opening, np.append(0, rise[:-1] + 1)[: len(rise)])
        self.start = self.end = rise
        self.rest = self.peak = np.zeros(0)
        if len(rise):
            lows = self._baselines[self.trace], self._recovered[self.trace]
            self.start = beat_starts(traces, self._first, rise, self._criteria.level, *lows)
            self.end = np.minimum(np.append(self.start[1:], len(traces.t)), closing)
            self.rest, self.peak = traces.v[self.start], over(np.maximum, traces.v, rise, self.end)
        vars(self).pop("_layout", None)

    def _fired(self) -> Flags:
        """Which beats are action potentials, and not passive responses to a stimulus."""
        baseline, height = self._reference(), self.peak - self.rest
        rest = self._criteria.rest
        usual = baseline if rest is None else np.full(len(baseline), rest)  # it tells the unit
        fired = action_potential.is_large(usual, self.rest, self.peak)
        # A beat that was under way when the trace began shows only a part of its height.
        fired |= (self.start == self._opening) & action_potential.is_large(
            usual, baseline, self.peak
        )
        fired &= ~self._rebounds()
        if (height[fired] >= action_potential.SURE_MV).all():
            return fired
        top = self.traces.t[self._layout[2]]
        gone = self.crossings(self.peak - 0.9 * height)[1] - top
        if not (gone < action_potential.PASSIVE_MS).any():
            return fired
        half_gone = self.crossings(self.peak - 0.5 * height)[1] - top
        return fired & ~action_potential.is_passive(usual, height, half_gone, gone)

    def _rebounds(self) -> Flags:
        """Which first rises only undo a faster fall, as after a hyperpolarising pulse."""
        traces, first, rise = self.traces, self._first, self.rise
        higher = over(np.maximum, traces.v, first, rise) - self.rest
        found = (first == self._opening) & (higher > UNDONE * (self.peak - self.rest))
        if found.any():
            with np.errstate(all="ignore"):  # from one trace to the next, which is not used
                slopes = traces.slope(np.arange(len(traces.t) - 1))
            fall = -over(np.minimum, slopes, first, rise)
            found &= fall > FASTER * over(np.maximum, slopes, self.start, self.end - 1)
        return found

    def _reference(self) -> Array:
        """For each beat, the lowest voltage at which its cell is known to rest."""
        baseline, rest = self._baselines[self.trace], self._criteria.rest
        return baseline if rest is None else np.minimum(baseline, rest)

    def activation(self) -> tuple[Array, Array]:
        """Each beat's time of rising through the threshold, and that time's uncertainty."""
        traces, height = self.traces, self.peak - self.rest
        time = traces.crossing(self.rise, self._criteria.level)
        return time, traces.uncertainty(self.rise, height)

    def repolarised(self) -> Flags:
        """Whether the cell had repolarised before each beat, without which it has no APD."""
        if not len(self.rise):
            return np.zeros(0, bool)
        traces, criteria, baseline = self.traces, self._criteria, self._baselines[self.trace]
        trough = over(np.minimum, traces.v, self._first, self.rise)

        def within(share: Any, low: Any) -> Flags:
            return trough - low <= share * (self.peak - low)

        opens = self.start == self._opening
        initial = opens & (traces.t[0] <= 0) & (baseline > SURELY_REPOLARISED_MV)
        strict = (self._first > self._opening) | (
            (baseline < action_potential.POLARISED_MV) & ~initial
        )
        found = within(np.where(strict, REPOLARISED, ROUGHLY_REPOLARISED), baseline)
        found = (found & within(ROUGHLY_REPOLARISED, self._reference())) | (
            trough < SURELY_REPOLARISED_MV
        )
        if criteria.rest is not None and traces.t[0] > 0:
            first, later = (traces.slope(np.minimum(self.start + n, self.rise)) for n in (0, 2))
            foot = (later > CURVED * first) & ~within(ON_FOOT, criteria.rest)
            lowest = np.maximum(traces.lows[self.trace], criteria.rest)
            found &= ~opens | (within(UNDER_WAY, lowest) & ~foot)
        if criteria.rest is None and criteria.screened:
            high = (baseline > action_potential.HIGHEST_REST_MV) & (
                baseline < -action_potential.MILLIVOLTS
            )
            found &= ~high | (self.peak - baseline >= action_potential.SURE_MV)
        return found

    @cached_property
    def _layout(self) -> tuple[Indices, Indices, Indices]:
        """The points of all beats, the beat of each, and each beat's first highest point."""
        points, beat = spread(self.start, self.end)
        tops = points[self.traces.v[points] == self.peak[beat]]
        return points, beat, first_from(tops, self.rise, 0)

    def crossings(self, level: Array) -> tuple[Array, Array, Array]:
        """The last rise through each beat's level before its peak, and the first fall after it.

        Both are NaN if either is missing. The third array is how far off their difference may be.
        """
        (points, beat, top), traces = self._layout, self.traces
        below = traces.v[points] < level[beat]
        rising = points < top[beat]  # one point ends a beat and starts the next
        rise = last_until(points[below & rising], top)
        fall = first_from(points[below & ~rising], top, len(traces.t))
        whole = (rise >= self.start) & (fall <= self.end) & (self.peak >= level)
        found = np.full((3, len(level)), np.nan)
        rise, fall, height = rise[whole], fall[whole] - 1, (self.peak - self.rest)[whole]
        found[:2, whole] = [traces.crossing(index, level[whole]) for index in (rise, fall)]
        found[2, whole] = traces.duration_uncertainty(rise, fall, height)
        return found[0], found[1], found[2]


def too_coarse(duration: Any, error: Any) -> Any:
    """Whether the uncertainty that sampling gives a duration is more than is allowed."""
    allowed = np.maximum(DURATION * duration, np.minimum(SHORT_DURATION * duration, ACTIVATION_MS))
    return error > allowed
