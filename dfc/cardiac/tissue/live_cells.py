"""Arrays with an entry for each live cell: one that lies inside the mask.

A heart fills a small part of its bounding box, so work on these takes far less time and memory.
"""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Direction, Grid
from dfc.util.lazy_mapping import LazyMapping

ByName = dict[str, NDArray[Any]] | LazyMapping[str, NDArray[Any]]


class LiveCells:
    """A grid's live cells, in the order of their numbers."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self._inside = grid, grid.inside
        self.count = int(np.count_nonzero(self._inside))
        self._sources: dict[Direction, NDArray[np.int32]] = {}

    @cached_property
    def numbers(self) -> NDArray[np.int64]:
        """The number of each in the flattened grid."""
        return np.flatnonzero(self._inside)

    def take(self, values: Any) -> Any:
        """Their entries of an array that broadcasts to the grid's shape. A number stays one."""
        if not np.ndim(values):
            return values
        whole = np.broadcast_to(values, self.grid.shape)
        return whole[self._inside] if self.grid.mask else whole.ravel()

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Their values in the flattened grid, with zero in the other cells."""
        if not self.grid.mask:
            return values
        whole = np.zeros(self.grid.cells, values.dtype)
        whole[self.numbers] = values
        return whole

    def moved(self, values: NDArray[Any], by: Direction) -> NDArray[Any]:
        """Each value at the cell in that direction from its own, wrapping round the ends.

        A cell that no live cell leads to gets zero.
        """
        axes = range(len(by))
        if not self.grid.mask:
            return np.roll(values.reshape(self.grid.shape), by, axes).ravel()
        if by not in self._sources:
            self._sources[by] = np.roll(self._places, by, axes)[self._inside]
        return np.append(0, values)[self._sources[by]]

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        """Each cell's place among the live ones, from 1, and 0 for the others."""
        places = np.zeros(self.grid.shape, np.int32)
        places[self._inside] = np.arange(1, self.count + 1, dtype=np.int32)
        return places


@dataclass(frozen=True, eq=False)
class Compact:
    """A value for each cell of a grid, in little memory if all but some cells share one."""

    cells: int
    numbers: NDArray[np.int64] | None  # of those cells, ascending; None for all
    values: NDArray[Any]  # theirs
    rest: NDArray[Any]  # the one that the others share, or else one for every cell
    _made: WeakValueDictionary[None, NDArray[Any]] = field(
        default_factory=WeakValueDictionary, init=False
    )

    @staticmethod
    def of(whole: NDArray[Any], numbers: NDArray[np.int64] | None) -> "Compact":
        """The compact form of a flat array, which must not change afterwards."""
        if numbers is None or len(numbers) == len(whole):
            return Compact(len(whole), None, whole, whole[:0])
        if whole.strides == (0,):
            return Compact(len(whole), numbers, whole[: len(numbers)], whole[:1])
        other = bisect_left(range(len(numbers)), True, key=lambda place: numbers[place] > place)
        values, rest = whole[numbers], whole[other : other + 1].copy()
        shared = np.count_nonzero(whole != rest) == np.count_nonzero(values != rest)
        return Compact(len(whole), numbers, values, rest if shared else whole)

    def whole(self) -> NDArray[Any]:
        """The value of every cell. While one such array is in use, it is given again."""
        if self.numbers is None:
            return self.values
        if (whole := self._made.get(None)) is None:
            self._made[None] = whole = np.broadcast_to(self.rest, self.cells).copy()
            whole[self.numbers] = self.values
        return whole


def compacted(grid: Grid, arrays: Mapping[str, NDArray[Any]]) -> ByName:
    """Flat arrays, looked at one by one. For a masked grid they are kept in their compact form."""
    if not grid.mask:
        return dict(arrays)
    numbers = LiveCells(grid).numbers
    kept = {
        name: Compact.of(whole, numbers if len(whole) > 1 and whole.strides != (0,) else None)
        for name, whole in arrays.items()
    }
    return LazyMapping(kept, lambda name: kept[name].whole())


@dataclass(frozen=True, eq=False)
class MeshDirections:
    """A mesh's fibres or sheets on a grid: a vector for each cell that lies in the mesh."""

    inside: NDArray[np.bool_]  # in the grid's shape
    vectors: NDArray[np.float64]  # (cells inside, 3)

    def at(self, flags: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The vectors of the flagged cells. One outside the mesh has zeros."""
        if np.array_equal(flags, self.inside):
            return self.vectors
        vectors = np.zeros((np.count_nonzero(flags), 3))
        vectors[self.inside[flags]] = self.vectors[flags[self.inside]]
        return vectors
