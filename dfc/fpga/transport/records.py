"""Tokens as bit-packed records, which any transport can carry: their format, and the host's end.

A record for an input is a byte of flags. If the flags say so, the bits of the token's fields
follow, padded to whole bytes.

An output's tokens are one string of bits, the lowest first, with no padding between fields or
tokens. A one marks its end, and zeros fill the last word. For its first tokens the host may load a
gather list, which names the only fields to send. With several outputs their words are interleaved:
each group of words is followed by a word of tags, which say whose they were.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from dfc.backends.verilog.ports import WORD, CorePorts, StreamPort
from dfc.ir.kernel_io import Wanted
from dfc.ir.resources import Resources
from dfc.ir.values import Patterns, pattern_dtype
from dfc.sim.verilator.packing import pack
from dfc.util.errors import BoardError

Bytes = NDArray[np.uint8]

VERSION = 2  # of these formats and addresses. Each transport has it in its identity word.

# An input record's flags. Without bytes, the token before is repeated.
TOKEN, LAST, BYTES_FOLLOW = 1, 2, 4

# The words that a host reads from the board's record queues.
IDENTITY, DROPPED, SENT_ALL = 0, 1, 2

# The words that it writes, for each output. Both counts are written less COUNT_BIAS, so that on the
# board the sign of a down-counter marks the last round.
PASSES, LENGTH, FIRST_ENTRY = 0, 1, 1 << 15
OUTPUT_SHIFT = 16
COUNT_BIAS = 2

CLOCKS_A_GIVEN_TOKEN = 4  # that the board takes over it, beyond those for its chunks

LIMB = 32  # bits of a field that are decoded at once
DECODED_AT_ONCE = 1 << 16  # limbs, which stay in the cache


def waiting_address(input: int) -> int:
    """The word that counts the bytes in an input's queue."""
    return 4 + 2 * input


def sent_address(input: int) -> int:
    """The word that counts the tokens that the core has accepted on an input."""
    return 5 + 2 * input


def token_bits(stream: StreamPort) -> int:
    """The bits of all the fields of one of a stream's tokens."""
    return sum(field.format.width for field in stream.fields)


def feeding_clocks(size: int, tokens: int) -> int:
    """The clocks that the board takes to turn so many bytes of records into so many tokens."""
    return 2 * size + 2 * tokens


def input_records(stream: StreamPort, columns: Sequence[Patterns]) -> bytes:
    """The records of all an input's tokens, which are given as a column for each field."""
    tokens = _packed_tokens(stream, columns)
    if not len(tokens):
        return bytes([LAST])
    changed = np.append(True, (tokens[1:] != tokens[:-1]).any(axis=1))
    flags = np.where(changed, TOKEN | BYTES_FOLLOW, TOKEN).astype(np.uint8)
    flags[-1] |= LAST
    sent = np.ones((len(tokens), 1 + tokens.shape[1]), bool)
    sent[~changed, 1:] = False
    return np.column_stack([flags, tokens])[sent].tobytes()


