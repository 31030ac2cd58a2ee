"""Checks on the arrays that a mesh is made of."""

from typing import Any

import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array, unit
from dfc.util.checks import number_array, require_memory
from dfc.util.errors import DfcError

MAX_TETRAHEDRA = 1 << 27
BYTES_A_TETRAHEDRON = 400  # at the peak, while the surface is found
LARGEST_COORDINATE = 1e50  # so that a volume is finite


def frozen(array: Array) -> Array:
    """Makes an array read-only, and gives it back."""
    array.flags.writeable = False
    return array


def size(tetrahedra: int, what: str, remedy: str) -> None:
    """Refuses a mesh with more tetrahedra than the limit or the memory allows."""
    if tetrahedra > MAX_TETRAHEDRA:
        raise DfcError(f"{what} would have over {MAX_TETRAHEDRA:,} tetrahedra. {remedy}")
    require_memory(BYTES_A_TETRAHEDRON * tetrahedra, what, remedy)


def points(given: Any) -> Array:
    """The points as read-only rows of finite x, y and z."""
    array = _numbers(given, "points")
    if not array.size:
        raise DfcError("The mesh has no points.")
    if array.ndim != 2 or array.shape[1] != 3:
        raise DfcError(f"points must be rows of x, y and z, not of shape {array.shape}.")
    array = array.astype(float)
    if (bad := np.flatnonzero(~(abs(array) < LARGEST_COORDINATE).all(axis=1))).size:
        raise DfcError(f"Point {bad[0]} is at {array[bad[0]].tolist()}. Give it a finite place.")
    return frozen(array)


def tetrahedra(given: Any, points: int) -> Array:
    """The tetrahedra as rows of four indices of points that exist."""
    array = _whole(given, "tetrahedra")
    if not array.size:
        raise DfcError("The mesh has no tetrahedra.")
    if array.ndim == 2 and array.shape[1] == 3:
        raise DfcError(
            "These are triangles, which make only a surface. Fill it with tetrahedra first, "
            "in Gmsh or TetGen."
        )
    if array.ndim != 2 or array.shape[1] != 4:
        raise DfcError(f"tetrahedra must be rows of four indices, not of shape {array.shape}.")
    size(len(array), "The mesh", "Use a coarser one.")
    return indices(array, points, "Tetrahedron")


def indices(elements: Array, points: int, kind: str) -> Array:
    """The rows of `elements`, if each names only points that exist."""
    outside = (elements < 0) | (elements >= points)
    if outside.any():
        row, column = np.argwhere(outside)[0]
        from_one = elements.min() >= 1 and elements.max() == points
        raise DfcError(
            f"{kind} {row} uses point {elements[row, column]:.0f}, which is out of range: the "
            f"points are numbered from 0 to {points - 1}. "
            + ("If yours count from 1, subtract 1." if from_one else "Check the two lists match.")
        )
    return elements.astype(np.int32)


def values(given: Any, points: int, what: str, of: str = "points") -> Array:
    """An array with one number for each point, or for each of something else."""
    array = _numbers(given, what)
    if array.shape != (points,):
        raise DfcError(
            f"{what} must have one number for each of the {points:,} {of}, "
            f"not the shape {array.shape}."
        )
    return array


def tags(given: Any, count: int, what: str = "tags", of: str = "points") -> Array:
    """A read-only array with a 32-bit whole number for each point, or each of something else."""
    array = _whole(values(given, count, what, of), what)
    if abs(array.astype(float)).max() >= 1 << 31:
        raise DfcError(f"{what} must fit in 32 bits. Number the regions from 1.")
    return frozen(array.astype(np.int32))


def directions(given: Any, points: int, tetrahedra: int, what: str) -> Array:
    """Read-only unit vectors or zeros, one for each tetrahedron or each point."""
    array = _numbers(given, what).astype(float)
    if array.shape not in ((tetrahedra, 3), (points, 3)):
        raise DfcError(
            f"{what} must have x, y and z for each of the {tetrahedra:,} tetrahedra or each of the "
            f"{points:,} points, not the shape {array.shape}."
        )
    if (bad := np.flatnonzero(~(abs(array) < LARGEST_COORDINATE).all(axis=1))).size:
        raise DfcError(f"Row {bad[0]} of {what} is {array[bad[0]].tolist()}. Give a finite vector.")
    return frozen(unit(array))


def some_points(given: Any, points: int, what: str) -> Array:
    """The numbers of some points, from those numbers or from a flag for each point."""
    array = number_array(given, what)
    if array.dtype == bool:
        return np.flatnonzero(values(array, points, what))
    return indices(_whole(array, what).reshape(-1, 1), points, f"{what}: entry").ravel()


def place(given: Any) -> Array:
    """A position as x, y and z."""
    array = _numbers(given, "place")
    if array.shape != (3,) or not (abs(array) < LARGEST_COORDINATE).all():
        raise DfcError(f"place must be x, y and z in mm, not {given!r}.")
    return array


def is_whole(array: Array) -> bool:
    return array.dtype.kind in "iu" or bool((np.isfinite(array) & (array == array.round())).all())


def _whole(given: Any, what: str) -> Array:
    array = _numbers(given, what)
    if not is_whole(array):
        raise DfcError(f"{what} must be whole numbers.")
    return array


def _numbers(given: Any, what: str) -> Array:
    array = number_array(given, what)
    return array.astype(np.uint8) if array.dtype == bool else array
