"""Runs one job with a compiled step: lays out its arguments, and shares the work among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.jobs.interface import Job, Pacing
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.engines.compiled.columns import Columns
from dfc.cardiac.sim.engines.compiled.compression import CompressedSpans, arguments, compression
from dfc.cardiac.sim.engines.compiled.packing import SpanPacking
from dfc.cardiac.sim.engines.compiled.program import CACHE_LINE
from dfc.cardiac.sim.engines.compiled.step_loop import COUNTER_WORDS, LoopArguments, step_loop
from dfc.cardiac.sim.engines.compiled.temporal_blocking import tile
from dfc.cardiac.tissue.grid import Grid, Mask, Region
from dfc.ir import Format
from dfc.sim.jit.machine import Stored

# Gives the stimulus of each cell of a grid in each row, as (rows, cells).
Levels = Callable[[Pacing, Grid], Stored]


@lru_cache(maxsize=2)
def cell_kinds(
    regions: tuple[Region, ...], grid: Grid, packing: SpanPacking | None = None
) -> tuple[NDArray[np.int64], tuple[Mask, ...]]:
    """Numbers the cells or positions by the regions that hold them, and those as sets of kinds."""

    def flags(region: Region) -> Stored:
        return packing.packed(region.cells(grid)) if packing else region.cells(grid)

    kinds = np.zeros(packing.positions if packing else grid.cells, np.int64)
    for region in regions:
        split = 2 * kinds + flags(region)
        kinds = (np.cumsum(np.bincount(split) > 0) - 1)[split]
    examples = np.zeros(kinds.max() + 1, np.int64)
    examples[kinds] = np.arange(len(kinds))
    return kinds, tuple(Mask.of(flags(region)[examples]) for region in regions)


@dataclass
class Reused:
    """What a job leaves for the next on the same columns, to keep a short job cheap."""

    regions: tuple[Region, ...] | None = None
    kinds: tuple[NDArray[np.int64], tuple[Mask, ...], int] | None = None  # and how many they are
    stimulus: bytes | None = None  # each kind's level in the stimulus's column, if that is known
    spans: tuple[Compressor, CompressedSpans] | None = None


class JobRunner:
    """Takes a job's steps on some columns, and collects its `samples`.

    Those leave out the probes that have no position. `probed` gives the others' places among all.
    """

    def __init__(
        self, columns: Columns, grid: Grid, job: Job, levels: Levels, reused: Reused
    ) -> None:
        self._reused = reused
        self._columns, self._program, self._steps = columns, columns.program, job.steps
        self._held: list[Stored] = []  # every array whose address the compiled code has
        self._tiling = tile(
            cells=columns.packing.positions,
            lanes=self._program.lanes,
            halo=columns.halo,
            cell_bytes=columns.cell_bytes,
            cost=self._program.cost,
            steps=job.steps,
        )
        paced = Port.stimulus() in columns
        self._row_starts = np.append(0, job.pacing.ends[:-1]) if paced else np.zeros(0, np.int64)
        self.samples: dict[Port, Stored] = {}
        self._arguments = {
            "program": self._program.code.address,
            "even_addresses": self._words(columns.addresses(0)),
            "odd_addresses": self._words(columns.addresses(1)),
            "blocks": len(self._tiling.edges) - 1,
            "edges": self._words(self._tiling.edges),
            "halo": self._tiling.halo,
            "chunk": self._tiling.chunk,
            "compression": 0,
            "compression_arguments": 0,
            **self._pacing(grid, job.pacing, levels),
            **self._sampling(grid, job),
        }

    def spans(self, compressor: Compressor) -> CompressedSpans:
        """Where a compressor's cells are in the columns."""
        if not (known := self._reused.spans) or known[0] is not compressor:
            places = self._columns.packing.positions_of(compressor.cells)
            known = self._reused.spans = compressor, CompressedSpans(places)
        return known[1]

    def advance_compressing(self, first: int, compressor: Compressor, format: Format) -> set[str]:
        """Takes the steps from `first` on, and passes the voltage to the compressor after each."""
        port = compressor.port
        element = next(x.element for x in self._program.accesses if x.label == port)
        voltages = [self._columns.at(port, step) for step in (1, 2)]
        given = arguments(compressor, self.spans(compressor), voltages, first)
        raised = self.advance(
            first,
            self._steps,
            compression=compression(format, element).address,
            compression_arguments=given.ctypes.data,
        )
        compressor.steps += self._steps - first
        return raised

    def sample_end(self) -> None:
        """Samples the job's end. Outputs need one more step, which leaves the states alone."""
        table = self._words(self._columns.addresses(self._steps, keep_states=True))
        self.advance(self._steps, self._steps + 1, even_addresses=table, odd_addresses=table)

    def advance(self, first: int, end: int, **changed: int) -> set[str]:
        """Takes those steps, and gives the flags that they raised. `changed` are loop arguments."""
        fixed = self._arguments | changed
        threads, stride = self._tiling.threads, self._tiling.call_steps
        flags = np.zeros((threads, len(self._program.flags) + CACHE_LINE), np.uint8)
        with ThreadPoolExecutor(threads) as pool:
            for start in range(first, end, stride):
                starts, rows = self._time_tiles(start, min(start + stride, end))
                counters = np.zeros(COUNTER_WORDS, np.int64)
                arrays = {"tile_starts": starts, "tile_rows": rows, "counters": counters}
                addresses = {name: array.ctypes.data for name, array in arrays.items()}
                words = np.array(LoopArguments(**fixed, **addresses, tiles=len(rows)), np.int64)
                calls = [(words.ctypes.data, own.ctypes.data) for own in flags]
                level = (
                    self._levels[rows.max()].tobytes() if rows.max() >= 0 else self._reused.stimulus
                )
                self._reused.stimulus = None  # in case of Ctrl-C
                others = [pool.submit(step_loop(), *call) for call in calls[1:]]
                step_loop()(*calls[0])
                for other in others:
                    other.result()
                self._reused.stimulus = level
        return {name for i, name in enumerate(self._program.flags) if flags[:, i].any()}

    def _time_tiles(self, first: int, end: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The arguments `tile_starts` and `tile_rows`. Each row of the pacing starts a tile."""
        changes = self._row_starts[slice(*np.searchsorted(self._row_starts, [first, end]))]
        starts = np.union1d(np.arange(first, end, self._tiling.tile_steps), changes)
        rows = np.searchsorted(self._row_starts, starts, side="right") - 1
        return np.append(starts, end), np.where(np.isin(starts, changes), rows, -1)

    def _hold(self, array: Stored) -> int:
        self._held.append(np.ascontiguousarray(array))
        return self._held[-1].ctypes.data

    def _words(self, numbers: ArrayLike) -> int:
        return self._hold(np.asarray(numbers, np.int64))

    def _pacing(self, grid: Grid, pacing: Pacing, levels: Levels) -> dict[str, int]:
        if Port.stimulus() not in self._columns:
            return dict.fromkeys(("kinds", "levels", "kind_count", "stimulus", "stimulus_size"), 0)
        reused, stimulus = self._reused, self._columns.at(Port.stimulus())
        if not reused.kinds or reused.regions != pacing.regions:
            kinds, regions = cell_kinds(
                pacing.regions, grid, self._columns.packing if grid.mask else None
            )
            reused.regions = reused.stimulus = None
            reused.kinds, reused.regions = (kinds, regions, int(kinds.max()) + 1), pacing.regions
        kinds, regions, count = reused.kinds
        self._levels = levels(replace(pacing, regions=regions), Grid((count,)))
        if self._levels[0].tobytes() == reused.stimulus:
            self._row_starts[0] = -1  # the first row holds already
        return {
            "kinds": self._words(kinds),
            "levels": self._hold(self._levels),
            "kind_count": count,
            "stimulus": stimulus.ctypes.data,
            "stimulus_size": stimulus.itemsize,
        }

    def _sampling(self, grid: Grid, job: Job) -> dict[str, int]:
        packing = self._columns.packing
        if job.probes is None:
            probes = np.arange(packing.positions if job.record else 0)
            self.probed = packing.numbers if grid.mask else probes
        else:
            cells = np.asarray(job.probes, np.int64)
            if len(cells) and not 0 <= cells.min() <= cells.max() < grid.cells:
                raise ValueError("A probe is outside the grid.")
            positions = packing.positions_of(cells)
            probes, self.probed = positions[positions >= 0], np.flatnonzero(positions >= 0)
        if job.samples and not 0 <= job.samples[0] <= job.samples[-1] <= job.steps:
            raise ValueError("A sample is outside the job.")
        for port in job.record:
            dtype = self._columns.at(port).dtype
            self.samples[port] = np.zeros((len(job.samples), len(probes)), dtype)
        taps = []
        for port in sorted(self.samples, key=lambda port: port.kind is not Kind.STATE):
            arrays = (self._columns.at(port, 0), self._columns.at(port, 1), self.samples[port])
            taps.append([*(array.ctypes.data for array in arrays), arrays[0].itemsize])
        places = np.argsort(probes, kind="stable")
        return {
            "sample_start": job.samples.start,
            "sample_stop": job.samples.stop,
            "sample_stride": abs(job.samples.step),
            "taps": self._words(taps),
            "state_taps": sum(port.kind is Kind.STATE for port in self.samples),
            "tap_count": len(taps),
            "probe_cells": self._words(probes[places]),
            "probe_places": self._words(places),
            "probe_count": len(probes),
        }
