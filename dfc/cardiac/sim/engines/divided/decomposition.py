"""Divides a grid among ranks, and each rank's box into the blocks that it computes.

The boxes come from recursive coordinate bisection, with as many live cells in each. A stencil
reaches one cell, so a halo of n layers lets a box take n steps with no message, at the cost of
computing the halo too. To overlap the exchange with computing, a box is split into an interior,
which no other rank reads, and a boundary block for each axis that is cut.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.sim.engines.divided.patch import Indices, Patch
from dfc.cardiac.sim.engines.divided.subdomain import Subdomain
from dfc.cardiac.tissue.grid import Grid

Bounds = tuple[range, ...]  # of a box

CUT_LAYERS = 4  # a cut costs about as much as so many more layers of its live cells
DEPTHS = sorted({round(2 ** (power / 2)) for power in range(33)})
MOST_REDUNDANCY = 1.75  # cells computed for each one owned, unless a single layer is more


@dataclass(frozen=True)
class RoundCosts:
    """What the depth of the halos is chosen from. Times are counted in updates of one cell."""

    fixed: float  # to start a block's job and pass its messages
    longest: float  # of a round, since a run can stop only between two
    overlap: float  # the share by which a round may cost more if it hides its messages


@dataclass(frozen=True)
class Decomposition:
    """Each rank's part of a grid. It is small, and every rank has it."""

    shape: tuple[int, ...]
    coupled: tuple[int, ...]  # the axes along which cells read their neighbours
    periodic: tuple[int, ...]
    boxes: tuple[Bounds | None, ...]  # by rank; None if there are too few cells to go round
    spare_layers: int  # beyond the depth; see `Subdomain.grid`
    depth: int = 1  # the steps between two exchanges
    overlapped: bool = False  # whether boxes are split into blocks, where they are thick enough

    @staticmethod
    def of(grid: Grid, ranks: int, costs: RoundCosts) -> "Decomposition":
        """The decomposition whose halos make a step of the busiest rank cheapest."""
        inside = grid.inside
        boxes = _bisected(inside, tuple(map(range, grid.shape)), ranks, grid.axes)
        best = Decomposition(grid.shape, grid.axes, grid.periodic, boxes, int(bool(grid.medium)))

        def live(patch: Patch) -> int:
            return int(np.count_nonzero(patch.take(inside.ravel()))) if grid.mask else patch.cells

        sizes = [live(part.owned) if (part := best.part(rank)) else 0 for rank in range(ranks)]
        busiest, least = int(np.argmax(sizes)), np.inf
        for overlapped in (False, True):
            for depth in DEPTHS:
                tried = replace(best, depth=depth, overlapped=overlapped)
                work = sum(live(block.held) for block in tried.blocks(busiest))
                blocks = len(tried.blocks(busiest))
                too_deep = work > MOST_REDUNDANCY * sizes[busiest] or work * depth > costs.longest
                if depth > 1 and too_deep:
                    break
                cost = (work + blocks * costs.fixed / depth) / (1 + costs.overlap * (blocks > 1))
                if cost < least:
                    best, least = tried, cost
        return best

    def part(self, rank: int) -> Subdomain | None:
        """A rank's box, with its halo."""
        box = self.boxes[rank]
        return None if box is None else self._with_halo([*map(_positions, box)])

    def blocks(self, rank: int) -> list[Subdomain]:
        """The blocks that together own a rank's box. If there are several, the last is interior."""
        if (box := self.boxes[rank]) is None:
            return []
        left = [*map(_positions, box)]
        whole, blocks = self._with_halo(left), []
        for axis in self.coupled if self.overlapped else ():
            core = self._core(axis, box[axis])
            if not core:
                return [whole]
            if core != box[axis]:
                edges = np.setdiff1d(left[axis], _positions(core), assume_unique=True)
                blocks.append(self._with_halo([*left[:axis], edges, *left[axis + 1 :]]))
                left[axis] = _positions(core)
        return [*blocks, self._with_halo(left)]

    def neighbours(self, rank: int) -> list[int]:
        """The ranks that own some of a rank's halo, and so hold some of its box."""
        if (part := self.part(rank)) is None:
            return []

        def overlaps(box: Bounds) -> bool:
            spans = zip(part.held.axes, box, strict=True)
            return all(np.diff(np.searchsorted(x, [span.start, span.stop]))[0] for x, span in spans)

        return [n for n, box in enumerate(self.boxes) if n != rank and box and overlaps(box)]

    @property
    def _layers(self) -> int:
        return self.depth + self.spare_layers

    def _core(self, axis: int, span: range) -> range:
        """The positions of a box on one axis that lie in no other box's halo."""
        size = self.shape[axis]
        joined = axis in self.periodic and len(span) < size
        before, after = (self._layers * (joined or x) for x in (span.start > 0, span.stop < size))
        return range(span.start + before, span.stop - after)

    def _with_halo(self, owned: list[Indices]) -> Subdomain:
        held = list(owned)
        for axis in self.coupled:
            size, flags = self.shape[axis], np.zeros(self.shape[axis], bool)
            layers = min(self._layers, size)
            for run in np.split(owned[axis], np.flatnonzero(np.diff(owned[axis]) > 1) + 1):
                wider = np.arange(run[0] - layers, run[-1] + 1 + layers)
                flags[wider % size if axis in self.periodic else wider.clip(0, size - 1)] = True
            held[axis] = np.flatnonzero(flags)
        return Subdomain(Patch(self.shape, tuple(owned)), Patch(self.shape, tuple(held)))


def _positions(span: range) -> Indices:
    return np.arange(span.start, span.stop)


def _bisected(
    live: NDArray[np.bool_], box: Bounds, ranks: int, coupled: tuple[int, ...]
) -> tuple[Bounds | None, ...]:
    """Boxes for some ranks that fill `box`. Each cut is where the busier side has least to do."""
    own, first = live[tuple(slice(span.start, span.stop) for span in box)], ranks // 2
    cuts = []
    for axis in range(len(box)) if ranks > 1 else ():
        layers = own.sum(axis=tuple(other for other in range(len(box)) if other != axis))
        before, total = np.cumsum(layers)[:-1], layers.sum()
        work = np.maximum(before / first, (total - before) / (ranks - first))
        work += CUT_LAYERS * (axis in coupled) * np.minimum(layers[:-1], layers[1:]) / first
        if (useful := np.flatnonzero((before > 0) & (before < total))).size:
            cuts.append((work[useful].min(), axis, int(useful[work[useful].argmin()]) + 1))
    if not cuts:
        return (box, *[None] * (ranks - 1))
    _, axis, at = min(cuts)
    low, high = ((*box[:axis], x, *box[axis + 1 :]) for x in (box[axis][:at], box[axis][at:]))
    return _bisected(live, low, first, coupled) + _bisected(live, high, ranks - first, coupled)
