"""Reads a grid's values at places in mm, such as the points of a mesh."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.anatomy import FURTHEST

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Flags = NDArray[np.bool_]
Places = NDArray[np.float64]  # rows of a position on each axis, in cells from the first


def nearest_cells(inside: Flags, places: Places) -> tuple[NDArray[np.int64], Flags]:
    """The number of the live cell nearest to each place, and whether that is close to it."""
    from scipy.ndimage import binary_erosion
    from scipy.spatial import KDTree

    numbers, found = _live(inside, np.rint(places))
    close = np.ones(len(places), bool)
    if not found.all():
        outer = np.flatnonzero(inside & ~binary_erosion(inside))
        tree = KDTree(np.transpose(np.unravel_index(outer, inside.shape)))
        distances, nearest = tree.query(places[~found])
        numbers[~found], close[~found] = outer[nearest], distances <= FURTHEST
    return numbers, close


def interpolation(inside: Flags, places: Places) -> "csr_array":
    """The matrix from the flattened grid to the places. One far from the tissue has an empty row.

    It is multilinear among the live cells round a place. With none, the nearest counts.
    """
    from scipy.sparse import csr_array, diags_array

    nearest, close = nearest_cells(inside, places)
    rows, shape = np.arange(len(places)), (len(places), inside.size)
    matrix = csr_array(shape)
    for corner in product((0, 1), repeat=inside.ndim):
        cells = np.floor(places) + corner
        numbers, found = _live(inside, cells)
        weights = (1 - np.abs(places - cells)).prod(axis=1)
        used = found & (weights > 1e-9)  # a NaN must not come from a cell that only rounding weighs
        matrix += csr_array((weights[used], (rows[used], numbers[used])), shape)
    sums = matrix.sum(axis=1)
    alone = close & (sums == 0)
    others = csr_array((np.ones(alone.sum()), (rows[alone], nearest[alone])), shape)
    return (diags_array(1 / np.where(sums > 0, sums, 1)) @ matrix + others).tocsr()


def _live(inside: Flags, cells: Places) -> tuple[NDArray[np.int64], Flags]:
    """The number of each cell, and whether it is a live one of the grid."""
    within = cells.clip(0, np.array(inside.shape) - 1)
    numbers = np.asarray(np.ravel_multi_index(tuple(within.T.astype(np.int64)), inside.shape))
    return numbers, (within == cells).all(axis=1) & inside.ravel()[numbers]
