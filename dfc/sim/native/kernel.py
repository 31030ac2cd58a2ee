"""Runs any kernel bit for bit in compiled code, one tick at a time."""

from collections.abc import Sequence

import numpy as np

from dfc.arith.lower import lower
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.ir.values import Patterns
from dfc.schedule.causal import make_causal
from dfc.sim.native.tick_loop import compile_ticks
from dfc.sim.native.tick_state import TickState
from dfc.util.errors import KernelError


class NativeKernel:
    """Compiles a Kernel-level graph, whose functions are already calls, once for many runs."""

    def __init__(self, kernel_graph: Graph) -> None:
        self._graph, self._flush = make_causal(lower(kernel_graph))
        self._loop = compile_ticks(self._graph)

    def start(self, inputs: KernelInputs) -> TickState:
        """A run before its first tick, with the given tokens waiting at its inputs."""
        run = TickState(self._graph, self._loop, inputs)
        for label, fields in inputs.streams.items():
            run.give(label, fields)
        return run

    def run(self, inputs: KernelInputs) -> KernelOutputs:
        """Runs the kernel once, to its limit of ticks or until an input has no token left."""
        run = self.start(inputs)
        sent = [run.advance(0)]
        while run.tick != inputs.ticks and not run.starved:
            left = (
                inputs.idle_timeout_ticks - run.idle
                if inputs.ticks is None
                else inputs.ticks - run.tick
            )
            if left <= 0:
                raise KernelError(
                    f"Kernel {self._graph.name} took no token for {inputs.idle_timeout_ticks} "
                    "ticks, so it may never end. Give `ticks`, or keep an input enabled."
                )
            sent.append(run.advance(left))
        ticks = run.tick
        sent += self.flush(run)
        streams = _joined(sent)
        return KernelOutputs(streams, run.status, ticks, run.taken)

    def flush(self, run: TickState) -> list[dict[str, list[Patterns]]]:
        """Ends a run, and gives the tokens that are still in the pipeline."""
        run.end()
        end, sent = run.tick + self._flush.at(run.lengths), []
        while run.tick < end:
            sent.append(run.advance(end - run.tick))
        return sent


class NativeProcess:
    """A native run of one kernel of a network, as a `KernelProcess`."""

    def __init__(self, kernel: NativeKernel, inputs: KernelInputs) -> None:
        self._kernel, self._limit, self._state = kernel, inputs.ticks, kernel.start(inputs)
        self._sent = [self._state.advance(0)]
        self._closed: set[str] = set()
        self._ticks = 0
        self.ended = False

    @property
    def waiting(self) -> list[str]:
        return [] if self.ended else self._state.starved

    def give(self, label: str, fields: Sequence[Patterns]) -> None:
        self._state.give(label, fields)

    def close(self, label: str) -> None:
        self._closed.add(label)

    def advance(self, ticks: int) -> None:
        run = self._state
        left = ticks if self._limit is None else self._limit - run.tick
        self._sent.append(run.advance(min(ticks, left)))
        self._ticks = run.tick
        if run.tick == self._limit or self._closed.intersection(run.starved):
            self.ended = True
            self._sent += self._kernel.flush(run)

    def take_outputs(self) -> KernelOutputs:
        streams = _joined(self._sent)
        self._sent = [{x: [field[:0] for field in fields] for x, fields in streams.items()}]
        return KernelOutputs(streams, self._state.status, self._ticks, self._state.taken)


def _joined(sent: Sequence[dict[str, list[Patterns]]]) -> dict[str, list[Patterns]]:
    """The tokens of several advances, one after another."""
    return {
        label: [np.concatenate(field) for field in zip(*(s[label] for s in sent), strict=True)]
        for label in sent[0]
    }
