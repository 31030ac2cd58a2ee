"""Runs a tissue job with a compiled program: plans it, and shares out the work."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.compression import Compressor
from dfc.cardiac.jobs.job import Job, Outcome, Pacing, Values
from dfc.cardiac.model.step import STATE, STIMULUS
from dfc.cardiac.sim.engines.compiled.columns import Columns
from dfc.cardiac.sim.engines.compiled.compression import arguments, compression
from dfc.cardiac.sim.engines.compiled.program import CACHE_LINE, Program
from dfc.cardiac.sim.engines.compiled.step_loop import COUNTER_WORDS, Plan, driver
from dfc.cardiac.sim.engines.compiled.tiling import tile
from dfc.cardiac.tissue.grid import Grid, Mask, Region
from dfc.ir import REAL, Format

# Gives the stimulus of each cell of a grid in each row, as (rows, cells).
Levels = Callable[[Pacing, Grid], Values]
# The format of the voltage, and a function from its stored values to float64.
Voltage = tuple[Format, Callable[[Values], NDArray[np.float64]]]


def run_job(
    program: Program,
    grid: Grid,
    job: Job,
    fields: Mapping[str, Values],
    levels: Levels,
    voltage: Voltage = (REAL, np.asarray),
) -> Outcome:
    """Every array is in its port's `storage`. `fields` are further constants of each cell."""
    run = _Run(program, grid, job, fields, levels)
    plain = job.compressor.skip(job.steps) if job.compressor else job.steps
    raised = run.advance(0, plain)
    if job.compressor and plain < job.steps:
        raised += run.advance_compressing(plain, job.steps, job.compressor, voltage)
    overflows = tuple(name for name in program.flags if name in raised)
    state = {name: run.columns.at(STATE + name, job.steps).copy() for name in job.state}
    if job.steps in job.samples:
        run.advance(job.steps, job.steps + 1)  # for its sample alone
    return Outcome(state, run.samples, overflows)


@lru_cache(maxsize=2)
def _kinds(regions: tuple[Region, ...], grid: Grid) -> tuple[NDArray[np.int64], tuple[Mask, ...]]:
    """Numbers the cells by the regions that hold them, and gives the regions as sets of kinds."""
    kinds = np.zeros(grid.cells, np.int64)
    for region in regions:
        split = 2 * kinds + region.cells(grid)
        kinds = (np.cumsum(np.bincount(split) > 0) - 1)[split]
    examples = np.zeros(kinds.max() + 1, np.int64)
    examples[kinds] = np.arange(grid.cells)
    return kinds, tuple(Mask(np.packbits(r.cells(grid)[examples]).tobytes()) for r in regions)


