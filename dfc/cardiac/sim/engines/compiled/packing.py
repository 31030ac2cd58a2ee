"""Where a compiled engine keeps each cell, so that its time and memory follow the live cells.

A masked grid is run-length packed. Its spans of live cells lie end to end in the columns, each
filled up to whole segments with the cells that follow it. Spans that are less than a segment apart
count as one. So the live cells at any one shift from a segment have consecutive positions, and a
neighbour table needs only the first of those, and a bit for each lane that is live.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.live_cells import Compact
from dfc.sim.jit.machine import Stored
from dfc.util.errors import DfcError

SEGMENT = 8  # cells. A longer one wastes more lanes, and a shorter one takes more loads.
MOST_POSITIONS = (1 << 31) - 1024

Numbers = NDArray[np.int64]


def segment_of(lanes: int) -> int:
    """The cells that one entry of a neighbour table serves, in code with so many lanes."""
    return min(lanes, SEGMENT)


class SpanPacking:
    """The positions of a grid's cells. Without a mask, a cell's position is its number."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.positions = grid, grid.cells
        self._tables: dict[tuple[tuple[int, ...], int], tuple[Stored, dict[int, int]]] = {}
        if not grid.mask:
            return
        edges = np.flatnonzero(np.diff(grid.inside.ravel(), prepend=False, append=False))
        starts, ends = (edges if edges.size else np.arange(2)).reshape(-1, 2).T
        apart = starts[1:] - ends[:-1] >= SEGMENT
        # Of each span: its first cell, the cell after its last live one, and its first position.
        self._starts, self._ends = starts[np.append(True, apart)], ends[np.append(apart, True)]
        lengths = self._ends - self._starts
        self._lengths = np.minimum(lengths + -lengths % SEGMENT, grid.cells - self._starts)
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self.positions = int(self._lengths.sum())
        if self.positions > MOST_POSITIONS:
            raise DfcError(f"One process runs at most {MOST_POSITIONS:,} cells of a masked tissue.")

    @cached_property
    def numbers(self) -> Numbers:
        """The cell in each position of a masked grid."""
        return np.repeat(self._starts - self._firsts, self._lengths) + np.arange(self.positions)

    def packed(self, values: Stored) -> Stored:
        """The values of the positions, from one for each cell. A single one stays as it is."""
        return values[self.numbers] if self.grid.mask and len(values) > 1 else values

    def compact(self, values: Stored) -> Compact:
        """The values of the positions, with all that is needed to restore the other cells."""
        return Compact.of(values, self.numbers if self.grid.mask else None)

    def positions_of(self, cells: Numbers) -> Numbers:
        """The position of each cell, or -1 if it has none."""
        if not self.grid.mask:
            return cells
        span = np.searchsorted(self._starts, cells, side="right") - 1
        along = cells - self._starts[span]
        return np.where((span >= 0) & (along < self._lengths[span]), self._firsts[span] + along, -1)

    def neighbours(self, shifts: Sequence[int], lanes: int) -> tuple[Stored, dict[int, int]]:
        """The neighbour table, and for each shift the most positions to a neighbour.

        The table's first word is the length of a row, and a row follows for each vector. For each
        shift it has each segment's first position, and then each segment's byte of flags.
        """
        if (key := (tuple(shifts), lanes)) not in self._tables:
            self._tables[key] = self._table(shifts, lanes)
        return self._tables[key]

    def _table(self, shifts: Sequence[int], lanes: int) -> tuple[Stored, dict[int, int]]:
        size, vectors = segment_of(lanes), -(-self.positions // lanes)
        each, own = lanes // size, np.arange(0, vectors * lanes, size)
        table = np.zeros(1 + vectors * len(shifts) * entry_words(lanes), np.uint32)
        table[0], reach = len(shifts) * entry_words(lanes), {}
        rows = table[1:].reshape(vectors, len(shifts), entry_words(lanes))
        bits = np.pad(np.packbits(self.grid.inside.ravel(), bitorder="little"), (1, 2))

        def live_from(cells: Numbers) -> Numbers:
            """A bit for each of a segment's cells from those on. None is live beyond the grid."""
            at = cells.clip(-8, self.grid.cells) + 8
            pairs = bits[at >> 3] | bits[(at >> 3) + 1].astype(np.int64) << 8
            return pairs >> (at & 7) & (1 << size) - 1

        cells = np.pad(self.numbers[::size], (0, len(own)), constant_values=self.grid.cells)
        cells = cells[: len(own)]
        live = live_from(cells)
        for index, shift in enumerate(shifts):
            flags = live & live_from(cells + shift)
            span = np.searchsorted(self._ends, cells + shift, side="right").clip(
                max=len(self._ends) - 1
            )
            first = np.where(flags, self._firsts[span] - self._starts[span] + cells + shift, own)
            rows[:, index, :each] = first.astype(np.uint32).reshape(vectors, each)
            rows[:, index, each:].view(np.uint8)[:, :each] = flags.reshape(vectors, each)
            reach[shift] = int(np.abs(first - own).max())
        return table, reach


def entry_words(lanes: int) -> int:
    """The 32-bit words of a neighbour table for one vector and one shift."""
    segments = lanes // segment_of(lanes)
    return segments + -(-segments // 4)
