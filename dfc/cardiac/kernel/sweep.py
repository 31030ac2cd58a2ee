"""The sweep: one time step of every cell, as a feed-forward piece of a kernel.

Hardware closes the loop round it (`on_chip.py`, `external_memory.py`). Software engines run it one
pipe wide, once for each step, and keep the states in arrays.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from dfc.cardiac.jobs.interface import Pacing
from dfc.cardiac.kernel.geometry_parameters import INSIDE, directions_in, with_geometry
from dfc.cardiac.kernel.stencil import StencilAxis, net_current, second_difference
from dfc.cardiac.model.signature import Field, Kind, Port, Signature
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Format, Graph, Raw
from dfc.ir.values import Patterns, pattern_dtype
from dfc.lang.stream.kernel import Kernel
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.vectors import Vector
from dfc.sim import golden

WALLS = "walls"
WALLS_FORMAT = Raw(6)  # for each axis: whether the cell is its first, and whether its last


def sweep(
    k: Scope,
    cell: Graph,
    fields: Sequence[Field],
    arguments: Mapping[Port, Vector],
    axes: Mapping[int, StencilAxis],
) -> dict[Port, Vector]:
    """The cell block's results in each pipe, given all its arguments but the couplings.

    The couplings of each field are computed here, by the stencil.
    """
    given = dict(arguments)
    links = {direction: given[port] for port, direction in directions_in(given).items()}
    for field in fields:
        voltages = given[field.state.port]
        for axis, coupling in field.couplings.items():
            port, format = coupling.port, coupling.format
            if links:
                given[port] = net_current(k, voltages, links, axes, format)
            else:
                given[port] = second_difference(voltages, given.get(INSIDE), axes[axis], format)
    pipes = zip(*given.values(), strict=True)
    results = [k.call(cell, dict(zip(given, pipe, strict=True))) for pipe in pipes]
    return {Port(label): Vector(result[label] for result in results) for label in results[0]}


def make_sweep(cell: Graph, grid: Grid, voltage: str | None) -> Graph:
    """The sweep as a kernel of its own, with one tick for each cell."""
    return sweep_calling(with_geometry(cell, grid, voltage), grid, voltage)


def sweep_calling(cell: Graph, grid: Grid, voltage: str | None) -> Graph:
    """The sweep for a cell block that has the geometry's parameters already."""
    signature = Signature.of(cell, voltage)

    def one_step(k: Scope) -> None:
        arguments = {}
        for port, terminal in signature.arguments.items():
            if port.kind is Kind.INPUT:
                arguments[port] = Vector([k.scalar(port.label, terminal.format)])
            elif port.kind is not Kind.COUPLING:
                arguments[port] = Vector([k.input(port.label, terminal.format)])
        axes = {}
        if grid.weights:
            ends = k.input(WALLS, WALLS_FORMAT)
            for axis in grid.axes:
                stride, first, last = grid.stride(axis), ends[2 * axis], ends[2 * axis + 1]
                axes[axis] = StencilAxis(stride, [first], [last], stride * grid.wrap(axis))
        for port, result in sweep(k, cell, signature.fields, arguments, axes).items():
            if port.kind is Kind.OVERFLOW:
                k.scalar_output(port.label, result[0], sticky=True)
            else:
                k.output(port.label, result[0])

    return Kernel(one_step, "sweep").trace()


def cell_of(sweep: Graph) -> Graph:
    """The cell block that a sweep calls."""
    return next(sweep.find("call"))[1]["block"]


def walls(grid: Grid) -> Patterns:
    """The tokens of the sweep's `walls` input: which boundaries of the grid each cell lies on."""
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
