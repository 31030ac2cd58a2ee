"""The tokens of a stream that something will still read, and what is known of the run's end."""

import sys
from dataclasses import dataclass, field

import numpy as np

from dfc.ir.values import Patterns
from dfc.sim.golden.views import Array

ENDLESS = sys.maxsize


@dataclass
class Cursor:
    """The first tick that a task has not done."""

    tick: int = 0


@dataclass
class RunExtent:
    """What is known so far of the number of ticks in a run.

    Nodes may run past the end before it is known. Those tokens never reach a result.
    """

    limit: int  # the run has at most this many ticks
    horizon: int = 0  # nothing is computed beyond this yet, which bounds the memory in use
    inputs: list[Cursor] = field(default_factory=list)

    @property
    def alive(self) -> int:
        """The number of ticks that the run is known to have."""
        return min(self.limit, self.horizon, *[cursor.tick for cursor in self.inputs])


class TokenBuffer:
    """The tokens of one stream that a reader still needs.

    Tokens are only ever appended, so a slice once handed out stays valid.
    """

    def __init__(self, dtype: type) -> None:
        self.end = 0
        self.cursors: list[tuple[Cursor, int]] = []  # each reads from its tick plus that offset
        self._start = 0  # the tick of the first token held
        self._tokens: Patterns = np.empty(0, dtype)

    def append(self, tokens: Patterns) -> None:
        if self.end + len(tokens) - self._start > len(self._tokens):
            wanted = min((cursor.tick + low for cursor, low in self.cursors), default=self.end)
            first = min(max(wanted, self._start), self.end)
            kept, self._start = self.between(first, self.end), first
            # Room for as many again as were kept makes the copying linear in all.
            self._tokens = np.concatenate([kept, tokens, kept]) if len(kept) else tokens
        else:
            self._tokens[self.end - self._start :][: len(tokens)] = tokens
        self.end += len(tokens)

    def between(self, start: int, stop: int) -> Patterns:
        return self._tokens[start - self._start : stop - self._start]

    def at(self, ticks: Array, limit: int) -> Patterns:
        """The tokens on those ticks: zero before the run, and from `limit` on."""
        tokens = np.zeros(len(ticks), self._tokens.dtype)
        inside = (ticks >= 0) & (ticks < limit)
        tokens[inside] = self._tokens[ticks[inside] - self._start]
        return tokens


class BufferReader:
    """One reader's view of a buffer, from `low` to `high` ticks ahead of its own."""

    def __init__(self, buffer: TokenBuffer, low: int, high: int, extent: RunExtent) -> None:
        self.buffer, self.low, self.high, self.extent = buffer, low, high, extent

    def reach(self) -> int:
        """The first tick for which the reader cannot be served yet."""
        if self.high <= 0:
            return self.buffer.end - self.high
        known = min(self.buffer.end, self.extent.alive)
        return known if known == self.extent.limit else known - self.high

    def read(self, start: int, stop: int) -> Patterns:
        """The tokens `low` ahead of those ticks."""
        start, stop = start + self.low, stop + self.low
        if start >= 0 and stop <= self.extent.limit:
            return self.buffer.between(start, stop)
        return self.buffer.at(np.arange(start, stop), self.extent.limit)
