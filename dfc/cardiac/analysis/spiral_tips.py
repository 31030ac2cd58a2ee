"""Spiral tips, or phase singularities: their trajectories, and their count over time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.figures import axes_for, lay_out_sheet, sheet_size
from dfc.cardiac.analysis.isolines import Isolines
from dfc.cardiac.analysis.samples import SampledVariable
from dfc.cardiac.analysis.traces import Array
from dfc.util.checks import not_negative
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress

PAIR_CELLS = 3  # opposite tips so close are a ripple in an isoline, or about to cancel
TIP_SPEED = 1.0  # mm/ms; a tip follows its wave, and few waves are faster
_TURNS = {1: ("anticlockwise", "C9"), -1: ("clockwise", "C1")}


@dataclass(frozen=True, eq=False)
class TipPath:
    """The trajectory of one spiral tip."""

    t: Array
    points: Array  # (len(t), 2), in mm
    turn: int  # 1 where the wave goes round it from the first axis towards the second, else -1


@dataclass(frozen=True, eq=False, repr=False)
class Tips:
    """The spiral tips of a recording."""

    t: Array  # the samples that were searched
    count: NDArray[np.int64]  # of tips at each
    paths: list[TipPath]  # the longest-lived first
    _frame: Array  # the last
    _dx: float
    _origin: tuple[float, ...]

    def __repr__(self) -> str:
        return f"<Tips: {len(self.paths)} paths, and {self.count[-1]} at {self.t[-1]:g} ms>"

    def plot(self, into: Any = None) -> Any:
        """The paths, over the last voltage in grey, with a dot for each tip that is left."""
        size = self._dx * np.array(self._frame.shape)
        with axes_for(into, sheet_size(self._frame.shape)) as axes:
            extent = lay_out_sheet(axes, self._frame.shape, self._dx, origin=self._origin)
            axes.imshow(self._frame.T, origin="lower", extent=extent, cmap="gray")
            lines = {}
            for path in self.paths:
                name, colour = _TURNS[path.turn]
                wraps = (np.abs(np.diff(path.points, axis=0)) > size / 2).any(axis=1)
                points = np.insert(path.points, np.flatnonzero(wraps) + 1, np.nan, axis=0)
                (lines[name],) = axes.plot(*points.T, color=colour, linewidth=1)
                if path.t[-1] == self.t[-1]:
                    axes.plot(*path.points[-1], "o", color=colour, markersize=5)
            axes.legend(lines.values(), lines, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
            return axes.figure

    def plot_count(self, into: Any = None, *, label: str | None = None) -> Any:
        """Plots the number of tips against time."""
        with axes_for(into) as axes:
            axes.step(self.t, self.count, where="mid", linewidth=1.2, label=label)
            axes.update_datalim([(self.t[0], 0), (self.t[0], 2)])
            axes.set(xlabel="time (ms)", ylabel="tips")
            if label:
                axes.legend()
            axes.yaxis.get_major_locator().set_params(integer=True)
            return axes.figure

    def table(self) -> dict[str, Any]:
        """The columns that `export` writes, with a row for each point of each path."""
        rows = [
            (number, path.turn, t, *point)
            for number, path in enumerate(self.paths)
            for t, point in zip(path.t, path.points, strict=True)
        ]
        names = ("path", "turn", "t", "x", "y")
        return {name: [row[i] for row in rows] for i, name in enumerate(names)}


@suggests_keywords
def spiral_tips(
    t: Any,
    voltage: Any = None,
    dx: float | None = None,
    *,
    threshold: float | None = None,
    delay: float = 5.0,
    reach: float | None = None,
    plane: Any = None,
) -> Tips:
    """The free ends of the wavefronts: points at `threshold` both now and `delay` ms earlier.

    A tip continues the nearest path of the same turn, if that was within `reach` mm a sample ago.
    """
    sampled = SampledVariable.of(t, voltage, dx).sheet(plane, "Spiral tips")
    dx, isolines = sampled.spacing, Isolines(sampled, threshold, delay)
    searched = isolines.searchable
    if reach is None:
        reach = TIP_SPEED * max(np.diff(sampled.t).max(), delay) + PAIR_CELLS * dx
    tracker = _Tracker(
        np.where(sampled.periodic, sampled.shape, 0), not_negative(reach, "reach") / dx
    )
    counts = []
    with progress("Finding tips", len(searched)) as advance:
        for index in searched:
            counts.append(tracker.add(sampled.t[index], *_tips(sampled, isolines, index)))
            advance(1)
    paths = [
        TipPath(rows[:, 0], dx * rows[:, 1:] + sampled.origin, turn)
        for (_, turn), listed in tracker.paths.items()
        for rows in [np.array(listed)]
    ]
    paths.sort(key=lambda path: -len(path.t))
    return Tips(sampled.t[searched], np.array(counts), paths, sampled.frame(-1), dx, sampled.origin)


def _tips(
    sampled: SampledVariable, isolines: Isolines, index: int
) -> tuple[Array, NDArray[np.int64]]:
    """The places in cells, and the senses of rotation, of the tips at one sample."""
    # Across a joined edge, a margin shows enough of each front to tell that it is one.
    margins = np.where(sampled.periodic, np.divide(sampled.shape, 4).astype(int) + 1, 0)
    found = [
        (*front.points[end], turn)
        for front in isolines.fronts(index, margins)
        for end, turn in ((0, -1), (-1, 1))
        if front.tips[end]
    ]
    places, turns = np.hsplit(np.reshape(found, (-1, 3)), [2])
    own = ((places >= 0) & (places < sampled.shape)).all(axis=1)
    return places[own], turns[own, 0].astype(np.int64)


class _Tracker:
    """Joins the tips of one sample to those of the last. Distances are in cells."""

    def __init__(self, periods: Any, reach: float) -> None:
        self._periods, self._reach = periods, reach  # 0 for an axis with walls
        self._ends: dict[int, tuple[Array, list[int]]] = {x: (np.zeros((0, 2)), []) for x in _TURNS}
        self.paths: dict[tuple[int, int], list[tuple[float, ...]]] = defaultdict(list)

    def add(self, time: float, places: Array, turns: NDArray[np.int64]) -> int:
        """Extends the paths by one sample's tips. Gives their number, without pairs that cancel."""
        ones, others = (places[turns == turn] for turn in _TURNS)
        pairs = np.array([*self._nearest_pairs(ones, others, PAIR_CELLS)], int).reshape(-1, 2)
        for turn, found, paired in zip(_TURNS, (ones, others), pairs.T, strict=True):
            tips, (ends, numbers) = np.delete(found, paired, axis=0), self._ends[turn]
            joined, latest = dict(self._nearest_pairs(tips, ends, self._reach)), []
            for index, tip in enumerate(tips):
                latest.append(numbers[joined[index]] if index in joined else len(self.paths))
                self.paths[latest[-1], turn].append((time, *tip))
            self._ends[turn] = tips, latest
        return len(places) - pairs.size

    def _nearest_pairs(self, ones: Array, others: Array, reach: float) -> Iterator[tuple[int, int]]:
        """Matches two sets of points greedily, the closest first, and gives the pairs' indices."""
        from scipy.spatial import KDTree

        if not len(ones) or not len(others):
            return
        these, those = (KDTree(points, boxsize=self._periods) for points in (ones, others))
        near = these.sparse_distance_matrix(those, reach, output_type="ndarray")
        taken: set[tuple[int, int]] = set()
        for one, other, _ in np.sort(near, order=["v", "i", "j"]).tolist():
            if taken.isdisjoint(both := [(0, one), (1, other)]):
                taken.update(both)
                yield one, other
