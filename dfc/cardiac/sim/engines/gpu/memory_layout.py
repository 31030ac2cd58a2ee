"""Where a tissue lies in a GPU's memory: a structure of arrays, with a slot for each cell."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Grid
from dfc.sim.jit.machine import Stored

SEGMENT = 8  # consecutive cells, whose entries fill at least one 32-byte sector of memory
PACKED_BELOW = 0.75  # the share of segments with a live cell, below which the rest are left out
LINE = 128  # bytes of a cache line
TOO_LARGE = "Use fewer cells, or divide the tissue among several GPUs."


class Slots:
    """The place of each cell in the columns. Usually that is its number.

    Under a sparse mask the layout is `packed`: it holds only the segments that have a live cell, in
    order, after one of zeros that stands for all the others.
    """

    def __init__(self, grid: Grid) -> None:
        self.cells = self.live_cells = self.count = grid.cells
        self.packed = False
        if grid.mask:
            flags = np.frombuffer(grid.mask.packed, np.uint8)  # a byte is a segment
            live, self.live_cells = flags != 0, int(np.bitwise_count(flags).sum())
            self.packed = bool(live.mean() < PACKED_BELOW)
        if self.packed:
            self.segment_slots = (SEGMENT * np.cumsum(live) * live).astype(np.int32)
            self.segment_cells = SEGMENT * np.r_[0, np.flatnonzero(live)].astype(np.int32)
            self.count = SEGMENT * len(self.segment_cells)
            held = (self.segment_cells[1:, None] + np.arange(SEGMENT)).ravel()
            self.held = held[held < self.cells]  # the cells that have a slot

    def of(self, cells: NDArray[np.int64]) -> NDArray[np.int32]:
        """The slots of some cells. One that is left out gets a slot of the zero segment."""
        slots = self.segment_slots[cells // SEGMENT] + cells % SEGMENT if self.packed else cells
        return slots.astype(np.int32)

    def column(self, values: Stored) -> Stored:
        """The entry of each slot, from that of each cell, or from one for all."""
        values = np.broadcast_to(values, self.cells)
        if not self.packed:
            return np.ascontiguousarray(values)
        column = np.zeros(self.count, values.dtype)
        column[SEGMENT : SEGMENT + len(self.held)] = values[self.held]
        return column


@dataclass(frozen=True)
class Arena:
    """Arrays that follow one another in one buffer, so that a kernel needs few parameters."""

    offsets: Mapping[str, int]  # by label, in bytes
    size: int

    @classmethod
    def of(cls, sizes: Mapping[str, int]) -> Self:
        """The arena for arrays of so many bytes, each on a 64-bit word."""
        offsets, end = {}, 0
        for label, size in sizes.items():
            offsets[label], end = end, end + size + -size % 8
        return cls(offsets, end)

    @classmethod
    def of_columns(cls, sizes: Mapping[str, int]) -> Self:
        """Gives each an odd number of cache lines, or they could all compete for the same sets."""
        return cls.of({label: LINE * (-(-size // LINE) | 1) for label, size in sizes.items()})
