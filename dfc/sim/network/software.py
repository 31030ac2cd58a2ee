"""Runs a network in software: the kernels take turns, each as far as backpressure allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.ir.network import EMPTY, FULL, Network, ticks_label, waits_label
from dfc.ir.values import Patterns
from dfc.sim.network.deadlock import deadlock, endless, warn_of_leftovers

TURN = 1 << 16  # the most ticks in one turn
# A turn costs about as much as this many ticks, so it counts as that against the idle timeout.
TURN_COST = 256


class KernelProcess(Protocol):
    """A kernel's run that can wait for tokens, as `golden.GoldenProcess` describes."""

    @property
    def ended(self) -> bool: ...
    @property
    def waiting(self) -> list[str]: ...
    def give(self, label: str, fields: Sequence[Patterns]) -> None: ...
    def close(self, label: str) -> None: ...
    def advance(self, ticks: int) -> None: ...
    def take_outputs(self) -> KernelOutputs: ...


Starter = Callable[[KernelInputs], KernelProcess]


def run_network(
    network: Network, inputs: KernelInputs, starters: Sequence[Starter]
) -> KernelOutputs:
    """Runs until every kernel has ended. `starters` has one for each kernel."""
    run = _NetworkRun(network, inputs, starters)
    idle = 0
    while going := [n for n, process in enumerate(run.processes) if not process.ended]:
        before = run.progress()
        turns = [run.turn(number) for number in going]
        if not any(turns):
            raise deadlock(network, run.waits(), [outputs.ticks for outputs in run.latest])
        idle = (
            0 if run.progress() > before else idle + sum(max(ticks, TURN_COST) for ticks in turns)
        )
        if idle > inputs.idle_timeout_ticks:
            raise endless(network)
    if inputs.ticks is None:
        warn_of_leftovers(network, run.offered, [outputs.taken for outputs in run.latest])
    return run.outputs()


class _NetworkRun:
    """The kernels' processes, and the counts of tokens on the links between them."""

    def __init__(self, network: Network, inputs: KernelInputs, starters: Sequence[Starter]) -> None:
        self.network, self.inputs = network, inputs
        self.processes = [start(self._inputs_of(n)) for n, start in enumerate(starters)]
        self.latest = [process.take_outputs() for process in self.processes]
        self.sent = dict.fromkeys(network.links, 0)
        self.offered = dict.fromkeys(network.links, 0)  # also after the sink has ended
        self.results: dict[str, list[Sequence[Patterns]]] = {}
        self.leaving: list[list[str]] = [[] for _ in starters]
        for label, link in network.links.items():
            self.leaving[link.source].append(label)
        for number, graph in enumerate(network.kernels):
            for label in graph.labelled("input").keys() - network.links.keys():
                self.processes[number].close(label)
            self._pass_on(number)

    def _inputs_of(self, number: int) -> KernelInputs:
        labels = self.network.kernels[number].labelled("input")
        return replace(
            self.inputs,
            streams={x: fields for x, fields in self.inputs.streams.items() if x in labels},
            ticks=self.inputs.ticks if number in self.network.tick_limited else None,
            idle_timeout_ticks=1 << 62,  # the network as a whole is watched instead
        )

    def progress(self) -> int:
        """A count of what cannot go on for ever: the host's tokens, and ticks towards a limit."""
        limited = self.network.tick_limited if self.inputs.ticks is not None else []
        taken = sum(n for o in self.latest for x, n in o.taken.items() if x in self.inputs.streams)
        return taken + sum(self.latest[number].ticks for number in limited)

    def _room(self, label: str) -> int:
        """For how many ticks the link is sure to let its source run. An ended sink drops tokens."""
        link = self.network.links[label]
        if self.processes[link.sink].ended:
            return TURN
        return link.depth + 1 - self.sent[label] + self.latest[link.sink].taken[label]

    def turn(self, number: int) -> int:
        """Advances one kernel, and gives 0 only if that changed nothing."""
        process, before = self.processes[number], self.latest[number].ticks
        room = min([TURN, *map(self._room, self.leaving[number])])
        if room <= 0:
            return 0
        process.advance(room)
        self.latest[number] = process.take_outputs()
        self._pass_on(number)
        return self.latest[number].ticks - before + process.ended

    def _pass_on(self, number: int) -> None:
        """Hands a kernel's latest tokens to the kernels that they are for, or keeps them."""
        for label, fields in self.latest[number].streams.items():
            if label not in self.network.links:
                if len(fields[0]) or label not in self.results:
                    self.results.setdefault(label, []).append(fields)
                continue
            sink = self.processes[self.network.links[label].sink]
            self.offered[label] += len(fields[0])
            if len(fields[0]) and not sink.ended:
                self.sent[label] += len(fields[0])
                sink.give(label, fields)
            if self.processes[number].ended:
                sink.close(label)

    def waits(self) -> Mapping[str, int]:
        """The EMPTY and FULL bits of each link."""

        def is_empty(label: str) -> bool:
            sink = self.network.links[label].sink
            blocked = any(self._room(each) <= 0 for each in self.leaving[sink])
            return not blocked and label in self.processes[sink].waiting

        return {x: EMPTY * is_empty(x) | FULL * (self._room(x) <= 0) for x in self.network.links}

    def outputs(self) -> KernelOutputs:
        """What the whole network has given the host."""
        status = dict.fromkeys(map(waits_label, self.network.links), 0)
        for graph, outputs in zip(self.network.kernels, self.latest, strict=True):
            status |= {**outputs.status, ticks_label(graph.name): outputs.ticks}
        streams = {
            label: [np.concatenate(field) for field in zip(*parts, strict=True)]
            for label, parts in self.results.items()
        }
        taken = {x: n for o in self.latest for x, n in o.taken.items() if x in self.inputs.streams}
        return KernelOutputs(streams, status, self.latest[0].ticks, taken)
