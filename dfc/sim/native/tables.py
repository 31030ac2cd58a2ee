"""Table look-ups. A gather is slow, so the tables with one address share rows, read as vectors."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from dfc.arith.circuit import scaled
from dfc.ir import Graph
from dfc.ir.values import to_int
from dfc.sim.jit.code import POINTER, WORD, Function, Module, Type, Value, joined
from dfc.sim.jit.machine import has_feature, register_lanes
from dfc.sim.native.integers import Integer, Span, lane_bits
from dfc.sim.native.packed_rows import PackedRow

QUAD = Type("i32", 4)  # the words of a row that are read at once


def tables_by_address(graph: Graph) -> dict[int, dict[int, list[int]]]:
    """The tables' entries, by the node of their address and then by the node that reads them.

    A table is a `rom` that is read whole, or a slice of a `rom`.
    """
    whole = {arg for node in graph.nodes if node.op != "slice" for arg in node.args}
    tables: dict[int, dict[int, list[int]]] = defaultdict(dict)
    for index, node in graph.find("rom", "slice"):
        rom = node if node.op == "rom" else graph[node.args[0]]
        if rom.op == "rom" and (node.op == "slice" or index in whole):
            low, size = node.attrs.get("low", 0), 1 << node.format.width
            numbers = (to_int(pattern, rom.format) for pattern in rom["contents"])
            patterns = (scaled(number, low) % size for number in numbers)
            tables[rom.args[0]][index] = [to_int(pattern, node.format) for pattern in patterns]
    return tables


class Lookup:
    """The entries of some tables at one address. Each is read only when it is asked for."""

    def __init__(self, tables: Mapping[int, list[int]], address: Integer) -> None:
        longest = max(map(len, tables.values()))
        clamped = address.high > 2 * longest  # else padding with zeros is cheaper
        depth = 1 + (longest if clamped else address.high)
        index = address.lanes(lane_bits(address.span))
        if clamped:
            index = index.unsigned_below(longest).choose(index, longest)
        self._places: dict[int, tuple[int, Span]] = {}  # each table's first column, and its range
        columns: list[list[int]] = []
        for key, table in tables.items():
            table = table[:depth] + [0] * (depth - len(table))
            span = min(table), max(table)
            self._places[key] = len(columns), span
            for low in range(0, lane_bits(span), 32):
                columns.append([entry >> low & 0xFFFFFFFF for entry in table])
        rows, index = np.array(columns, np.uint32).T, index.resize(32)
        self._column: Callable[[int], Value]
        size = register_lanes(32)
        if not index.code.module.simd:
            self._column = PackedRow(rows, index).column
        elif has_feature("avx2") and index.type.lanes >= size:
            windows = [_Window(rows, part) for part in index.split(size)]
            self._column = lambda column: joined([window.column(column) for window in windows])
        else:
            self._column = _read(rows, index).__getitem__

    def entry(self, key: int) -> Integer:
        first, span = self._places[key]
        value = self._column(first).resize(lane_bits(span))
        for word in range(1, lane_bits(span) // 32):
            value |= self._column(first + word).resize(lane_bits(span)) << 32 * word
        return Integer(value, *span)


class _Window:
    """Two registers' worth of consecutive rows, from which a permutation picks each lane's entry.

    Neighbouring cells are mostly in similar states, so one window holds the rows of all lanes.
    Where it does not, their rows are copied to the stack, and that copy serves as the window.
    """

    def __init__(self, rows: NDArray[np.uint32], index: Value) -> None:
        code, size, (depth, self._count) = index.code, index.type.lanes, rows.shape
        # Blocks of `size` rows, each stored by column, with one of zeros before and after.
        blocks = np.pad(rows, ((size, size + -depth % size), (0, 0))).reshape(-1, size, self._count)
        table, block_bytes = code.table(blocks.transpose(0, 2, 1).tobytes()), blocks[0].nbytes
        if depth <= 2 * size:
            self._start, self._places = table.at(1, block_bytes), index
            return
        block = (index.lane(size // 2) + size // 2).unsigned_shift(size.bit_length() - 1)
        places = index - ((block - 1) * size).splat(size)
        start, chosen = (
            code.variable(table.at(block.resize(64), block_bytes)),
            code.variable(places),
        )
        with code.when((~places.unsigned_below(2 * size)).any(), rarely=True):
            copy = code.reserve(2 * block_bytes + 4 * size * QUAD.lanes)
            count = code.constant(WORD, self._count)
            code.call(_copy_rows(code.module, size), [copy, _by_rows(code, rows), count, index])
            start.store(copy)
            chosen.store(code.table(np.arange(size, dtype=np.int32).tobytes()).load(index.type))
        self._start, self._places = start.load(POINTER), chosen.load(index.type)

    def column(self, column: int) -> Value:
        type = self._places.type
        low, high = (self._start.at(column + at, 4 * type.lanes) for at in (0, self._count))
        return _permuted(low.load(type), high.load(type), self._places)


def _copy_rows(module: Module, lanes: int) -> Function:
    """The function that stores each lane's row by column. A module needs only one."""
    if "copy rows" not in module.shared:
        code = Function(module, [POINTER, POINTER, WORD, Type("i32", lanes)])
        copy, table, count, index = code.parameters
        starts = _row_starts(table, index * count.resize(32).splat(lanes))
        with code.count(count.like(0), count, QUAD.lanes) as first:
            columns = _transposed([start.at(first, 4).load(QUAD) for start in starts])
            for number, column in enumerate(columns):
                copy.at(first + number, 4 * lanes).store(column)
        module.shared["copy rows"] = code.finish()
    return module.shared["copy rows"]


