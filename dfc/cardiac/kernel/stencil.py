"""The current between cells, from offsets in the stream of voltages.

A value from beyond a wall is never used, not even times zero: it may be padding, or not a number.
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dfc.cardiac.tissue.grid import Direction
from dfc.ir import Fix, Float, Format
from dfc.lang.stream.functions import select
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream, derive
from dfc.lang.stream.vectors import Vector, tree

GUARD_BITS = 3  # of a flux, since up to 18 are added and a corner's sum counts eight times


@dataclass(frozen=True)
class Axis:
    """How to find a cell's two neighbours along one axis."""

    stride: int  # places in the stream of cells
    # For each pipe, whether its cell is at that end of the axis; None where it never is.
    first: Sequence[Stream | None]
    last: Sequence[Stream | None]
    wrap: int = 0  # places from the first cell to the last, if the axis is periodic


def second_difference(voltage: Vector, inside: Vector | None, axis: Axis, format: Format) -> Vector:
    """V[before] + V[after] - 2 V. A neighbour outside the mask counts as V itself."""

    def seen(by: int) -> Vector:
        there = voltage.shift(by)
        return there if inside is None else select(inside.shift(by), there, voltage)

    behind, ahead = seen(-axis.stride), seen(axis.stride)
    before = _cast(_unless(axis.first, behind, seen(axis.wrap) if axis.wrap else ahead), format)
    after = _cast(_unless(axis.last, ahead, seen(-axis.wrap) if axis.wrap else behind), format)
    if isinstance(format, Float):
        return (before - voltage) + (after - voltage)  # neighbours are close: both nearly exact
    return before + after - (_cast(voltage, format) << 1)


def net_current(
    k: Scope,
    voltage: Vector,
    links: Mapping[Direction, Vector],
    axes: Mapping[int, Axis],
    format: Format,
) -> Vector:
    """The sum of conductance × difference over a cell's neighbours, for each unit of its volume.

    Each flux is computed once and reaches the other cell through an offset. That halves the
    multipliers, and what one cell loses is what the other gains, to the bit.
    """
    gap, flow = format, format
    if isinstance(format, Fix):
        gap = Fix(format.integer - 1, format.fraction)
        flow = Fix(format.integer, format.fraction + GUARD_BITS)
    nothing = Vector([k.constant(0, flow)] * len(voltage))
    gains = []
    for direction, link in links.items():
        forward = [(axes[axis], step) for axis, step in enumerate(direction) if step]
        rise = _apply("sub", _neighbour(voltage, forward, voltage), voltage, gap)
        flux = _apply("mul", link, rise, flow)
        gains.append(flux - _neighbour(flux, [(axis, -step) for axis, step in forward], nothing))
    total = Vector(tree(operator.add, pipe) for pipe in zip(*gains, strict=True))
    for axis in (axis for axis in axes.values() if not axis.wrap):
        on_wall = [*map(_either, axis.first, axis.last)]  # which halves the volume
        total = _unless(on_wall, total, total * 2 if isinstance(flow, Float) else total << 1)
    return _cast(total, format)


def _neighbour(x: Vector, path: Sequence[tuple[Axis, int]], beyond: Vector, by: int = 0) -> Vector:
    """The value one step away along each of those axes, or `beyond` if a wall is in the way."""
    if not path:
        return x.shift(by)
    (axis, step), *rest = path
    near = _neighbour(x, rest, beyond, by + step * axis.stride)
    far = _neighbour(x, rest, beyond, by - step * axis.wrap) if axis.wrap else beyond
    return _unless(axis.last if step > 0 else axis.first, near, far)


def _unless(at_end: Sequence[Stream | None], usual: Vector, special: Vector) -> Vector:
    return Vector(
        near if end is None else select(end, far, near)
        for near, far, end in zip(usual, special, at_end, strict=True)
    )


def _either(a: Stream | None, b: Stream | None) -> Stream | None:
    return b if a is None else a if b is None else a | b


def _cast(values: Vector, format: Format) -> Vector:
    """The format has room for any rounding, so this spares the logic with which `.cast` checks."""
    return Vector(x if x.format == format else derive("cast", [x], format) for x in values)


def _apply(op: str, left: Vector, right: Vector, format: Format) -> Vector:
    """On operands of their own formats, so that a multiplier is no wider than they are."""
    return Vector(derive(op, pair, format) for pair in zip(left, right, strict=True))
