"""A grid's diffusion operator as a sparse matrix in float64, by finite volumes.

Boundaries are periodic or no-flux (Neumann). It shares no wiring with the kernel's stencil, and so
checks it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Direction, Grid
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
    if grid.medium:
        yield from ((way, links.reshape(grid.shape)) for way, links in grid.medium.links.items())
        return
    inside = grid.inside
    for axis, weight in grid.weights:
        links = weight * shares(grid, without=[axis]) * (inside & np.roll(inside, -1, axis))
        if axis not in grid.periodic:
            np.moveaxis(links, axis, 0)[-1] = 0
        yield grid.along(axis), links


def moved(values: NDArray[Any], by: Direction) -> NDArray[Any]:
    """Each value at the cell that lies in that direction from its own, wrapping round the ends."""
    return np.roll(values, by, range(values.ndim))


def bands(grid: Grid) -> dict[int, Array]:
    """The upper bands of the conductance matrix: by shift, from cell n to n + shift, in 1/ms."""
    numbers = np.arange(grid.cells).reshape(grid.shape)
    found: dict[int, Array] = defaultdict(lambda: np.zeros(grid.cells))
    for direction, links in conductances(grid):
        shifts = moved(numbers, tuple(-step for step in direction)) - numbers
        left = links != 0
        while left.any():  # more than once only where an axis is periodic
            shift = int(shifts.flat[left.argmax()])
            pairs = shifts == shift
            # A pair belongs to its first cell, which is the neighbour if the link wraps round.
            found[abs(shift)] += np.roll(np.where(pairs, links, 0).ravel(), min(shift, 0))
            left &= ~pairs
    return dict(sorted(found.items()))


def diffusion_matrix(grid: Grid) -> "csr_array":
    """The sparse matrix that gives ∇·(D ∇V) from the flattened voltages, in 1/ms."""
    from scipy.sparse import diags_array

    above = {shift: links[:-shift] for shift, links in bands(grid).items()}
    entries = {0: np.zeros(grid.cells)} | above | {-shift: x for shift, x in above.items()}
    between = diags_array([*entries.values()], offsets=[*entries], format="csr")
    return (diags_array(1 / sizes(grid)) @ (between - diags_array(between.sum(axis=1)))).tocsr()


def greatest_rates(grid: Grid) -> tuple[float, float]:
    """The greatest sum of a cell's coupling rates: signed, and absolute (Gershgorin's bound)."""
    signed, absolute = np.zeros(grid.shape), np.zeros(grid.shape)
    for direction, links in conductances(grid):
        for rates in (links, moved(links, direction)):
            signed += rates
            absolute += np.abs(rates)
    share = shares(grid, without=())
    return float((signed / share).max()), float((absolute / share).max())


def fastest_decay(grid: Grid) -> float:
    """The size of the diffusion matrix's most negative eigenvalue, in 1/ms."""
    from scipy.sparse.linalg import eigsh

    matrix, roots = diffusion_matrix(grid), np.sqrt(sizes(grid))
    symmetric = matrix * roots.reshape(-1, 1) / roots.reshape(1, -1)
    start = np.random.default_rng(0).standard_normal(grid.cells)
    with progress("Finding the longest stable step"):
        (rate,) = eigsh(symmetric.tocsr(), 1, which="SA", v0=start, tol=DECAY_ACCURACY)[0]
    return -float(rate)
