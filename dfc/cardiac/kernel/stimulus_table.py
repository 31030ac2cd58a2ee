"""The stimulus in a tissue's kernel: a table of levels that the host loads, and their regions."""

import operator
from collections.abc import Callable
from functools import reduce

from dfc.cardiac.kernel.counters import Position
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.tissue.grid import Mask, Region
from dfc.ir import BOOL, Format
from dfc.ir.formats import address_format, integer_format
from dfc.lang.stream.functions import select
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector

PACING_ROWS = 256
LOOKUP_TICKS = 12  # allowed for reading a row of the table and comparing it with the step

Setting = Callable[[str, Format], Stream]  # one of a box's bounds, by name


def stimulus(k: Scope, format: Format, layout: Layout, at: Position) -> Vector:
    """Each pipe's stimulus, from the row of the host's pacing table that holds at this step."""
    row_is_over = k.feedback(BOOL)
    row = k.counter(PACING_ROWS, enable=at.slot.wraps & row_is_over.offset(-LOOKUP_TICKS))
    row_is_over.connect(at.step == k.host_rom("last_step", at.step.format, PACING_ROWS)[row])

    count = layout.boxes + len(layout.masks)
    levels = [k.host_rom(f"level{n}", format, PACING_ROWS)[row] for n in range(count)]
    return stimulus_at_levels(k, levels, layout, at)


def stimulus_at_levels(k: Scope, levels: list[Stream], layout: Layout, at: Position) -> Vector:
    """Each pipe's stimulus: the sum of the levels of the regions that hold its cell.

    `levels` has one entry for each box, and then one for each mask.
    """
    regions = [_inside_box(k, k.scalar, f"box{box}", layout, at) for box in range(layout.boxes)]
    regions += [inside(k, mask, layout, at) for mask in layout.masks]
    parts = (select(within, level, 0) for within, level in zip(regions, levels, strict=True))
    return reduce(operator.add, parts)


def inside(k: Scope, region: Region, layout: Layout, at: Position) -> Vector:
    """Whether each pipe's cell is in a region that is compiled in."""
    if isinstance(region, Mask):
        columns = layout.spread(region.cells(layout.grid)).T
        return Vector(k.rom(column, BOOL)[at.address] for column in columns)
    bounds = layout.box_settings("box", region)
    return _inside_box(k, lambda name, format: k.constant(bounds[name], format), "box", layout, at)


def _inside_box(k: Scope, setting: Setting, name: str, layout: Layout, at: Position) -> Vector:
    """Whether each pipe's cell is in the box whose bounds `setting` gives."""
    within = Vector([k.constant(True, BOOL)] * layout.pipes)
    for axis in range(len(layout.grid.shape)):
        within &= ~_before(setting, f"{name}_start{axis}", axis, layout, at)
        within &= _before(setting, f"{name}_stop{axis}", axis, layout, at)
    return within


def _before(setting: Setting, name: str, axis: int, layout: Layout, at: Position) -> Vector:
    """Whether each pipe's cell comes before a place."""
    format = integer_format(0, layout.slot_shape[axis])
    coordinate, bound = at.coordinates[axis].cast(format), setting(name, format)
    if layout.pipes == 1 or axis < len(layout.slot_shape) - 1:
        return Vector([coordinate < bound] * layout.pipes)
    # Along a row the place is a slot and a pipe, so that the pipes share the wide comparisons.
    bound_pipe = setting(f"{name}_pipe", address_format(layout.pipes))
    earlier = Vector(bound_pipe > pipe for pipe in range(layout.pipes))
    return Vector((coordinate < bound) | (coordinate == bound) & earlier)
