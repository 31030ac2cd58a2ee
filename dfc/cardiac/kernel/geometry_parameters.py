"""A tissue's mask and conductances, as parameters of the cell block that the user does not set.

As parameters they are stored and loaded with the states, on the chip or off it, and every engine
carries them along. The cell block itself reads only `INSIDE`; the stencil reads them all.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.tissue.grid import Direction, Grid
from dfc.ir import BOOL, Fix, Float, Format, Graph, Level, Origin, compiler_pass
from dfc.ir.block_editor import BlockEditor
from dfc.ir.formats import integer_format
from dfc.ir.values import Patterns, encode

INSIDE = Port.parameter("tissue.inside")
# The start of each conductance's port, which ends with a direction such as "1,-1". The value is in
# the coupling's unit.
LINK = Port.parameter("tissue.link:")


@compiler_pass(Level.KERNEL)
def with_geometry(cell: Graph, grid: Grid, voltage: str | None) -> Graph:
    """The cell block with the geometry's parameters added.

    Outside the mask its states do not change, and its outputs are zero.
    """
    if not grid.mask and not grid.medium:
        return cell
    opened, signature = BlockEditor(cell), Signature.of(cell, voltage)
    b = opened.builder
    b.origin = Origin("tissue")
    if grid.medium:
        like = signature.fields[0].state.format
        for direction in grid.medium.directions:
            link = like if isinstance(like, Float) else _link_format(grid, direction)
            b.add("arg", [], link, label=_link_port(direction).label)
    if grid.mask:
        inside = b.add("arg", [], BOOL, label=INSIDE.label)
        for label, value in opened.results.items():
            format, port = b[value].format, Port(label)
            if port.kind is Kind.OVERFLOW:
                opened.results[label] = b.add("and", [inside, value], BOOL)
                continue
            is_state = port.kind is Kind.NEXT
            idle = opened.arguments[Port.state(port.name)] if is_state else b.constant(0, format)
            opened.results[label] = b.add("select", [inside, value, idle], format)
    return opened.finish()


def directions_in(ports: Iterable[Port]) -> dict[Port, Direction]:
    """The direction of each of the ports that carries a conductance."""
    links = (port for port in ports if port.startswith(LINK))
    return {port: tuple(map(int, port.removeprefix(LINK).split(","))) for port in links}


def geometry_values(grid: Grid, formats: Mapping[Port, Format]) -> dict[str, Patterns]:
    """The values of the geometry's parameters that are among `formats`, by name."""
    values = {}
    if INSIDE in formats:
        values[INSIDE] = grid.inside.ravel().astype(np.uint64)
    for port, direction in directions_in(formats).items():
        values[port] = encode(_in_unit(grid, direction), formats[port])
    return Kind.PARAMETER.by_name(values)


def _link_port(direction: Direction) -> Port:
    return Port(LINK + ",".join(map(str, direction)))


def _in_unit(grid: Grid, direction: Direction) -> Patterns:
    assert grid.medium
    return grid.medium.links[direction] / grid.weights[0][1]


def _link_format(grid: Grid, direction: Direction) -> Fix:
    """A fixed-point format for the conductances in one direction."""
    assert grid.medium
    fraction = grid.medium.bits + math.ceil(math.log2(grid.weights[0][1] / grid.medium.weakest))
    links = _in_unit(grid, direction)
    whole = integer_format(*(round(end * 2**fraction) for end in (links.min(), links.max())))
    return Fix(whole.width - fraction, fraction, whole.signed)
