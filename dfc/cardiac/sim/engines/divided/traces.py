"""Compressed traces on several ranks: each block has a compressor, and rank 0 gathers the points.

Most cells have far fewer points than the busiest, so only those in use are sent and stored. They
are spread out into rows when a measurement or a file first needs them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.compressor import Compressor, Points, no_points
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.divided.patch import Indices
from dfc.cardiac.sim.results import disk_arrays

Counts = NDArray[np.uint32]  # of the points that each cell has kept


@dataclass(frozen=True)
class CompressorSettings:
    """What a run's compressor was made with, but for its cells."""

    port: Port
    rows: int
    scale: float
    dt: float
    wait: int

    @staticmethod
    def of(unused: Compressor) -> "CompressorSettings":
        rows, scale = len(unused.points), float(unused.scale)
        return CompressorSettings(unused.port, rows, scale, unused.dt, -unused.steps)

    def compressor(self, cells: Indices) -> Compressor:
        points = no_points(self.rows, len(cells))
        return Compressor(self.port, cells, points, self.scale, self.dt, self.wait)


def points_in_use(compressor: Compressor, rows: range) -> Points:
    """Those in some of its rows, end to end."""
    return compressor.points[rows.start : rows.stop][_in_use(compressor.counts, rows)]


def gather_points(
    whole: Compressor,
    blocks: Sequence[tuple[Indices, Counts]],
    fetch: Callable[[range], Iterable[Points]],
) -> Callable[[], Points]:
    """Sets the counts of the run's compressor, and gives a function that makes its points.

    `blocks` has the columns and counts of each, and `fetch` gives their `points_in_use`.
    """
    room, cells = whole.points.shape
    whole.counts, whole.started = np.zeros(cells, np.uint32), bool(blocks)
    for columns, counts in blocks:
        whole.counts[columns] = counts
    kept = np.minimum(whole.counts, room)
    used, height = int(kept.max()), max(disk_arrays.IN_MEMORY_DIVIDED // (8 * cells), 1)
    spans = [range(row, min(row + height, used)) for row in range(0, used, height)]
    parts = (part for rows in spans for part in fetch(rows))
    if len(spans) > 1:
        packed = disk_arrays.on_disk(parts, (int(kept.sum()),), np.uint64)
    else:
        packed = np.concatenate([np.zeros(0, np.uint64), *parts])

    def spread() -> Iterator[Points]:
        left = packed
        for rows in spans:
            points = np.zeros((len(rows), cells), np.uint64)
            for columns, counts in blocks:
                flags = _in_use(counts, rows)
                own, count = np.zeros(flags.shape, np.uint64), np.count_nonzero(flags)
                own[flags], left = left[:count], left[count:]
                points[:, columns] = own
            disk_arrays.release(packed)
            yield points

    def made() -> Points:
        if len(spans) > 1:
            return disk_arrays.on_disk(spread(), (used, cells), np.uint64)
        return next(spread())

    return made


def _in_use(counts: Counts, rows: range) -> NDArray[np.bool_]:
    return counts > np.arange(rows.start, rows.stop, dtype=np.uint32)[:, None]