def _packed_tokens(stream: StreamPort, columns: Sequence[Patterns]) -> Bytes:
    """A row of bytes for each token, in which one field's bits follow another's."""
    beats, size = pack(stream, columns), -(-token_bits(stream) // 8)
    tokens, low = np.zeros((len(beats), size + 1), np.uint8), 0
    for field in stream.fields:
        width, (first, shift) = field.format.width, divmod(low, 8)
        own = beats[:, field.offset : field.offset + -(-width // 8)]
        own[:, -1] &= 0xFF >> -width % 8
        tokens[:, first:][:, : own.shape[1]] |= own << shift
        if shift:
            tokens[:, first + 1 :][:, : own.shape[1]] |= own >> 8 - shift
        low += width
    return tokens[:, :size]


@dataclass(frozen=True)
class Chunk:
    """Consecutive bits of one field. The board packs a chunk in one clock."""

    field: int
    low: int
    width: int


def chunks_of(stream: StreamPort, most_bits: int) -> list[Chunk]:
    """A token's fields in order, cut into chunks."""
    return [
        Chunk(number, low, min(field.format.width - low, most_bits))
        for number, field in enumerate(stream.fields)
        for low in range(0, field.format.width, most_bits)
    ]


def list_entries(stream: StreamPort, word_bytes: int) -> int:
    """How many chunks an output's gather list can name. An output of one field has no list."""
    if len(stream.fields) == 1:
        return 0
    one_token = 1 << (len(chunks_of(stream, 8 * word_bytes)) - 1).bit_length()
    # One block RAM: a small device's for a narrow token, and a larger device's for a wide one.
    return max(512 if token_bits(stream) <= 256 else 2048, one_token)


def tag_bits(outputs: int) -> int:
    """The bits of the tag that says whose a word is: none for one output, else a power of two."""
    return 0 if outputs <= 1 else 1 << ((outputs - 1).bit_length() - 1).bit_length()


def queues_area(ports: CorePorts, word_bytes: int) -> Resources:
    """An estimate of the size of `RecordPorts`, without the RAM of its queues."""
    area, word = Resources(logic=60, ff=80), 8 * word_bytes
    for stream in ports.inputs.values():
        area += Resources(logic=150, ff=130 + token_bits(stream))
    for stream in ports.outputs.values():
        bits = token_bits(stream)
        area += Resources(logic=20 + 5 * word + bits * 5 // 4, ff=30 + 6 * word + bits * 2 // 5)
        if list_entries(stream, word_bytes):
            area += Resources(logic=90, ff=80, bram=1)
    return area


class OutputFormat:
    """Which bits of one output's tokens travel.

    The gather list names the wanted fields of a few tokens, and is gone through `passes` times.
    All later tokens are whole.
    """

    def __init__(self, stream: StreamPort, wanted: Wanted | None, word_bytes: int) -> None:
        self.stream, self._chunks = stream, chunks_of(stream, 8 * word_bytes)
        self._whole = [range(len(stream.fields))]
        self._of_field: list[list[int]] = [[] for _ in stream.fields]
        for number, chunk in enumerate(self._chunks):
            self._of_field[chunk.field].append(number)
        self._cycle: Sequence[Sequence[int]] = self._whole
        self._passes = 0
        if wanted and wanted.tokens and (room := list_entries(stream, word_bytes)):
            # The list ends each token with a chunk, so none can be empty.
            self._cycle = [sorted(fields) or [0] for fields in wanted.fields]
            if self._count_chunks(self._cycle) > room:
                self._cycle = [sorted({field for fields in self._cycle for field in fields})]
            self._passes = wanted.tokens // len(self._cycle)

    @property
    def thinned(self) -> int:
        """How many tokens have only their wanted fields sent."""
        return self._passes * len(self._cycle)

    def settings(self) -> list[tuple[int, int]]:
        """The words that load the gather list. An entry is a chunk, and whether it ends a token."""
        if not self._passes:
            return []
        entries = []
        for fields in self._cycle:
            entries += [number << 1 for field in fields for number in self._of_field[field]]
            entries[-1] |= 1
        counts = ((LENGTH, len(entries)), (PASSES, self._passes))
        biased = [(address, (count - COUNT_BIAS) % (1 << WORD)) for address, count in counts]
        return [*enumerate(entries, FIRST_ENTRY), *biased]

    def bits(self, tokens: int) -> int:
        """The bits that so many first tokens take, where a pass of the list is counted whole."""
        passes, whole = self._split(tokens)
        return passes * self._count_bits(self._cycle) + whole * token_bits(self.stream)

    def chunks(self, tokens: int) -> int:
        """The chunks that so many first tokens take, counted as `bits` counts."""
        passes, whole = self._split(tokens)
        return passes * self._count_chunks(self._cycle) + whole * len(self._chunks)

    def columns(self, data: Bytes) -> list[Patterns]:
        """The output's tokens as a column for each field, with zeros where a field was not sent."""
        size, listed = _bits_before_the_end(data), self.bits(self.thinned)
        whole, spare = divmod(size - listed, token_bits(self.stream))
        if whole < 0 or spare:
            raise BoardError("The board stopped within a token. Load the design again.")
        count = self.thinned + whole
        dtypes = (pattern_dtype(field.format) for field in self.stream.fields)
        columns: list[Patterns] = [np.zeros(count, dtype) for dtype in dtypes]
        self._decode(data, 0, self._cycle, [x[: self.thinned] for x in columns])
        self._decode(data, listed, self._whole, [x[self.thinned :] for x in columns])
        return columns

    def _split(self, tokens: int) -> tuple[int, int]:
        return -(-min(tokens, self.thinned) // len(self._cycle)), max(tokens - self.thinned, 0)

    def _count_bits(self, cycle: Sequence[Sequence[int]]) -> int:
        return sum(self.stream.fields[x].format.width for fields in cycle for x in fields)

    def _count_chunks(self, cycle: Sequence[Sequence[int]]) -> int:
        return sum(len(self._of_field[x]) for fields in cycle for x in fields)

    def _decode(
        self, data: Bytes, start: int, cycle: Sequence[Sequence[int]], columns: list[Patterns]
    ) -> None:
        """Fills the columns from bit `start` on. Tokens have the fields of `cycle` in turn."""
        limbs: list[list[Chunk]] = [[] for _ in columns]
        for limb in chunks_of(self.stream, LIMB):
            limbs[limb.field].append(limb)
        places = [(n, limb) for n, fields in enumerate(cycle) for x in fields for limb in limbs[x]]
        widths, passes = [limb.width for _, limb in places], len(columns[0]) // len(cycle)
        at_once = max(DECODED_AT_ONCE // len(widths), 256)
        for first in range(0, passes, at_once):
            count = min(at_once, passes - first)
            table = _unpacked(data, start + first * sum(widths), widths, count)
            for (token, limb), values in zip(places, table.T, strict=True):
                into = columns[limb.field][first * len(cycle) + token :: len(cycle)][:count]
                if limb.low:
                    into |= values.astype(into.dtype) << limb.low
                else:
                    into[:] = values


def _bits_before_the_end(data: Bytes) -> int:
    """How many bits come before the last one that is set, which marks the end."""
    tail = data[-256:].tobytes()  # the zeros after the mark are at most one group of words
    if not (marked := tail.rstrip(b"\0")):
        raise BoardError("The board did not end an output. Load the design again.")
    return 8 * (len(data) - len(tail) + len(marked) - 1) + marked[-1].bit_length() - 1


def _unpacked(data: Bytes, start: int, widths: list[int], count: int) -> NDArray[np.uint64]:
    """`count` rows of numbers with those widths, from bit `start` on."""
    together = 8 // math.gcd(sum(widths), 8)  # so many rows make whole bytes
    *lows, end = accumulate(widths * together, initial=start % 8)
    stride, groups = end // 8, -(-count // together)
    padded = np.zeros(groups * stride + 9, np.uint8)
    taken = data[start // 8 :][: len(padded)]
    padded[: len(taken)] = taken
    # The 64-bit word at every byte of each group of rows.
    words = np.ndarray((groups, stride + 1), "<u8", padded, strides=(stride, 1))
    table: NDArray[np.uint64] = words[:, np.array(lows) // 8]
    table >>= np.array(lows, np.uint64) % 8
    table &= (1 << np.array(widths * together, np.uint64)) - 1
    return table.reshape(-1, len(widths))[:count]


class OutputRecords:
    """Gathers the words of a run's outputs, which a transport carries `word_bytes` wide."""

    def __init__(
        self, streams: Mapping[str, StreamPort], wanted: Mapping[str, Wanted], word_bytes: int
    ) -> None:
        self.formats = {x: OutputFormat(streams[x], wanted.get(x), word_bytes) for x in streams}
        self._word_bytes, self._tag_bits = word_bytes, tag_bits(len(streams))
        self._data = bytearray()

    @property
    def settings(self) -> list[tuple[int, int]]:
        """Each address and word that the record queues must be given, after the core's reset."""
        return [
            (number << OUTPUT_SHIFT | address, word)
            for number, format in enumerate(self.formats.values())
            for address, word in format.settings()
        ]

    def size(self, tokens: Mapping[str, int]) -> float:
        """About how many bytes so many first tokens of each output take."""
        bits = sum(self.formats[label].bits(count) for label, count in tokens.items())
        return bits / 8 * (1 + self._tag_bits / (8 * self._word_bytes))

    def clocks(self, tokens: Mapping[str, int]) -> int:
        """About how many clocks the board takes to pack them. The outputs take turns."""
        turns = len(self.formats)
        each = (
            self.formats[x].chunks(n) * turns + n * CLOCKS_A_GIVEN_TOKEN for x, n in tokens.items()
        )
        return max(each, default=0)

    def take(self, data: bytes | bytearray | memoryview) -> None:
        """Appends the next bytes from the board, which may end anywhere."""
        self._data += data

    def columns(self) -> dict[str, list[Patterns]]:
        """Each output's tokens as a column for each field, once all their bytes have been taken."""
        parts = zip(self.formats.items(), self._sorted(), strict=True)
        return {label: format.columns(data) for (label, format), data in parts}

    def _sorted(self) -> list[Bytes]:
        """The bytes of each output."""
        data, outputs = np.frombuffer(self._data, np.uint8), len(self.formats)
        if not self._tag_bits:
            return [data] * outputs
        group = 8 * self._word_bytes // self._tag_bits
        if len(data) % ((group + 1) * self._word_bytes):
            raise BoardError("The board stopped within a group of words. Load the design again.")
        words = data.view(f"<u{self._word_bytes}").reshape(-1, group + 1)
        shifts = np.arange(group, dtype=words.dtype) * self._tag_bits
        tags = words[:, group:] >> shifts & (1 << self._tag_bits) - 1
        return [words[:, :group][tags == number].view(np.uint8) for number in range(outputs)]
