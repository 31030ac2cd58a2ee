"""Runs a tissue bit for bit, by compiling its sweep to SIMD code with one cell in each lane."""

from functools import cache, cached_property, partial

import numpy as np

from dfc.arith.lower import lower_plainly
from dfc.cardiac.jobs.interface import Job, Pacing, Values
from dfc.cardiac.kernel.geometry_parameters import INSIDE
from dfc.cardiac.kernel.sweep import WALLS, WALLS_FORMAT, cell_of, make_sweep, stimulus_field, walls
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.sim.encoding import not_finite
from dfc.cardiac.sim.engines.compiled.cells import StepCells
from dfc.cardiac.sim.engines.compiled.program import StepProgram, make_program
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Affine, Builder, Float, Graph, Level, compiler_pass
from dfc.sim.jit.machine import Stored, vector_bits
from dfc.sim.native.blocks import BlockCaller, NodeWriter, cost
from dfc.sim.native.floats import isolate_float_operators
from dfc.sim.native.integers import Integer, from_storage, stored_element, to_storage

SMALL_COST = 800  # so small a sweep works on several registers at once, to hide their latency


class NativeTissue(CompiledEngine):
    """The native engine for a Kernel-level sweep, as `make_sweep` gives it."""

    def __init__(self, sweep: Graph, grid: Grid) -> None:
        self.grid, self.formats = grid, Signature.of(cell_of(sweep)).formats
        self.geometry = {WALLS: to_storage(walls(grid), WALLS_FORMAT)} if grid.weights else {}
        self.inside = INSIDE if grid.mask else None
        self._bits = lower_plainly(isolate_float_operators(_offsets_at_inputs(sweep)))

    @staticmethod
    def of_cell(cell: Graph, grid: Grid, voltage: str | None) -> "NativeTissue":
        """The engine for a cell block whose functions are expanded."""
        return NativeTissue(make_sweep(cell, grid, voltage), grid)

    def program(self, job: Job) -> StepProgram:
        return self._program

    def write_step(self, outputs: frozenset[Port], cells: StepCells) -> None:
        _write_sweep(self._bits, cells)

    @cached_property
    def _program(self) -> StepProgram:
        """Compiled on first use, since a run on a GPU needs none."""
        work = cost(self._bits)
        calls = (node for part in self._bits.blocks() for _, node in part.find("call"))
        registers = 4 if any("function" in call.attrs for call in calls) else 2
        registers //= 2 if self.grid.medium else 1  # a medium's stencil needs many for itself
        widest = vector_bits() // 32 * (registers if work < SMALL_COST else 1)
        lanes = min(widest, 1 << (self.grid.cells - 1).bit_length())
        return make_program(partial(self.write_step, frozenset()), lanes, work, self.inside)

    def to_stored(self, port: Port, values: Values) -> Stored:
        return to_storage(values, self.formats[port])

    def from_stored(self, port: Port, stored: Stored) -> Values:
        return from_storage(stored, self.formats[port])

    def is_finite(self, port: Port, stored: Stored) -> bool:
        format = self.formats[port]
        if not isinstance(format, Float):
            return True
        patterns = stored if format.width <= 64 else from_storage(stored, format)
        return not not_finite(patterns, format).any()

    def stimulus_levels(self, pacing: Pacing, grid: Grid) -> Stored:
        format = self.formats[Port.stimulus()]
        rows = [tuple(levels) for levels in pacing.levels.tolist()]
        examples = {levels: row for row, levels in enumerate(rows)}  # a train repeats a few rows
        summed = {key: stimulus_field(pacing, row, grid, format) for key, row in examples.items()}
        return to_storage(np.array([summed[levels] for levels in rows]), format)


@compiler_pass(Level.EXPANDED)
def _offsets_at_inputs(sweep: Graph) -> Graph:
    """Moves a sweep's stream offsets to its inputs, where an offset is only another address.

    The offset of a computed value becomes the same computation on offset operands. The two differ
    only beyond the ends of the stream, where a sweep uses no value.
    """
    b = Builder(sweep.name)

    @cache
    def value(index: int, by: int) -> int:
        node = sweep[index]
        if node.op == "offset":
            return value(node.args[0], by + node["by"].at({}))
        if by and node.op == "pick" and sweep[node.args[0]].op == "input":
            return b.add("offset", [value(index, 0)], node.format, by=Affine(by))
        if by and not node.args:
            return value(index, 0)
        return b.copy(node, [value(arg, by) for arg in node.args])

    for index in range(len(sweep.nodes)):
        value(index, 0)
    return b.finish()


def _write_sweep(graph: Graph, cells: StepCells) -> None:
    """Writes the code of one step, with a load for each input and a store for each output."""

    def load(source: int, shift: int) -> Integer:
        label, (format,) = graph[source]["label"], graph[source]["formats"]
        column = label if label == WALLS else Port(label)
        return Integer.of(cells.load(column, stored_element(format), shift), format)

    writer = NodeWriter(BlockCaller(graph, cells.lanes), cells.code, cells.lanes, graph)
    for index, node in enumerate(graph.nodes):
        if node.op == "input":
            writer.fields[index] = [load(index, 0)]
        elif node.op == "offset":
            writer.values[index] = load(graph[node.args[0]].args[0], node["by"].at({}))
        elif node.op == "scalar":
            shared = cells.load_shared(Port(node["label"]), stored_element(node.format))
            writer.values[index] = Integer.of(shared, node.format)
        elif node.op not in ("output", "status"):
            writer.write(index)
    for _, node in graph.find("output", "status"):
        port, result = Port(node["label"]), writer.values[node.args[1]]
        if port.kind is Kind.OVERFLOW:
            cells.flags[port.name] = result.lanes(1)
        else:
            column = Port.state(port.name) if port.kind is Kind.NEXT else port
            cells.store(column, result.stored(graph[node.args[1]].format))
