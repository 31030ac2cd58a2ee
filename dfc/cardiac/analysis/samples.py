"""The samples of one recorded variable, with the layout of its cells. Measurements start here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.action_potential import default_threshold
from dfc.cardiac.analysis.traces import Array
from dfc.cardiac.model.step import POTENTIAL
from dfc.cardiac.sim.results.disk_arrays import blocks, release
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.grid import Grid
from dfc.util.checks import finite, is_whole, positive
from dfc.util.errors import DfcError


@dataclass(frozen=True)
class SampledVariable:
    """One variable at each sample time and recorded cell."""

    t: Array
    values: NDArray[Any]  # with time on the first axis; it may lie on disk
    inside: NDArray[np.bool_]  # which cells are tissue
    periodic: tuple[bool, ...]
    dx: float | None
    name: str = "voltage"
    probed: bool = False
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)  # the first cell's place in mm

    @staticmethod
    def of(run: Any, values: Any = None, dx: Any = None) -> "SampledVariable":
        """Takes the samples from a result and perhaps a variable's name, or from two arrays."""
        if isinstance(run, Result):
            sampled = _recorded(run, values)
            if len(run.t) < 2:
                raise DfcError(
                    "This measurement needs two samples or more. Run again with a sample=; or, "
                    "for activation times alone, give the Tissue an activation= threshold."
                )
        elif values is None or isinstance(values, str):
            raise DfcError(
                f"A measurement takes a result, or times and a voltage, not a {type(run).__name__}."
            )
        else:
            array = numbers(values, "The voltage")
            shape = array.shape[1:]
            t, closed = numbers(run, "The times"), (False,) * len(shape)
            sampled = SampledVariable(t, array, np.ones(shape, bool), closed, None)
        t = sampled.t
        if (
            t.ndim != 1
            or sampled.values.shape[:1] != t.shape
            or len(t) < 2
            or not sampled.inside.size
        ):
            raise DfcError(
                f"The times have shape {t.shape} and the voltage {sampled.values.shape}. A "
                "measurement needs two samples or more, with time on the first axis."
            )
        if not (t[1:] > t[:-1]).all():
            raise DfcError("A measurement needs times that increase.")
        return sampled if dx is None else replace(sampled, dx=positive(dx, "dx"))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def spacing(self) -> float:
        """The distance between cells, for a measurement that needs every cell."""
        if self.probed:
            raise DfcError("This needs every cell, and the run recorded only some. Omit probes.")
        if self.dx is None:
            raise DfcError("This needs the distance between cells. Pass dx=, in mm.")
        return self.dx

    @cached_property
    def _ranges(self) -> tuple[Array, Array]:
        """The least and the greatest value of each cell of the tissue."""
        lows, highs = np.full(self.shape, np.inf), np.full(self.shape, -np.inf)
        for _, rows in blocks(self.values):
            lows, highs = np.minimum(lows, rows.min(axis=0)), np.maximum(highs, rows.max(axis=0))
        return lows[self.inside], highs[self.inside]

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest value within the tissue."""
        low, high = float(self._ranges[0].min()), float(self._ranges[1].max())
        if not math.isfinite(high - low):
            raise DfcError(f"A measurement needs a {self.name} that is finite, within the tissue.")
        return low, high

    def level(self, threshold: Any) -> float:
        """A user's threshold, or by default the level half way up the action potentials."""
        _, (lows, highs) = self.extremes, self._ranges
        if threshold is None:
            return default_threshold(lows, highs, lows)
        return finite(threshold, "threshold")

    def frame(self, index: int) -> Array:
        """A copy of one sample, with NaN outside the tissue."""
        values = np.where(self.inside, self.values[index], np.nan)
        release(self.values)
        return values

    def nearest(self, time: Any) -> int:
        """The index of the sample nearest to a time."""
        if not self.t[0] <= finite(time, "time") <= self.t[-1]:
            raise DfcError(
                f"time = {time:g} ms is outside the recording, {self.t[0]:g} to {self.t[-1]:g} ms."
            )
        return int(np.abs(self.t - time).argmin())

    def sheet(self, plane: Any, what: str) -> "SampledVariable":
        """A sheet: all the cells, or the plane of a slab that `np.s_[:, :, 0]` picks."""
        _ = self.spacing
        whole = slice(None)
        index = plane if isinstance(plane, tuple) else () if plane is None else (plane,)
        index += (whole,) * (len(self.shape) - len(index))
        kept = [axis for axis, i in enumerate(index) if isinstance(i, slice) and i == whole]
        fixed = [n for i, n in zip(index, self.shape, strict=False) if is_whole(i) and -n <= i < n]
        if len(kept) != 2 or not len(index) == len(self.shape) == len(fixed) + 2:
            raise DfcError(
                f"{what} lie in a sheet, and this recording has shape {self.shape}. "
                "In a slab, pick one layer, as in plane=np.s_[:, :, 0]."
            )
        if min(self.shape[axis] for axis in kept) < 2:
            raise DfcError(f"{what} need two cells or more each way, not shape {self.shape}.")
        periodic = tuple(self.periodic[axis] for axis in kept)
        values, inside = self.values[:, *index], self.inside[index]
        origin = tuple(self.origin[axis] for axis in kept)
        return replace(self, values=values, inside=inside, periodic=periodic, origin=origin)


def numbers(values: Any, what: str) -> Array:
    """A user's values as an array of float64."""
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError):
        kind = type(values).__name__
        raise DfcError(f"{what} must be an array of numbers, not a {kind}.") from None


def _recorded(result: Result, name: Any) -> SampledVariable:
    values = result.voltage if name is None else result[name]
    inside, periodic = geometry(result)
    if fills_the_bath(result, name):
        inside = np.ones_like(inside)
    if result.probes is not None:
        inside, periodic = inside.ravel()[result.probes], (False,)
    label = str(result.voltage_name if name is None else name)
    sampled = SampledVariable(
        result.t, values, inside, periodic, result.dx, label, result.probes is not None
    )
    anatomy = result.grid and result.grid.anatomy
    return replace(sampled, origin=anatomy.origin) if anatomy else sampled


def fills_the_bath(result: Result, name: Any) -> bool:
    """Whether a recorded variable has values outside the mask too."""
    return name == POTENTIAL and "bath" in result.provenance.get("tissue", ())


def geometry(result: Result) -> tuple[NDArray[np.bool_], tuple[bool, ...]]:
    """Which of a run's cells are tissue, and which axes are periodic."""
    grid = result.grid or Grid(result.snapshot.shape)
    return grid.inside, tuple(axis in grid.periodic for axis in range(len(grid.shape)))
