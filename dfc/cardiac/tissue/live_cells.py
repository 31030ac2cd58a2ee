"""Arrays with an entry for each live cell: one that lies inside the mask.

A heart fills a small part of its bounding box, so work on these takes far less time and memory.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Direction, Grid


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
