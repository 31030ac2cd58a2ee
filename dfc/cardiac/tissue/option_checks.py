"""Checks the options of a `Tissue` that may differ from cell to cell."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Grid, Mask, PerCell
from dfc.util.checks import finite, not_negative, number_array
from dfc.util.errors import DfcError

NEGLIGIBLE = 1e-12  # a part of a unit vector, such as cos 90°, that is only rounding


def checked_mask(mask: Any, shape: tuple[int, ...]) -> Mask | None:
    """The option `mask` as a region, or None if all cells are tissue."""
    if mask is None:
        return None
    flags = number_array(mask, "mask")
    if flags.shape != shape:
        raise DfcError(
            f"mask has shape {flags.shape}, but the tissue has shape {shape}. Give one flag a cell."
        )
    if flags.dtype != bool and not np.isin(flags, (0, 1)).all():
        raise DfcError("mask must hold only True and False. Compare it, as in labels > 0.")
    if not flags.any():
        raise DfcError("mask is False everywhere, which leaves no tissue. True marks the tissue.")
    return None if flags.all() else Mask(np.packbits(flags.astype(bool).ravel()).tobytes())


def periodic_axes(periodic: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The axes that the option `periodic` joins end to end."""
    flags = list(periodic) if np.iterable(periodic) else [periodic] * len(shape)
    if len(flags) != len(shape) or not all(isinstance(flag, bool | np.bool_) for flag in flags):
        raise DfcError(
            f"periodic must be True, False, or one of those for each axis of shape {shape}, "
            f"not {periodic!r}."
        )
    return tuple(axis for axis, flag in enumerate(flags) if flag and shape[axis] > 1)


def per_cell(value: Any, grid: Grid, what: str) -> PerCell:
    """A number or an array of the grid's shape, checked.

    It gives a number if all cells inside the mask agree. Otherwise those outside copy one of them.
    """
    if not np.iterable(value) or isinstance(value, str):
        return finite(value[()] if isinstance(value, np.ndarray) else value, what)
    values, inside = number_array(value, what), grid.inside
    if values.shape != grid.shape:
        raise DfcError(
            f"{what} has shape {values.shape}. Give a number, or an array of the tissue's shape, "
            f"{grid.shape}."
        )
    if (lost := inside & ~np.isfinite(values)).any():
        raise DfcError(f"{what} must be finite, but is {values[lost][0]} in {_first(lost)}.")
    example = float(values[inside][0])
    filled = np.where(inside, values.astype(np.float64), example)
    return example if (filled == example).all() else filled


def diffusion_rates(diffusion: Any, grid: Grid, *, fibres: bool) -> tuple[PerCell, ...]:
    """The option `diffusion`: a value for each axis or, with fibres, along and across them."""
    shape = grid.shape
    listed = isinstance(diffusion, Sized) and np.iterable(diffusion) and type(diffusion) is not str
    if fibres and not (listed and len(diffusion) == 2):
        raise DfcError("With fibres, give diffusion=(along, across): two numbers, or two arrays.")
    rows = set[tuple[int, ...]]()
    if listed:  # an array's rows are all alike
        examples = diffusion[:1] if isinstance(diffusion, np.ndarray) else diffusion
        rows = {number_array(row, "diffusion").shape for row in examples}
    whole = listed and {(len(diffusion), *row) for row in rows} == {shape}
    if not fibres and (not listed or whole or rows - {(), shape}):
        return (_rate(0 if diffusion is None else diffusion, grid),) * len(shape)
    if not fibres and len(diffusion) != len(shape):
        raise DfcError(
            f"diffusion has {len(diffusion)} values for a tissue of shape {shape}. "
            "Give one number, one for each axis, or an array of that shape."
        )
    return tuple(_rate(rate, grid) for rate in diffusion)


def unit_fibres(fibres: Any, grid: Grid) -> list[PerCell]:
    """The option `fibres` as unit vectors, given as one component for each axis."""
    axes, vectors = len(grid.shape), number_array(fibres, "fibres").astype(np.float64)
    if not axes or vectors.shape not in ((axes,), (*grid.shape, axes)):
        raise DfcError(
            f"fibres has shape {vectors.shape}. Give one vector, of shape {(axes,)}, or one for "
            f"each cell, of shape {(*grid.shape, axes)}."
        )
    parts = [per_cell(part, grid, "Each part of fibres") for part in np.moveaxis(vectors, -1, 0)]
    length = np.sqrt(sum(np.square(part) for part in parts))
    if (lost := grid.inside & (length == 0)).any():
        raise DfcError(f"fibres has no direction in {_first(lost)}. Give one, or mask that cell.")
    units = (np.where(np.abs(part) < NEGLIGIBLE * length, 0, part / length) for part in parts)
    return [per_cell(part, grid, "Each part of fibres") for part in units]


def _rate(value: Any, grid: Grid) -> PerCell:
    rate = per_cell(value, grid, "diffusion")
    not_negative(float(np.min(rate)), "diffusion")
    return rate


def _first(flags: NDArray[np.bool_]) -> str:
    return f"cell {[int(index) for index in np.unravel_index(flags.argmax(), flags.shape)]}"
