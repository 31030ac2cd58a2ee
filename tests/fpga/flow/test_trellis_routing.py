"""dfc's placement of a real netlist, beside nextpnr's own flow."""

import json
import re
from collections import Counter
from functools import cache

import pytest

import dfc
from dfc.fpga.flow.nextpnr import Nextpnr, core_clock, top_module
from dfc.fpga.flow.timing_closure import TimingClosure
from dfc.fpga.flow.trellis_routing import PackedDesign
from dfc.fpga.sdf import critical_paths, read_sdf
from dfc.targets import TRELLIS, find_target
from tests.fpga.place.netlists import check_placement

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("trellis_routing")]
BOARD = find_target("ulx3s-85f").board


@dfc.kernel
def mixed(k):
    """It has carry chains, multipliers, and line buffers in both kinds of RAM."""
    x = k.input("x", dfc.dfeUInt(16))
    k.output("y", x * x.offset(-700) + x.offset(-k.offset_parameter("lag", 1, 15)))


@cache
def sources():
    closure = TimingClosure(TRELLIS.synthesis, TRELLIS.nextpnr, BOARD, None)
    verilog, top, constraints = closure._sources(dfc.compile(mixed), BOARD.clock(100))
    return TRELLIS.synthesis.netlist(verilog, top), constraints, BOARD


def test_a_real_netlist_is_placed_by_the_rules():
    packed = PackedDesign.of(TRELLIS.nextpnr, *sources())
    primitives = top_module(json.loads((packed.folder / "packed.json").read_text()))["cells"]
    assert {"TRELLIS_RAMW", "MULT18X18D", "DP16KD"} <= {x["type"] for x in primitives.values()}
    check_placement(primitives, packed.placement(1).bels)


def test_timing_analysis_gives_nextpnrs_figure_from_nextpnrs_delays():
    folder, clocks = TRELLIS.nextpnr.place_and_route(*sources(), 1)
    reported = json.loads((folder / "report.json").read_text())["fmax"]
    paths = critical_paths(read_sdf((folder / "delays.sdf").read_text()))
    assert len(clocks) == 2
    for name, timing in clocks.items():
        theirs = reported[name]["achieved"]
        assert 1000 / paths[name.replace("glbnet", "gbuf"), "CLKO"][-1][0] == pytest.approx(theirs)
        assert theirs - 0.01 <= timing.reached_mhz < 1.25 * theirs
    predicted = TRELLIS.nextpnr.predicted_mhz(*sources(), 1)
    assert predicted == pytest.approx(clocks[core_clock(clocks)].reached_mhz, rel=0.15)


def test_the_packers_delays_and_the_layouts_settings_are_those_of_nextpnrs_own_flow(monkeypatch):
    """The router alone forgets nothing else that reaches the timing or the bitstream."""
    ours, _ = TRELLIS.nextpnr.place_and_route(*sources(), 1)
    packed = PackedDesign.of(TRELLIS.nextpnr, *sources()).folder
    monkeypatch.setattr(type(TRELLIS.nextpnr), "router_options", ("--sdf", "delays.sdf"))
    theirs, _ = Nextpnr.place_and_route(TRELLIS.nextpnr, *sources(), 1)

    def delays(folder):
        graph = read_sdf((folder / "delays.sdf").read_text())
        arcs = Counter((port, x, ns) for (_, port), y in graph.arcs.items() for x, ns in y.items())
        registers = (*graph.launches.items(), *graph.setups.items())
        return arcs, Counter((port, delay) for (_, port), delay in registers)

    def settings(folder):
        """Those outside the logic tiles, whatever their sites."""
        tiles = (folder / "layout").read_text().split("\n\n")
        text = "\n".join(tile for tile in tiles if not re.match(r"\.tile \S+:(PLC2|CIB)", tile))
        lines = re.findall(r"(?m)^(?:enum|word): (.*)", text)
        return {re.sub(r"^(EBR|MULT18_|ALU54_|DSP_)\w+", r"\1", line) for line in lines}

    assert delays(packed) == delays(theirs)
    assert settings(ours) == settings(theirs)
