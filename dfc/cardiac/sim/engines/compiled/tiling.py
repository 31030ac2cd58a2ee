"""How a run is cut up in space and time, for the caches and the cores.

Time is cut into passes of several steps, and the cells into blocks. In a pass, a block first does
all that needs no news from its neighbours: on each step, one reach less at each end. The wedges
left between blocks follow. Within either, a chunk of cells goes through every step of the pass
while it is in the cache, each step one reach behind the one before.
"""

from dataclasses import dataclass

from dfc.util.threads import thread_limit

# Work is counted in the units of `Program.cost`, of which a core does a few each nanosecond.
THREAD_WORK = 200_000  # the least that is worth a thread, between two waits for the others
START_WORK = 5_000_000  # the least that is worth starting a thread for
CALL_WORK = 1_000_000_000  # for each thread, before Python gets a chance to see Ctrl-C
CHUNK_CELLS = 512  # or a quarter of the reach: planes leave the nearest caches, so jump less often
CACHE_BYTES = 8 << 20  # what a pass may keep in use, on each thread
PASS_STEPS = 32  # at most, for coupled cells: more would only spill into a slower cache
BLOCKS_A_THREAD = 2  # so that a quick core can take work from a slow one


@dataclass(frozen=True)
class Tiling:
    """Its counts of cells are whole vectors, but for the last edge."""

    threads: int
    edges: list[int]  # of the blocks
    reach: int  # to the furthest neighbour
    chunk: int
    pass_steps: int
    call_steps: int


def tile(*, cells: int, lanes: int, reach: int, cell_bytes: int, cost: int, steps: int) -> Tiling:
    """As many threads as have enough to do."""
    vectors, reach = -(-cells // lanes), reach + -reach % lanes
    step_work = vectors * max(cost, 50)
    threads = max(1, min(thread_limit(), vectors, step_work * steps // START_WORK))
    while True:
        blocks = 1 if threads == 1 else min(BLOCKS_A_THREAD * threads, vectors)
        pass_steps = call_steps = max(1, CALL_WORK * threads // step_work)
        if reach:
            apart = PASS_STEPS if blocks == 1 else 1 + (cells // blocks - lanes) // (2 * reach)
            pass_steps = max(1, min(PASS_STEPS, apart, CACHE_BYTES // (reach * cell_bytes)))
        if threads == 1 or pass_steps * step_work >= threads * THREAD_WORK:
            edges = [vectors * block // blocks * lanes for block in range(blocks)] + [cells]
            chunk = max(CHUNK_CELLS, reach // 4)
            return Tiling(threads, edges, reach, chunk + -chunk % lanes, pass_steps, call_steps)
        threads -= 1
