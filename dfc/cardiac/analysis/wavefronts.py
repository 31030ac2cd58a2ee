"""Wavefronts: the parts of an isoline of voltage where it is rising."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfc.cardiac.analysis.figures import axes_for, lay_out_sheet, sheet_size
from dfc.cardiac.analysis.isolines import Isolines
from dfc.cardiac.analysis.samples import SampledVariable
from dfc.cardiac.analysis.traces import Array
from dfc.util.checks import positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

SPAN_CELLS = 12  # of a front, over which its curvature is fitted
FEWEST_POINTS = 5  # for that fit


@dataclass(frozen=True, eq=False)
class Wavefront:
    """One connected front in a sheet, with its curvature."""

    points: Array  # (n, 2), in mm and evenly spaced, with the excited tissue on their left
    curvature: Array  # 1/mm at each; positive where the front bulges forward
    length: float  # mm
    closed: bool


@dataclass(frozen=True, eq=False, repr=False)
class Wavefronts(Sequence[Wavefront]):
    """The fronts at one sample, the longest first."""

    time: float
    _fronts: list[Wavefront]
    _frame: Array
    _dx: float
    _origin: tuple[float, ...]

    def __getitem__(self, index: Any) -> Any:
        return self._fronts[index]

    def __len__(self) -> int:
        return len(self._fronts)

    def __repr__(self) -> str:
        return f"<{len(self)} wavefronts at {self.time:g} ms>"

    def plot(self, into: Any = None) -> Any:
        """The fronts, coloured by their curvature, over the voltage in grey."""
        points = np.concatenate([np.zeros((0, 2)), *(front.points for front in self)])
        bends = np.concatenate([[], *(front.curvature for front in self)])
        most = np.nanpercentile(np.append(np.abs(bends), 0), 95) or 1
        with axes_for(into, sheet_size(self._frame.shape)) as axes:
            extent = lay_out_sheet(axes, self._frame.shape, self._dx, origin=self._origin)
            axes.imshow(self._frame.T, origin="lower", extent=extent, cmap="gray", alpha=0.7)
            axes.scatter(*points.T, color="black", s=22)
            dots = axes.scatter(*points.T, c=bends, s=9, cmap="coolwarm", vmin=-most, vmax=most)
            bar = axes.inset_axes((1.03, 0, 0.04, 1))
            axes.figure.colorbar(dots, cax=bar, label="curvature (1/mm)", extend="both")
            axes.set_title(f"Wavefronts at {self.time:g} ms")
            return axes.figure


@suggests_keywords
def wavefronts(
    t: Any,
    voltage: Any = None,
    dx: float | None = None,
    *,
    time: float,
    threshold: float | None = None,
    delay: float = 5.0,
    span: float | None = None,
    plane: Any = None,
) -> Wavefronts:
    """Finds the wavefronts in a sheet, at the sample nearest to `time`.

    Curvature is fitted over `span` mm of a front, by default twelve cells.
    """
    sampled = SampledVariable.of(t, voltage, dx).sheet(plane, "Wavefronts")
    index, dx, isolines = (
        sampled.nearest(time),
        sampled.spacing,
        Isolines(sampled, threshold, delay),
    )
    cells = SPAN_CELLS if span is None else positive(span, "span") / dx
    if index not in isolines.searchable:
        raise DfcError(
            f"Fronts are told from backs by a sample {delay:g} ms earlier, and at {time:g} ms "
            "there is none. Use a later time, or a shorter delay."
        )
    frame, lines = sampled.frame(index), (front.points for front in isolines.fronts(index))
    found = [_measured(x, cells, dx, sampled.origin) for x in lines if np.ptp(x, axis=0).any()]
    found.sort(key=lambda x: -x.length)
    return Wavefronts(float(sampled.t[index]), found, frame, dx, sampled.origin)


def _measured(line: Array, span: float, dx: float, origin: tuple[float, ...]) -> Wavefront:
    """Resamples a front evenly and fits its curvature. `line` and `span` are in cells."""
    from scipy.signal import savgol_filter

    closed = np.array_equal(line[0], line[-1])
    along = np.append(0, np.cumsum(np.hypot(*np.diff(line, axis=0).T)))
    count = int(np.ceil(2 * along[-1]))
    places, step = np.linspace(0, along[-1], count + (not closed), not closed, retstep=True)
    points = np.stack([np.interp(places, along, axis) for axis in line.T], axis=1)
    curvature = np.full(len(points), np.nan)
    if len(points) >= 2 * FEWEST_POINTS:
        # Curvature is how fast the direction turns. A circle turns steadily, so it has no bias.
        ahead = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
        if not closed:
            ahead = np.gradient(points, axis=0, edge_order=2)
        heading = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
        window = min(max(round(span / step), FEWEST_POINTS), len(points) - 1) | 1
        if closed:
            lap = 2 * np.pi * np.round((heading[-1] - heading[0]) / (2 * np.pi))
            heading = np.concatenate([heading - lap, heading, heading + lap])
        turning = savgol_filter(heading, window, 1, deriv=1, delta=step * dx)
        curvature = turning[len(points) : -len(points)] if closed else turning
    return Wavefront(points * dx + origin, curvature, float(along[-1] * dx), closed)
