"""Finite-difference stencils for diffusion, from offsets in the stream of a field's values.

The offsets become line buffers. Boundaries are periodic or no-flux (Neumann). A value from beyond a
boundary is never used, not even times zero: it may be padding, or not a number.
The functions serve any field. They call it `voltage` because wires are named after variables.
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
class StencilAxis:
    """How to find a cell's two neighbours along one axis."""

    stride: int  # places in the stream of cells
    # For each pipe, whether its cell is at that end of the axis; None where it never is.
    first: Sequence[Stream | None]
    last: Sequence[Stream | None]
    wrap: int = 0  # places from the first cell to the last, if the axis is periodic


def second_difference(
    voltage: Vector, inside: Vector | None, axis: StencilAxis, format: Format
) -> Vector:
    """The three-point stencil along one axis: x[before] + x[after] - 2 x.

    At a Neumann boundary the ghost cell mirrors the inner neighbour. A neighbour outside the mask
    counts as the cell itself, so that no flux crosses to it.
    """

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
    axes: Mapping[int, StencilAxis],
    format: Format,
) -> Vector:
    """The finite-volume stencil: the sum of conductance × difference, per unit of volume.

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
        on_boundary = [*map(_either, axis.first, axis.last)]  # its control volume is then halved
        total = _unless(on_boundary, total, total * 2 if isinstance(flow, Float) else total << 1)
    return _cast(total, format)


def _neighbour(
    x: Vector, path: Sequence[tuple[StencilAxis, int]], beyond: Vector, by: int = 0
) -> Vector:
    """The value one cell away along each axis of `path`, or `beyond` past a boundary."""
    if not path:
        return x.shift(by)
    (axis, step), *rest = path
    near = _neighbour(x, rest, beyond, by + step * axis.stride)
    far = _neighbour(x, rest, beyond, by - step * axis.wrap) if axis.wrap else beyond
    return _unless(axis.last if step > 0 else axis.first, near, far)


def _unless(at_end: Sequence[Stream | None], usual: Vector, special: Vector) -> Vector:
    """In each pipe, `special` where its flag in `at_end` is set, and else `usual`."""
    return Vector(
        near if end is None else select(end, far, near)
        for near, far, end in zip(usual, special, at_end, strict=True)
    )


def _either(a: Stream | None, b: Stream | None) -> Stream | None:
    return b if a is None else a if b is None else a | b


def _cast(values: Vector, format: Format) -> Vector:
    """A cast without the overflow check of `.cast`, for a format that has room for any rounding."""
    return Vector(x if x.format == format else derive("cast", [x], format) for x in values)


def _apply(op: str, left: Vector, right: Vector, format: Format) -> Vector:
    """An operation on operands in their own formats, so that no multiplier is wider than needed."""
    return Vector(derive(op, pair, format) for pair in zip(left, right, strict=True))
