"""The float64 reference: a step on real numbers, compiled, with a diffusion stencil of its own.

It shares no stencil code with the hardware's kernel, so that each checks the other.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from dfc.cardiac.jobs.interface import Job, Pacing, Values
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.sim.engines.compiled.cells import StepCells
from dfc.cardiac.sim.engines.compiled.program import StepProgram, make_program
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import bands, sizes
from dfc.ir import BOOL, Graph
from dfc.sim.jit.code import Value
from dfc.sim.jit.float64 import for_float64
from dfc.sim.jit.machine import Stored, vector_bits
from dfc.sim.jit.reals import RealWriter, cost
from dfc.util.lazy_mapping import LazyMapping

INSIDE = "inside"  # 1 for a cell in the mask
INVERSE_VOLUME = "inverse volume"  # 1 for a whole cell, doubled for each boundary that it lies on
SMALL_COST = 500  # so small a step works on several registers at once, to hide their latency


def _boundary_label(axis: int) -> str:
    """The column with -1 for a cell at the start of an axis, 1 at its end, and 0 between."""
    return f"boundary {axis}"


def _conductance_label(shift: int) -> str:
    """The column of conductances to the cell `shift` further on, in the unit of the coupling.

    A step in a large medium is bound by memory, so a pair of cells shares one entry.
    """
    return f"conductance {shift}"


class Reference(CompiledEngine):
    """The engine for a step on real numbers, which is a block of `STEP_OPS`.

    It rewrites the step for speed, unless it must do each operation `as_written`.
    """

    def __init__(
        self, step_graph: Graph, grid: Grid, voltage: str | None, *, as_written: bool = False
    ) -> None:
        states = tuple(port for port in Signature.of(step_graph).results if port.kind is Kind.NEXT)
        self._graph = step_graph if as_written else for_float64(step_graph, states)
        self._signature = Signature.of(self._graph, voltage)
        self.grid, self.formats = grid, self._signature.formats
        self.geometry, self._shifts = _geometry(grid)
        self.inside = INSIDE if grid.mask else None
        self._programs: dict[frozenset[Port], StepProgram] = {}

    def program(self, job: Job) -> StepProgram:
        """The code that computes only the outputs that the job records."""
        outputs = frozenset(port for port in job.record if port.kind is Kind.OUTPUT)
        if outputs not in self._programs:
            work = cost(self._graph)
            registers = 2 if self.grid.medium else 4  # a medium's stencil needs many for itself
            widest = vector_bits() // 64 * (registers if work < SMALL_COST else 1)
            lanes = min(widest, 1 << (self.grid.cells - 1).bit_length())
            write = partial(self.write_step, outputs)
            self._programs[outputs] = make_program(write, lanes, work, self.inside)
        return self._programs[outputs]

    def to_stored(self, port: Port, values: Values) -> Stored:
        return np.asarray(values, np.float64)

    def from_stored(self, port: Port, stored: Stored) -> Values:
        return stored.astype(np.uint64) if self.formats[port] == BOOL else stored

    def is_finite(self, port: Port, stored: Stored) -> bool:
        return bool(np.isfinite(stored).all())

    def stimulus_levels(self, pacing: Pacing, grid: Grid) -> Stored:
        total = np.zeros((len(pacing.ends), grid.cells))
        for index, region in enumerate(pacing.regions):
            total[:, region.cells(grid)] += pacing.levels[:, index, None]
        return total

    def write_step(self, outputs: frozenset[Port], cells: StepCells) -> None:
        ports = defaultdict(list)
        for port, result in self._signature.results.items():
            if port in outputs or port.kind is Kind.NEXT:
                ports[result.value].append(port)
        writer = RealWriter(cells.code, cells.lanes, partial(self._argument, cells))
        states = {}
        for index, value in writer.write(self._graph, set(ports)):
            real = value.convert("uitofp", "double") if self._graph[index].format == BOOL else value
            for port in ports[index]:
                if port in outputs:
                    cells.store(port, self._masked(cells, real, real.like(0)))
                else:
                    state = Port.state(port.name)
                    states[state] = self._masked(cells, real, cells.load(state, "double"))
        for state, value in states.items():
            cells.store(state, value)

    def _argument(self, cells: StepCells, label: str) -> Value:
        port = Port(label)
        if port.kind is Kind.INPUT:
            return cells.load_shared(port, "double")
        if port.kind is not Kind.COUPLING:
            return cells.load(port, "double")
        (state,) = (
            field.state.port
            for field in self._signature.fields
            if any(coupling.port == port for coupling in field.couplings.values())
        )
        if self.grid.medium:
            return self._flux(cells, state)
        return self._second_difference(cells, state, port.axis)

    def _second_difference(self, cells: StepCells, state: Port, axis: int) -> Value:
        """The three-point stencil. A ghost cell mirrors the grid, which is a Neumann boundary."""
        here, stride = cells.load(state, "double"), self.grid.stride(axis)

        def neighbour(shift: int) -> Value:
            return self._masked(cells, cells.load(state, "double", shift), here, shift)

        before, after = neighbour(-stride), neighbour(stride)
        past_start, past_end = after, before
        if axis in self.grid.periodic:
            length = stride * (self.grid.shape[axis] - 1)
            past_start, past_end = neighbour(length), neighbour(-length)
        end = cells.load(_boundary_label(axis), "i8")
        sides = before.replaced(end < 0, past_start) + after.replaced(end > 0, past_end)
        return sides - (here + here)

    def _flux(self, cells: StepCells, state: Port) -> Value:
        """The finite-volume stencil of an uneven medium: the net flux into a cell, by volume."""
        here = cells.load(state, "double")
        total = here.like(0)
        for shift in sorted(self._shifts + [-shift for shift in self._shifts]):
            conductance = cells.load(_conductance_label(abs(shift)), "double", min(shift, 0))
            total += conductance * (cells.load(state, "double", shift) - here)
        return total * cells.load(INVERSE_VOLUME, "i8").convert("uitofp", "double")

    def _masked(self, cells: StepCells, value: Value, otherwise: Value, shift: int = 0) -> Value:
        """`value` where the cell `shift` further on is inside the mask, and else `otherwise`."""
        if not self.grid.mask:
            return value
        return cells.load(INSIDE, "i8", shift).differs(0).choose(value, otherwise)


def _geometry(grid: Grid) -> tuple[Mapping[str, Stored], list[int]]:
    """The columns that the stencil reads, and the shifts to a medium's later neighbours."""
    columns: dict[str, Stored] = {INSIDE: grid.mask.cells(grid).view(np.uint8)} if grid.mask else {}
    if not grid.medium:
        return columns | {_boundary_label(axis): _boundaries(grid, axis) for axis in grid.axes}, []
    ((_, unit),) = grid.weights
    columns[INVERSE_VOLUME] = (1 / sizes(grid)).astype(np.uint8)
    links = bands(grid)
    shifts = {_conductance_label(shift): shift for shift in links}
    return columns | LazyMapping(shifts, lambda label: links[shifts[label]] / unit), [*links]


def _boundaries(grid: Grid, axis: int) -> Stored:
    ends = np.zeros(grid.shape, np.int8)
    along = np.moveaxis(ends, axis, 0)
    along[0], along[-1] = -1, 1
    return ends.ravel().view(np.uint8)
