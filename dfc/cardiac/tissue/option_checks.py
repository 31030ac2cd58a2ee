"""Checks the options of a `Tissue` that may differ from cell to cell."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Grid, Mask, PerCell
from dfc.cardiac.tissue.live_cells import LiveCells, MeshDirections
from dfc.util.checks import finite, not_negative, number_array
from dfc.util.errors import DfcError

NEGLIGIBLE = 1e-12  # a part of a unit vector, such as cos 90°, that is only rounding
LEAST_SINE = 1e-4  # of the angle between a sheet and its fibre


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
    return None if flags.all() else Mask.of(flags.astype(bool))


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


def diffusion_rates(
    diffusion: Any, grid: Grid, fibres: Any = None, sheets: Any = None, what: str = "diffusion"
) -> tuple[PerCell, ...]:
    """The option `diffusion`: a value for each axis or, with fibres, for each of their directions.

    A mesh's fibres and sheets need not be used, so with them fewer values will do.
    """
    shape = grid.shape
    listed = isinstance(diffusion, Sized) and np.iterable(diffusion) and type(diffusion) is not str
    rows = set[tuple[int, ...]]()
    if listed:  # an array's rows are all alike
        examples = diffusion[:1] if isinstance(diffusion, np.ndarray) else diffusion
        rows = {number_array(row, what).shape for row in examples}
    whole = listed and {(len(diffusion), *row) for row in rows} == {shape}
    single = not listed or whole or rows - {(), shape}
    if single and (fibres is None or isinstance(fibres, MeshDirections)):
        rate = _rate(0 if diffusion is None else diffusion, grid, what)
        return (rate,) * (len(shape) if fibres is None else 2)
    if fibres is not None:
        _check_count(len(diffusion) if listed else 1, sheets, what)
    elif len(diffusion) != len(shape):
        raise DfcError(
            f"{what} has {len(diffusion)} values for a tissue of shape {shape}. "
            "Give one number, one for each axis, or an array of that shape."
        )
    return tuple(_rate(rate, grid, what) for rate in diffusion)


def _check_count(values: int, sheets: Any, what: str) -> None:
    if sheets is None and values != 2:
        more = " Three values need sheets too." if values == 3 else ""
        raise DfcError(
            f"With fibres, give {what}=(along, across): two numbers, or two arrays.{more}"
        )
    if sheets is not None and values not in (
        (2, 3) if isinstance(sheets, MeshDirections) else (3,)
    ):
        raise DfcError(
            f"With sheets, give {what}=(along, sheet, normal): three numbers, or three arrays."
        )


def check_sheets(fibres: Any, sheets: Any, shape: tuple[int, ...]) -> None:
    """Refuses the option `sheets` where it has no meaning."""
    if sheets is not None and fibres is None:
        raise DfcError("Sheets lie along fibres. Give fibres= too.")
    if sheets is not None and len(shape) != 3:
        raise DfcError(
            f"sheets need a tissue with three axes, not of shape {shape}. On fewer, give fibres= "
            "alone and diffusion=(along, across)."
        )


def unit_directions(fibres: Any, sheets: Any, cells: LiveCells) -> list[list[PerCell]]:
    """The fibres and any sheets at the live cells, as unit vectors with a part for each axis.

    A sheet keeps only its part across the fibre.
    """
    along = _unit(_vectors(fibres, cells, "fibres"), cells, "fibres has no direction")
    if sheets is None:
        return [along]
    given = _unit(_vectors(sheets, cells, "sheets"), cells, "sheets has no direction")
    cosine = sum(a * b for a, b in zip(along, given, strict=True))
    across = [part - cosine * fibre for part, fibre in zip(given, along, strict=True)]
    return [along, _unit(across, cells, "sheets has no direction across the fibres", LEAST_SINE)]


def _vectors(given: Any, cells: LiveCells, what: str) -> list[PerCell]:
    shape, axes = cells.grid.shape, len(cells.grid.shape)
    on_mesh = isinstance(given, MeshDirections)
    found = (*given.inside.shape, 3) if on_mesh else (given := number_array(given, what)).shape
    if not axes or found not in ((axes,), (*shape, axes)):
        raise DfcError(
            f"{what} has shape {found}. Give one vector, of shape {(axes,)}, or one for "
            f"each cell, of shape {(*shape, axes)}."
        )
    if found == (axes,):
        return [finite(float(part), f"Each part of {what}") for part in given]
    rows = given.at(cells.grid.inside) if on_mesh else given[cells.grid.inside].astype(np.float64)
    if on_mesh and (lost := ~rows.any(axis=1)).any():
        raise DfcError(
            f"The mesh has no {what} in {_first_live(lost, cells)}. If that is not muscle, such as "
            "a bath, give the muscle's tags as mask= to from_mesh."
        )
    if (lost := ~np.isfinite(rows)).any():
        where = _first_live(lost.any(axis=1), cells)
        raise DfcError(f"Each part of {what} must be finite, but is {rows[lost][0]} in {where}.")
    return list(rows.T)


def _unit(parts: list[PerCell], cells: LiveCells, fault: str, least: float = 0) -> list[PerCell]:
    """The vectors at unit length. A part in which all cells agree becomes a number."""
    length = np.sqrt(sum(np.square(part) for part in parts))
    if (lost := length <= least).any():
        raise DfcError(f"{fault} in {_first_live(lost, cells)}. Give one, or mask that cell.")
    units = (np.where(np.abs(part) < NEGLIGIBLE * length, 0, part / length) for part in parts)
    return [part if np.ptp(part) else float(part.flat[0]) for part in units]


def _rate(value: Any, grid: Grid, what: str) -> PerCell:
    rate = per_cell(value, grid, what)
    not_negative(float(np.min(rate)), what)
    return rate


def _first_live(flags: NDArray[np.bool_], cells: LiveCells) -> str:
    return _first(cells.spread(np.broadcast_to(flags, cells.count)).reshape(cells.grid.shape))


def _first(flags: NDArray[np.bool_]) -> str:
    return f"cell {[int(index) for index in np.unravel_index(flags.argmax(), flags.shape)]}"
