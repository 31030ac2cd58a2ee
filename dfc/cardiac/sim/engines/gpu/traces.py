"""A run's `Compressor`, continued on the GPU. `trace.h.j2` takes its steps.

Its arrays lie in one buffer of 32-bit words. A header comes first. Then, for each 32 slots, come a
bit for each that is traced, and how many are traced before them. The six arrays follow. If all live
cells are traced they have an entry for each slot, so that most steps need no index.
"""

import numpy as np

from dfc.cardiac.jobs import compressor as rules
from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.sim.engines.gpu.memory_layout import LINE, Slots
from dfc.sim.gpu.device import Gpu, HostArray

HEADER_WORDS, LINE_WORDS = 4, LINE // 4


def traces_all(compressor: Compressor, slots: Slots) -> bool:
    return len(compressor.cells) == slots.live_cells


def trace_constants(slots: Slots, by_slot: bool) -> dict[str, object]:
    """What the template needs."""
    shares = {"tangent_share": rules.TANGENT_SHARE, "tightest": rules.TIGHTEST}
    shares |= {"loosest": rules.LOOSEST, "loosest_rising": rules.LOOSEST_RISING}
    literals = {name: f"{float(share).hex()}f" for name, share in shares.items()}
    places = {"header_words": HEADER_WORDS, "first_array": _first_array(slots)}
    return {"by_slot": by_slot and _in_lines(slots.count), **places, **literals}


def _in_lines(words: int) -> int:
    return LINE_WORDS * (-(-words // LINE_WORDS) | 1)


def _first_array(slots: Slots) -> int:
    return _in_lines(HEADER_WORDS + 2 * -(-slots.count // 32))


class DeviceTraces:
    """The device's copy of a compressor that has started. The host's is stale until `fetch`."""

    def __init__(self, gpu: Gpu, slots: Slots, compressor: Compressor) -> None:
        self.compressor, self._start = compressor, _first_array(slots)
        columns, traced = len(compressor.cells), slots.of(compressor.cells)
        by_slot = traces_all(compressor, slots)
        self._entries = traced if by_slot else np.arange(columns)
        self._shape = len(self._arrays()), _in_lines(slots.count) if by_slot else columns
        chosen = np.zeros(slots.count + -slots.count % 32, bool)
        chosen[traced] = True
        bits = np.packbits(chosen, bitorder="little").view(np.uint32)
        counts = np.bitwise_count(bits)
        index = np.column_stack([bits, np.cumsum(counts, dtype=np.uint32) - counts]).ravel()
        words = np.zeros(self._start + self._shape[0] * self._shape[1], np.uint32)
        half_rows, scale = len(compressor.points) // 2, compressor.scale.view(np.uint32)
        words[:HEADER_WORDS] = columns, half_rows, compressor.longest, scale
        words[HEADER_WORDS : HEADER_WORDS + len(index)] = index
        words[self._start :].reshape(self._shape)[:, self._entries] = self._arrays()
        what, remedy = "the compressed traces", "Record fewer cells, with probes=."
        self.words = gpu.upload(words, what, remedy)
        self.points = gpu.allocate(compressor.points.nbytes, what, remedy, zeroed=False)
        if (kept := self._kept_points()).size:
            self.points.write(kept)

    def fetch(self) -> None:
        """Brings the host's compressor up to date."""
        words = np.empty(self._shape, np.uint32)
        self.words.read(words, 4 * self._start)
        for array, row in zip(self._arrays(), words, strict=True):
            array[:] = row[self._entries]
        if (kept := self._kept_points()).size:
            self.points.read(kept)
            kept[np.arange(len(kept))[:, None] >= self.compressor.counts] = 0  # never written

    def _arrays(self) -> list[HostArray]:
        own = self.compressor
        reals = (own.previous, own.predicted, own.slope, own.tolerance)
        return [own.latest, own.counts, *(array.view(np.uint32) for array in reals)]

    def _kept_points(self) -> HostArray:
        return self.compressor.points[: self.compressor.counts.max()]