def _by_rows(code: Function, rows: NDArray[np.uint32]) -> Value:
    return code.table(rows.tobytes() + bytes(16))  # the last quad may reach past the last row


def _row_starts(table: Value, words: Value) -> list[Value]:
    return [table.at(first.resize(64), 4) for first in words.scalars()]


def _permuted(low: Value, high: Value, places: Value) -> Value:
    """For each place, that lane of two registers."""
    code, type = places.code, places.type
    if type.lanes == 16:
        return code.external(type, "llvm.x86.avx512.vpermi2var.d.512", [low, places, high])
    first, second = (code.external(type, "llvm.x86.avx2.permd", [x, places]) for x in (low, high))
    return (places < type.lanes).choose(first, second)


def _read(rows: NDArray[np.uint32], index: Value) -> list[Value]:
    """Loads each lane's row of a table, and gives a vector for each column."""
    code, lanes, count = index.code, index.type.lanes, rows.shape[1]
    table = _by_rows(code, rows)
    if lanes < QUAD.lanes:
        return [table.at(word, 4).gather(index * count, "i32") for word in range(count)]
    starts = _row_starts(table, index * count)
    words: list[Value] = []
    for word in range(0, count, QUAD.lanes):
        words += _transposed([start.at(word, 4).load(QUAD) for start in starts])
    return words[:count]


def _transposed(quads: list[Value]) -> list[Value]:
    """Each lane's four words as four vectors. No word leaves its 128 bits, which would be slow."""
    lanes = len(quads)
    a, b, c, d = (joined(quads[k::4]) for k in range(4))

    def mixed(x: Value, y: Value, *order: int) -> Value:
        """Within each 128 bits, 0 to 3 are x's words and 4 to 7 are y's."""
        return x.shuffle(y, [q + i % 4 + i // 4 * lanes for q in range(0, lanes, 4) for i in order])

    pairs = [(mixed(a, b, *order), mixed(c, d, *order)) for order in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [mixed(*pair, *order) for pair in pairs for order in ((0, 1, 4, 5), (2, 3, 6, 7))]
