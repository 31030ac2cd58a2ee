"""Conduction velocity at every cell, from the slope of the activation times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfc.cardiac.analysis.figures import axes_for, sheet_size
from dfc.cardiac.analysis.maps import SampledTimes, coarse_samples
from dfc.cardiac.analysis.plots import MAP_COLOURS, plotted_field
from dfc.cardiac.analysis.traces import Array
from dfc.util.checks import positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

ARROWS = 16  # along the longer side
DELAY = 0.03  # how uncertain a time may be, as a share of that from one cell to the next
SHOWN = 95  # percent of the cells are on the colour scale; speed is unbounded where waves meet


@dataclass(frozen=True, eq=False)
class Velocities:
    """The speed and direction of a wave at each cell."""

    speed: Array  # mm/ms, of the tissue's shape; NaN where there is no slope to measure
    direction: Array  # unit vectors, on a further, last axis
    dx: float

    def plot(self, into: Any = None) -> Any:
        """The speed, and on a sheet arrows for the direction."""
        known = self.speed[np.isfinite(self.speed)]
        if not known.size:
            raise DfcError("No cell has a velocity. Did the wave pass within the recording?")
        ends = 0, float(np.percentile(known, SHOWN)) * 1.1
        options: Any = self.dx, "speed (mm/ms)", ends, MAP_COLOURS, []
        if self.speed.ndim != 2:
            with plotted_field(self.speed, into, *options) as (figure, _):
                return figure
        with (
            axes_for(into, sheet_size(self.speed.shape)) as axes,
            plotted_field(self.speed, axes, *options),
        ):
            step = max(max(self.speed.shape) // ARROWS, 1)
            some = np.s_[:, step // 2 :: step, step // 2 :: step]
            places, along = np.indices(self.speed.shape), np.moveaxis(self.direction, -1, 0)
            size = {"scale_units": "xy", "scale": 1.4 / (step * self.dx), "pivot": "middle"}
            axes.quiver(*self.dx * places[some], *along[some], **size)
            return axes.figure


@suggests_keywords
def velocities(activation: Any, dx: float) -> Velocities:
    """The wave's velocity at each cell of a map of activation times, with cells `dx` mm apart."""
    if not isinstance(activation, np.ndarray | list) or not 1 <= np.ndim(activation) <= 3:
        raise DfcError("velocities takes a map with one to three axes, from activation_times.")
    times, dx = np.asarray(activation, np.float64), positive(dx, "dx")
    slopes = np.stack([_slope(times, axis) for axis in range(times.ndim)], axis=-1) / dx
    slowness = np.linalg.norm(slopes, axis=-1)
    error = activation.uncertainty if isinstance(activation, SampledTimes) else 0.0
    if error and np.count_nonzero(error > DELAY * dx * slowness) > np.isfinite(times).sum() / 2:
        raise coarse_samples("a velocity at each cell")
    speed = 1 / np.where(slowness > 0, slowness, np.nan)
    return Velocities(speed, slopes * speed[..., None], dx)


def _slope(times: Array, axis: int) -> Array:
    """A finite difference: central where both neighbours have a time, one-sided, or else 0."""
    steps = np.moveaxis(np.diff(times, axis=axis, prepend=np.nan, append=np.nan), axis, 0)
    sides = np.stack([steps[:-1], steps[1:]])
    mean = np.nansum(sides, axis=0) / np.maximum(np.isfinite(sides).sum(axis=0), 1)
    return np.moveaxis(mean, 0, axis)
