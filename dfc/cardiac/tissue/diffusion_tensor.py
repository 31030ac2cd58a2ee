"""Discretises a diffusion tensor at each cell as conductances between neighbouring cells.

The conductances are those of the energy ∑ ∇V·D∇V, with a one-sided gradient in each quadrant round
each cell. That energy is never negative, so no pattern can grow, and what leaves one cell arrives
at another. Arrays here have an entry for each live cell.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dfc.cardiac.tissue.grid import Direction, Grid, Medium, PerCell
from dfc.cardiac.tissue.laplacian import Array, following, greatest_rates, opposite, shares
from dfc.cardiac.tissue.live_cells import LiveCells

WIDEST_RATIO = 256  # diffusion that is weaker than the strongest by more is held less accurately
HEADROOM = 1.01  # of a medium's unit, for rounding


def by_axis(cells: LiveCells, rates: Sequence[PerCell]) -> Grid:
    """The grid with that D / dx**2 along each axis."""
    used = [rate for rate, size in zip(rates, cells.grid.shape, strict=True) if size > 1]
    return _conducting(cells, rates, {}, used)


def by_fibres(
    cells: LiveCells, principal: Sequence[PerCell], directions: Sequence[Sequence[PerCell]]
) -> Grid:
    """The grid with a `principal` D / dx**2 along each of `directions`, and the last across them.

    The directions are the fibres and perhaps the sheets, given by their unit components.
    """
    *own, across = principal
    pairs, shape = list(zip(own, directions, strict=True)), cells.grid.shape
    rates = [
        sum(rate * unit[axis] ** 2 for rate, unit in pairs)
        + across * np.maximum(1 - sum(unit[axis] ** 2 for unit in directions), 0)
        for axis in range(len(shape))
    ]
    skews = {}
    for a, b in itertools.combinations(np.flatnonzero(np.array(shape) > 1).tolist(), 2):
        cross = sum((rate - across) * unit[a] * unit[b] for rate, unit in pairs)
        if np.any(cross):
            skews[a, b] = _ratio(cross, np.sqrt(rates[a]) * np.sqrt(rates[b]))
    return _conducting(cells, rates, skews, principal)


def uniform_line(whole: Grid, shape: tuple[int, ...], rate: float) -> Grid:
    """A line of cells with a D / dx**2 of `rate`, stored as conductances as in the grid `whole`."""
    assert whole.medium
    ((axis, _),), links = whole.weights, np.full(math.prod(shape), rate, "<f8")
    links[-1] = 0
    medium = replace(whole.medium, directions=(whole.along(axis),), packed=links.tobytes())
    return Grid(shape, whole.weights, medium=replace(medium, strongest=rate, held=None))


def _conducting(
    cells: LiveCells,
    rates: Sequence[PerCell],
    skews: Mapping[tuple[int, int], PerCell],
    principal: Sequence[PerCell],
) -> Grid:
    """The grid for a tensor with the diagonal `rates`, and `skews` D_ab / sqrt(D_aa D_bb)."""
    grid = cells.grid
    axes = [axis for axis, size in enumerate(grid.shape) if size > 1]
    if not skews and not any(np.ndim(rates[axis]) for axis in axes):
        return replace(grid, weights=tuple((a, float(rates[a])) for a in axes if rates[a]))
    edges = {axis: _in_series(cells, rates[axis], axis) for axis in axes}
    links: dict[Direction, Array] = defaultdict(lambda: np.zeros(cells.count))
    for axis, edge in edges.items():
        links[grid.along(axis)] += edge * cells.take(shares(grid, without=[axis]))
    for pair, skew in skews.items():
        _add_cross_terms(links, cells, {axis: edges[axis] for axis in pair}, skew)
    directions = tuple(way for way in sorted(links, reverse=True) if links[way].any())
    if not directions:
        return grid
    packed = b"".join(links.pop(way).astype("<f8").tobytes() for way in directions)
    met = np.concatenate([np.ravel(rate) for rate in principal])
    held = Grid(grid.shape, mask=grid.mask) if grid.mask else None
    medium = Medium(directions, packed, float(met[met > 0].min()), float(met.max()), held=held)
    total, bound = greatest_rates(replace(grid, medium=medium))
    strongest = min(medium.strongest, total / 2)
    weakest = min(max(medium.weakest, strongest / WIDEST_RATIO), strongest)
    # In this unit the current is at most twice the greatest difference, as on a plain axis.
    unit = 2.0 ** math.ceil(math.log2(HEADROOM * bound / 2))
    medium = replace(medium, weakest=weakest, strongest=strongest)
    return replace(grid, weights=((axes[0], unit),), medium=medium)


def _in_series(cells: LiveCells, rate: PerCell, axis: int) -> Array:
    """The harmonic mean of each cell's rate and the next one's, so nothing crosses into a scar."""
    here = np.full(cells.count, rate)
    there = following(cells, here, axis)
    return here * _ratio(2 * there, here + there)


def _add_cross_terms(
    links: dict[Direction, Array], cells: LiveCells, edges: Mapping[int, Array], skew: PerCell
) -> None:
    """Adds the conductances of one off-diagonal term of the tensor.

    With A and B beside C, 2 (A - C)(B - C) = (A - C)² + (B - C)² - (A - B)², which is three links.
    """

    def join(start: Array, end: Array, conductance: Array) -> None:
        first, second = sorted((tuple(start.tolist()), tuple(end.tolist())))
        way = tuple(b - a for a, b in zip(first, second, strict=True))
        links[way] += cells.moved(conductance, first) if any(first) else conductance

    quarter = skew * cells.take(shares(cells.grid, without=edges)) / 4
    arms = [
        [(np.array(way), root), (np.array(opposite(way)), cells.moved(root, way))]
        for way, root in zip(
            map(cells.grid.along, edges), map(np.sqrt, edges.values()), strict=True
        )
    ]
    for (to_a, root_a), (to_b, root_b) in itertools.product(*arms):
        conductance = to_a.sum() * to_b.sum() * quarter * root_a * root_b
        join(0 * to_a, to_a, conductance)
        join(0 * to_b, to_b, conductance)
        join(to_a, to_b, -conductance)


def _ratio(top: PerCell, bottom: PerCell) -> Array:
    """A quotient that is zero where the divisor is, since the dividend is zero there too."""
    return top / np.where(np.equal(bottom, 0), 1, bottom)
