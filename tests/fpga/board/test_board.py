"""Boards against their makers' constraint files, and against what Amaranth builds for them."""

import re
from dataclasses import replace

import pytest
from amaranth import Elaboratable, Module, Signal
from amaranth.build import Attrs, Clock, Connector, Pins, Resource
from amaranth.lib import io
from amaranth_boards.icebreaker import ICEBreakerPlatform
from amaranth_boards.orangecrab_r0_2 import OrangeCrabR0_2_85FPlatform
from amaranth_boards.resources import UARTResource

import dfc
from dfc.fpga.platforms import find_platform
from dfc.targets import ICESTORM, TRELLIS, Board, Pin, Synthesis, find_target
from tests.designs import SMALL, plain_cell

ULX3S, ICEBREAKER = find_target("ulx3s-85f"), find_target("icebreaker")
ECPIX5 = "amaranth_boards.ecpix5:ECPIX585Platform"
VERSA = "amaranth_boards.versa_ecp5:VersaECP5Platform"  # its clock is differential
CRAB, SLOW, ROUGH = (f"{__name__}:{name}" for name in ("Crab", "Slow", "Rough"))


class Crab(OrangeCrabR0_2_85FPlatform):
    """With a serial adapter on a connector, which is itself plugged into the board's."""

    connectors = (
        *OrangeCrabR0_2_85FPlatform.connectors,
        Connector("wing", 0, "0 1 5", conn=("io", 0)),
    )
    resources = (
        *OrangeCrabR0_2_85FPlatform.resources,
        UARTResource(0, rx="1", tx="2", conn=("wing", 0), attrs=Attrs(IO_TYPE="LVCMOS33")),
    )


class Slow(Crab):
    default_clk = "slow"
    resources = (*Crab.resources, Resource("slow", 0, Pins("B10", dir="i"), Clock(7.3728e6)))


class Rough(ICEBreakerPlatform):
    default_clk, hfosc_div = "SB_HFOSC", 0


def on_platform(platform, like=ULX3S, **changes):
    board = replace(like.board, **{"platform": platform, "held_high": (), "avoided": ()} | changes)
    return replace(like, name="another", board=board)


class Echo(Elaboratable):
    def elaborate(self, platform):
        m, uart, level = Module(), platform.request("uart", dir="-"), Signal()
        m.submodules.rx = rx = io.Buffer("i", uart.rx)
        m.submodules.tx = tx = io.Buffer("o", uart.tx)
        m.d.sync += level.eq(rx.i)
        m.d.comb += tx.o.eq(level)
        return m


@pytest.mark.parametrize("platform", [ULX3S.board.platform, ECPIX5, VERSA, CRAB])
def test_the_oscillator_the_part_and_the_pins_are_those_of_amaranths_own_build(platform):
    theirs = type(find_platform(platform).amaranth)().prepare(Echo()).files
    [hertz] = re.findall(r"FREQUENCY PORT \S+ ([\d.]+) HZ", theirs["top.lpf"])
    sites = dict(re.findall(r'LOCATE COMP "(\w+)" SITE "(\w+)"', theirs["top.lpf"]))

    board = on_platform(platform).board
    ours = board.constraints([])
    assert f'FREQUENCY PORT "crystal" {float(hertz) / 1e6:g} MHz' in ours
    assert " ".join(TRELLIS.nextpnr.part(board)) in " ".join(theirs["build_top.sh"].split())
    [crystal] = (site for name, site in sites.items() if name.startswith("clk"))
    expected = {"crystal": crystal, "rx": sites["uart_0__rx__io"], "tx": sites["uart_0__tx__io"]}
    placed = dict(re.findall(r'LOCATE COMP "(\w+)" SITE "(\w+)"', ours))
    assert {port: site for port, site in placed.items() if port != "led"} == expected

    for wanted in (50, 100):
        dividers = board.clock(wanted).parameters
        compared = float(hertz) / 1e6 / dividers["CLKI_DIV"]
        vco = compared * dividers["CLKOP_DIV"]
        assert compared >= 10 and 400 <= vco <= 800
        assert 0.98 * wanted < vco / dividers["CLKOS_DIV"] <= wanted


