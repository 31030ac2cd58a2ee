"""The float64 engine: a step on real numbers, compiled, with an array stencil of its own."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dfc.cardiac.jobs.job import Job, Outcome, Pacing, Values
from dfc.cardiac.model.step import COUPLING, INPUT, NEXT, OUTPUT, STATE
from dfc.cardiac.sim.engines.compiled.program import Cells, Program, make_program
from dfc.cardiac.sim.engines.compiled.runner import run_job
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import bands, sizes
from dfc.ir import BOOL, Format, Graph
from dfc.sim.jit.code import Value
from dfc.sim.jit.machine import vector_bits
from dfc.sim.jit.reals import RealWriter, cost

ENDS = "ends:"  # + axis: -1 for a cell at the start of that axis, 1 at its end, else 0
INSIDE = "inside"  # 1 for a cell in the mask
# A step in a large medium waits for memory, so each pair of cells has one conductance for both.
LINK = "link:"  # + shift: to the cell so much further on, in the unit of the medium's coupling
SMALLNESS = "smallness"  # how many times a whole cell holds this one: 2 for each wall it lies on
SMALL_COST = 500  # so small a step works on four registers at once, to hide their latency


class Reference:
    """A `TissueEngine` for a block of `STEP_OPS`."""

    def __init__(self, step_graph: Graph, grid: Grid, voltage: str | None) -> None:
        self._graph, self._grid, self._voltage = step_graph, grid, voltage
        self._formats = {node["label"]: node.format for _, node in step_graph.find("arg", "ret")}
        self._fields = _fields(grid)
        self._programs: dict[frozenset[str], Program] = {}

    @property
    def formats(self) -> Mapping[str, Format]:
        return self._formats

    def run(self, job: Job) -> Outcome:
        job = replace(
            job, state=_real(job.state), inputs=_real(job.inputs), parameters=_real(job.parameters)
        )
        outcome = run_job(self._program(job), self._grid, job, self._fields, _levels)
        samples = {
            label: values.astype(np.uint64) if self._formats[label] == BOOL else values
            for label, values in outcome.samples.items()
        }
        lost = (name for name, values in outcome.state.items() if not np.isfinite(values).all())
        return Outcome(outcome.state, samples, tuple(lost))

    def _program(self, job: Job) -> Program:
        """The code that computes only the outputs that the job records."""
        outputs = frozenset(label for label in job.record if label.startswith(OUTPUT))
        if outputs not in self._programs:
            work = cost(self._graph)
            widest = vector_bits() // 64 * (4 if work < SMALL_COST else 1)
            lanes = min(widest, 1 << (self._grid.cells - 1).bit_length())
            write, inside = partial(self._write_step, outputs), INSIDE if self._grid.mask else None
            self._programs[outputs] = make_program(write, lanes, work, inside)
        return self._programs[outputs]

    def _write_step(self, outputs: frozenset[str], cells: Cells) -> None:
        labels = defaultdict(list)
        for _, node in self._graph.find("ret"):
            if node["label"] in outputs or node["label"].startswith(NEXT):
                labels[node.args[0]].append(node["label"])
        writer = RealWriter(cells.code, cells.lanes, partial(self._argument, cells))
        states = {}
        for index, value in writer.write(self._graph, set(labels)):
            real = value.convert("uitofp", "double") if self._graph[index].format == BOOL else value
            for label in labels[index]:
                if label in outputs:
                    cells.store(label, self._masked(cells, real, real.like(0)))
                else:
                    state = STATE + label.removeprefix(NEXT)
                    states[state] = self._masked(cells, real, cells.load(state, "double"))
        for label, value in states.items():
            cells.store(label, value)

    def _argument(self, cells: Cells, label: str) -> Value:
        if label.startswith(INPUT):
            return cells.load_shared(label, "double")
        if not label.startswith(COUPLING):
            return cells.load(label, "double")
        if self._grid.medium:
            return self._current(cells)
        return self._second_difference(cells, int(label.removeprefix(COUPLING)))

    def _second_difference(self, cells: Cells, axis: int) -> Value:
        here, stride = self._voltage_at(cells, 0), self._grid.stride(axis)

        def seen(shift: int) -> Value:
            return self._masked(cells, self._voltage_at(cells, shift), here, shift)

        before, after = seen(-stride), seen(stride)
        past_start, past_end = after, before
        if axis in self._grid.periodic:
            length = stride * (self._grid.shape[axis] - 1)
            past_start, past_end = seen(length), seen(-length)
        end = cells.load(f"{ENDS}{axis}", "i8")
        sides = before.replaced(end < 0, past_start) + after.replaced(end > 0, past_end)
        return sides - (here + here)

    def _current(self, cells: Cells) -> Value:
        here = self._voltage_at(cells, 0)
        ahead = [int(label.removeprefix(LINK)) for label in self._fields if label.startswith(LINK)]
        total = here.like(0)
        for shift in sorted(ahead + [-shift for shift in ahead]):
            link = cells.load(f"{LINK}{abs(shift)}", "double", min(shift, 0))
            total += link * (self._voltage_at(cells, shift) - here)
        return total * cells.load(SMALLNESS, "i8").convert("uitofp", "double")

    def _voltage_at(self, cells: Cells, shift: int) -> Value:
        return cells.load(f"{STATE}{self._voltage}", "double", shift)

    def _masked(self, cells: Cells, value: Value, otherwise: Value, shift: int = 0) -> Value:
        """The value where the cell `shift` further on is tissue."""
        if not self._grid.mask:
            return value
        return cells.load(INSIDE, "i8", shift).differs(0).choose(value, otherwise)


def _real(arrays: Mapping[str, Values]) -> dict[str, Values]:
    return {name: np.asarray(values, np.float64) for name, values in arrays.items()}


def _fields(grid: Grid) -> dict[str, Values]:
    """What the stencil needs to know of each cell."""
    fields = {INSIDE: grid.mask.cells(grid).view(np.uint8)} if grid.mask else {}
    if not grid.medium:
        return fields | {f"{ENDS}{axis}": _ends(grid, axis) for axis in grid.axes}
    ((_, unit),) = grid.weights
    fields[SMALLNESS] = (1 / sizes(grid)).astype(np.uint8)
    return fields | {f"{LINK}{shift}": links / unit for shift, links in bands(grid).items()}


def _ends(grid: Grid, axis: int) -> Values:
    ends = np.zeros(grid.shape, np.int8)
    along = np.moveaxis(ends, axis, 0)
    along[0], along[-1] = -1, 1
    return ends.ravel().view(np.uint8)


def _levels(pacing: Pacing, grid: Grid) -> Values:
    total = np.zeros((len(pacing.ends), grid.cells))
    for index, region in enumerate(pacing.regions):
        total[:, region.cells(grid)] += pacing.levels[:, index, None]
    return total
