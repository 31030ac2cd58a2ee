"""dfc's placement of a real netlist, beside nextpnr's own flow."""

import json
import re
from collections import Counter, defaultdict
from functools import cache

import pytest

import dfc
from dfc.fpga.flow.nextpnr import Nextpnr, core_clock, top_module
from dfc.fpga.flow.timing_closure import TimingClosure
from dfc.fpga.flow.trellis_registers import fold_registers
from dfc.fpga.flow.trellis_routing import PackedDesign, _shorten_names
from dfc.fpga.place.placer import Placement
from dfc.fpga.sdf import critical_paths, read_sdf
from dfc.targets import TRELLIS, find_target
from tests.fpga.place.netlists import check_placement

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("trellis_routing")]
BOARD = find_target("ulx3s-85f").board


@dfc.kernel
def mixed(k):
    """It has carry chains, both kinds of RAM, and multipliers with and without registers."""
    x = k.input("x", dfc.dfeUInt(16))
    with k.pipelining(0):
        k.output("z", x * (x ^ 5) + x)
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


def settings(layout):
    """Each tile's settings, but for its routes and the order of its LUTs' inputs.

    A carry chain's LUT can swap only A with B and C with D, and a RAM's none. So for those it is
    counted how many inputs of each pair are unused, and each RAM's contents are kept.
    """
    found = defaultdict(Counter)
    for tile in layout.split("\n\n"):
        name, *lines = tile.splitlines() or [""]
        modes, kept = dict(re.findall(r"enum: (SLICE.)\.MODE (\w+)", tile)), Counter()
        for line in (x for x in lines if not x.startswith("arc:")):
            if unused := re.fullmatch(r"enum: (SLICE.)\.([A-D])([01])MUX 1", line):
                part, pin, half = unused.groups()
                line = part, half, {"CCU2": pin in "AB", "DPRAM": pin}.get(modes[part])
            elif table := re.fullmatch(r"word: (SLICE.)\.(K[01])\.INIT (\d+)", line):
                line = (
                    line
                    if modes[table[1]] == "DPRAM"
                    else (table[1], table[2], table[3].count("1"))
                )
            elif re.fullmatch(r"enum: LSR.\.(SRMODE LSR_OVER_CE|LSRMUX LSR)", line):
                continue  # defaults, which are also written for a reset wire that is left unused
            else:  # the router chooses between a tile's two wires for clocks, and for resets
                line = re.sub(r"^enum: (LSR|CLK)[01]\.", r"\1.", line)
            kept[line] += 1
        found[name] += kept  # two multipliers may share their tiles
    return {name: kept for name, kept in found.items() if kept}


def test_with_nextpnrs_own_places_the_layout_and_delays_are_those_of_its_own_flow(monkeypatch):
    """Writing the packed netlist and reading it back must lose nothing, such as a tied input."""
    nextpnr, packed = TRELLIS.nextpnr, PackedDesign.of(TRELLIS.nextpnr, *sources())
    with monkeypatch.context() as patch:
        patch.setattr(
            type(nextpnr), "router_options", ("--sdf", "delays.sdf", "--write", "all.json")
        )
        patch.setattr(type(nextpnr), "fold_registers", shortened)
        theirs, _ = Nextpnr.place_and_route(nextpnr, *sources(), 1)
    placed = top_module(json.loads((theirs / "all.json").read_text()))["cells"]
    bels = {name: placed[name]["attributes"]["NEXTPNR_BEL"] for name in packed.placement(1).bels}
    monkeypatch.setattr(PackedDesign, "placement", lambda *_: Placement(bels, 100))
    ours, _ = packed.route(1)

    expected, actual = (settings((x / "layout").read_text()) for x in (theirs, ours))
    assert any("CIB.J" in str(line) for tile in expected.values() for line in tile)  # tied inputs
    assert actual == expected
    own, read_back = (read_sdf((x / "delays.sdf").read_text()) for x in (theirs, packed.folder))
    assert (own.arcs, own.launches, own.setups) == (
        read_back.arcs,
        read_back.launches,
        read_back.setups,
    )


def shortened(_, module):
    fold_registers(module)
    _shorten_names(module)