def test_a_signal_has_a_pad_for_each_bit_if_its_width_and_polarity_are_as_expected():
    platform, bits = find_platform(ECPIX5), Pin("data", 4, inward=False).bit_names
    pads = platform.pads(bits, "eth_rgmii", "tx_data", "Mend it")
    # From litex-boards: platforms/lambdaconcept_ecpix5.py.
    assert [pad.site for pad in pads] == ["D8", "C8", "B8", "A8"] and pads[3].port == "data[3]"
    assert platform.pads(["reset"], "eth_rgmii", "rst", "Mend it", invert=True)[0].site == "C13"
    with pytest.raises(dfc.DfcError, match="rst that is not 1-bit, single-ended and active high"):
        platform.pads(["reset"], "eth_rgmii", "rst", "Mend it")


def test_pins_pass_over_those_of_a_connector_that_are_in_use():
    pads = on_platform(CRAB).board.pads([Pin("sense", 3, inward=False)])
    # The OrangeCrab's pins 0, 1, 5, 6 and 9.
    assert [pad.site for pad in pads[1:] if pad.port != "led"] == ["N17", "M18", "B10", "B9", "C8"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (on_platform("amaranth_boards.ecpix5:Absent"), "Cannot make .*AttributeError"),
        (on_platform("absent:Platform"), "Cannot make .*No module named 'absent'"),
        (on_platform("amaranth_boards.orangecrab_r0_2:OrangeCrabR0_2Platform"), "Add a UARTRes"),
        (on_platform(ECPIX5, held_high=ULX3S.board.held_high), "no resource 'esp32'.*held_high"),
        (
            on_platform(ECPIX5, device=TRELLIS.nextpnr.part(ULX3S.board)),
            "--um5g-85k.*Leave device out",
        ),
        (on_platform(ECPIX5, other_links=(ULX3S.board.link,)), "pin rx would have two uses"),
        (replace(ULX3S, flow=ICESTORM), "the flow of the right family"),
        (replace(ICEBREAKER, flow=TRELLIS), "the flow of the right family"),
        (on_platform(ICEBREAKER.board.platform, link=ICEBREAKER.board.link), "the right family"),
        (on_platform(ECPIX5, ICEBREAKER), "the right family"),
        (on_platform(SLOW), "too slow for 3,000,000 baud.*1,228,800 at most"),
        (
            on_platform(SLOW, link=replace(ULX3S.board.link, baud=115200)),
            "PLL cannot take the 7.3",
        ),
        (on_platform(ROUGH, ICEBREAKER), "no oscillator on a pin"),
    ],
)
def test_a_board_that_cannot_work_is_refused_before_any_tool_runs(target, message, monkeypatch):
    monkeypatch.delattr(Synthesis, "netlist")
    monkeypatch.setattr(Board, "wrapper_verilog", lambda *_: "")
    kernel = dfc.kernel(lambda k: k.output("y", k.input("x", dfc.dfeUInt(8))))
    with pytest.raises(dfc.DfcError, match=message):
        dfc.compile(kernel, target=target).build()


def test_one_bitstream_suits_every_revision_of_the_ulx3s(monkeypatch):
    """The sites are from emard/ulx3s: doc/constraints/ulx3s_v20.lpf and ulx3s_v316.lpf."""
    monkeypatch.setattr(Board, "wrapper_verilog", lambda *_: "")
    pins = dfc.Realtime(threshold=0.5, pace=[None, None], amplitude=1)
    design = dfc.compile(plain_cell(), realtime=pins, **SMALL)
    files = ULX3S.board.files(design.hardware, ULX3S.board.clock(100))
    ports = {b: a for a, b in re.findall(r'COMP "(\S+)" SITE "(\w+)"', files["board/pins.lpf"])}
    assert [ports[site] for site in ("G2", "M1", "L4")] == ["crystal", "rx", "tx"]
    on_the_header = [ports[site] for site in ("B11", "C11", "A10", "A11", "A9")]
    assert on_the_header == ["pace[0]", "pace[1]", "sense", "step", "fresh"]
    # Each is GPIO0 on one revision. On the other, the jumper J3 or the ESP32 may hold it low.
    for site in ("L2", "F1"):
        [line] = (x for x in files["board/pins.lpf"].splitlines() if f'PORT "{ports[site]}"' in x)
        assert "PULLMODE=UP" in line and ports[site].startswith("high")
    assert 'PORT "pace[0]" IO_TYPE=LVCMOS33 PULLMODE=DOWN' in files["board/pins.lpf"]
    assert "input [1:0] high" in files["board/top.v"]
    with pytest.raises(dfc.DfcError, match="has 60 pins, and the board's connectors 50"):
        ULX3S.board.pads([Pin("pace", 60, inward=True)])
