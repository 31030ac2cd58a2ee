"""Work on a GPU's columns that is the same for every tissue. `columns.c` has the kernels."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.sim.engines.gpu.memory_layout import TOO_LARGE, Arena
from dfc.sim.gpu.device import Gpu, GpuBuffer
from dfc.sim.jit.machine import Stored

THREADS, EACH = 64, 16  # as in columns.c


@cache
def columns_source() -> str:
    return files(__package__).joinpath("columns.c").read_text()


class GpuColumn(NamedTuple):
    """Where a column lies."""

    is_output: bool
    offset: int
    dtype: np.dtype[np.generic]


class Gather:
    """Copies some slots of some columns into the rows of a buffer, or back from them."""

    def __init__(
        self, gpu: Gpu, columns: Mapping[str, GpuColumn], slots: NDArray[np.int32] | int
    ) -> None:
        """`slots` lists them, or is their number if all are wanted."""
        self._gpu, self._columns = gpu, columns
        self._kernel = gpu.kernel(columns_source(), "move_entries")
        self._listed = not isinstance(slots, int)
        self._count = slots if isinstance(slots, int) else len(slots)
        self._slots = gpu.upload(np.asarray(slots, np.int32), "the probes", TOO_LARGE)
        self._table = gpu.allocate(32 * len(columns), "the probes", TOO_LARGE)
        self._rows = 0
        self.arena = Arena.of({})

    def make_room(self, rows: int) -> None:
        """Lays out `arena` for so many rows."""
        if rows != self._rows:
            columns, self._rows = self._columns.items(), rows
            sizes = {label: rows * self._count * x.dtype.itemsize for label, x in columns}
            self.arena = Arena.of(sizes)
            offsets = self.arena.offsets
            table = [(x.is_output, x.offset, x.dtype.itemsize, offsets[i]) for i, x in columns]
            self._table.write(np.array(table, np.int64))

    def move(
        self,
        states: GpuBuffer,
        outputs: GpuBuffer,
        rows: GpuBuffer,
        row: int,
        *,
        back: bool = False,
    ) -> None:
        """Queues the copy of one row."""
        if groups := len(self._columns) * -(-self._count // THREADS):
            sizes = len(self._columns), self._count, int(self._listed), row, int(back)
            self._kernel(groups, THREADS, states, outputs, rows, self._table, self._slots, *sizes)

    def arrays(self, data: NDArray[np.uint8], rows: int, arena: Arena) -> dict[str, Stored]:
        """The rows of each column, as views of a copy of the buffer."""
        return {
            label: np.ndarray((rows, self._count), column.dtype, data, arena.offsets[label])
            for label, column in self._columns.items()
        }


class FiniteCheck:
    """Finds the columns of floats that hold an infinity or a NaN."""

    def __init__(self, gpu: Gpu, infinities: Mapping[int, Stored], slots: int) -> None:
        """`infinities` has one as it is stored, by the offset of each column."""
        self._kernel, self._slots = gpu.kernel(columns_source(), "find_not_finite"), slots
        table = []
        for offset, infinity in infinities.items():
            words = np.frombuffer(infinity.tobytes().ljust(8, b"\0"), np.int64)
            first, last = np.flatnonzero(words)[[0, -1]]
            table.append((offset, infinity.itemsize, first, words[first], last, words[last]))
        self._none = np.zeros(len(table), np.uint32)
        self._table = gpu.upload(np.array(table, np.int64), "the states", TOO_LARGE)
        self._found = gpu.upload(self._none, "the states", TOO_LARGE)

    def __call__(self, states: GpuBuffer) -> NDArray[np.bool_]:
        """Whether each column has one."""
        found, columns = self._none.copy(), len(self._none)
        groups = columns * -(-self._slots // (THREADS * EACH))
        self._kernel(groups, THREADS, states, self._table, self._found, columns, self._slots)
        self._found.read(found)
        if found.any():
            self._found.write(self._none)
        return found != 0
