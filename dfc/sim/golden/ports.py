"""The stream operations that meet the host."""

from collections.abc import Sequence

import numpy as np

from dfc.ir import Format
from dfc.ir.values import Patterns, pattern_dtype
from dfc.sim.golden.buffers import BufferReader, Cursor, RunExtent, TokenBuffer
from dfc.sim.golden.tasks import Task
from dfc.util.errors import KernelError


class InputTask(Task):
    """An `input` node: it takes tokens from a queue that the host fills."""

    def __init__(self, formats: Sequence[Format]) -> None:
        self.closed = False  # whether it has all the tokens that it will get
        self.starved = False  # whether it is enabled on its next tick, and has no token
        self._taken = Cursor()
        self._given = 0
        self._dtypes = [pattern_dtype(format) for format in formats]
        # Each queue starts with the zeros that the input holds at first.
        self._queues = [TokenBuffer(dtype) for dtype in self._dtypes]
        for queue, dtype in zip(self._queues, self._dtypes, strict=True):
            queue.cursors.append((self._taken, 0))
            queue.append(np.zeros(1, dtype))

    @property
    def queued(self) -> int:
        return self._given - self._taken.tick

    def attach(
        self, extent: RunExtent, readers: list[BufferReader], buffers: list[TokenBuffer]
    ) -> None:
        super().attach(extent, readers, buffers)
        extent.inputs.append(self.done)

    def give(self, fields: Sequence[Patterns]) -> None:
        """Queues more tokens, given as an array for each field."""
        for queue, dtype, tokens in zip(self._queues, self._dtypes, fields, strict=True):
            queue.append(np.asarray(tokens, dtype))
        self._given += len(fields[0])

    def reach(self) -> int:
        start, stop = self.done.tick, super().reach()
        self.starved = False
        if stop - start > self.queued:
            asking = np.flatnonzero(self.readers[0].read(start, stop))
            if len(asking) > self.queued:
                self.starved, stop = True, start + int(asking[self.queued])
        return stop

    def advance(self) -> bool:
        advanced = super().advance()
        if self.starved and self.closed:
            self.extent.limit = self.done.tick
            return True
        return advanced

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        counts, held = self.readers[0].read(start, stop).cumsum(), self._taken.tick
        self._taken.tick += int(counts[-1])
        return [queue.between(held, self._taken.tick + 1)[counts] for queue in self._queues]


class SinkTask(Task):
    """A task with no result stream. It sees only ticks that are known to be part of the run."""

    def reach(self) -> int:
        return min(super().reach(), self.extent.alive)


class OutputTask(SinkTask):
    """An `output` node: it collects the enabled tokens for the host."""

    def __init__(self, formats: Sequence[Format]) -> None:
        self._fields: list[list[Patterns]] = [
            [np.empty(0, pattern_dtype(format))] for format in formats
        ]

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        enables, *fields = self.operands(start, stop)
        enabled = np.flatnonzero(enables)
        if len(enabled):
            for parts, tokens in zip(self._fields, fields, strict=True):
                parts.append(tokens[enabled])
        return []

    def take(self) -> list[Patterns]:
        """Removes the tokens collected so far, and gives an array for each field."""
        fields, self._fields = self._fields, [parts[:1] for parts in self._fields]
        return [np.concatenate(parts) for parts in fields]


class StatusTask(SinkTask):
    """A `status` node: it keeps the last enabled token, or the bitwise or of them all."""

    def __init__(self, sticky: bool) -> None:
        self.sticky, self.value = sticky, 0

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        enables, tokens = self.operands(start, stop)
        seen = tokens[enables != 0]
        if len(seen):
            self.value = (
                self.value | int(np.bitwise_or.reduce(seen)) if self.sticky else int(seen[-1])
            )
        return []


class TokenCountTask(SinkTask):
    """Reads every input's enable, to count tokens and to notice a run that will never end."""

    def __init__(self, kernel: str, labels: Sequence[str], idle_timeout_ticks: int | None) -> None:
        self.kernel, self.idle_timeout_ticks = kernel, idle_timeout_ticks
        self.taken = dict.fromkeys(labels, 0)
        self._last_taking = -1

    def compute(self, start: int, stop: int) -> Sequence[Patterns]:
        taking = np.zeros(stop - start, bool)
        for label, enables in zip(self.taken, self.operands(start, stop), strict=True):
            self.taken[label] += int(np.count_nonzero(enables))
            taking |= enables != 0
        if self.idle_timeout_ticks is not None:
            ticks = np.concatenate([[self._last_taking], start + np.flatnonzero(taking), [stop]])
            if np.diff(ticks).max() > self.idle_timeout_ticks:
                raise KernelError(
                    f"Kernel {self.kernel} took no token for {self.idle_timeout_ticks} ticks, "
                    "so it may never end. Give `ticks`, or keep an input enabled."
                )
            self._last_taking = int(ticks[-2])
        return []
