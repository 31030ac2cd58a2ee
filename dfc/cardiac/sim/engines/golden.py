"""Runs a tissue on the golden model, which interprets the sweep kernel once for each step."""

from collections import defaultdict

import numpy as np

from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.jobs.interface import Job, Outcome, States
from dfc.cardiac.kernel.sweep import WALLS, cell_of, stimulus_field, walls
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.sim.engines.stateless import StatelessEngine
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.ir.values import Patterns, decode, pattern_dtype
from dfc.sim import golden


class GoldenTissue(StatelessEngine):
    """The golden model of a sweep, as `make_sweep` gives it. It defines a design's bits."""

    sees_every_step = True

    def __init__(self, sweep: Graph, grid: Grid) -> None:
        self._sweep, self._grid = sweep, grid
        self._signature = Signature.of(cell_of(sweep))
        self.formats = self._signature.formats

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        grid, stimulus = self._grid, Port.stimulus()
        tokens = self._constants(job) | {Port.state(name): x for name, x in states.items()}
        probes = np.arange(grid.cells) if job.probes is None else job.probes
        samples: dict[Port, Patterns] = {
            port: np.zeros((len(job.samples), len(probes)), pattern_dtype(self.formats[port]))
            for port in job.record
        }
        raised: set[str] = set()
        row = -1
        for step in range(job.steps + (job.steps in job.samples)):
            if stimulus in self.formats and (row < 0 or step >= job.pacing.ends[row]):
                row = int(np.searchsorted(job.pacing.ends, step, side="right"))
                tokens[stimulus] = stimulus_field(job.pacing, row, grid, self.formats[stimulus])
            if step < job.steps or not tokens.keys() >= samples.keys():
                outputs = self._sweep_over(tokens, job, step, grid.cells)
            if step in job.samples:
                for port, recorded in samples.items():
                    values = tokens[port] if port in tokens else outputs.streams[port][0]
                    recorded[job.samples.index(step)] = values[probes]
            if step < job.steps:
                after = {Port.state(name): outputs.streams[Port.next(name)][0] for name in states}
                if job.compressor and not job.compressor.skip(1):
                    port = job.compressor.port
                    self._compress(job.compressor, tokens[port], after[port])
                tokens.update(after.items())
                raised |= _raised(outputs)
        return Kind.STATE.by_name(tokens), Outcome(samples, self._in_order(raised))

    def follow(self, states: States, job: Job, guide: Outcome) -> tuple[States, Outcome]:
        """Does a job that samples everything on every step, guided by another engine's outcome.

        NumPy is slow on a few cells at a time. But the guide has the states before every step, so
        all steps can be taken in one sweep. Up to and including the first value on which the two
        engines differ, the outcome is exactly that of `run`. This makes cosimulation quick.
        """
        grid, shape = self._grid, (job.steps + 1, self._grid.cells)
        tokens = {label: np.broadcast_to(x, shape) for label, x in self._constants(job).items()}
        samples = {port: np.zeros_like(guide.samples[port]) for port in job.record}
        for port, values in Kind.STATE.by_port(states).items():
            tokens[port] = np.vstack([values, guide.samples[port][1:]])
            samples[port][0] = values
        if format := self.formats.get(Port.stimulus()):
            rows = np.searchsorted(job.pacing.ends, np.arange(job.steps + 1), side="right")
            levels = {row: stimulus_field(job.pacing, row, grid, format) for row in np.unique(rows)}
            tokens[Port.stimulus()] = np.array([levels[row] for row in rows])

        raised: set[str] = set()
        for steps in _steps_by_inputs(job):
            chosen = {label: values[steps].ravel() for label, values in tokens.items()}
            outputs = self._sweep_over(chosen, job, steps[0], len(steps) * grid.cells)
            for label, (values,) in outputs.streams.items():
                port, by_step = Port(label), values.reshape(-1, grid.cells)
                if port.kind is Kind.OUTPUT and port in samples:
                    samples[port][steps] = by_step
                elif port.kind is Kind.NEXT and steps[0] < job.steps:
                    samples[Port.state(port.name)][1:][steps] = by_step
            if steps[0] < job.steps:
                raised |= _raised(outputs)
        last = {name: samples[Port.state(name)][-1] for name in states}
        return last, Outcome(samples, self._in_order(raised))

    def _constants(self, job: Job) -> dict[str, Patterns]:
        """The tokens, one for each cell, that are the same on every step."""
        cells, parameters = self._grid.cells, Kind.PARAMETER.by_port(job.parameters)
        tokens: dict[str, Patterns] = {x: np.broadcast_to(y, cells) for x, y in parameters.items()}
        return tokens | ({WALLS: walls(self._grid)} if self._grid.weights else {})

    def _sweep_over(
        self, tokens: dict[str, Patterns], job: Job, step: int, ticks: int
    ) -> KernelOutputs:
        streams = {label: [values] for label, values in tokens.items()}
        scalars = {Port.input(name).label: int(values[step]) for name, values in job.inputs.items()}
        return golden.run(self._sweep, KernelInputs(streams, scalars, ticks=ticks))

    def _in_order(self, raised: set[str]) -> tuple[str, ...]:
        return tuple(name for name in self._signature.overflows if name in raised)

    def _compress(self, compressor: Compressor, before: Patterns, after: Patterns) -> None:
        format = self.formats[compressor.port]
        if not compressor.started:
            compressor.start(decode(before, format))
        compressor.step(decode(after, format))


def _raised(outputs: KernelOutputs) -> set[str]:
    """The variables whose overflow flag is set."""
    return {name for name, flag in Kind.OVERFLOW.by_name(outputs.status).items() if flag}


def _steps_by_inputs(job: Job) -> list[list[int]]:
    """The steps, grouped by their inputs. The last sample is not a step, and is a group alone."""
    groups = defaultdict(list)
    for step in range(job.steps):
        groups[tuple(values[step] for values in job.inputs.values())].append(step)
    return [*groups.values(), [job.steps]]
