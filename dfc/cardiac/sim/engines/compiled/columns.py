"""The arrays that a program works on, each with an entry for every cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfc.cardiac.jobs.job import Job, Values
from dfc.cardiac.model.step import INPUT, PARAMETER, STATE, STIMULUS
from dfc.cardiac.sim.engines.compiled.program import CACHE_LINE, Port, Program, storage

PAGE = 4096


class Columns:
    """Copies of a job's arrays, by label. An input has an entry for every step instead."""

    def __init__(
        self, program: Program, cells: int, job: Job, fields: Mapping[str, Values]
    ) -> None:
        self._program, self._cells = program, cells
        self._turns: dict[
            str, list[Values]
        ] = {}  # one array, or one for even steps and one for odd
        given = {STATE + name: values for name, values in job.state.items()}
        given |= {PARAMETER + name: values for name, values in job.parameters.items()}
        for label, values in {**given, **fields}.items():
            for array in self._add(label, values.dtype):
                array[:] = values  # in both, since cells outside a mask may be passed over
        for name, values in job.inputs.items():
            if len(values) <= job.steps:
                raise ValueError(f"The input {name!r} needs {job.steps + 1} values.")
            self._turns[INPUT + name] = [np.ascontiguousarray(values)]
        for port in program.ports:
            if port.label not in self and (port.written or port.label == STIMULUS):
                self._add(port.label, storage(port.element))

    def __contains__(self, label: str) -> bool:
        return label in self._turns

    @property
    def cell_bytes(self) -> int:
        return sum(turns[0].itemsize for turns in self._turns.values())

    def at(self, label: str, step: int) -> Values:
        """The array that a step reads."""
        turns = self._turns[label]
        return turns[step % len(turns)]

    def address(self, port: Port, step: int) -> int:
        column = self.at(port.label, step + port.written)
        if column.dtype != storage(port.element):
            raise TypeError(f"{port.label} must be {storage(port.element)}, not {column.dtype}.")
        return column.ctypes.data + port.shift * column.itemsize

    def _add(self, label: str, dtype: np.dtype[Any]) -> list[Values]:
        # A state that neighbours read must outlast the step, so it takes turns between two arrays.
        count = 2 if label.startswith(STATE) and self._program.reach(label) else 1
        self._turns[label] = [self._allocate(label, dtype) for _ in range(count)]
        return self._turns[label]

    def _allocate(self, label: str, dtype: np.dtype[Any]) -> Values:
        """Zeros, with a margin at each end, starting on a cache line."""
        margin = (self._program.reach(label) + self._program.lanes) * dtype.itemsize
        size = self._cells * dtype.itemsize
        # Large arrays all start alike within a page, and would compete for the same cache sets.
        page = PAGE if size >= PAGE else CACHE_LINE
        space = np.zeros(size + 2 * margin + page, np.uint8)
        stagger = 5 * CACHE_LINE * len(self._turns)
        start = margin + (stagger - space.ctypes.data - margin) % page
        return space[start : start + size].view(dtype)
