"""Finds the resting level of each beat: the diastolic potential from which its APD is measured.

It is where the cell was last steady, so it is neither an undershoot that has passed nor what a
stimulus did. A pacemaker, or a cell that is paced fast, is never steady. Its level is that at which
a stimulus or a wave found it, or else its lowest.
"""

import numpy as np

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

# A cell is steady once it has spent STEADY_MS at a slope that would take it less than DRIFT of the
# way to the threshold in that time, or in WAITS times the wait until it fires.
STEADY_MS, DRIFT, WAITS = 20.0, 0.02, 4
BREAK_MS = 50.0  # a hyperpolarising pulse so shortly before a beat is part of its stimulus
OPENING_MS = 1.0  # is enough at the start of a trace
NEAR = 0.1  # of the way to the threshold
# A slope that grows by such a factor from one interval to the next marks a stimulus. Less is
# enough if the next is steep, and too short for an upstroke to grow so much by itself.
KINK, SHARP_KINK, SHARP_MS = 50, 10, 0.25
# A rise from the trough is still the recovery from an undershoot while its slope is at most this
# share of its mean. A pacemaker's may slow down too, unless the cell is known to rest higher up.
LEVELLED, LEVELLED_BELOW_REST = 0.3, 2.0


def beat_starts(
    traces: Traces, first: Indices, rise: Indices, level: float, baseline: Array, recovered: Array
) -> Indices:
    """The point at which each beat leaves its resting level, between `first` and its `rise`.

    Every array has an entry for each rise through the threshold, `level`.
    """
    found = _last_steady(traces, first, rise, level - baseline)
    start = np.where(found < 0, rise, found)
    # A high level from which the cell went on to fall was an earlier beat's plateau.
    fall = traces.v[start] - over(np.minimum, traces.v, start, rise)
    plateau = (traces.v[start] > recovered) & (fall > NEAR * (level - baseline))
    if (left := (found < 0) | plateau | (traces.v[start] >= level)).any():
        earlier = last_until(found[~left], rise[left])
        opening = last_until(traces.edges, rise[left])
        known = np.where(earlier >= opening, traces.v[earlier], -np.inf)
        found[left] = _last_pause(traces, first[left], rise[left], level, known)
        onset = _hyperpolarised(traces, first[left], rise[left], level, recovered[left])
        found[left] = np.where(onset < 0, found[left], onset)
    return found


def _last_steady(traces: Traces, first: Indices, rise: Indices, distance: Array) -> Indices:
    """The last point before each rise at which the voltage was steady, or -1 if there is none."""
    t, v = traces.t, traces.v
    # What holds up to one rise starts where the one before ends.
    sizes, end = rise - np.concatenate([[0], rise[:-1]]), rise[-1]
    allowed = np.repeat(DRIFT / WAITS * distance, sizes)
    allowed *= t[1 : end + 1] - t[:end]  # negative from one trace to the next
    wait = np.repeat(t[rise], sizes)
    wait -= t[1 : end + 1]
    change = v[1 : end + 1] - v[:end]
    np.abs(change, out=change)
    change *= np.maximum(wait, STEADY_MS / WAITS, out=wait)
    quiet = np.zeros(end + 2, bool)
    np.less_equal(change, allowed, out=quiet[1:-1])
    starts, ends = np.flatnonzero(quiet[1:] != quiet[:-1]).reshape(-1, 2).T
    opening = traces.edges[np.searchsorted(traces.edges, starts)] == starts
    found = last_until(ends[t[ends] - t[starts] >= np.where(opening, OPENING_MS, STEADY_MS)], rise)
    return np.where(found >= first, found, -1)


def _last_pause(
    traces: Traces, first: Indices, rise: Indices, level: float, rest: Array
) -> Indices:
    """The last point, from the trough on, at which the voltage was not yet on its way up.

    `rest` is where the cell was steady before some earlier beat.
    """
    lowest = over(np.minimum, traces.v, first, rise)
    points, beat = spread(first, rise)
    trough = last_until(points[traces.v[points] == lowest[beat]], rise)
    points, beat = spread(trough, rise)
    t, v, distance = traces.t[points], traces.v[points], (level - lowest)[beat]
    gap = traces.t[points + 1] - t
    after = traces.slope(points)
    before = np.roll(after, 1)
    paused: Flags = (points == trough[beat]) | (before <= 0)
    steep = after * STEADY_MS > distance
    sharp = steep & (traces.compressed | (gap <= SHARP_MS))
    paused |= before * np.where(sharp, SHARP_KINK, KINK) <= after
    share = np.where(rest - lowest > NEAR * (level - lowest), LEVELLED_BELOW_REST, LEVELLED)
    paused |= before * (t - traces.t[trough][beat]) <= share[beat] * (v - lowest[beat])
    # After a steep rise, as between a weak pulse and the upstroke, a pause is part of the upstroke.
    onset = first_from(points[steep], trough, len(traces.t))
    paused &= (points <= onset[beat]) | (v <= lowest[beat] + NEAR * distance)
    return last_until(points[paused], rise)


def _hyperpolarised(
    traces: Traces, first: Indices, rise: Indices, level: float, recovered: Array
) -> Indices:
    """Where a pulse began to pull the voltage down, shortly before a rise. -1 if none did."""
    t, v, end = traces.t, traces.v, rise[-1]
    least = (level - recovered.max()) / STEADY_MS  # no gentler fall can be one
    points = 1 + np.flatnonzero(v[1:end] - v[2 : end + 1] > least * (t[2 : end + 1] - t[1:end]))
    beat = np.searchsorted(rise, points)
    near = (points > first[beat]) & (t[rise[beat]] - t[points] < BREAK_MS)
    points = points[near & (v[points] <= recovered[beat])]
    steep = np.maximum(
        SHARP_KINK * np.abs(traces.slope(points - 1)), (level - v[points]) / STEADY_MS
    )
    found = last_until(points[-traces.slope(points) > steep], rise)
    return np.where(found > first, found, -1)
