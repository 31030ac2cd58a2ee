"""The pseudo-ECG: the potential that membrane currents set up in an unbounded volume conductor."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfc.cardiac.analysis.figures import axes_for
from dfc.cardiac.analysis.samples import SampledVariable
from dfc.cardiac.analysis.traces import Array
from dfc.cardiac.sim.results.disk_arrays import blocks
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.anatomy import coordinates
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import diffusion_matrix, volumes
from dfc.util.checks import finite, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress

ONSET = 0.02  # of the largest deflection: the QRS starts where it passes this
QT_GAP = 0.01  # of the QT interval: how far apart the samples may be where QRS starts
LOBE = 0.25  # of the T wave's height: a later deflection that is smaller is not part of it


@dataclass(frozen=True, eq=False, repr=False)
class Ecg:
    """The extracellular potential against time, at one electrode or several."""

    t: Array
    potential: Array  # in the voltage's unit: (len(t),), or (len(t), electrodes) for several
    electrodes: Array  # (electrodes, 3), in mm

    def __repr__(self) -> str:
        return f"<Ecg: {len(self.t)} samples at {len(self.electrodes)} electrodes>"

    def qt(self, *, qrs: float = 100.0) -> Any:
        """For a recording of one beat, the time from the start of QRS to the end of the T wave.

        The T wave is sought from `qrs` ms after that start. It ends where the tangent to the
        steepest return of its last lobe meets zero. NaN if the recording ends before that.
        """
        leads = self.potential.reshape(len(self.t), -1).T
        times = [_qt(self.t, lead, positive(qrs, "qrs")) for lead in leads]
        return np.reshape(times, self.potential.shape[1:])[()]

    def plot(self, into: Any = None, *, label: str | None = None) -> Any:
        """Plots each electrode's potential. `label` tells this run from others on the same axes."""
        names = [", ".join(filter(None, (label, name))) for name in self._names()]
        with axes_for(into) as axes:
            axes.plot(self.t, self.potential.reshape(len(self.t), -1), label=names, linewidth=1.3)
            axes.set(xlabel="time (ms)", ylabel="pseudo-ECG")
            axes.legend()
            return axes.figure

    def table(self) -> dict[str, Any]:
        """The columns that `export` writes: time, and each electrode's potential."""
        leads = self.potential.reshape(len(self.t), -1).T
        return {"t": self.t} | dict(zip(self._names(), leads, strict=True))

    def _names(self) -> list[str]:
        return ["at ({:g}, {:g}, {:g}) mm".format(*place) for place in self.electrodes]


@suggests_keywords
def pseudo_ecg(
    result: Result, electrodes: Any, *, conductivity: float = 1.0, thickness: float = 1.0
) -> Ecg:
    """The pseudo-ECG at one electrode or several, each at x, y and z in mm.

    The first cell lies at the tissue's origin, and coordinates that are left out are 0.
    `conductivity` is the tissue's greatest over the bath's. A sheet is `thickness` mm thick, and a
    cable has a square section of that side. An axis of one cell does not count as an axis.
    """
    if not isinstance(result, Result) or result.grid is None or not result.grid.weights:
        raise DfcError("A pseudo-ECG needs the result of a run of a tissue with diffusion.")
    sampled, grid = SampledVariable.of(result), result.grid
    dx, places = sampled.spacing, _places(electrodes)
    axes = sum(size > 1 for size in grid.shape)
    # The matrix over grid.strongest is dx² ∇·(σ ∇) / σ, and a cell's volume is dx to each axis.
    scale = positive(conductivity, "conductivity") * positive(thickness, "thickness") ** (3 - axes)
    scale *= dx ** (axes - 2) / (4 * math.pi * grid.strongest)
    nearness = np.stack([_nearness(grid, dx, place) for place in places.reshape(-1, 3)], axis=1)
    inside = sampled.inside.ravel()
    leads = scale * (diffusion_matrix(grid).T @ nearness)[inside]
    potential = np.empty((len(sampled.t), leads.shape[1]))
    with progress("Summing the currents", len(sampled.t)) as advance:
        for start, frames in blocks(sampled.values):
            potential[start : start + len(frames)] = (
                frames.reshape(-1, grid.cells)[:, inside] @ leads
            )
            advance(len(frames))
    if not np.isfinite(potential).all():
        raise DfcError("A pseudo-ECG needs a voltage that is finite, within the tissue.")
    return Ecg(sampled.t, potential.reshape(-1, *places.shape[:-1]), places.reshape(-1, 3))


def _places(electrodes: Any) -> Array:
    given = np.atleast_1d(np.array(electrodes, object))
    if given.ndim > 2 or not given.size or given.shape[-1] > 3:
        raise DfcError(
            "electrodes must be one place in mm, such as (30, 0, 0), or a list of such places."
        )
    numbers = np.reshape([finite(x, "An electrode's place") for x in given.flat], given.shape)
    return np.pad(numbers, [*[(0, 0)] * (given.ndim - 1), (0, 3 - given.shape[-1])])


def _nearness(grid: Grid, dx: float, place: Array) -> Array:
    """Each cell's share of a volume, divided by its distance from the electrode."""
    cells: list[Any] = [*coordinates(grid, dx), 0, 0][:3]
    distance = np.sqrt(sum((at - x) ** 2 for at, x in zip(cells, place, strict=True)))
    distance = np.where(grid.inside, distance, np.inf)
    if distance.min() < dx * (1 - 1e-9):
        raise DfcError(
            f"The electrode at {tuple(place.tolist())} mm touches the tissue. "
            f"Put it at least dx = {dx:g} mm outside."
        )
    return (volumes(grid) / distance).ravel()


def _qt(t: Array, lead: Array, qrs: float) -> float:
    """One lead's QT interval, by the tangent method."""
    size = np.abs(lead)
    before = max(int(np.argmax(size > ONSET * size.max())) - 1, 0)
    onset = t[before]
    first = int(np.searchsorted(t, onset + qrs))
    if first >= len(t):
        return math.nan
    peak = first + int(np.flatnonzero(size[first:] >= LOBE * size[first:].max())[-1])
    if peak >= len(t) - 2:
        return math.nan
    while peak > first and size[peak - 1] >= size[peak]:
        peak -= 1
    times, fall = t[peak:], lead[peak:] * np.sign(lead[peak])
    slopes = np.diff(fall) / np.diff(times)
    steepest = int(slopes.argmin())
    if slopes[steepest] >= 0 or peak == first:  # a mere tail of the QRS is no T wave
        return math.nan
    end = times[steepest] - fall[steepest] / slopes[steepest]
    if t[before + 1] - onset > QT_GAP * (end - onset):
        raise DfcError(
            f"The samples are too far apart to give the QT interval: {t[before + 1] - onset:g} ms "
            "at the start of QRS. Run with a sample= of 1 ms or less."
        )
    return float(end - onset) if end <= t[-1] else math.nan
