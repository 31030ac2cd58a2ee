"""Converts a stimulus's region, as the user wrote it, to a box or a mask on a grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.anatomy import named_cells
from dfc.cardiac.tissue.grid import Box, Grid, Mask, Region
from dfc.util.errors import DfcError


def place(region: Any, grid: Grid) -> Region:
    """The cells of `Stimulus.region`. The same cells always give the same box or mask."""
    if (flags := named_cells(region, grid)) is not None:
        return _from_mask(flags, grid)
    placed = _from_mask(region, grid) if isinstance(region, np.ndarray) else _from_box(region, grid)
    if grid.mask and not (placed.cells(grid) & grid.mask.cells(grid)).any():
        named = "A stimulus's mask"
        if not isinstance(region, np.ndarray):
            named = f"The stimulus region {region_text(region)}"
        raise DfcError(f"{named} touches no cell: all of it lies outside the tissue's mask.")
    return placed


def _from_box(region: Any, grid: Grid) -> Region:
    picked = _ranges(region or (), grid)
    if not all(picked):
        raise DfcError(
            f"The stimulus region {region_text(region)} touches no cell of a tissue of shape "
            f"{grid.shape}. Regions count cells, from 0."
        )
    if all(len(axis) == 1 or abs(axis.step) == 1 for axis in picked):
        ends = (sorted((axis[0], axis[-1])) for axis in picked)
        return Box(tuple((first, last + 1) for first, last in ends))
    mask = np.zeros(grid.shape, bool)
    mask[region] = True
    return _from_mask(mask, grid)


def region_text(box: tuple[Any, ...]) -> str:
    """A box as it is written in Python."""

    def axis_text(index: Any) -> str:
        if not isinstance(index, slice):
            return "..." if index is ... else str(index)
        parts = [index.start, index.stop, *([] if index.step is None else [index.step])]
        return ":".join("" if part is None else str(part) for part in parts)

    return f"[{', '.join(map(axis_text, box))}]"


def _ranges(box: tuple[Any, ...], grid: Grid) -> list[range]:
    """The positions that a box picks on each axis."""
    spare = len(grid.shape) - len(box) + box.count(...)
    if spare < 0:
        raise DfcError(
            f"The stimulus region {region_text(box)} has more axes than a tissue of shape "
            f"{grid.shape}. Give at most one slice an axis; one cell needs no region."
        )
    gap = box.index(...) if ... in box else len(box)
    whole = (*box[:gap], *[slice(None)] * spare, *box[gap + 1 :])
    return [
        range(size)[index if isinstance(index, slice) else slice(index, index + 1 or None)]
        for index, size in zip(whole, grid.shape, strict=True)
    ]


def _from_mask(mask: NDArray[np.bool_], grid: Grid) -> Region:
    if mask.shape != grid.shape:
        raise DfcError(
            f"A stimulus's mask has shape {mask.shape}, but the tissue has shape {grid.shape}. "
            "Give one flag a cell."
        )
    if not mask.any():
        raise DfcError("A stimulus's mask touches no cell: it is False everywhere.")
    axes = range(mask.ndim)
    used = [np.flatnonzero(mask.any(axis=tuple(set(axes) - {axis}))) for axis in axes]
    bounds = tuple((int(axis[0]), int(axis[-1]) + 1) for axis in used)
    if mask[tuple(slice(*bound) for bound in bounds)].all():
        return Box(bounds)
    return Mask.of(mask)
