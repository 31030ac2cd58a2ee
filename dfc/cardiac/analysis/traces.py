"""The traces of some cells, laid end to end, so that one NumPy call works on all of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

# A baseline is the third lowest of these shares of a trace's time. They step by the golden ratio,
# so that no period of pacing puts them all in one phase.
_SHARES = np.sort(np.arange(32) * (5**0.5 - 1) / 2 % 1)
BISECTIONS = 24


@dataclass(frozen=True)
class Traces:
    """Several cells' points of time and voltage, one trace after another in flat arrays.

    Time rises within each trace, and not from the end of one to the start of the next.
    """

    t: Array
    v: Array
    edges: Indices  # where each starts, and then where the last one ends
    compressed: bool = False  # the points were chosen from every step, and so lie on a curve
    exact: bool = False  # no step that lies between them can hold a surprise

    @staticmethod
    def of_rows(t: Array, rows: Array, exact: bool = False) -> "Traces":
        """Traces that share their times, from an array with a row for each."""
        times = t if len(rows) == 1 else np.tile(t, len(rows))
        return Traces(times, rows.ravel(), len(t) * np.arange(len(rows) + 1), exact=exact)

    def signed(self, sign: float) -> "Traces":
        """The traces with their voltage multiplied by 1 or -1."""
        return self if sign > 0 else replace(self, v=-self.v)

    @cached_property
    def lows(self) -> Array:
        return np.minimum.reduceat(self.v, self.edges[:-1])

    @cached_property
    def highs(self) -> Array:
        return np.maximum.reduceat(self.v, self.edges[:-1])

    @cached_property
    def baselines(self) -> Array:
        """The lowest level at which each trace starts or dwells. A brief dip does not count."""
        start, end = self.t[self.edges[:-1]], self.t[self.edges[1:] - 1]
        times = start[:, None] + _SHARES * (end - start)[:, None]
        if len(start) > 1:  # one after another in time, for a single search
            delays = (1 + end.max() - start.min()) * np.arange(len(start))
            delayed = self.t + np.repeat(delays, np.diff(self.edges))
            found = np.interp(times + delays[:, None], delayed, self.v)
        else:
            found = np.interp(times, self.t, self.v)
        return np.minimum(np.partition(found, 2, axis=1)[:, 2], self.v[self.edges[:-1]])

    def slope(self, index: Indices) -> Array:
        """The slope from each of some points to the next."""
        return (self.v[index + 1] - self.v[index]) / (self.t[index + 1] - self.t[index])

    def crossing(self, index: Any, level: Any) -> Any:
        """When the trace passes a level between a point and the next.

        Samples are interpolated linearly, and compressed traces by a monotone cubic Hermite curve.
        """
        t, v = self.t, self.v
        part = (level - v[index]) / (v[index + 1] - v[index])
        if self.compressed:
            part = _hermite_inverse(part, *(self._slope_ratio(index, side) for side in (-1, 1)))
        return t[index] + part * (t[index + 1] - t[index])

    def uncertainty(self, index: Any, height: Any, beside: Any = 0) -> Any:
        """How far off the time of a crossing after `index` may be, in a beat of that height.

        An edge that spans many samples is nearly straight between two. One that fits between them,
        with what it covers `beside` them, could be anywhere there.
        """
        if self.exact:
            return np.zeros(np.shape(index))
        jump = np.abs(self.v[index + 1] - self.v[index]) + beside
        return (self.t[index + 1] - self.t[index]) / 2 * np.minimum(jump / height, 1) ** 3

    def duration_uncertainty(self, rise: Any, fall: Any, height: Any) -> Any:
        """How far off the time between two crossings may be. The first may be at a beat's foot."""
        beside = np.maximum(*(np.abs(self._beside(rise, side)[1]) for side in (-1, 1)))
        return self.uncertainty(rise, height, beside) + self.uncertainty(fall, height)

    def _beside(self, index: Any, side: int) -> tuple[Any, Any]:
        """The change of time and of voltage in the next interval on one side, or else in this."""
        other = np.clip(index + side, 0, len(self.t) - 2)
        other = np.where(self.t[other + 1] > self.t[other], other, index)
        return self.t[other + 1] - self.t[other], self.v[other + 1] - self.v[other]

    def _slope_ratio(self, index: Any, side: int) -> Any:
        """A parabola's slope at one end of an interval over the chord's, limited to be monotone."""
        (width, rise), (other_width, other_rise) = self._beside(index, 0), self._beside(index, side)
        ratio = other_rise / other_width / (rise / width)
        return np.clip((other_width + ratio * width) / (other_width + width), 0, 3)


def _hermite_inverse(share: Any, first: Any, last: Any) -> Any:
    """Where the cubic from (0, 0) to (1, 1), with those slopes at its ends, reaches a share."""
    x, square, cube = 0.5, 3 - 2 * first - last, first + last - 2
    for halving in range(2, BISECTIONS + 2):
        x = x + np.copysign(0.5**halving, share - x * (first + x * (square + x * cube)))
    return x


def first_from(found: Indices, start: Indices, none: int) -> Indices:
    """The first of some ascending indices that is at or after each start."""
    return np.concatenate([found, [none]])[found.searchsorted(start)]


def last_until(found: Indices, end: Indices) -> Indices:
    """The last of some ascending indices that is at or before each end, or else -1."""
    return np.concatenate([found, [-1]])[found.searchsorted(end, "right") - 1]


def over(ufunc: np.ufunc, values: Array, first: Indices, last: Indices) -> Array:
    """The least or greatest in each of some ascending ranges, which include both ends."""
    return ufunc(ufunc.reduceat(values, np.array([first, last]).ravel("F"))[::2], values[last])


def spread(first: Indices, last: Indices) -> tuple[Indices, Indices]:
    """Every index in some ranges that include both ends, and the number of its range."""
    sizes = last - first + 1
    owners = np.repeat(np.arange(len(first)), sizes)
    return np.arange(len(owners)) + np.repeat(last + 1 - np.cumsum(sizes), sizes), owners
