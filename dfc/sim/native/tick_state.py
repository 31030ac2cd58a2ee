"""The arrays of one run of a tick loop, which can stop after any tick and go on."""

from collections.abc import Sequence

import numpy as np

from dfc.ir import Graph
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import Patterns, pattern_dtype
from dfc.sim.jit.machine import stored_dtype
from dfc.sim.native.integers import from_storage, stored_element, to_storage
from dfc.sim.native.tick_loop import ArrayKey, ControlWord, TickLoop


class TickState:
    """One run of a compiled kernel. Its user gives it tokens, advances it, and ends it."""

    def __init__(self, graph: Graph, loop: TickLoop, inputs: KernelInputs) -> None:
        self.lengths = {
            name: length.low if length.low == length.high else inputs.scalars.get(name, length.low)
            for name, length in graph.lengths.items()
        }
        self._loop = loop
        self._arrays = {
            array: np.zeros(size, stored_dtype(stored_element(format)))
            for array, (format, size) in loop.arrays.items()
        }
        self._control = self._arrays[ArrayKey("control")].view(np.int64)
        self._control[[ControlWord.ALIVE, ControlWord.FINAL]] = 1, (inputs.ticks or 0) - 1
        self._dropped = dict.fromkeys(graph.labelled("input"), 0)  # taken, and no longer held
        self._sends = {node["label"]: len(node.args) - 2 for _, node in graph.find("send")}
        for array in loop.arrays:
            if array.kind == "scalar":
                self._set(array, [inputs.scalars[array.name]])
            elif array.kind == "length":
                self._set(array, [self.lengths[array.name]])
            elif array.kind == "memory":
                self._set(array, graph.memories[array.name].contents)
                self._set(array, inputs.memories.get(array.name, ()))

    @property
    def tick(self) -> int:
        return int(self._control[ControlWord.TICK])

    @property
    def idle(self) -> int:
        """Ticks since a token was last taken."""
        return self.tick - int(self._control[ControlWord.FED])

    @property
    def starved(self) -> list[str]:
        """The empty inputs that cut the last `advance` short."""
        return [label for label in self._dropped if self._count("starved", label)]

    @property
    def taken(self) -> dict[str, int]:
        return {label: n + self._count("taken", label) for label, n in self._dropped.items()}

    @property
    def status(self) -> dict[str, int]:
        return {a.name: int(self._patterns(a, 1)[0]) for a in self._arrays if a.kind == "status"}

    def give(self, label: str, fields: Sequence[Patterns]) -> None:
        """Adds tokens to the end of an input."""
        taken = self._count("taken", label)
        for index, patterns in enumerate(fields):
            array = ArrayKey("input", label, index)
            tokens = to_storage(patterns, self._loop.arrays[array][0])
            self._arrays[array] = np.concatenate([self._arrays[array][taken:], tokens])
        self._dropped[label] += taken
        self._arrays[ArrayKey("taken", label)][0] = 0
        shortest = min(len(self._arrays[ArrayKey("input", label, i)]) for i in range(len(fields)))
        self._arrays[ArrayKey("available", label)][0] = shortest - 1

    def advance(self, ticks: int) -> dict[str, list[Patterns]]:
        """Runs until an input is empty, or for `ticks` or the loop's chunk. Gives what was sent."""
        self._control[ControlWord.STOP] = self.tick + min(ticks, self._loop.chunk)
        addresses = np.array([array.ctypes.data for array in self._arrays.values()], np.int64)
        self._loop.code(addresses.ctypes.data)
        sent = {}
        for label, fields in self._sends.items():
            count = self._count("sent", label)
            sent[label] = [self._patterns(ArrayKey("send", label, i), count) for i in range(fields)]
            self._arrays[ArrayKey("sent", label)][0] = 0
        return sent

    def end(self) -> None:
        """Makes further ticks flush ticks, which take no tokens and drain the pipeline."""
        self._control[ControlWord.ALIVE] = 0

    def _count(self, kind: str, label: str) -> int:
        return int(self._arrays[ArrayKey(kind, label)][0])

    def _patterns(self, array: ArrayKey, count: int) -> Patterns:
        return from_storage(self._arrays[array][:count], self._loop.arrays[array][0])

    def _set(self, array: ArrayKey, patterns: Sequence[int] | Patterns) -> None:
        format = self._loop.arrays[array][0]
        stored = to_storage(np.array(patterns, pattern_dtype(format)), format)
        self._arrays[array][: len(stored)] = stored
