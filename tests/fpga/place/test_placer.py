"""The placer on made-up netlists. tests/fpga/flow/test_trellis_routing.py has real ones."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.fpga.place import placer
from dfc.fpga.place.fabric import Site
from dfc.fpga.sdf import critical_paths
from tests.fpga.place.netlists import Packed, check_placement, fabric

CLOCK = ("p0", "CLKO")
FABRIC = fabric()


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(placer, "ROUNDS", 60)


def placed(netlist, seed=1, device=FABRIC, clocks=None):
    graph, clocks = netlist.graph(), clocks or {CLOCK: 100}
    return placer.place(netlist.primitives, graph, clocks, device, seed)


def tile_of(bel):
    return np.array([int(x) for x in re.findall(r"[XY](\d+)/", bel)][::-1])


def corner(size):
    """The fabric with logic in only so many rows and columns."""
    sites = FABRIC.sites.copy()
    logic = sites == Site.LOGIC
    logic[2 : 2 + size, 2 : 2 + size] = False
    sites[logic] = Site.NONE
    return replace(FABRIC, sites=sites)


def mixture(seed, groups=40):
    chance, netlist = random.Random(seed), Packed()
    nets = [netlist.register(netlist.pin("X0/Y5/PIOA")) for _ in range(8)]
    controls = [{}, {"CE": nets[0]}, {"CE": nets[1]}, {"LSR": nets[2]}]
    controls.append({"LSR": nets[2], "parameters": {"SRMODE": "ASYNC"}})
    for _ in range(groups):
        net, own = chance.choice(nets[-30:]), chance.choice(controls)
        sums = netlist.adder(chance.choices(nets[-30:], k=2 * chance.randint(1, 9)))
        nets += [netlist.register(x, "DI", **own) for x in sums[1:]]
        nets += [netlist.register(netlist.wide_lut(net, chance.randint(5, 7))[0])]
        nets += [netlist.register(netlist.lut(net, nets[-2]), "DI", **chance.choice(controls))]
        nets += [netlist.register(x, **chance.choice(controls)) for x in nets[-4:]]
        if chance.random() < 0.3:
            nets += [netlist.register(x, "DI", CE=net) for x in netlist.distributed_ram(net)]
            nets += [netlist.block(chance.choice(["MULT18X18D", "DP16KD"]), net)]
    return netlist


@pytest.mark.parametrize(("seed", "size"), [(0, 40), (1, 14), (2, 14)])
def test_a_placement_obeys_the_tiles_rules_however_crowded(seed, size):
    netlist = mixture(seed)
    bels = placed(netlist, seed, corner(size)).bels
    assert bels.keys() == {x for x, each in netlist.primitives.items() if not each["attributes"]}
    check_placement(netlist.primitives, bels)


def test_the_check_of_the_rules_notices_two_resets_in_a_tile():
    netlist = Packed()
    netlist.register(netlist.register(netlist.clock), LSR=netlist.clock)
    with pytest.raises(AssertionError):
        check_placement(netlist.primitives, {"p1": "X2/Y2/SLICEA.FF0", "p2": "X2/Y2/SLICED.FF0"})


def test_a_seed_gives_one_placement_and_another_seed_another():
    netlist = mixture(3, groups=10)
    assert placed(netlist) == placed(netlist) != placed(netlist, seed=2)


def test_the_predicted_clock_is_that_of_timing_analysis_with_the_usual_wires():
    netlist = mixture(4, groups=15)
    placement, graph = placed(netlist), netlist.graph()
    for sink, (driver, _) in graph.wires.items():
        if sink[1] not in ("DI", "FCI", "F1", "FXA", "FXB", "WD") and driver[0] in placement.bels:
            crossed = abs(tile_of(placement.bels[sink[0]]) - tile_of(placement.bels[driver[0]]))
            graph.wires[sink] = driver, float(FABRIC.wire_delays[tuple(crossed)])
    assert 1000 / placement.fmax_mhz == pytest.approx(critical_paths(graph)[CLOCK][-1][0], 1e-5)


def test_registers_divide_a_long_wire_evenly():
    """Between two fixed registers every place on the line has one length, so only timing can."""
    netlist, fixed = Packed(), {"kind": "TRELLIS_FF", "outputs": ["Q"]}
    net = netlist.add(**fixed, bel="X2/Y20/SLICEA.FF0", CLK=netlist.clock)["Q"]
    for _ in range(3):
        net = netlist.register(net)
    netlist.add(**fixed, bel="X70/Y20/SLICEA.FF0", CLK=netlist.clock, M=net)
    columns = [tile_of(bel)[1] for bel in placed(netlist).bels.values()]
    np.testing.assert_allclose(columns, [19, 36, 53], atol=2)


def test_a_grid_of_registers_is_laid_out_nearly_as_a_grid():
    side, netlist, nets = 40, Packed(), {}
    for row in range(side):
        for column in range(side):
            before = nets.get((row - 1, column)), nets.get((row, column - 1))
            nets[row, column] = netlist.register(netlist.lut(*before), "DI")
    bels, graph = placed(netlist).bels, netlist.graph()
    wires = [(x[0], sink[0]) for sink, (x, _) in graph.wires.items() if sink[1] in "AB"]
    length = np.mean([abs(tile_of(bels[a]) - tile_of(bels[b])).sum() for a, b in wires])
    # With blocks of 2 × 4 in each tile, 3 wires in 8 cross to the next. At random it is about 10.
    assert length < 2 * 3 / 8


def test_a_design_whose_control_sets_need_too_many_tiles_is_refused():
    netlist = Packed()
    net = netlist.register(netlist.clock)
    for _ in range(20):
        net = netlist.register(net, LSR=net)
    with pytest.raises(dfc.DfcError, match=r"cannot be placed.*fewer pipes"):
        placed(netlist, device=corner(4))


@pytest.mark.parametrize(
    ("size", "luts", "rams", "multipliers"),
    [("25F", 24_288, 56, 28), ("45F", 43_848, 108, 72), ("85F", 83_640, 208, 156)],
)
def test_the_fabric_has_the_data_sheets_sites(size, luts, rams, multipliers):
    _, tiles, *blocks = np.bincount(fabric(size).sites.ravel())
    assert (8 * tiles, *blocks) == (luts, rams, multipliers)


def test_more_multipliers_than_the_device_has_are_refused():
    netlist = Packed()
    for _ in range(29):
        netlist.block("MULT18X18D", netlist.register(netlist.clock))
    with pytest.raises(dfc.DfcError, match="29 DSPs, and the device has only 28"):
        placed(netlist)
