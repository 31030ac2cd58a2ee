"""Table look-ups. A gather is slow, so the tables with one address share rows, read as vectors."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dfc.arith.circuit import scaled
from dfc.ir import Graph
from dfc.ir.values import to_int
from dfc.sim.jit.code import Type, Value
from dfc.sim.native.integers import Integer, lane_bits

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


def look_up(tables: Sequence[list[int]], address: Integer) -> list[Integer]:
    """Each table's entry at the same address."""
    longest = max(map(len, tables))
    clamped = address.high > 2 * longest  # else padding with zeros is cheaper
    depth = 1 + (longest if clamped else address.high)
    index = address.lanes(lane_bits(address.span))
    if clamped:
        index = index.unsigned_below(longest).choose(index, longest)
    tables = [table[:depth] + [0] * (depth - len(table)) for table in tables]
    spans = [(min(table), max(table)) for table in tables]
    columns = [
        [entry >> low & 0xFFFFFFFF for entry in table]
        for table, span in zip(tables, spans, strict=True)
        for low in range(0, lane_bits(span), 32)
    ]
    words, found = iter(_read(columns, index.resize(32))), []
    for span in spans:
        value = next(words).resize(lane_bits(span))
        for low in range(32, lane_bits(span), 32):
            value |= next(words).resize(lane_bits(span)) << low
        found.append(Integer(value, *span))
    return found


def _read(columns: list[list[int]], index: Value) -> list[Value]:
    """Loads each lane's row of a table with those columns, and gives a vector for each column."""
    code, lanes, count = index.code, index.type.lanes, len(columns)
    rows = np.array(columns, np.uint32).T
    table = code.table(rows.tobytes() + bytes(16))  # the last quad may reach past the last row
    if lanes < QUAD.lanes:
        return [table.at(word, 4).gather(index * count, "i32") for word in range(count)]
    starts = [table.at(first.resize(64), 4) for first in (index * count).scalars()]
    words: list[Value] = []
    for word in range(0, count, QUAD.lanes):
        words += _transposed([start.at(word, 4).load(QUAD) for start in starts])
    return words[:count]


def _transposed(quads: list[Value]) -> list[Value]:
    """Each lane's four words as four vectors. No word leaves its 128 bits, which would be slow."""
    lanes = len(quads)
    a, b, c, d = (_joined(quads[k::4]) for k in range(4))

    def mixed(x: Value, y: Value, *order: int) -> Value:
        """Within each 128 bits, 0 to 3 are x's words and 4 to 7 are y's."""
        return x.shuffle(y, [q + i % 4 + i // 4 * lanes for q in range(0, lanes, 4) for i in order])

    pairs = [(mixed(a, b, *order), mixed(c, d, *order)) for order in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [mixed(*pair, *order) for pair in pairs for order in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _joined(parts: list[Value]) -> Value:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [low.shuffle(high, range(2 * low.type.lanes)) for low, high in pairs]
    return parts[0]
