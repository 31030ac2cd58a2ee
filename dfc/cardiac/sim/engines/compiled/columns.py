"""The arrays that a compiled step works on: a structure of arrays, with the cells packed."""

from collections.abc import Mapping

import numpy as np

from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.compiled.packing import SpanPacking
from dfc.cardiac.sim.engines.compiled.program import (
    CACHE_LINE,
    NEIGHBOURS,
    Access,
    StepProgram,
    is_state,
)
from dfc.sim.jit.machine import Stored, stored_dtype

PAGE = 4096


class Columns:
    """A program's arrays, by label. That of a model's input has an entry for each step instead.

    A state is updated in place, unless neighbours read it. Then it is double-buffered: one array
    serves a job's even steps, and the other its odd steps.
    """

    def __init__(
        self, program: StepProgram, packing: SpanPacking, values: Mapping[str, Stored]
    ) -> None:
        """`values` are those of the positions."""
        self.program, self.packing, self._cells = program, packing, packing.positions
        self._buffers: dict[str, list[Stored]] = {}
        self._discarded: dict[str, Stored] = {}  # by element
        self._tables: dict[tuple[bool, bool], list[int]] = {}  # of addresses, while they hold
        self._swapped = False  # whether the double buffers have changed places
        reach = {shift: abs(shift) for shift in program.state_shifts}
        if packing.grid.mask:
            table, reach = packing.neighbours(program.table_shifts, program.lanes)
            self._buffers[NEIGHBOURS] = [table]
        # How many positions away the furthest neighbour's state is.
        self.halo = max((reach[shift] for shift in program.state_shifts), default=0)
        self.fill(values)
        for access in program.accesses:
            if access.label not in self and (access.written or access.label == Port.stimulus()):
                self._add(access.label, stored_dtype(access.element))

    def __contains__(self, label: str) -> bool:
        return label in self._buffers

    @property
    def cell_bytes(self) -> int:
        return sum(buffers[0].itemsize for buffers in self._buffers.values())

    def fill(self, values: Mapping[str, Stored]) -> None:
        """Copies values into their columns."""
        for label, column in values.items():
            for array in self._buffers.get(label) or self._add(label, column.dtype):
                array[:] = column

    def set_input(self, port: Port, values: Stored) -> None:
        self._buffers[port] = [np.ascontiguousarray(values)]
        self._tables.clear()

    def at(self, label: str, step: int = 0) -> Stored:
        """The array that a step of the job reads."""
        buffers = self._buffers[label]
        return buffers[step % len(buffers)]

    def finish_job(self, steps: int) -> None:
        """Makes the arrays that a job has left the states in those that the next reads first."""
        if steps % 2:
            self._swapped = not self._swapped
            for buffers in self._buffers.values():
                buffers.reverse()

    def addresses(self, step: int, *, keep_states: bool = False) -> list[int]:
        """The program's address table. With `keep_states`, the next states are discarded."""
        if (key := (step % 2 != self._swapped, keep_states)) not in self._tables:
            self._tables[key] = [self._address(x, step, keep_states) for x in self.program.accesses]
        return self._tables[key]

    def _address(self, access: Access, step: int, keep_states: bool) -> int:
        column, dtype = self.at(access.label, step + access.written), stored_dtype(access.element)
        if column.dtype != dtype:
            raise TypeError(f"{access.label} must be {dtype}, not {column.dtype}.")
        if keep_states and access.written and is_state(access.label):
            if access.element not in self._discarded:
                self._discarded[access.element] = self._allocate(0, dtype)
            column = self._discarded[access.element]
        shift = 0 if self.packing.grid.mask else access.shift  # else the neighbour table has it
        return column.ctypes.data + shift * column.itemsize

    def _add(self, label: str, dtype: np.dtype[np.generic]) -> list[Stored]:
        halo = self.program.halo(label)
        count = 2 if is_state(label) and halo else 1
        halo = 0 if self.packing.grid.mask else halo
        self._buffers[label] = [self._allocate(halo, dtype) for _ in range(count)]
        return self._buffers[label]

    def _allocate(self, halo: int, dtype: np.dtype[np.generic]) -> Stored:
        """Zeros that start on a cache line, with room for the halo and a vector at each end."""
        margin = (halo + self.program.lanes) * dtype.itemsize
        size = self._cells * dtype.itemsize
        # Large arrays all start alike within a page, and would compete for the same cache sets.
        page = PAGE if size >= PAGE else CACHE_LINE
        space = np.zeros(size + 2 * margin + page, np.uint8)
        stagger = 5 * CACHE_LINE * len(self._buffers)
        start = margin + (stagger - space.ctypes.data - margin) % page
        return space[start : start + size].view(dtype)
