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
class Clock:
    """Nodes may run past the end before it is known. Those tokens never reach a result."""

    limit: int  # the run has at most this many ticks
    horizon: int = 0  # nothing is computed beyond this yet, which bounds the memory in use
    inputs: list[Cursor] = field(default_factory=list)

    @property
    def alive(self) -> int:
        """The run has at least this many ticks."""
        return min(self.limit, self.horizon, *[cursor.tick for cursor in self.inputs])


class Tape:
    """Tokens are only ever appended, so a slice once handed out stays valid."""

    def __init__(self, dtype: type) -> None:
        self.end = 0
        self.readers: list[tuple[Cursor, int]] = []  # each reads from its tick plus that offset
        self._start = 0  # the tick of the first token held
        self._tokens: Patterns = np.empty(0, dtype)

    def append(self, tokens: Patterns) -> None:
        if self.end + len(tokens) - self._start > len(self._tokens):
            wanted = min((cursor.tick + low for cursor, low in self.readers), default=self.end)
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


class Tap:
    """One reader's view of a tape, from `low` to `high` ticks ahead of its own."""

    def __init__(self, tape: Tape, low: int, high: int, clock: Clock) -> None:
        self.tape, self.low, self.high, self.clock = tape, low, high, clock

    def reach(self) -> int:
        """The first tick for which the reader cannot be served yet."""
        if self.high <= 0:
            return self.tape.end - self.high
        known = min(self.tape.end, self.clock.alive)
        return known if known == self.clock.limit else known - self.high

    def read(self, start: int, stop: int) -> Patterns:
        """The tokens `low` ahead of those ticks."""
        start, stop = start + self.low, stop + self.low
        if start >= 0 and stop <= self.clock.limit:
            return self.tape.between(start, stop)
        return self.tape.at(np.arange(start, stop), self.clock.limit)
