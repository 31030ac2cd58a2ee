"""The sweep: one step of every cell, as a feed-forward piece of a kernel.

Hardware closes the loop round it with a store (`store.py`). Software engines run it one pipe wide,
once for each step, and keep the states in arrays.
"""

from collections.abc import Mapping

import numpy as np

from dfc.cardiac.jobs.job import Pacing
from dfc.cardiac.kernel.stencil import Axis, net_current, second_difference
from dfc.cardiac.model.step import COUPLING, INPUT, OVERFLOW, PARAMETER, STATE, STIMULUS
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.surroundings import INSIDE, directions_in, surrounded
from dfc.ir import Format, Graph, Raw
from dfc.ir.values import Patterns, pattern_dtype
from dfc.lang.stream.kernel import Kernel
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.vectors import Vector
from dfc.sim import golden

WALLS = "walls"
WALLS_FORMAT = Raw(6)  # for each axis: whether the cell is its first, and whether its last


def port_formats(block: Graph, op: str, prefix: str = "") -> dict[str, Format]:
    """The formats of a step's or cell's arguments or results, by whole label."""
    return {prefix + name: block[i].format for name, i in block.labelled(op, prefix).items()}


def sweep(
    k: Scope,
    cell: Graph,
    voltage: str | None,
    arguments: Mapping[str, Vector],
    axes: Mapping[int, Axis],
) -> dict[str, Vector]:
    """The cell's results in each pipe, given all its arguments but the couplings."""
    given = dict(arguments)
    links = {direction: given[label] for label, direction in directions_in(given).items()}
    for label, format in port_formats(cell, "arg", COUPLING).items():
        voltages, axis = given[f"{STATE}{voltage}"], axes[int(label.removeprefix(COUPLING))]
        if links:
            given[label] = net_current(k, voltages, links, axes, format)
        else:
            given[label] = second_difference(voltages, given.get(INSIDE), axis, format)
    pipes = [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
    results = [k.call(cell, pipe) for pipe in pipes]
    return {label: Vector(result[label] for result in results) for label in results[0]}


def make_sweep(cell: Graph, grid: Grid, voltage: str | None) -> Graph:
    """The sweep as a kernel of its own, with one tick for each cell."""
    cell = surrounded(cell, grid, voltage)

    def one_step(k: Scope) -> None:
        arguments = {}
        for label, format in port_formats(cell, "arg").items():
            if label.startswith(INPUT):
                arguments[label] = Vector([k.scalar(label, format)])
            elif label.startswith((STATE, PARAMETER)) or label == STIMULUS:
                arguments[label] = Vector([k.input(label, format)])
        axes = {}
        if grid.weights:
            ends = k.input(WALLS, WALLS_FORMAT)
            for axis in grid.axes:
                stride, first, last = grid.stride(axis), ends[2 * axis], ends[2 * axis + 1]
                axes[axis] = Axis(stride, [first], [last], stride * grid.wrap(axis))
        for label, result in sweep(k, cell, voltage, arguments, axes).items():
            if label.startswith(OVERFLOW):
                k.scalar_output(label, result[0], sticky=True)
            else:
                k.output(label, result[0])

    return Kernel(one_step, "sweep").trace()


def cell_of(sweep: Graph) -> Graph:
    return next(sweep.find("call"))[1]["block"]


def walls(grid: Grid) -> Patterns:
    """The tokens of the sweep's `walls` input."""
    ends = np.zeros(grid.shape, np.uint64)
    for axis in range(len(grid.shape)):
        along = np.moveaxis(ends, axis, 0)
        along[0] |= np.uint64(1 << 2 * axis)
        along[-1] |= np.uint64(2 << 2 * axis)
    return ends.ravel()


def stimulus_field(pacing: Pacing, row: int, grid: Grid, format: Format) -> Patterns:
    """The tokens of the sweep's `stimulus` input, while one row of the pacing holds."""
    field: Patterns = np.zeros(grid.cells, pattern_dtype(format))
    for region, level in zip(pacing.regions, pacing.levels[row], strict=True):
        if level:
            inside = region.cells(grid)
            if not field[inside].any():
                field[inside] = level
                continue
            operands = [field[inside], np.full(np.count_nonzero(inside), level, field.dtype)]
            field[inside] = golden.apply("add", operands, [format, format], format)
    return field
