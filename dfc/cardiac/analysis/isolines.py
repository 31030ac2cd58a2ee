"""Isolines of voltage, cut into wavefronts and wavebacks.

An isoline is a front where the voltage was lower a little earlier. Where a front turns into a back,
the voltage is at the threshold at both times: that is a phase singularity, a spiral's tip.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfc.cardiac.analysis.samples import SampledVariable
from dfc.cardiac.analysis.traces import Array
from dfc.util.checks import positive
from dfc.util.errors import DfcError

# Somewhere along a front, the voltage has risen by this share of what it does in an upstroke.
# Beside a line of block an isoline creeps to and fro, and that is no wave.
UPSTROKE = 0.3
MOST_LATE_MS = 20.0  # past the delay; much more, and a whole wave can pass between two samples


@dataclass(frozen=True)
class Front:
    """A stretch of an isoline along which the voltage is rising."""

    points: Array  # (n, 2) in cells, with the excited tissue on their left
    # Whether it has a tip at each end. If not, it meets a wall there, or is a closed loop.
    tips: tuple[bool, bool]


class Isolines:
    """Finds the fronts in a sheet's samples. `searchable` lists those with one `delay` earlier."""

    def __init__(self, sampled: SampledVariable, threshold: Any, delay: float) -> None:
        before = sampled.t - positive(delay, "delay") * (1 - 1e-9)
        # For each sample, the last one that is `delay` ms or more before it.
        self._earlier = np.searchsorted(sampled.t, before, side="right") - 1
        self.searchable: list[int] = np.flatnonzero(self._earlier >= 0).tolist()
        if not self.searchable:
            raise DfcError(
                f"The recording is shorter than delay = {delay:g} ms. Record for longer."
            )
        lag = float((sampled.t - sampled.t[self._earlier])[self.searchable].max())
        if lag > delay + MOST_LATE_MS:
            raise DfcError(
                f"Fronts are told from backs by a sample {delay:g} ms earlier, and the samples are "
                f"too far apart: the nearest is {lag:g} ms earlier. Run with a shorter sample=."
            )
        self._sampled, self._level = sampled, sampled.level(threshold)
        steepest = max(np.nanmax(np.subtract(*self._frames(index))) for index in self.searchable)
        self._least = UPSTROKE * min(self._level - sampled.extremes[0], steepest)

    def fronts(self, index: int, margins: Any = (0, 0)) -> Iterator[Front]:
        """The fronts at one sample.

        `margins` pads each periodic axis with so many wrapped cells.
        """
        import contourpy
        from scipy.ndimage import map_coordinates

        now, earlier = (np.pad(x, np.c_[margins, margins], "wrap") for x in self._frames(index))
        rises = np.nan_to_num(self._level - earlier)
        # contourpy keeps the higher values on a line's left.
        isolines = contourpy.contour_generator(z=now.T, line_type="Separate", corner_mask=False)
        for line in map(np.asarray, isolines.lines(self._level)):
            rise = map_coordinates(rises, line.T, order=1, mode="nearest")
            yield from _cut(line - margins, rise, self._least)

    def _frames(self, index: int) -> tuple[Array, Array]:
        return self._sampled.frame(index), self._sampled.frame(self._earlier[index])


def _cut(line: Array, rise: Array, least: float) -> Iterator[Front]:
    """The stretches of an isoline where `rise` is positive, and somewhere at least `least`."""
    if np.array_equal(line[0], line[-1]) and (rise <= 0).any():
        # A loop is opened at a back, so that no front is split.
        order = (rise.argmin() + np.arange(len(line))) % (len(line) - 1)
        line, rise = line[order], rise[order]
    edges = np.flatnonzero(np.diff(rise > 0, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2):
        if rise[start:end].max() >= least:
            first = [_tip(line, rise, start - 1)] if start else []
            last = [_tip(line, rise, end - 1)] if end < len(line) else []
            yield Front(np.vstack([*first, line[start:end], *last]), (bool(first), bool(last)))


def _tip(line: Array, rise: Array, index: int) -> Array:
    """Where `rise` passes through zero, between a point of a line and the next."""
    part = rise[index] / (rise[index] - rise[index + 1])
    return line[index] + part * (line[index + 1] - line[index])
