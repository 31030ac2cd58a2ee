"""A tissue's origin and tags, and the cells that a tag or a place in mm stands for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.stimulus import Near
from dfc.cardiac.tissue.grid import Anatomy, Grid, Mask
from dfc.util.checks import finite, is_whole, number_array
from dfc.util.errors import DfcError, unknown_name

FURTHEST = 3  # cells from a place to the tissue. A place on a mesh's surface is within that.


def with_anatomy(grid: Grid, dx: float | None, origin: Any, tags: Any) -> Grid:
    """The grid with the options `origin` and `tags`, checked."""
    if origin is None and tags is None:
        return grid
    axes = len(grid.shape)
    parts = np.zeros(axes) if origin is None else np.array(origin, object).ravel()
    if len(parts) != axes:
        raise DfcError(f"origin must be a place in mm on each of {axes} axes, not {origin!r}.")
    if origin is not None and dx is None:
        raise DfcError("A tissue with an origin needs dx, the distance between cells in mm.")
    tags = {} if tags is None else tags
    if not isinstance(tags, Mapping) or not all(isinstance(x, str) or is_whole(x) for x in tags):
        raise DfcError('tags must be a dict of masks by name or number, as in {"scar": flags}.')
    masks = []
    for name, given in tags.items():
        flags = number_array(given, f"The tag {name!r}")
        if flags.shape != grid.shape or flags.dtype != bool:
            raise DfcError(
                f"The tag {name!r} has shape {flags.shape} and type {flags.dtype}. Give a boolean "
                f"mask of the tissue's shape, {grid.shape}."
            )
        masks.append((str(name), Mask.of(flags)))
    place = tuple(finite(part, "Each part of origin") for part in parts)
    return replace(grid, anatomy=Anatomy(place, dx, tuple(masks)))


def named_cells(region: Any, grid: Grid) -> NDArray[np.bool_] | None:
    """The live cells of a tag or a `Near`, in the grid's shape. None for any other region.

    On a grid with tags, a whole number by itself is a tag, and not a plane of cells.
    """
    if isinstance(region, Near):
        return _near(region, grid)
    tags = dict(grid.anatomy.tags) if grid.anatomy else {}
    tag = region[0] if isinstance(region, tuple) and len(region) == 1 else region
    if not isinstance(tag, str) and not (tags and is_whole(tag)):
        return None
    if not tags:
        raise DfcError(
            f"The region {tag!r} is a tag, but the tissue has none. Make it by Tissue.from_mesh "
            "from a mesh with tags, or give it tags=."
        )
    alike = [name for name in tags if name.casefold() == str(tag).casefold()]
    if (name := alike[0] if len(alike) == 1 else str(tag)) not in tags:
        raise DfcError(unknown_name("tag", tag, tags))
    flags = tags[name].cells(grid).reshape(grid.shape) & grid.inside
    if not flags.any():
        raise DfcError(
            f"The tag {tag!r} has no cell of the tissue. If it is thin, use a smaller dx."
        )
    return flags


def coordinates(grid: Grid, dx: float) -> tuple[NDArray[np.float64], ...]:
    """Each cell's place in mm along each axis, as arrays that broadcast to the grid's shape."""
    origin = grid.anatomy.origin if grid.anatomy else (0.0,) * len(grid.shape)
    steps = np.indices(grid.shape, sparse=True)
    return tuple(start + dx * step for start, step in zip(origin, steps, strict=True))


def _near(near: Near, grid: Grid) -> NDArray[np.bool_]:
    if grid.anatomy is None or (dx := grid.anatomy.dx) is None:
        raise DfcError(
            f"{near} is in mm, but the tissue has no origin. Make it by Tissue.from_mesh, or give "
            "it origin=, the place of its first cell."
        )
    if len(near.place) != len(grid.shape):
        raise DfcError(f"{near} must have one number for each axis of shape {grid.shape}.")
    axes, reach = coordinates(grid, dx), max(near.radius, FURTHEST * dx)
    gaps = [(axis - at).ravel() for axis, at in zip(axes, near.place, strict=True)]
    window = tuple(slice(*np.searchsorted(gap, [-reach - dx, reach + dx])) for gap in gaps)
    squares = np.ix_(*(gap[part] ** 2 for gap, part in zip(gaps, window, strict=True)))
    distance = np.where(grid.inside[window], np.sqrt(sum(squares)), np.inf)
    if distance.min(initial=np.inf) > reach:
        box = ", ".join(f"{axis.min():g} to {axis.max():g}" for axis in axes)
        raise DfcError(
            f"No cell of the tissue is within {reach:g} mm of {near.place}. Its grid spans {box} "
            "mm. Check the place and its unit."
        )
    flags = np.zeros(grid.shape, bool)
    flags[window] = distance <= near.radius * (1 + 1e-9)
    flags[window][np.unravel_index(distance.argmin(), distance.shape)] = True
    return flags
