"""The host's end of the records that `protocol.py` describes: tokens to bytes, and back."""

from collections.abc import Iterable, Sequence

import numpy as np

from dfc.backends.verilog.ports import Stream
from dfc.fpga.transport.protocol import BYTES_FOLLOW, LAST, TOKEN, field_bytes
from dfc.ir.values import Patterns
from dfc.sim.verilator.packing import pack, unpack
from dfc.util.errors import BoardError


def _places(stream: Stream, fields: Iterable[int]) -> list[int]:
    return [place for field in sorted(fields) for place in field_bytes(stream.fields[field])]


def input_records(stream: Stream, columns: Sequence[Patterns]) -> bytes:
    beats = pack(stream, columns)[:, _places(stream, range(len(stream.fields)))]
    if not len(beats):
        return bytes([LAST])
    changed = np.append(True, (beats[1:] != beats[:-1]).any(axis=1))
    flags = np.where(changed, TOKEN | BYTES_FOLLOW, TOKEN).astype(np.uint8)
    flags[-1] |= LAST
    sent = np.ones((len(beats), 1 + beats.shape[1]), bool)
    sent[~changed, 1:] = False
    return np.column_stack([flags, beats])[sent].tobytes()


class OutputRecords:
    """Gathers one output's records. The first `thinned` have only the `wanted` fields."""

    def __init__(self, stream: Stream, thinned: int, wanted: Sequence[int]) -> None:
        self.thinned, self.wanted = thinned, wanted
        self.stream = stream
        self._places = _places(stream, wanted), _places(stream, range(len(stream.fields)))
        self._data = bytearray(), bytearray()
        self._count = 0

    @property
    def thinned_bytes(self) -> int:
        return self.thinned * (1 + len(self._places[0]))

    def take(self, data: bytes, start: int) -> int | None:
        """Reads the bytes of one token. Gives where they end, or None if some are still to come."""
        whole = self._count >= self.thinned
        end = start + len(self._places[whole])
        if end > len(data):
            return None
        self._data[whole].extend(data[start:end])
        self._count += 1
        return end

    def columns(self) -> list[Patterns]:
        """Fields that were not sent are zeros."""
        beats = np.zeros((self._count, self.stream.size), np.uint8)
        parts = beats[: self.thinned], beats[self.thinned :]
        for part, places, data in zip(parts, self._places, self._data, strict=True):
            part[:, places] = np.frombuffer(data, np.uint8).reshape(len(part), len(places))
        return unpack(self.stream, beats)


def sort_records(data: bytes, outputs: Sequence[OutputRecords]) -> bytes:
    """Hands each whole record to its output, and gives back the start of the next."""
    start = 0
    while start < len(data):
        if data[start] >= len(outputs):
            raise BoardError("The board sent a token of no output. Load the design again.")
        end = outputs[data[start]].take(data, start + 1)
        if end is None:
            break
        start = end
    return data[start:]
