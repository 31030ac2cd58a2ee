"""Tokens as records of bytes, which any transport can carry: their format, and the host's end.

A record for an input is a byte of flags, and then the bytes of each field if the flags say so. One
from an output is the output's number, and then the bytes of each field that is wanted.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from dfc.backends.verilog.ports import StreamField, StreamPort
from dfc.ir.values import Patterns
from dfc.sim.verilator.packing import pack, unpack
from dfc.util.errors import BoardError

# An input record's flags. Without bytes, the token before is repeated.
TOKEN, LAST, BYTES_FOLLOW = 1, 2, 4


def field_bytes(field: StreamField) -> range:
    """The bytes of TDATA that travel: those with bits of the value."""
    return range(field.offset, field.offset + -(-field.format.width // 8))


def _places(stream: StreamPort, fields: Iterable[int]) -> list[int]:
    return [place for field in sorted(fields) for place in field_bytes(stream.fields[field])]


def input_records(stream: StreamPort, columns: Sequence[Patterns]) -> bytes:
    """The records of all an input's tokens, which are given as a column for each field."""
    tokens = pack(stream, columns)[:, _places(stream, range(len(stream.fields)))]
    if not len(tokens):
        return bytes([LAST])
    changed = np.append(True, (tokens[1:] != tokens[:-1]).any(axis=1))
    flags = np.where(changed, TOKEN | BYTES_FOLLOW, TOKEN).astype(np.uint8)
    flags[-1] |= LAST
    sent = np.ones((len(tokens), 1 + tokens.shape[1]), bool)
    sent[~changed, 1:] = False
    return np.column_stack([flags, tokens])[sent].tobytes()


class OutputRecords:
    """Gathers one output's records. The first `thinned` have only the `wanted` fields."""

    def __init__(self, stream: StreamPort, thinned: int, wanted: Sequence[int]) -> None:
        self.thinned, self.wanted = thinned, wanted
        self.stream = stream
        self._places = _places(stream, wanted), _places(stream, range(len(stream.fields)))
        self._data = bytearray(), bytearray()
        self._count = 0

    @property
    def thinned_bytes(self) -> int:
        """The size of the records that have only the wanted fields."""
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
        """The tokens as a column for each field, with zeros where a field was not sent."""
        tokens = np.zeros((self._count, self.stream.size), np.uint8)
        parts = tokens[: self.thinned], tokens[self.thinned :]
        for part, places, data in zip(parts, self._places, self._data, strict=True):
            part[:, places] = np.frombuffer(data, np.uint8).reshape(len(part), len(places))
        return unpack(self.stream, tokens)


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