class _Run:
    def __init__(
        self, program: Program, grid: Grid, job: Job, fields: Mapping[str, Values], levels: Levels
    ) -> None:
        self.program, self.cells = program, grid.cells
        self._held: list[Values] = []  # every array whose address the compiled code has
        self.columns = columns = Columns(program, grid.cells, job, fields)
        self._tiling = tile(
            cells=self.cells,
            lanes=program.lanes,
            reach=max((program.reach(STATE + name) for name in job.state), default=0),
            cell_bytes=columns.cell_bytes,
            cost=program.cost,
            steps=job.steps,
        )
        paced = STIMULUS in columns
        self._row_starts = np.append(0, job.pacing.ends[:-1]) if paced else np.zeros(0, np.int64)
        self.samples: dict[str, Values] = {}
        self._plan = {
            "program": program.code.address,
            "even_ports": self._words([columns.address(port, 0) for port in program.ports]),
            "odd_ports": self._words([columns.address(port, 1) for port in program.ports]),
            "blocks": len(self._tiling.edges) - 1,
            "edges": self._words(self._tiling.edges),
            "reach": self._tiling.reach,
            "chunk": self._tiling.chunk,
            **self._pacing(grid, job.pacing, levels),
            **self._sampling(job),
        }

    def advance_compressing(
        self, first: int, end: int, compressor: Compressor, voltage: Voltage
    ) -> tuple[str, ...]:
        (format, decode), label = voltage, compressor.label
        if not compressor.started:
            compressor.start(decode(self.columns.at(label, first)))
        element = next(port.element for port in self.program.ports if port.label == label)
        given = arguments(compressor, [self.columns.at(label, step) for step in (1, 2)], first)
        raised = self.advance(
            first, end, (compression(format, element).address, given[0].ctypes.data)
        )
        compressor.steps += end - first
        return raised

    def advance(self, first: int, end: int, compress: tuple[int, int] = (0, 0)) -> tuple[str, ...]:
        """Does those steps and gives the flags that they raised."""
        fixed = self._plan | {"compression": compress[0], "compression_arguments": compress[1]}
        threads, stride = self._tiling.threads, self._tiling.call_steps
        flags = np.zeros((threads, len(self.program.flags) + CACHE_LINE), np.uint8)
        with ThreadPoolExecutor(threads) as pool:
            for start in range(first, end, stride):
                starts, rows = self._passes(start, min(start + stride, end))
                counters = np.zeros(COUNTER_WORDS, np.int64)
                arrays = {"pass_starts": starts, "pass_rows": rows, "counters": counters}
                addresses = {name: array.ctypes.data for name, array in arrays.items()}
                plan = np.array(Plan(**fixed, **addresses, passes=len(rows)), np.int64)
                calls = [(plan.ctypes.data, own.ctypes.data) for own in flags]
                others = [pool.submit(driver(), *call) for call in calls[1:]]
                driver()(*calls[0])
                for other in others:
                    other.result()
        return tuple(name for i, name in enumerate(self.program.flags) if flags[:, i].any())

    def _passes(self, first: int, end: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The plan's `pass_starts` and `pass_rows`. A new row of the stimulus starts a new pass."""
        changes = self._row_starts[slice(*np.searchsorted(self._row_starts, [first, end]))]
        starts = np.union1d(np.arange(first, end, self._tiling.pass_steps), changes)
        rows = np.searchsorted(self._row_starts, starts, side="right") - 1
        return np.append(starts, end), np.where(np.isin(starts, changes), rows, -1)

    def _hold(self, array: Values) -> int:
        self._held.append(np.ascontiguousarray(array))
        return self._held[-1].ctypes.data

    def _words(self, numbers: Any) -> int:
        return self._hold(np.asarray(numbers, np.int64))

    def _pacing(self, grid: Grid, pacing: Pacing, levels: Levels) -> dict[str, int]:
        if STIMULUS not in self.columns:
            return dict.fromkeys(("kinds", "levels", "kind_count", "stimulus", "stimulus_size"), 0)
        kinds, regions = _kinds(pacing.regions, grid)
        count, field = int(kinds.max()) + 1, self.columns.at(STIMULUS, 0)
        return {
            "kinds": self._words(kinds),
            "levels": self._hold(levels(replace(pacing, regions=regions), Grid((count,)))),
            "kind_count": count,
            "stimulus": field.ctypes.data,
            "stimulus_size": field.itemsize,
        }

    def _sampling(self, job: Job) -> dict[str, int]:
        probes = np.arange(self.cells) if job.probes is None else np.asarray(job.probes, np.int64)
        if len(probes) and not 0 <= probes.min() <= probes.max() < self.cells:
            raise ValueError("A probe is outside the grid.")
        if job.samples and not 0 <= job.samples[0] <= job.samples[-1] <= job.steps:
            raise ValueError("A sample is outside the job.")
        for label in job.record:
            dtype = self.columns.at(label, 0).dtype
            self.samples[label] = np.zeros((len(job.samples), len(probes)), dtype)
        taps = []
        for label in sorted(self.samples, key=lambda label: not label.startswith(STATE)):
            arrays = (self.columns.at(label, 0), self.columns.at(label, 1), self.samples[label])
            taps.append([*(array.ctypes.data for array in arrays), arrays[0].itemsize])
        places = np.argsort(probes, kind="stable")
        return {
            "sample_start": job.samples.start,
            "sample_stop": job.samples.stop,
            "sample_stride": abs(job.samples.step),
            "taps": self._words(taps),
            "state_taps": sum(label.startswith(STATE) for label in self.samples),
            "tap_count": len(taps),
            "probe_cells": self._words(probes[places]),
            "probe_places": self._words(places),
            "probe_count": len(probes),
        }
