"""Trapezoidal temporal blocking: how a job is cut in space and time, for the caches and the cores.

The steps are cut into time tiles, and the cells into blocks. Within a time tile, each block first
computes the trapezoid that depends on no other block: it narrows by the stencil's halo at both ends
on every step. The inverted trapezoids between the blocks follow. Both shapes are crossed by a
skewed wavefront: a chunk of cells takes all of the tile's steps while it is in the cache, each step
one halo behind the one before.
"""

from dataclasses import dataclass

from dfc.sim.jit.machine import CALL_WORK
from dfc.util.threads import thread_limit

# Work is counted in the units of `StepProgram.cost`, of which a core does a few each nanosecond.
THREAD_WORK = 200_000  # the least that is worth a thread, between two barriers
START_WORK = 5_000_000  # the least that is worth starting a thread for
CHUNK_CELLS = 512  # or a quarter of the halo: planes leave the nearest caches, so jump less often
CACHE_BYTES = 8 << 20  # what a time tile may keep in use, on each thread
TILE_STEPS = 32  # at most, for coupled cells: more would only spill into a slower cache
BLOCKS_A_THREAD = 2  # so that a quick core can take work from a slow one


@dataclass(frozen=True)
class TemporalBlocking:
    """The sizes of a job's tiles. Counts of cells are whole vectors, but for the last edge."""

    threads: int
    edges: list[int]  # of the blocks
    halo: int  # the distance to the furthest neighbour
    chunk: int  # the width of the wavefront
    tile_steps: int
    call_steps: int  # between returns to Python


def tile(
    *, cells: int, lanes: int, halo: int, cell_bytes: int, cost: int, steps: int
) -> TemporalBlocking:
    """Chooses a tiling with as many threads as have enough work."""
    vectors, halo = -(-cells // lanes), halo + -halo % lanes
    step_work = vectors * max(cost, 50)
    threads = max(1, min(thread_limit(), vectors, step_work * steps // START_WORK))
    while True:
        blocks = 1 if threads == 1 else min(BLOCKS_A_THREAD * threads, vectors)
        tile_steps = call_steps = max(1, CALL_WORK * threads // step_work)
        if halo:
            tallest = TILE_STEPS if blocks == 1 else 1 + (cells // blocks - lanes) // (2 * halo)
            tile_steps = max(1, min(TILE_STEPS, tallest, CACHE_BYTES // (halo * cell_bytes)))
        if threads == 1 or tile_steps * step_work >= threads * THREAD_WORK:
            edges = [vectors * block // blocks * lanes for block in range(blocks)] + [cells]
            chunk = max(CHUNK_CELLS, halo // 4)
            return TemporalBlocking(
                threads, edges, halo, chunk + -chunk % lanes, tile_steps, call_steps
            )
        threads -= 1
