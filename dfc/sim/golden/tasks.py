"""The stream operations. Each does as many ticks at once as its operands allow."""

from collections.abc import Sequence

import numpy as np

from dfc.ir import Format, Graph, Memory
from dfc.ir.values import Patterns, pattern_dtype
from dfc.sim.golden.buffers import BufferReader, Cursor, RunExtent, TokenBuffer
from dfc.sim.golden.operators import clamped
from dfc.sim.golden.program import prepared
from dfc.sim.golden.views import View, from_patterns


class Task:
    """One node, or one region of nodes, that turns its operands' tokens into its own.

    This base class passes on what its readers show, which is all that an `offset` does.
    """

    def attach(
        self, extent: RunExtent, readers: list[BufferReader], buffers: list[TokenBuffer]
    ) -> None:
        """Connects the task to its operands and to the buffers for its results."""
        self.extent, self.readers, self.buffers, self.done = extent, readers, buffers, Cursor()
        for reader in readers:
            reader.buffer.cursors.append((self.done, reader.low))

    def reach(self) -> int:
        """The first tick that the task cannot do yet."""
        return min(
            self.extent.horizon, self.extent.limit, *[reader.reach() for reader in self.readers]
        )

    def advance(self) -> bool:
        """Does what can be done now, and says whether there was anything."""
        start, stop = self.done.tick, self.reach()
        if stop <= start:
            return False
        for buffer, tokens in zip(self.buffers, self.compute(start, stop), strict=True):
            buffer.append(tokens)
        self.done.tick = stop
        return True

    def operands(self, start: int, stop: int) -> list[Patterns]:
        return [reader.read(start, stop) for reader in self.readers]

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        """The result tokens for ticks `start` to `stop`, as an array for each result."""
        return self.operands(start, stop)


class RoundRobin:
    """Tasks that feed one another, and take turns until none can go on."""

    def __init__(self, tasks: Sequence["Task | RoundRobin"]) -> None:
        self.tasks = tasks

    def advance(self) -> bool:
        rounds = 0
        while sum(task.advance() for task in self.tasks):
            rounds += 1
        return rounds > 0


class ConstantTask(Task):
    """A stream that keeps one value throughout a run."""

    def __init__(self, value: int, format: Format) -> None:
        self.token: Patterns = np.array([value % (1 << format.width)], pattern_dtype(format))

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        return [self.token.repeat(stop - start)]


class BlockTask(Task):
    """A region of pure nodes, run as one block."""

    def __init__(self, block: Graph) -> None:
        self.program = prepared(block)

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        return self.program(self.operands(start, stop), stop - start)


class OffsetByTask(Task):
    """An `offset_by` node: an offset whose distance is a stream."""

    def __init__(self, distance_format: Format) -> None:
        self.integers = from_patterns(View.INTEGERS, distance_format)

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        x, distance = self.readers
        by = np.clip(self.integers(distance.read(start, stop)), x.low, x.high).astype(np.int64)
        return [x.buffer.at(np.arange(start, stop) + by, self.extent.limit)]


class CounterTask(Task):
    """A `counter` node. Its readers show the enable and the limit of the tick before."""

    def __init__(self, step: int, format: Format) -> None:
        self.step, self.format, self.count = step, format, 0

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        enables, limits = self.operands(start, stop)
        count, step, size = self.count, self.step, 1 << self.format.width
        counts = [count]
        for limit in limits[enables != 0].tolist():
            count += step
            if count >= limit or count >= size:
                count = 0
            counts.append(count)
        self.count = count
        return [np.array(counts, pattern_dtype(self.format))[enables.cumsum()]]


class ReadTask(Task):
    """A `read` node, with its own copy of the memory.

    Its readers show the address, and then the writes of the tick before.
    """

    def __init__(self, memory: Memory, loaded: Patterns | None) -> None:
        self.depth = memory.depth
        # The last entry stays 0.
        self.entries: Patterns = np.zeros(memory.depth + 1, pattern_dtype(memory.format))
        self.entries[: len(memory.contents)] = np.array(memory.contents, self.entries.dtype)
        if loaded is not None:
            self.entries[: len(loaded)] = loaded

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        addresses, *writes = self.operands(start, stop)
        wanted = clamped(addresses, self.depth)
        tokens = self.entries[wanted]
        if writes:
            self._write(writes, wanted, tokens)
        return [tokens]

    def _write(self, writes: list[Patterns], wanted: Patterns, tokens: Patterns) -> None:
        """Makes the writes, and gives each read the last one to its address that preceded it."""
        ports, ticks = len(writes) // 3, len(wanted)
        enables, values = (np.stack(writes[i::3], axis=1).ravel() for i in (0, 2))
        places = np.stack([clamped(at, self.depth) for at in writes[1::3]], axis=1).ravel()
        made = np.flatnonzero((enables != 0) & (places < self.depth))
        if len(made) == 0:
            return
        made = made[np.argsort(places[made], kind="stable")]
        places, values = places[made], values[made]
        keys = places * ticks + made // ports  # by address, then by tick
        latest = np.searchsorted(keys, wanted * ticks + np.arange(ticks), side="right") - 1
        hit = (latest >= 0) & (places[latest] == wanted)
        tokens[hit] = values[latest[hit]]
        final = np.append(places[1:] != places[:-1], True)
        self.entries[places[final]] = values[final]
