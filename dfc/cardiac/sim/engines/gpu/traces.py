"""A run's `Compressor`, continued on the GPU. `trace.h.j2` takes its steps.

Its arrays lie in one buffer of 32-bit words. A header comes first. Then, for each 32 slots, come a
bit for each that is traced, and how many are traced before them. The six arrays follow.
"""

import numpy as np

from dfc.cardiac.jobs import compressor as rules
from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.sim.engines.gpu.memory_layout import Slots
from dfc.sim.gpu.device import Gpu, HostArray

HEADER_WORDS = 4


def trace_constants(slots: Slots) -> dict[str, object]:
    """What the template needs."""
    shares = {"tangent_share": rules.TANGENT_SHARE, "tightest": rules.TIGHTEST}
    shares |= {"loosest": rules.LOOSEST, "loosest_rising": rules.LOOSEST_RISING}
    literals = {name: f"{float(share).hex()}f" for name, share in shares.items()}
    return {"header_words": HEADER_WORDS, "first_array": _first_array(slots), **literals}


def _first_array(slots: Slots) -> int:
    return HEADER_WORDS + 2 * -(-slots.count // 32)


class DeviceTraces:
    """The device's copy of a compressor that has started. The host's is stale until `fetch`."""

    def __init__(self, gpu: Gpu, slots: Slots, compressor: Compressor) -> None:
        self.compressor, self._start = compressor, 4 * _first_array(slots)
        columns, half_rows = len(compressor.cells), len(compressor.points) // 2
        header = [columns, half_rows, compressor.longest, compressor.scale.view(np.uint32)]
        chosen = np.zeros(slots.count + -slots.count % 32, bool)
        chosen[slots.of(compressor.cells)] = True
        bits = np.packbits(chosen, bitorder="little").view(np.uint32)
        counts = np.bitwise_count(bits)
        index = np.column_stack([bits, np.cumsum(counts, dtype=np.uint32) - counts])
        words = np.concatenate([np.array(header, np.uint32), index.ravel(), *self._arrays()])
        what, remedy = "the compressed traces", "Record fewer cells, with probes=."
        self.words = gpu.upload(words, what, remedy)
        self.points = gpu.allocate(compressor.points.nbytes, what, remedy)
        if (kept := self._kept_points()).size:
            self.points.write(kept)

    def fetch(self) -> None:
        """Brings the host's compressor up to date."""
        for number, array in enumerate(self._arrays()):
            self.words.read(array, self._start + number * array.nbytes)
        if (kept := self._kept_points()).size:
            self.points.read(kept)

    def _arrays(self) -> list[HostArray]:
        own = self.compressor
        reals = (own.previous, own.predicted, own.slope, own.tolerance)
        return [own.latest, own.counts, *(array.view(np.uint32) for array in reals)]

    def _kept_points(self) -> HostArray:
        return self.compressor.points[: self.compressor.counts.max()]
