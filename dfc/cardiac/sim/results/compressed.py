"""Compressed traces: the voltage at the resolution of the step, kept beside the samples."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.compressor import MOST_STEPS, Compressor, Points, no_points, to_float32
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.results.archive import LARGE_STATES, Archive
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import Timeline

# Room for points, of 8 bytes. A beat takes 50 to 120, and only those in use take up memory.
USUAL_POINTS, MOST_POINTS = 1 << 25, 1 << 28  # in all
ENOUGH_POINTS, FEWEST_POINTS = 1024, 128  # for each cell
LEAST_SCALE = 0.02  # a resting voltage nearer to zero says nothing of the size of a beat
SMALL_BYTES = 1 << 24
PREFIX = "dfc/compressed/"
_NONE = ~np.uint64(0)  # no point; unlike zero, it sorts last


class _PointsField:
    """A field that may be given a function, which makes its value when that is first read."""

    def __get__(self, traces: object, owner: type) -> Points:
        if traces is None:
            raise AttributeError("points")  # the class has no value of its own
        if callable(make := vars(traces)["points"]):
            vars(traces)["points"] = make()
        points: Points = vars(traces)["points"]
        return points

    def __set__(self, traces: object, points: Points | Callable[[], Points]) -> None:
        vars(traces)["points"] = points


@dataclass(frozen=True, eq=False)
class CompressedTraces:
    """For each cell, the steps between which its voltage is nearly linear, and its values there."""

    first: int  # the step at which they start
    steps: int  # from there to the end
    rest: float  # the model's own initial voltage
    cells: NDArray[np.int64]  # ascending
    points: Points  # (rows, cells), in no order
    # A cell that ran out of room is whole up to one step, and again from a later one. For any other
    # they are the end and the start. They count from `first`.
    whole_until: NDArray[np.int64]
    whole_from: NDArray[np.int64]
    final: NDArray[np.float32]  # the voltage at the end

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "points": self.points}

    def ordered(self, columns: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Some cells' steps and voltages, as (cells, points) and in order of time.

        Steps count from `first`. Where a cell has fewer points than others, its last are -1.
        """
        last = _word(self.steps) | self.final[columns].view(np.uint32)
        words = np.column_stack([self.moved(self.points[:, columns], 0).T, last])
        words.sort(axis=1)
        steps = np.where(words == _NONE, 0, words >> np.uint64(32)).astype(np.int64) - 1
        return steps, words.astype(np.uint32).view(np.float32)

    def moved(self, points: Points, steps: int) -> Points:
        """Shifts points later by `steps`, and drops those past the end, which a stopped run has."""
        real = (points > 0) & (points < _word(self.steps))
        return np.where(real, points + np.uint64(steps << 32), _NONE)

    def in_shorter_steps(self, factor: int) -> "CompressedTraces | None":
        """The traces in steps that are `factor` times shorter, or None if those are too many."""
        if factor == 1 or self.steps * factor > MOST_STEPS:
            return self if factor == 1 else None
        words = self.moved(self.points, 0)
        later = ((words >> np.uint64(32)) - np.uint64(1)) * np.uint64(factor - 1 << 32)
        counted = ("first", "steps", "whole_until", "whole_from")
        scaled = {name: factor * getattr(self, name) for name in counted}
        return replace(self, points=np.where(words == _NONE, _NONE, words + later), **scaled)

    @staticmethod
    def joined(parts: Sequence["CompressedTraces | None"]) -> "CompressedTraces | None":
        """Joins consecutive traces. Gives None if their cells differ or there is a gap."""
        known = [part for part in parts if part]
        if len(known) < len(parts) or not all(
            one.first + one.steps == later.first and np.array_equal(one.cells, later.cells)
            for one, later in itertools.pairwise(known)
        ):
            return None
        first, steps = known[0].first, sum(part.steps for part in known)
        if len(known) == 1 or steps > MOST_STEPS:
            return known[0] if len(known) == 1 else None
        points = np.concatenate([x.moved(x.points, x.first - first) for x in known])
        points.sort(axis=0)
        points = points[: np.count_nonzero((points != _NONE).any(axis=1))]
        until = [np.where(x.whole_from, x.whole_until + x.first - first, steps) for x in known]
        since = [np.where(x.whole_from, x.whole_from + x.first - first, 0) for x in known]
        whole = {"whole_until": np.min(until, axis=0), "whole_from": np.max(since, axis=0)}
        return replace(known[-1], first=first, steps=steps, points=points.copy(), **whole)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The members that hold it in an archive."""
        return {PREFIX + name: np.asarray(value) for name, value in self.__getstate__().items()}

    @staticmethod
    def from_archive(archive: Archive, shape: tuple[int, ...]) -> "CompressedTraces | None":
        """An archive's traces, or None. Arrays that do not suit the shape raise a ValueError."""
        if PREFIX + "points" not in archive:
            return None
        first, steps, rest, cells, points, until, since, final = (
            archive.checked(name, large=archive.size(name) > LARGE_STATES)
            for name in (PREFIX + field.name for field in fields(CompressedTraces))
        )
        types = [array.dtype for array in (cells, points, until, since, final)]
        if (
            types != [np.int64, np.uint64, np.int64, np.int64, np.float32]
            or {cells.shape, until.shape, since.shape, final.shape} != {points.shape[1:]}
            or not (np.diff(cells, prepend=-1, append=math.prod(shape)) > 0).all()
            or not (first >= 0 and 0 < steps <= MOST_STEPS)
        ):
            raise ValueError("its compressed traces do not suit its tissue")
        return CompressedTraces(
            int(first), int(steps), float(rest), cells, points, until, since, final
        )


