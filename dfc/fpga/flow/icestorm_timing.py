"""Static timing analysis through an iCE40's multipliers, from the SDF that nextpnr writes.

nextpnr takes every port of such a block for a register, whatever the block holds. So its own
figure leaves the multiplier's delay out, and splits each path there.
"""

import re
from collections.abc import Mapping

from dfc.fpga.sdf import Clocked, TimedPath, TimingGraph, critical_paths

# IceStorm's tables give a product's slowest bit about 9 ns. The others are allowances.
PRODUCT_NS, ADDER_NS, REGISTER_NS = 9.5, 4.5, 2.0

_PRODUCT_REGISTERS = ("PIPELINE_16x16_MULT_REG1", "PIPELINE_16x16_MULT_REG2")
_ACCUMULATOR, _PRODUCT = 1, 3  # of an OUTPUT_SELECT
_DATA = re.compile(r"[ABCD]_\d+|ACCUMCI|CI|SIGNEXTIN")

Settings = Mapping[str, int]


def add_multiplier(graph: TimingGraph, primitive: str, settings: Settings) -> None:
    """Adds a multiplier's delays. Each stretch that might hold the product is given all of it."""
    selected = {settings["TOPOUTPUT_SELECT"], settings["BOTOUTPUT_SELECT"]}
    held = selected == {_ACCUMULATOR}
    whole = PRODUCT_NS if selected == {_PRODUCT} else PRODUCT_NS + ADDER_NS
    outputs = [pin for pin in graph.launches if pin[0] == primitive]
    assert outputs, f"nextpnr wrote no delays for {primitive}"
    graph.launches.update(dict.fromkeys(outputs, Clocked("CLK", REGISTER_NS if held else whole)))
    for pin in [pin for pin in graph.setups if pin[0] == primitive and _DATA.fullmatch(pin[1])]:
        operand = pin[1].partition("_")[0]
        registered = settings.get(f"{operand}_REG")
        graph.setups[pin] = Clocked("CLK", REGISTER_NS if registered else whole)
        pipelined = operand in ("A", "B") and any(settings[x] for x in _PRODUCT_REGISTERS)
        if not (held or registered or pipelined):
            for output in outputs:
                graph.arcs.setdefault(output, {})[pin[1]] = whole


def longest_path(graph: TimingGraph) -> TimedPath:
    """The critical path from a register to a register, as if all had one clock.

    A multiplier with no registers has no clock, so it is in no domain.
    """
    unclocked = (
        {pin: Clocked("", x.ns) for pin, x in registers.items()}
        for registers in (graph.launches, graph.setups)
    )
    return critical_paths(TimingGraph(graph.wires, graph.arcs, *unclocked))[None]
