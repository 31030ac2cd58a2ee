"""A grid's diffusion operator as a sparse matrix in float64, by finite volumes.

Boundaries are periodic or no-flux (Neumann). It shares no wiring with the kernel's stencil, and so
checks it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Direction, Grid
from dfc.cardiac.tissue.live_cells import LiveCells
from dfc.util.lazy_mapping import LazyMapping
from dfc.util.progress import progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[np.float64]

DECAY_ACCURACY = 1e-3


def volumes(grid: Grid) -> Array:
    """Each cell's control volume, as a share of a whole one, in the grid's shape.

    It halves for each boundary that the cell lies on, and is zero outside the mask. Diffusion
    conserves the sum of the voltages times these.
    """
    return shares(grid, without=()) * grid.inside


def sizes(grid: Grid) -> Array:
    """Each cell's control volume as if there were no mask, flattened."""
    return np.broadcast_to(shares(grid, without=()), grid.shape).ravel()


def shares(grid: Grid, without: Iterable[int]) -> Array:
    """The product of the control volumes' lengths along all axes but those in `without`.

    It broadcasts to the grid's shape.
    """
    product, skipped = np.ones((1,) * len(grid.shape)), {*without, *grid.periodic}
    for axis, size in enumerate(grid.shape):
        if size > 1 and axis not in skipped:
            lengths = np.ones(size)
            lengths[[0, -1]] = 0.5
            product = product * lengths.reshape(-1, *[1] * (len(grid.shape) - axis - 1))
    return product


def conductances(grid: Grid) -> Iterator[tuple[Direction, Array]]:
    """For each forward direction, each cell's conductance to that neighbour, or else zero."""
    cells = LiveCells(grid)
    for direction, links in live_conductances(cells):
        yield direction, cells.spread(links).reshape(grid.shape)


def live_conductances(cells: LiveCells) -> Iterator[tuple[Direction, Array]]:
    """`conductances`, for the live cells alone."""
    grid = cells.grid
    if grid.medium and grid.medium.held == Grid(grid.shape, mask=grid.mask):
        yield from grid.medium.rows.items()
    elif grid.medium:
        yield from (
            (way, cells.take(x.reshape(grid.shape))) for way, x in grid.medium.links.items()
        )
    else:
        for axis, weight in grid.weights:
            paired = following(cells, np.ones(cells.count), axis)
            yield grid.along(axis), weight * cells.take(shares(grid, without=[axis])) * paired


def following(cells: LiveCells, values: Array, axis: int) -> Array:
    """For each live cell, the value of the next along an axis, or zero if that is not live."""
    grid = cells.grid
    found = cells.moved(values, opposite(grid.along(axis)))
    if axis not in grid.periodic:
        found[cells.take(np.indices(grid.shape, sparse=True)[axis] == grid.shape[axis] - 1)] = 0
    return found


def opposite(direction: Direction) -> Direction:
    """The direction from the neighbour back to the cell."""
    return tuple(-step for step in direction)


def bands(grid: Grid) -> Mapping[int, Array]:
    """The upper bands of the conductance matrix: by shift, from cell n to n + shift, in 1/ms."""
    cells = LiveCells(grid)
    found, plain = _live_bands(cells), LiveCells(grid)  # the second has cached no neighbours
    return LazyMapping(found, lambda shift: plain.spread(found[shift]))


def _live_bands(cells: LiveCells) -> dict[int, Array]:
    found: dict[int, Array] = defaultdict(lambda: np.zeros(cells.count))
    for direction, links in live_conductances(cells):
        shifts = cells.moved(cells.numbers, opposite(direction)) - cells.numbers
        left = links != 0
        while left.any():  # more than once only where an axis is periodic
            shift = int(shifts[left.argmax()])
            pairs = shifts == shift
            own = np.where(pairs, links, 0)
            # A pair belongs to its first cell, which is the neighbour if the link wraps round.
            found[abs(shift)] += own if shift > 0 else cells.moved(own, direction)
            left &= ~pairs
    return dict(sorted(found.items()))


def diffusion_matrix(grid: Grid) -> "csr_array":
    """The sparse matrix that gives ∇·(D ∇V) from the flattened voltages, in 1/ms."""
    from scipy.sparse import csr_array, diags_array

    cells, between = LiveCells(grid), csr_array((grid.cells, grid.cells))
    if found := _live_bands(cells):
        numbers = cells.numbers.astype(np.int32 if grid.cells < 1 << 31 else np.int64)
        parts = [(x[x != 0], numbers[x != 0], numbers[x != 0] + by) for by, x in found.items()]
        links, firsts, seconds = map(np.concatenate, zip(*parts, strict=True))
        above = csr_array((links, (firsts, seconds)), between.shape)
        between = above + above.T
    return (diags_array(1 / sizes(grid)) @ (between - diags_array(between.sum(axis=1)))).tocsr()


def greatest_rates(grid: Grid) -> tuple[float, float]:
    """The greatest sum of a cell's coupling rates: signed, and absolute (Gershgorin's bound)."""
    cells = LiveCells(grid)
    signed, absolute = np.zeros(cells.count), np.zeros(cells.count)
    for direction, links in live_conductances(cells):
        for rates in (links, cells.moved(links, direction)):
            signed += rates
            absolute += np.abs(rates)
    share = cells.take(shares(grid, without=()))
    return float((signed / share).max()), float((absolute / share).max())


def fastest_decay(grid: Grid) -> float:
    """The size of the diffusion matrix's most negative eigenvalue, in 1/ms."""
    from scipy.sparse.linalg import eigsh

    live = LiveCells(grid).numbers
    matrix, roots = diffusion_matrix(grid)[live][:, live], np.sqrt(sizes(grid)[live])
    symmetric = matrix * roots.reshape(-1, 1) / roots.reshape(1, -1)
    start = np.random.default_rng(0).standard_normal(len(live))
    with progress("Finding the longest stable step"):
        (rate,) = eigsh(symmetric.tocsr(), 1, which="SA", v0=start, tol=DECAY_ACCURACY)[0]
    return -float(rate)