# In the class it would count as the field's default.
CompressedTraces.points = cast(Points, _PointsField())


class TraceKeeper:
    """The compressor of one run, if it needs one, and what that has kept so far."""

    def __init__(
        self, setup: Setup, line: Timeline, probes: NDArray[np.int64] | None, wanted: bool
    ) -> None:
        self._first = line.recorded_from
        self.compressor: Compressor | None = None
        steps = line.last - self._first
        if not wanted or setup.voltage is None or not 0 < steps <= MOST_STEPS:
            return
        inside = setup.grid.inside.ravel()
        cells = np.flatnonzero(inside) if probes is None else np.unique(probes[inside[probes]])
        if not cells.size or (points := _room(len(cells), steps)) is None:
            return
        self._rest = float(setup.initial[setup.voltage])
        scale = abs(self._rest) if abs(self._rest) > LEAST_SCALE else 1.0
        wait = self._first - line.first
        self.compressor = Compressor(
            Port.state(setup.voltage), cells, points, scale, setup.dt, wait
        )

    def until(self, step: int, voltage: NDArray[np.float64]) -> CompressedTraces | None:
        """The traces up to a step at which the grid had that voltage, or None if none are kept."""
        own = self.compressor
        gathered = cache(own.collect()) if own and own.collect else None
        if own is None or not own.started or step <= self._first:
            return None
        points = own.points[: own.counts.max()]
        if not gathered and points.nbytes <= SMALL_BYTES:
            points = points.copy()  # so that many small results do not each hold a large map
        steps, half = step - self._first, len(own.points) // 2
        until, since = np.full(len(own.cells), steps), np.zeros(len(own.cells), np.int64)
        full = np.flatnonzero(own.counts > len(own.points))
        for ends, rows in ((until, half - 1), (since, half + own.counts[full] % half)):
            kept = gathered() if gathered and full.size else own.points
            ends[full] = np.minimum((kept[rows, full] >> np.uint64(32)) - 1, steps)
        final = to_float32(voltage[own.cells])
        return CompressedTraces(
            self._first,
            steps,
            self._rest,
            own.cells,
            cast(Points, gathered or points),
            until,
            since,
            final,
        )


def _word(step: int) -> np.uint64:
    """The upper half of a point at that step."""
    return np.uint64(step + 1 << 32)


def _room(cells: int, steps: int) -> Points | None:
    """Zeros for a compressor, or None if the tissue is too large. Measurements then say so."""
    rows = min(max(USUAL_POINTS // cells, ENOUGH_POINTS), MOST_POINTS // cells)
    if rows < FEWEST_POINTS:
        return None
    rows = min(rows, steps + 1) // 2 * 2
    try:
        return no_points(rows, cells)
    except OSError:  # a limit on memory must not end a run that fits without these
        return None
