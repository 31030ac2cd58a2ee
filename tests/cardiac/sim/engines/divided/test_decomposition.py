"""The geometry of a division, which needs no MPI."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from dfc.cardiac.sim.engines.divided.decomposition import Decomposition, RoundCosts
from dfc.cardiac.tissue.grid import Grid, Mask

COSTS = RoundCosts(fixed=30_000, longest=1e8, overlap=0.05)


def coupled(shape, **more):
    return Grid(shape, tuple((axis, 1.0) for axis, size in enumerate(shape) if size > 1), **more)


def flags(patch):
    found = np.zeros(np.prod(patch.whole), bool)
    found[patch.numbers()] = True
    return found.reshape(patch.whole)


@given(
    st.lists(st.tuples(st.integers(1, 14), st.booleans()), min_size=1, max_size=3),
    st.integers(1, 9),
    st.integers(1, 4),
)
def test_blocks_own_each_cell_once_and_hold_all_within_reach(axes, ranks, depth):
    shape = tuple(size for size, _ in axes)
    grid = coupled(shape, periodic=tuple(n for n, (_, joined) in enumerate(axes) if joined))
    cut = replace(Decomposition.of(grid, ranks, COSTS), depth=depth, overlapped=True)
    owners, modes = np.zeros(shape, int), ["wrap" if x else "constant" for _, x in axes]
    for rank in range(ranks):
        blocks = cut.blocks(rank)
        for block in blocks:
            owners += flags(block.owned)
            reach = ndimage.maximum_filter(flags(block.owned), 2 * depth + 1, mode=modes)
            assert np.array_equal(flags(block.held), reach)
        others = [n for n in range(ranks) if n != rank and blocks and cut.part(n)]
        reading = [n for n in others if (cut.part(n).held & cut.part(rank).owned).cells]
        assert cut.neighbours(rank) == reading
        if len(blocks) > 1:  # the interior can be computed while the messages travel
            assert not any((cut.part(n).held & blocks[-1].owned).cells for n in others)
    assert (owners == 1).all()


@pytest.mark.parametrize("ranks", [2, 3, 4, 7, 16])
def test_a_hollow_heart_in_a_corner_is_balanced_by_its_live_cells(ranks):
    z, y, x = np.indices((120, 90, 90))
    radius = np.hypot(np.hypot((x - 35) / 33, (y - 35) / 33), z / 80)
    wall = (radius < 1) & (radius > 0.7)
    cut = Decomposition.of(coupled(wall.shape, mask=Mask.of(wall)), ranks, COSTS)
    live = [wall[flags(cut.part(rank).owned)].sum() for rank in range(ranks)]
    assert sum(live) == wall.sum() and max(live) < 1.1 * wall.sum() / ranks


def test_a_cube_is_cut_into_cubes():
    cut = Decomposition.of(coupled((64, 64, 64)), 8, COSTS)
    assert {cut.part(rank).owned.shape for rank in range(8)} == {(32, 32, 32)}


def test_cables_side_by_side_need_no_halo():
    cut = Decomposition.of(Grid((8, 1000), ((1, 1.0),)), 4, COSTS)
    assert [cut.neighbours(rank) for rank in range(4)] == [[]] * 4


def test_the_halo_is_deep_and_overlapped_on_a_large_sheet():
    cut = Decomposition.of(coupled((1024, 1024)), 2, COSTS)
    blocks = cut.blocks(0)
    assert cut.depth >= 4 and len(blocks) == 2
    assert sum(block.held.cells for block in blocks) < 1.05 * 1024 * 512


def test_a_small_box_is_not_split_since_that_would_double_its_work():
    assert len(Decomposition.of(coupled((32, 32, 32)), 8, COSTS).blocks(0)) == 1


def test_dearer_messages_deepen_the_halo():
    grid, dear = coupled((1024, 1024)), replace(COSTS, fixed=9 * COSTS.fixed)
    assert Decomposition.of(grid, 2, dear).depth > 2 * Decomposition.of(grid, 2, COSTS).depth
