"""Compresses each cell's voltage on every step, with a first-order predictor.

A cell keeps a point when its voltage leaves the tangent at its last point by more than a tolerance.
So it keeps nearly every step of an upstroke, a few dozen of the rest of a beat, and none at rest.
The arithmetic is float32. `step` defines it, and the compiled engines give the same bits.
"""

import math
import mmap
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.signature import Port

# The tolerance is a share of what the tangent would cover in the time between the last two points,
# so it is tight at rest, at a peak and on a plateau. Its limits are shares of the voltage's size.
TANGENT_SHARE = np.float32(1 / 2)
LONGEST_MS = 4.0  # of that time counts
TIGHTEST = np.float32(1 / 4096)
LOOSEST, LOOSEST_RISING = np.float32(1 / 128), np.float32(1 / 512)

# A point is one word: its step plus one, above the bits of its voltage. Zero is no point.
Points = NDArray[np.uint64]
MOST_STEPS = (1 << 32) - 2
LINE_WORDS, STAGGER_WORDS, PAGE_WORDS = 16, 176, 1024  # of 4 bytes


class Compressor:
    """Keeps the points of each of `cells`. It is the one part of a job that an engine changes.

    When a cell has filled its column of `points`, the later half becomes a ring buffer, so that
    the column holds its first beats and its last.
    """

    def __init__(
        self,
        port: Port,
        cells: NDArray[np.int64],
        points: Points,
        scale: float,
        dt: float,
        wait: int,
    ) -> None:
        self.port = port  # of the state
        self.cells = cells  # ascending
        self.points = points  # (an even number, cells)
        self.scale = np.float32(scale)
        self.longest = min(math.ceil(LONGEST_MS / dt), MOST_STEPS)
        self.steps = -wait  # since its start
        self.started = False
        self.dt = dt
        # An engine that compresses elsewhere sets this. It fills in `counts` and `started`, and
        # gives a function that makes the rows of `points` that are in use.
        self.collect: Callable[[], Callable[[], Points]] | None = None

    def skip(self, steps: int) -> int:
        """Passes over those of the next steps that precede its start, and gives their number."""
        skipped = min(max(-self.steps, 0), steps)
        self.steps += skipped
        return skipped

    def start(self, voltage: NDArray[np.float64], entries: NDArray[np.int64] | None = None) -> None:
        """Begins with the voltage of every cell of the grid.

        An engine that does not call `step` may give each cell's entry in the arrays of the
        predictor. The entries between them never keep a point.
        """
        own = slice(None) if entries is None else entries
        size = len(self.cells) if entries is None else int(entries[-1]) + 1
        # Each array starts on a cache line, and at another place in a page than the others.
        width = size + -size % PAGE_WORDS + STAGGER_WORDS
        words = np.zeros(6 * width + LINE_WORDS, np.uint32)
        rows = words[-words.ctypes.data // 4 % LINE_WORDS :][: 6 * width].reshape(6, -1)[:, :size]
        # The step of the last point, and how many each column holds.
        self.latest, self.counts = rows[0], rows[1, : len(self.cells)]
        self.previous, self.predicted, self.slope, self.tolerance = rows[2:].view(np.float32)
        self.previous[own] = self.predicted[own] = to_float32(voltage[self.cells])
        self.tolerance[:] = np.inf
        self.tolerance[own] = -1  # so that the first step keeps a point
        self.started = True

    def step(self, voltage: NDArray[np.float64]) -> None:
        """Takes the voltage of every cell of the grid after one more step."""
        now = to_float32(voltage[self.cells])
        with np.errstate(all="ignore"):  # the run reports a divergence itself
            self.predicted += self.slope
            far = np.flatnonzero(np.abs(now - self.predicted) > self.tolerance)
            if far.size:
                self._keep(far, now[far])
        self.previous[:] = now
        self.steps += 1

    def _keep(self, far: NDArray[np.int64], now: NDArray[np.float32]) -> None:
        """Keeps the last step that was within the tolerance, which at a stimulus is its onset."""
        counts, before, half = self.counts[far], self.previous[far], len(self.points) // 2
        rows = np.where(counts < 2 * half, counts, half + counts % half)
        self.points[rows, far] = np.uint64(self.steps + 1 << 32) | before.view(np.uint32)
        since = np.minimum(self.steps - self.latest[far], self.longest).astype(np.float32)
        covered = np.abs(now - before) * since * TANGENT_SHARE
        loosest = np.fmax(np.abs(now), self.scale) * np.where(now > before, LOOSEST_RISING, LOOSEST)
        self.tolerance[far] = np.fmin(np.fmax(covered, self.scale * TIGHTEST), loosest)
        self.predicted[far], self.slope[far] = now, now - before
        self.latest[far], self.counts[far] = self.steps, counts + 1


def no_points(rows: int, cells: int) -> Points:
    """Room for points. NumPy's zeros ask for huge pages, and so take memory for cells at rest."""
    return np.ndarray((rows, cells), np.uint64, mmap.mmap(-1, 8 * rows * cells, mmap.MAP_PRIVATE))


def to_float32(voltage: NDArray[np.float64]) -> NDArray[np.float32]:
    """Rounds to float32, where too large a value becomes infinite without a warning."""
    with np.errstate(over="ignore"):
        return voltage.astype(np.float32)
