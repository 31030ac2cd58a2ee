"""A cell's place in the mask and its conductances, as parameters that the user does not set.

As parameters they are stored and loaded with the states, on the chip or off it, and every engine
carries them along. The cell itself reads only `INSIDE`; the stencil reads them all.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from dfc.cardiac.model.step import NEXT, OVERFLOW, PARAMETER, STATE
from dfc.cardiac.tissue.blocks import Opened
from dfc.cardiac.tissue.grid import Direction, Grid
from dfc.ir import BOOL, Fix, Float, Format, Graph, Origin
from dfc.ir.formats import integer_format
from dfc.ir.values import Patterns, encode

INSIDE = PARAMETER + "tissue.inside"
LINK = PARAMETER + "tissue.link:"  # + a direction, as in "1,-1". It is in the coupling's unit.


def surrounded(cell: Graph, grid: Grid, voltage: str | None) -> Graph:
    """The cell with those parameters. Outside the mask its states stay and its outputs are zero."""
    if not grid.mask and not grid.medium:
        return cell
    opened = Opened(cell)
    b = opened.builder
    b.origin = Origin("tissue")
    if grid.medium:
        like = b[opened.arguments[f"{STATE}{voltage}"]].format
        for direction in grid.medium.directions:
            link = like if isinstance(like, Float) else _link_format(grid, direction)
            b.add("arg", [], link, label=_label(direction))
    if grid.mask:
        inside = b.add("arg", [], BOOL, label=INSIDE)
        for label, value in opened.results.items():
            format = b[value].format
            if label.startswith(OVERFLOW):
                opened.results[label] = b.add("and", [inside, value], BOOL)
                continue
            state = STATE + label.removeprefix(NEXT)
            idle = opened.arguments[state] if label.startswith(NEXT) else b.constant(0, format)
            opened.results[label] = b.add("select", [inside, value, idle], format)
    return opened.finish()


def directions_in(labels: Iterable[str]) -> dict[str, Direction]:
    """The direction of each label that is a link's."""
    links = (label for label in labels if label.startswith(LINK))
    return {label: tuple(map(int, label.removeprefix(LINK).split(","))) for label in links}


def surroundings(grid: Grid, formats: Mapping[str, Format]) -> dict[str, Patterns]:
    """The values of those parameters, by name, for an engine that has them."""
    values = {}
    if INSIDE in formats:
        values[INSIDE] = grid.inside.ravel().astype(np.uint64)
    for label, direction in directions_in(formats).items():
        values[label] = encode(_in_unit(grid, direction), formats[label])
    return {label.removeprefix(PARAMETER): patterns for label, patterns in values.items()}


def _label(direction: Direction) -> str:
    return LINK + ",".join(map(str, direction))


def _in_unit(grid: Grid, direction: Direction) -> Patterns:
    assert grid.medium
    return grid.medium.links[direction] / grid.weights[0][1]


def _link_format(grid: Grid, direction: Direction) -> Fix:
    assert grid.medium
    fraction = grid.medium.bits + math.ceil(math.log2(grid.weights[0][1] / grid.medium.weakest))
    links = _in_unit(grid, direction)
    whole = integer_format(*(round(end * 2**fraction) for end in (links.min(), links.max())))
    return Fix(whole.width - fraction, fraction, whole.signed)
