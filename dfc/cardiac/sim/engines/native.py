"""Runs a tissue bit for bit, by compiling its sweep with a vector of cells for each tick."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dfc.arith.lower import lower_plainly
from dfc.cardiac.jobs.job import Job, Outcome, Pacing, Values
from dfc.cardiac.kernel.sweep import WALLS, WALLS_FORMAT, stimulus_field, walls
from dfc.cardiac.model.step import INPUT, NEXT, OVERFLOW, PARAMETER, STATE, STIMULUS
from dfc.cardiac.sim.engines.compiled.program import Cells, make_program
from dfc.cardiac.sim.engines.compiled.runner import run_job
from dfc.cardiac.sim.engines.native_offsets import offsets_at_inputs
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.surroundings import INSIDE
from dfc.ir import REAL, Format, Graph
from dfc.ir.values import decode
from dfc.sim.jit.machine import vector_bits
from dfc.sim.native.blocks import Library, Writer, cost
from dfc.sim.native.integers import Integer, from_storage, stored_element, to_storage

SMALL_COST = 500  # so small a sweep works on two registers at once, to hide their latency


class NativeTissue:
    """A `TissueEngine` for a Kernel-level sweep, as `make_sweep` gives it."""

    def __init__(self, sweep: Graph, grid: Grid) -> None:
        self._grid, self._formats = grid, _port_formats(sweep)
        self._fields = {WALLS: to_storage(walls(grid), WALLS_FORMAT)} if grid.weights else {}
        bits = lower_plainly(offsets_at_inputs(sweep))
        widest = vector_bits() // 32 * (2 if cost(bits) < SMALL_COST else 1)
        lanes = min(widest, 1 << (grid.cells - 1).bit_length())
        write, inside = partial(_write_sweep, bits), INSIDE if grid.mask else None
        self._program = make_program(write, lanes, cost(bits), inside)

    @property
    def formats(self) -> Mapping[str, Format]:
        return self._formats

    def run(self, job: Job) -> Outcome:
        stored = replace(
            job,
            state=self._stored(STATE, job.state),
            inputs=self._stored(INPUT, job.inputs),
            parameters=self._stored(PARAMETER, job.parameters),
        )
        formats = self._formats
        held = formats[job.compressor.label] if job.compressor else REAL
        voltage = held, lambda values: decode(from_storage(values, held), held)
        outcome = run_job(self._program, self._grid, stored, self._fields, self._levels, voltage)
        return Outcome(
            {name: from_storage(x, formats[STATE + name]) for name, x in outcome.state.items()},
            {label: from_storage(x, formats[label]) for label, x in outcome.samples.items()},
            outcome.overflows,
        )

    def _stored(self, prefix: str, arrays: Mapping[str, Values]) -> dict[str, Values]:
        return {name: to_storage(x, self._formats[prefix + name]) for name, x in arrays.items()}

    def _levels(self, pacing: Pacing, grid: Grid) -> Values:
        format = self._formats[STIMULUS]
        rows = [tuple(levels) for levels in pacing.levels.tolist()]
        examples = {levels: row for row, levels in enumerate(rows)}  # a train repeats a few rows
        fields = {key: stimulus_field(pacing, row, grid, format) for key, row in examples.items()}
        return to_storage(np.array([fields[levels] for levels in rows]), format)


def _port_formats(sweep: Graph) -> dict[str, Format]:
    formats = {node["label"]: node["formats"][0] for _, node in sweep.find("input")}
    formats |= {node["label"]: node.format for _, node in sweep.find("scalar")}
    formats |= {n["label"]: sweep[n.args[1]].format for _, n in sweep.find("output", "status")}
    formats.pop(WALLS, None)
    return formats


def _write_sweep(graph: Graph, cells: Cells) -> None:
    def load(source: int, shift: int) -> Integer:
        label, (format,) = graph[source]["label"], graph[source]["formats"]
        return Integer.of(cells.load(label, stored_element(format), shift), format)

    writer = Writer(Library(graph, cells.lanes), cells.code, cells.lanes, graph)
    for index, node in enumerate(graph.nodes):
        if node.op == "input":
            writer.fields[index] = [load(index, 0)]
        elif node.op == "offset":
            writer.values[index] = load(graph[node.args[0]].args[0], node["by"].at({}))
        elif node.op == "scalar":
            shared = cells.load_shared(node["label"], stored_element(node.format))
            writer.values[index] = Integer.of(shared, node.format)
        elif node.op not in ("output", "status"):
            writer.write(index)
    for _, node in graph.find("output", "status"):
        label, result = node["label"], writer.values[node.args[1]]
        if node.op == "status":
            cells.flags[label.removeprefix(OVERFLOW)] = result.lanes(1)
        else:
            column = STATE + label.removeprefix(NEXT) if label.startswith(NEXT) else label
            cells.store(column, result.stored(graph[node.args[1]].format))
