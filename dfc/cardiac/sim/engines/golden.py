"""The software engines for a tissue: each runs the sweep once a step."""

from collections.abc import Mapping

import numpy as np

from dfc.cardiac.jobs.compression import Compressor
from dfc.cardiac.jobs.job import Job, Outcome, TissueEngine
from dfc.cardiac.kernel.sweep import WALLS, cell_of, make_sweep, port_formats, stimulus_field, walls
from dfc.cardiac.model.step import INPUT, NEXT, OVERFLOW, PARAMETER, STATE, STIMULUS
from dfc.cardiac.sim.engines.golden_replay import follow
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Format, Graph
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import Patterns, decode, pattern_dtype
from dfc.sim import golden


def tissue_engine(
    cell: Graph, grid: Grid, voltage: str | None, engine: str = "native"
) -> TissueEngine:
    return sweep_engine(make_sweep(cell, grid, voltage), grid, engine)


def sweep_engine(sweep: Graph, grid: Grid, engine: str) -> TissueEngine:
    if engine == "golden":
        return GoldenTissue(sweep, grid)
    from dfc.cardiac.sim.engines.native import NativeTissue

    return NativeTissue(sweep, grid)


class GoldenTissue:
    def __init__(self, sweep: Graph, grid: Grid) -> None:
        self._sweep, self._grid = sweep, grid
        cell = cell_of(sweep)
        self.formats: Mapping[str, Format] = port_formats(cell, "arg") | port_formats(cell, "ret")

    def follow(self, job: Job, guide: Outcome) -> Outcome:
        return follow(self._sweep, self._grid, job, guide)

    def run(self, job: Job) -> Outcome:
        grid = self._grid
        streams = {STATE + name: [values] for name, values in job.state.items()}
        for name, values in job.parameters.items():
            streams[PARAMETER + name] = [np.broadcast_to(values, grid.cells)]
        if grid.weights:
            streams[WALLS] = [walls(grid)]
        probes = np.arange(grid.cells) if job.probes is None else job.probes
        samples: dict[str, Patterns] = {
            label: np.zeros((len(job.samples), len(probes)), pattern_dtype(self.formats[label]))
            for label in job.record
        }
        raised: set[str] = set()
        row = -1
        for step in range(job.steps + (job.steps in job.samples)):
            if STIMULUS in self.formats and (row < 0 or step >= job.pacing.ends[row]):
                row = int(np.searchsorted(job.pacing.ends, step, side="right"))
                streams[STIMULUS] = [stimulus_field(job.pacing, row, grid, self.formats[STIMULUS])]
            inputs = {INPUT + name: int(values[step]) for name, values in job.inputs.items()}
            if step < job.steps or not streams.keys() >= samples.keys():
                outputs = golden.run(self._sweep, KernelInputs(streams, inputs, ticks=grid.cells))
            if step in job.samples:
                for label, recorded in samples.items():
                    (tokens,) = (streams if label in streams else outputs.streams)[label]
                    recorded[job.samples.index(step)] = tokens[probes]
            if step < job.steps:
                after = {STATE + name: [*outputs.streams[NEXT + name]] for name in job.state}
                if job.compressor and not job.compressor.skip(1):
                    label = job.compressor.label
                    self._compress(job.compressor, streams[label][0], after[label][0])
                streams |= after
                raised |= {label for label, flag in outputs.status.items() if flag}
        flags = self._sweep.labelled("status", OVERFLOW)
        return Outcome(
            {name: streams[STATE + name][0] for name in job.state},
            samples,
            tuple(name for name in flags if OVERFLOW + name in raised),
        )

    def _compress(self, compressor: Compressor, before: Patterns, after: Patterns) -> None:
        format = self.formats[compressor.label]
        if not compressor.started:
            compressor.start(decode(before, format))
        compressor.step(decode(after, format))
