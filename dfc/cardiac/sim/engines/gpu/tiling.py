"""How a GPU's threads are laid over the cells, and how many steps they take in one launch.

Temporal blocking here is by overlapped tiles. A group of threads keeps its tile's states in
registers, and shares the diffusing ones through shared memory. The tile's edge goes stale by one
halo on each step after the first, so only its middle is kept, and neighbouring tiles overlap.

A tile is a rectangle in the cells' numbers, cut into rows of `row_length`. It runs on past the end
of a row into the next, so that any shift is the same in every tile, whatever the boundaries.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dfc.sim.gpu.device import GpuProperties

# The model of a launch's time. The rates are for each unit, as an H100's data sheet gives them.
LAUNCH_SECONDS = 8e-6  # in Python
BYTES_A_SECOND = 2e10
INSTRUCTIONS_A_SECOND = 1.6e11
# Of a launch. A laptop's GPU can take 100 times as long, and its driver ends a kernel after 2 s.
LONGEST_SECONDS = 0.005
GAIN = 1.1  # that temporal blocking must promise, as the model leaves out its barriers

THREADS = 256  # in a group, without tiles
# The threads to keep resident on a unit, for a step of up to so many instructions. They share its
# 65,536 registers, and ptxas finds that these counts spill few.
RESIDENT_THREADS = {300: 2048, 2000: 1024}
HEAVY_THREADS, TILED_THREADS = 512, 1024  # for any longer step; at most, for several steps
MOST_STEPS = 1 << 12
TILE_SHAPES = ((1, 256), (1, 1024), (16, 16), (16, 32), (32, 32))


@dataclass(frozen=True)
class Tiling:
    """A choice of tile. Every choice gives the same bits."""

    rows: int = 1
    columns: int = THREADS
    steps: int = 1  # in one launch, at most
    resident_threads: int = HEAVY_THREADS  # on each unit, which limits a thread's registers
    shared_tables: bool = False  # whether each group copies the tables to shared memory
    windows: bool = False  # whether neighbouring threads read a table's rows together

    @property
    def threads(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class Workload:
    """What a tiling is chosen for."""

    slots: int
    row_length: int
    shifts: Sequence[int]  # at which states are read from neighbours
    can_tile: bool  # whether a shift in the cells is the same in the slots
    cost: int  # instructions for one cell
    cell_bytes: int  # read and written in one pass over memory
    halo_bytes: int  # of one cell's diffusing states
    table_bytes: int


class Tiles:
    """A tiling, laid over a workload. Pairs are (rows, columns)."""

    def __init__(self, tiling: Tiling, work: Workload) -> None:
        self.tiling, self.row_length = tiling, work.row_length if tiling.rows > 1 else work.slots
        self.shares_halo = tiling.steps > 1 and bool(work.shifts)
        moves = [self.move(shift) for shift in work.shifts] if self.shares_halo else []
        self.halo = [max((abs(move[axis]) for move in moves), default=0) for axis in (0, 1)]
        whole = tiling.rows == 1 and tiling.columns >= work.slots  # no edge can go stale
        self.overlap = [0 if whole else (tiling.steps - 1) * halo for halo in self.halo]
        shape = (tiling.rows, tiling.columns)
        self.kept = [size - 2 * x for size, x in zip(shape, self.overlap, strict=True)]
        self.padded = [size + 2 * x for size, x in zip(shape, self.halo, strict=True)]
        self.is_possible = min(self.kept) > 0 and (work.can_tile or not self.shares_halo)
        self.is_possible &= self.shares_halo or tiling.rows == 1
        self.is_possible &= not (tiling.windows and tiling.shared_tables)
        self.across = -(-self.row_length // max(self.kept[1], 1))
        self.count = self.across * -(-work.slots // (self.row_length * max(self.kept[0], 1)))
        area = self.padded[0] * self.padded[1] if self.shares_halo else 0
        self.shared_bytes = 2 * area * work.halo_bytes + tiling.shared_tables * work.table_bytes

    def move(self, shift: int) -> tuple[int, int]:
        """A shift, as the fewest columns and then whole rows."""
        rows = (shift + self.row_length // 2) // self.row_length if self.tiling.rows > 1 else 0
        return rows, shift - rows * self.row_length


def choose_tiling(work: Workload, gpu: GpuProperties) -> Tiling:
    """The tiling that the model finds quickest."""
    resident = next((n for cost, n in RESIDENT_THREADS.items() if work.cost <= cost), HEAVY_THREADS)
    # A processor's cache is its fast memory. Room is left for the tiles, and for several groups.
    shared = not gpu.is_cpu and 0 < work.table_bytes <= gpu.shared_memory * 2 // 3
    # Smaller groups fill the registers better, but each has its own copy of the tables.
    threads = THREADS // 2 if resident == HEAVY_THREADS and not shared else THREADS
    windows = gpu.has_windows and work.table_bytes > 0
    plain = Tiling(1, min(threads, gpu.group_threads), 1, resident, shared, windows)
    best, least = plain, _step_seconds(Tiles(plain, work), work, gpu) / GAIN
    resident = min(resident, TILED_THREADS)
    for rows, columns, steps in _candidates(work, plain, gpu):
        tiles = Tiles(Tiling(rows, columns, steps, resident, shared, windows), work)
        fits = tiles.tiling.threads <= min(gpu.group_threads, resident)
        if fits and tiles.is_possible and tiles.shared_bytes <= gpu.shared_memory:
            seconds = _step_seconds(tiles, work, gpu)
            if seconds < least:
                best, least = tiles.tiling, seconds
    return best


def _candidates(
    work: Workload, plain: Tiling, gpu: GpuProperties
) -> Iterator[tuple[int, int, int]]:
    """Rows, columns and steps. A processor gains nothing from overlapped tiles."""
    seconds = _compute_seconds(Tiles(plain, work), work, gpu)
    many = max(1, min(MOST_STEPS, int(LONGEST_SECONDS / seconds)))
    yield 1, work.slots + -work.slots % 32 if work.shifts else plain.columns, many
    if work.shifts and not gpu.is_cpu:
        yield from ((*shape, steps) for shape in TILE_SHAPES for steps in (2, 3, 4, 8, 32))


def _compute_seconds(tiles: Tiles, work: Workload, gpu: GpuProperties) -> float:
    waves = -(-tiles.count // gpu.units)
    return waves * tiles.tiling.threads * max(work.cost, 1) / INSTRUCTIONS_A_SECOND


def _step_seconds(tiles: Tiles, work: Workload, gpu: GpuProperties) -> float:
    """A launch is bound by Python, by memory or by arithmetic, whichever is slowest."""
    memory = work.slots * work.cell_bytes / (BYTES_A_SECOND * gpu.units)
    each_launch = max(LAUNCH_SECONDS, memory) / tiles.tiling.steps
    return max(each_launch, _compute_seconds(tiles, work, gpu))
