"""Tables for a GPU's thread. Narrow entries share a word, so a row takes few loads."""

import numpy as np
from numpy.typing import NDArray

from dfc.ir import Fix
from dfc.ir.formats import integer_format
from dfc.sim.jit.code import Type, Value
from dfc.sim.native.integers import wrap

WINDOW_ROWS = 64  # at most, and so the padding at either end of a table


class PackedRow:
    """One row of a table of 32-bit entries. No entry straddles a 32-bit word."""

    def __init__(self, rows: NDArray[np.uint32], index: Value) -> None:
        entries = rows.view(np.int32)
        formats = [integer_format(int(x.min()), int(x.max())) for x in entries.T]
        self._fields: dict[int, tuple[int, int, Fix]] = {}  # each column's word, low bit and format
        filled: list[int] = []
        for column, format in sorted(enumerate(formats), key=lambda x: -x[1].width):
            word = next((i for i, x in enumerate(filled) if x + format.width <= 32), len(filled))
            filled += [0] * (word == len(filled))
            filled[word] += format.width  # from the top down, where one shift reaches a field
            self._fields[column] = word, 32 - filled[word], format
        code = index.code
        self._per_load = 1 if code.module.windows else min(len(filled), 2)
        words = np.zeros((len(rows), len(filled) + len(filled) % self._per_load), np.uint32)
        for column, (word, low, format) in self._fields.items():
            words[:, word] |= (rows[:, column] & (1 << format.width) - 1) << low
        self._index, self._depth = index, len(words)
        if code.module.windows:  # which are read by column
            self._table = code.table(np.pad(words.T.ravel(), WINDOW_ROWS).tobytes())
            self._start = code.external(index.type, "window_start", [index])
        else:
            self._table = code.table(words.tobytes())
            self._start = index * (words.shape[1] // self._per_load)
        self._loaded: dict[int, Value] = {}

    def column(self, column: int) -> Value:
        """That entry of the row."""
        word, low, format = self._fields[column]
        load, half = divmod(word, self._per_load)
        if load not in self._loaded:
            self._loaded[load] = self._load(load)
        bits = self._loaded[load].unsigned_shift(32 * half).resize(32)
        if low + format.width == 32:
            return bits >> low if format.signed else bits.unsigned_shift(low)
        return wrap(bits.unsigned_shift(low), format).value

    def _load(self, number: int) -> Value:
        code = self._index.code
        if code.module.windows:
            column = self._table.at(WINDOW_ROWS + number * self._depth, 4)
            return code.external(Type("i32"), "window_entry", [column, self._start, self._index])
        start = self._table.at(number, 4 * self._per_load)
        return start.gather(self._start, f"i{32 * self._per_load}")
