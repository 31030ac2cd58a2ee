"""Static timing analysis of the delays that nextpnr writes in the Standard Delay Format (SDF)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

TimedPath = list[tuple[float, str]]  # the arrival time in ns, and the name, of each step along it
PrimitivePin = tuple[str, str]  # a primitive and its port

_CLOCK = re.compile(r"CLK[AB0-3]?|[RW]CLK|WCK|(IN|OUT)PUT_CLK")
_DELAY = r"\([-\d]+:[-\d]+:(-?\d+)\)"  # the slowest case, in ps
_WIRE = re.compile(rf"\(INTERCONNECT (\S+)/(\w+) (\S+)/(\w+) {_DELAY}")
_ARC = re.compile(rf"\(IOPATH (\w+) (\w+) {_DELAY}")
_SETUP = re.compile(rf"\(SETUPHOLD \(posedge (\w+)\) \(\w+ (\w+)\) {_DELAY}")


class Clocked(NamedTuple):
    """A register's delay: from its clock to its output, or its setup time."""

    clock: str  # the primitive's port
    ns: float


@dataclass(frozen=True)
class TimingGraph:
    """The delays of a design, in ns."""

    wires: dict[PrimitivePin, tuple[PrimitivePin, float]]  # each input's driver
    arcs: dict[PrimitivePin, dict[str, float]] = field(default_factory=dict)  # to each output
    launches: dict[PrimitivePin, Clocked] = field(default_factory=dict)
    setups: dict[PrimitivePin, Clocked] = field(default_factory=dict)

    def clock_of(self, pin: PrimitivePin, register: Clocked) -> PrimitivePin | None:
        """The driver of a register's clock, which identifies its clock domain."""
        wire = self.wires.get((pin[0], register.clock))
        return wire[0] if wire else None

    def inputs_to(self, output: PrimitivePin) -> Iterator[tuple[PrimitivePin, float]]:
        """The outputs that reach an output through one wire and one arc, with both delays."""
        for port, through in self.arcs.get(output, {}).items():
            if wire := self.wires.get((output[0], port)):
                yield wire[0], wire[1] + through

    def combinational_order(self) -> list[PrimitivePin]:
        """The outputs that have arcs, each after those that reach it."""
        order, seen = [], set()
        for last in self.arcs:
            stack = [(last, False)]
            while stack:
                output, expanded = stack.pop()
                if expanded:
                    order.append(output)
                elif output not in seen and output in self.arcs:
                    seen.add(output)
                    stack.append((output, True))
                    stack += [(driver, False) for driver, _ in self.inputs_to(output)]
        return order


def read_sdf(sdf: str) -> TimingGraph:
    """The timing graph that an SDF file describes."""
    sdf, graph = sdf.replace("\\", ""), TimingGraph({})
    for driver, output, sink, port, ps in _WIRE.findall(sdf):
        graph.wires[sink, port] = (driver, output), int(ps) / 1000
    arcs_in, setups_in = cache(_ARC.findall), cache(_SETUP.findall)  # most primitives are alike
    for entry in sdf.split("(INSTANCE ")[1:]:
        primitive, _, delays = entry.partition(")\n")
        for start, end, ps in arcs_in(delays):
            if _CLOCK.fullmatch(start):
                graph.launches[primitive, end] = Clocked(start, int(ps) / 1000)
            else:
                graph.arcs.setdefault((primitive, end), {})[start] = int(ps) / 1000
        for port, clock, ps in setups_in(delays):
            graph.setups[primitive, port] = Clocked(clock, int(ps) / 1000)
    return graph


def critical_paths(graph: TimingGraph) -> dict[PrimitivePin | None, TimedPath]:
    """The longest path between the registers of each clock domain, by the clock's driver."""
    Arrivals = dict[PrimitivePin | None, tuple[float, PrimitivePin | None]]
    arrivals: dict[PrimitivePin, Arrivals] = defaultdict(dict)
    for pin, launch in graph.launches.items():
        arrivals[pin][graph.clock_of(pin, launch)] = launch.ns, None
    for output in graph.combinational_order():
        here = arrivals[output]
        for driver, ns in graph.inputs_to(output):
            for clock, (time, _) in arrivals[driver].items():
                if clock not in here or time + ns > here[clock][0]:
                    here[clock] = time + ns, driver

    ends: dict[PrimitivePin | None, tuple[float, PrimitivePin]] = {}
    for pin, setup in graph.setups.items():
        clock, wire = graph.clock_of(pin, setup), graph.wires.get(pin)
        if wire and clock in arrivals[wire[0]]:
            end = arrivals[wire[0]][clock][0] + wire[1] + setup.ns, pin
            ends[clock] = max(end, ends.get(clock, end))

    paths = {}
    for clock, (total, pin) in ends.items():
        path = [(total, pin[0])]
        at: PrimitivePin | None = graph.wires[pin][0]
        while at:
            path.append((arrivals[at][clock][0], at[0]))
            at = arrivals[at][clock][1]
        paths[clock] = path[::-1]
    return paths
