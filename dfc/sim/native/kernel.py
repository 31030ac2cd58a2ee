"""Runs any kernel bit for bit, a tick at a time."""

import numpy as np

from dfc.arith.lower import lower
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.ir.values import Patterns
from dfc.schedule.causal import make_causal
from dfc.sim.native.process import Process
from dfc.sim.native.ticks import compile_ticks
from dfc.util.errors import KernelError


class NativeKernel:
    """Compiles a Kernel-level graph, whose functions are already calls, once for many runs."""

    def __init__(self, kernel_graph: Graph) -> None:
        self._graph, self._flush = make_causal(lower(kernel_graph))
        self._loop = compile_ticks(self._graph)

    def start(self, inputs: KernelInputs) -> Process:
        """A run before its first tick, with the tokens that the feed has."""
        process = Process(self._graph, self._loop, inputs)
        for label, fields in inputs.streams.items():
            process.give(label, fields)
        return process

    def run(self, inputs: KernelInputs) -> KernelOutputs:
        process = self.start(inputs)
        sent = [process.advance(0)]
        while process.tick != inputs.ticks and not process.starved:
            left = (
                inputs.idle_timeout_ticks - process.idle
                if inputs.ticks is None
                else inputs.ticks - process.tick
            )
            if left <= 0:
                raise KernelError(
                    f"Kernel {self._graph.name} took no token for {inputs.idle_timeout_ticks} "
                    "ticks, so it may never end. Give `ticks`, or keep an input enabled."
                )
            sent.append(process.advance(left))
        ticks = process.tick
        sent += self.flush(process)
        streams = {
            label: [np.concatenate(field) for field in zip(*(s[label] for s in sent), strict=True)]
            for label in sent[0]
        }
        return KernelOutputs(streams, process.status, ticks, process.taken)

    def flush(self, process: Process) -> list[dict[str, list[Patterns]]]:
        """Ends a run, and gives what its dead ticks send."""
        process.end()
        end, sent = process.tick + self._flush.at(process.lengths), []
        while process.tick < end:
            sent.append(process.advance(end - process.tick))
        return sent
