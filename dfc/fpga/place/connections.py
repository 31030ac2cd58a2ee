"""The connections between macros, and the timing graph over them, as arrays.

A connection joins a net's driver to one of its sinks. A *node* is an output of a primitive.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfc.fpga.place.macros import Integers, Macros
from dfc.fpga.sdf import PrimitivePin, TimingGraph

Reals = NDArray[np.float32]
DEDICATED = frozenset({"DI", "FCI", "F1", "FXA", "FXB", "WD", "WAD0", "WAD1", "WAD2", "WAD3"})
NO_NODE = -1  # where an arc ends at a register; annealer.cpp has this too
_ARC = np.dtype([("start", "i4"), ("connection", "i4"), ("end", "i4"), ("ns", "f4")])


@dataclass(frozen=True)
class Connections:
    """Every connection but those of clocks. Each arc passes one, and then one primitive."""

    ends: Integers  # a row for each: the driver's macro and offset, and then the sink's
    routed: NDArray[np.bool_]  # false for a dedicated wire, which has no delay
    fanouts: Integers  # of its net
    domains: Integers  # its clock's number; any if it is on no timed path
    launches: Reals  # for each node: its delay after the clock, or minus infinity
    arcs: NDArray[np.void]  # in topological order

    def __len__(self) -> int:
        return len(self.ends)


def find_connections(
    graph: TimingGraph, macros: Macros, clocks: Sequence[PrimitivePin]
) -> Connections:
    """The connections of a timing graph. Only paths within one of `clocks` are timed."""
    located = macros.located
    wires = {sink: driver for sink, (driver, _) in graph.wires.items() if driver not in clocks}
    numbers = {sink: number for number, sink in enumerate(wires)}
    nodes: dict[PrimitivePin, int] = defaultdict(lambda: len(nodes))
    starts = np.array([nodes[driver] for driver in wires.values()], np.int32)

    domain_of: Mapping[PrimitivePin | None, int] = {x: n for n, x in enumerate(clocks)}
    domains = {
        pin: domain
        for pin, launch in graph.launches.items()
        if (domain := domain_of.get(graph.clock_of(pin, launch))) is not None
    }
    launched = {nodes[pin]: graph.launches[pin].ns for pin in domains}
    arcs = []
    for output in graph.combinational_order():
        inputs = [((output[0], port), ns) for port, ns in graph.arcs[output].items()]
        timed = [(pin, ns, domains[wires[pin]]) for pin, ns in inputs if wires.get(pin) in domains]
        if timed:
            # Logic that two clocks reach is timed for the first. The other is crossing domains.
            domains[output] = first = min(domain for _, _, domain in timed)
            for pin, ns, domain in timed:
                if domain == first:
                    arcs.append((nodes[wires[pin]], numbers[pin], nodes[output], ns))
    for pin, setup in graph.setups.items():
        own = domain_of.get(graph.clock_of(pin, setup))
        if pin in wires and domains.get(wires[pin], -1) == own:
            arcs.append((nodes[wires[pin]], numbers[pin], NO_NODE, setup.ns))

    launches = np.full(len(nodes), -np.inf, np.float32)
    launches[list(launched)] = list(launched.values())
    return Connections(
        np.array([located[x[0]] + located[sink[0]] for sink, x in wires.items()], np.int32),
        np.array([port not in DEDICATED for _, port in wires]),
        np.bincount(starts)[starts].astype(np.int32),
        np.array([domains.get(driver, 0) for driver in wires.values()], np.int32),
        launches,
        np.array(arcs, _ARC),
    )
