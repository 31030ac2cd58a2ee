"""Static timing analysis through an iCE40's multipliers, from the SDF that nextpnr writes.

nextpnr takes every port of such a block for a register, whatever the block holds. So its own
figure leaves the multiplier's delay out, and splits each path there.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from dfc.fpga.flow.nextpnr import TimedPath

# IceStorm's tables give a product's slowest bit about 9 ns. The others are allowances.
PRODUCT_NS, ADDER_NS, REGISTER_NS = 9.5, 4.5, 2.0

_CLOCKS = {"CLK", "RCLK", "WCLK", "INPUT_CLK", "OUTPUT_CLK"}
_PRODUCT_REGISTERS = ("PIPELINE_16x16_MULT_REG1", "PIPELINE_16x16_MULT_REG2")
_ACCUMULATOR, _PRODUCT = 1, 3  # of an OUTPUT_SELECT
_DATA = re.compile(r"[ABCD]_\d+|ACCUMCI|CI|SIGNEXTIN")
_DELAY = r"\(\d+:\d+:(\d+)\)"  # in ps
_WIRE = re.compile(rf"\(INTERCONNECT (\S+)/(\w+) (\S+)/(\w+) {_DELAY}")
_ARC = re.compile(rf"\(IOPATH (\w+) (\w+) {_DELAY}")
_SETUP = re.compile(rf"\(SETUPHOLD \(posedge (\w+)\) \(\w+ \w+\) {_DELAY}")

PrimitivePin = tuple[str, str]  # a primitive and its port
Settings = Mapping[str, int]


@dataclass(frozen=True)
class TimingGraph:
    """The delays of a routed design, in ns."""

    arcs: dict[PrimitivePin, dict[PrimitivePin, float]]  # into each pin
    launches: dict[PrimitivePin, float]  # after the clock
    setups: dict[PrimitivePin, float]


def read_sdf(sdf: str) -> TimingGraph:
    """The timing graph that a file in the Standard Delay Format describes."""
    sdf, graph = sdf.replace("\\", ""), TimingGraph(defaultdict(dict), {}, {})
    for driver, output, sink, port, ps in _WIRE.findall(sdf):
        graph.arcs[sink, port][driver, output] = int(ps) / 1000
    for entry in sdf.split("(INSTANCE ")[1:]:
        primitive = entry.partition(")\n")[0]
        for start, end, ps in _ARC.findall(entry):
            if start in _CLOCKS:
                graph.launches[primitive, end] = int(ps) / 1000
            else:
                graph.arcs[primitive, end][primitive, start] = int(ps) / 1000
        graph.setups.update(
            ((primitive, port), int(ps) / 1000) for port, ps in _SETUP.findall(entry)
        )
    return graph


def add_multiplier(graph: TimingGraph, primitive: str, settings: Settings) -> None:
    """Adds a multiplier's delays. Each stretch that might hold the product is given all of it."""
    selected = {settings["TOPOUTPUT_SELECT"], settings["BOTOUTPUT_SELECT"]}
    held = selected == {_ACCUMULATOR}
    whole = PRODUCT_NS if selected == {_PRODUCT} else PRODUCT_NS + ADDER_NS
    outputs = [pin for pin in graph.launches if pin[0] == primitive]
    assert outputs, f"nextpnr wrote no delays for {primitive}"
    graph.launches.update(dict.fromkeys(outputs, REGISTER_NS if held else whole))
    for pin in [pin for pin in graph.setups if pin[0] == primitive and _DATA.fullmatch(pin[1])]:
        operand = pin[1].partition("_")[0]
        registered = settings.get(f"{operand}_REG")
        graph.setups[pin] = REGISTER_NS if registered else whole
        pipelined = operand in ("A", "B") and any(settings[x] for x in _PRODUCT_REGISTERS)
        if not (held or registered or pipelined):
            for output in outputs:
                graph.arcs[output][pin] = whole


def longest_path(graph: TimingGraph) -> TimedPath:
    """The critical path from a register to a register."""
    arrivals: dict[PrimitivePin, tuple[float, PrimitivePin | None]] = {
        pin: (ns, None) for pin, ns in graph.launches.items()
    }
    for pin in TopologicalSorter(graph.arcs).static_order():
        for before, ns in graph.arcs.get(pin, {}).items():
            if before in arrivals and arrivals[before][0] + ns > arrivals.get(pin, (-1,))[0]:
                arrivals[pin] = arrivals[before][0] + ns, before
    total, end = max((arrivals[x][0] + ns, x) for x, ns in graph.setups.items() if x in arrivals)
    path, at = [(total, end[0])], arrivals[end][1]
    while at:
        path.append((arrivals[at][0], at[0]))
        at = arrivals[at][1]
    return path[::-1]
