"""A subdomain: some cells of a grid with their halo, and their share of what the grid has."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Values
from dfc.cardiac.sim.engines.divided.patch import Indices, Patch
from dfc.cardiac.tissue.grid import Box, Direction, Grid, Mask, Medium, Region


@dataclass(frozen=True)
class Share:
    """A subdomain's share of a list of cells, such as the probes."""

    cells: Indices  # by its own numbers
    places: Patch  # of those in the list


@dataclass(frozen=True, eq=False)
class Subdomain:
    """The cells that it `owned`, among those that it `held`, which are a grid of their own.

    Cells keep their order, across a periodic axis too, so each sums its fluxes in the same order as
    in the whole grid. The halo goes wrong from the outside in, by one layer on each step.
    """

    owned: Patch
    held: Patch

    @cached_property
    def inner(self) -> Patch:
        """The owned cells, as a patch of its own grid."""
        return self.owned.within(self.held)

    def is_owned(self) -> NDArray[np.bool_]:
        """Whether each cell of its grid is owned, flattened."""
        flags = np.zeros(self.held.cells, bool)
        self.inner.put(flags, np.ones(self.inner.cells, bool))
        return flags

    def within(self, outer: "Subdomain") -> "Subdomain":
        """The same cells, as a subdomain of another's grid."""
        return Subdomain(self.owned.within(outer.held), self.held.within(outer.held))

    def share(self, cells: Indices) -> Share:
        """Those of the whole grid's `cells` that it owns."""
        table = np.zeros(math.prod(self.owned.whole), np.int64)  # only written pages take memory
        self.owned.put(table, self.inner.numbers() + 1)
        numbers = table[cells]
        places = np.flatnonzero(numbers)
        return Share(numbers[places] - 1, Patch((len(cells),), (places,)))

    def values(self, values: Values) -> Values:
        """Its part of a value for each cell. One value for all stays one."""
        if len(values) == 1 or not values.strides[0]:
            return np.array(values[:1])
        return np.array(self.held.take(values))

    def region(self, region: Region) -> Region:
        """Its part of a region, which may be empty."""
        if isinstance(region, Mask):
            return Mask.of(self._flags(region))
        ends = map(np.searchsorted, self.held.axes, region.bounds)
        return Box(tuple((int(start), int(stop)) for start, stop in ends))

    def grid(self, whole: Grid) -> Grid:
        """Its own grid.

        In a medium the outermost layer is a spare one, with no links. As a boundary it would have
        half the volume for the same conductances, and could be unstable.
        """
        spans = [(x[0], x[-1] + 1) for x in self.held.axes]
        periodic = tuple(axis for axis in whole.periodic if spans[axis] == (0, whole.shape[axis]))
        mask = whole.mask and Mask.of(self._flags(whole.mask))
        medium = whole.medium and self._medium(whole.medium, whole.periodic)
        return Grid(self.held.shape, whole.weights, periodic, mask, medium)

    def _flags(self, mask: Mask) -> NDArray[np.bool_]:
        return self.held.take(mask.cells(Grid(self.held.whole)))

    def _medium(self, medium: Medium, periodic: tuple[int, ...]) -> Medium:
        cells, kept, held = self.held.numbers(), np.ones(self.held.cells, bool), None
        if medium.held:
            inside = medium.held.inside.ravel()
            kept = self.held.take(inside)
            cells = np.searchsorted(np.flatnonzero(inside), cells[kept])
            held = Grid(self.held.shape, mask=Mask.of(kept))
        packed = b"".join(
            np.where(self._linked(way, periodic)[kept], row[cells], 0).astype("<f8").tobytes()
            for way, row in medium.rows.items()
        )
        return replace(medium, packed=packed, held=held)

    def _linked(self, direction: Direction, periodic: tuple[int, ...]) -> NDArray[np.bool_]:
        """Whether neither a cell nor its neighbour in that direction is in an outermost layer."""
        along = []
        for axis, (size, positions) in enumerate(zip(self.held.whole, self.held.axes, strict=True)):
            beside = np.add.outer(positions, [-1, 1])
            beside = beside % size if axis in periodic else beside.clip(0, size - 1)
            enclosed = np.isin(beside, positions).all(axis=1)
            along.append(enclosed & np.roll(enclosed, -direction[axis]))
        return reduce(np.logical_and.outer, along).ravel()
