"""Discretises a diffusion tensor at each cell as conductances between neighbouring cells.

The conductances are those of the energy ∑ ∇V·D∇V, with a one-sided gradient in each quadrant round
each cell. That energy is never negative, so no pattern can grow, and what leaves one cell arrives
at another.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dfc.cardiac.tissue.grid import Direction, Grid, Medium, PerCell
from dfc.cardiac.tissue.laplacian import Array, greatest_rates, moved, shares

WIDEST_RATIO = 256  # diffusion that is weaker than the strongest by more is held less accurately
HEADROOM = 1.01  # of a medium's unit, for rounding


def by_axis(grid: Grid, rates: Sequence[PerCell]) -> Grid:
    """The grid with that D / dx**2 along each axis."""
    used = [rate for rate, size in zip(rates, grid.shape, strict=True) if size > 1]
    return _conducting(grid, rates, {}, used)


def by_fibres(grid: Grid, along: PerCell, across: PerCell, fibres: Sequence[PerCell]) -> Grid:
    """The grid with that D / dx**2 along and across fibres, given by their unit components."""
    rates = [along * part**2 + across * (1 - part**2) for part in fibres]
    skews = {}
    for a, b in itertools.combinations(np.flatnonzero(np.array(grid.shape) > 1).tolist(), 2):
        cross = (along - across) * fibres[a] * fibres[b]
        if np.any(cross):
            skews[a, b] = _ratio(cross, np.sqrt(rates[a]) * np.sqrt(rates[b]))
    return _conducting(grid, rates, skews, [along, across])


def uniform_line(whole: Grid, shape: tuple[int, ...], rate: float) -> Grid:
    """A line of cells with a D / dx**2 of `rate`, stored as conductances as in the grid `whole`."""
    assert whole.medium
    ((axis, _),), links = whole.weights, np.full(math.prod(shape), rate, "<f8")
    links[-1] = 0
    medium = replace(whole.medium, directions=(whole.along(axis),), packed=links.tobytes())
    return Grid(shape, whole.weights, medium=replace(medium, strongest=rate))


def _conducting(
    grid: Grid,
    rates: Sequence[PerCell],
    skews: Mapping[tuple[int, int], PerCell],
    principal: Sequence[PerCell],
) -> Grid:
    """The grid for a tensor with the diagonal `rates`, and `skews` D_ab / sqrt(D_aa D_bb)."""
    axes = [axis for axis, size in enumerate(grid.shape) if size > 1]
    if not skews and not any(np.ndim(rates[axis]) for axis in axes):
        return replace(grid, weights=tuple((a, float(rates[a])) for a in axes if rates[a]))
    edges = {axis: _in_series(grid, rates[axis], axis) for axis in axes}
    links: dict[Direction, Array] = defaultdict(lambda: np.zeros(grid.shape))
    for axis, edge in edges.items():
        links[grid.along(axis)] += edge * shares(grid, without=[axis])
    for pair, skew in skews.items():
        _add_cross_terms(links, grid, {axis: edges[axis] for axis in pair}, skew)
    directions = tuple(way for way in sorted(links, reverse=True) if links[way].any())
    if not directions:
        return grid
    packed = b"".join(links.pop(way).astype("<f8").tobytes() for way in directions)
    inside = grid.inside
    met = np.concatenate([x[inside] if np.ndim(x) else [x] for x in map(np.asarray, principal)])
    medium = Medium(directions, packed, float(met[met > 0].min()), float(met.max()))
    total, bound = greatest_rates(replace(grid, medium=medium))
    strongest = min(medium.strongest, total / 2)
    weakest = min(max(medium.weakest, strongest / WIDEST_RATIO), strongest)
    # In this unit the current is at most twice the greatest difference, as on a plain axis.
    unit = 2.0 ** math.ceil(math.log2(HEADROOM * bound / 2))
    medium = replace(medium, weakest=weakest, strongest=strongest)
    return replace(grid, weights=((axes[0], unit),), medium=medium)


def _in_series(grid: Grid, rate: PerCell, axis: int) -> Array:
    """The harmonic mean of each cell's rate and the next one's, so nothing crosses into a scar."""
    here = rate * grid.inside
    there = np.roll(here, -1, axis)
    mean = here * _ratio(2 * there, here + there)
    if axis not in grid.periodic:
        np.moveaxis(mean, axis, 0)[-1] = 0
    return mean


def _add_cross_terms(
    links: dict[Direction, Array], grid: Grid, edges: Mapping[int, Array], skew: PerCell
) -> None:
    """Adds the conductances of one off-diagonal term of the tensor.

    With A and B beside C, 2 (A - C)(B - C) = (A - C)² + (B - C)² - (A - B)², which is three links.
    """

    def join(start: Array, end: Array, conductance: Array) -> None:
        first, second = sorted((tuple(start.tolist()), tuple(end.tolist())))
        way = tuple(b - a for a, b in zip(first, second, strict=True))
        links[way] += moved(conductance, first)

    quarter = skew * shares(grid, without=edges) / 4
    arms = [
        [(np.array(grid.along(a)), root), (-np.array(grid.along(a)), np.roll(root, 1, a))]
        for a, root in zip(edges, map(np.sqrt, edges.values()), strict=True)
    ]
    for (to_a, root_a), (to_b, root_b) in itertools.product(*arms):
        conductance = to_a.sum() * to_b.sum() * quarter * root_a * root_b
        join(0 * to_a, to_a, conductance)
        join(0 * to_b, to_b, conductance)
        join(to_a, to_b, -conductance)


def _ratio(top: PerCell, bottom: PerCell) -> Array:
    """A quotient that is zero where the divisor is, since the dividend is zero there too."""
    return top / np.where(np.equal(bottom, 0), 1, bottom)
