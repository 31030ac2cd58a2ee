"""Times the paths through an iCE40's multipliers, from the delays that nextpnr writes as SDF.

nextpnr takes every port of such a block for a register, whatever the block holds. So its own
figure leaves the multiplier's delay out, and splits each path there.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from dfc.fpga.flow.family import TimedPath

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

Pin = tuple[str, str]  # a cell and its port
Settings = Mapping[str, int]


@dataclass(frozen=True)
class Delays:
    """In ns."""

    arcs: dict[Pin, dict[Pin, float]]  # into each pin
    launches: dict[Pin, float]  # after the clock
    setups: dict[Pin, float]


def read_delays(sdf: str) -> Delays:
    sdf, delays = sdf.replace("\\", ""), Delays(defaultdict(dict), {}, {})
    for driver, output, sink, port, ps in _WIRE.findall(sdf):
        delays.arcs[sink, port][driver, output] = int(ps) / 1000
    for entry in sdf.split("(INSTANCE ")[1:]:
        cell = entry.partition(")\n")[0]
        for start, end, ps in _ARC.findall(entry):
            if start in _CLOCKS:
                delays.launches[cell, end] = int(ps) / 1000
            else:
                delays.arcs[cell, end][cell, start] = int(ps) / 1000
        delays.setups.update(((cell, port), int(ps) / 1000) for port, ps in _SETUP.findall(entry))
    return delays


def add_multiplier(delays: Delays, cell: str, settings: Settings) -> None:
    """Each stretch within the block that might hold the product is given all of its delay."""
    selected = {settings["TOPOUTPUT_SELECT"], settings["BOTOUTPUT_SELECT"]}
    held = selected == {_ACCUMULATOR}
    whole = PRODUCT_NS if selected == {_PRODUCT} else PRODUCT_NS + ADDER_NS
    outputs = [pin for pin in delays.launches if pin[0] == cell]
    assert outputs, f"nextpnr wrote no delays for {cell}"
    delays.launches.update(dict.fromkeys(outputs, REGISTER_NS if held else whole))
    for pin in [pin for pin in delays.setups if pin[0] == cell and _DATA.fullmatch(pin[1])]:
        operand = pin[1].partition("_")[0]
        registered = settings.get(f"{operand}_REG")
        delays.setups[pin] = REGISTER_NS if registered else whole
        pipelined = operand in ("A", "B") and any(settings[x] for x in _PRODUCT_REGISTERS)
        if not (held or registered or pipelined):
            for output in outputs:
                delays.arcs[output][pin] = whole


def longest_path(delays: Delays) -> TimedPath:
    """From a register to a register."""
    arrivals: dict[Pin, tuple[float, Pin | None]] = {
        pin: (ns, None) for pin, ns in delays.launches.items()
    }
    for pin in TopologicalSorter(delays.arcs).static_order():
        for before, ns in delays.arcs.get(pin, {}).items():
            if before in arrivals and arrivals[before][0] + ns > arrivals.get(pin, (-1,))[0]:
                arrivals[pin] = arrivals[before][0] + ns, before
    total, end = max((arrivals[x][0] + ns, x) for x, ns in delays.setups.items() if x in arrivals)
    path, at = [(total, end[0])], arrivals[end][1]
    while at:
        path.append((arrivals[at][0], at[0]))
        at = arrivals[at][1]
    return path[::-1]
