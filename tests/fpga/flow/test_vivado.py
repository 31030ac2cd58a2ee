"""The Arty's project: in tclsh against a stand-in for Vivado, in Yosys, and in Verilator."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from amaranth import Elaboratable, Module
from amaranth.lib import io
from amaranth_boards.arty_a7 import ArtyA7_100Platform

import dfc
from dfc.fpga.board.board import board_top_name
from dfc.fpga.doctor import diagnose
from dfc.fpga.flow import vivado
from dfc.fpga.flow.vivado_reports import read_slacks, read_utilisation
from dfc.fpga.transport.faults import Cause
from dfc.targets import SERIES7, Board, Pad, Pin, find_target
from dfc.tools.cli import main
from dfc.util.errors import BuildError, ToolError
from tests.designs import SMALL, plain_cell
from tests.fpga.flow.test_build import tiny

ARTY = find_target("arty-a7-100t")
STAND_IN = Path(__file__).with_name("vivado.tcl")
# The platform's name for each of the project's Ethernet pins.
MII = {"reset_n": "rst", "rx_valid": "rx_dv", "tx_valid": "tx_en"}
MII |= {name: name for name in ("rx_clk", "tx_clk", "rx_data", "tx_data")}
needs_tcl = pytest.mark.skipif(not shutil.which("tclsh"), reason="needs tclsh")


@dfc.kernel
def product(k):
    """One DSP48E1's worth of multiplication, and one RAMB18's worth of table."""
    a, b = k.input("a", dfc.dfeInt(25)), k.input("b", dfc.dfeInt(18))
    table = k.host_rom("table", dfc.dfeUInt(18), 1024)
    k.output("y", a.cast(dfc.dfeInt(43)) * b.cast(dfc.dfeInt(43)))
    k.output("z", table[b.cast(dfc.dfeUInt(10))])


@cache
def design():
    return dfc.compile(product, target="arty-a7-100t")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Puts the stand-in on PATH, and leaves out the wrapper, which is slow to write."""
    program = tmp_path / "bin/vivado"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec tclsh "{STAND_IN}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    for name, value in {"SLACK": "2.000", "HOLD": "0.016", "FAILS": "none"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Board, "wrapper_verilog", lambda *_: "")


def command(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    return stop.value.code, "".join(capsys.readouterr())


class EveryPin(Elaboratable):
    def elaborate(self, platform):
        m, uart = Module(), platform.request("uart", dir="-")
        ports = [uart.rx, uart.tx, platform.request("clk100", dir="-")]
        ports += [platform.request("led", n, dir="-") for n in range(3)]
        mii = platform.request("eth_mii", dir="-")
        ports += [getattr(mii, x) for x in MII.values()] + [platform.request("eth_clk25", dir="-")]
        m.submodules += [io.Buffer(port.direction, port) for port in ports]
        return m


@needs_tcl
@pytest.mark.usefixtures("installed")
def test_the_project_places_every_port_where_amaranth_does(tmp_path):
    pins = dfc.Realtime(threshold=0.5, pace=[None, None], amplitude=1)
    heart = dfc.compile(plain_cell(), realtime=pins, target=ARTY, **SMALL)
    folder = heart.save(tmp_path / "a [b] $c")
    line = ["vivado", "-mode", "batch", "-source", folder / "vivado/build.tcl"]
    said = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    ours = dict(re.findall(r"(?m)^port (\S+) (\w+) LVCMOS33$", said))
    assert len(set(ours.values())) == len(ours) == said.count("port ")

    constraints = ArtyA7_100Platform().prepare(EveryPin()).files["top.xdc"]
    theirs = {
        b: a for a, b in re.findall(r'LOC (\w+) \[get_ports "?(\S+?)"?\]$', constraints, re.M)
    }
    theirs = {name.replace("__io", "").replace("\\", ""): site for name, site in theirs.items()}
    names = {"crystal": "clk100_0", "rx": "uart_0__rx", "tx": "uart_0__tx"}
    names |= {f"led[{n}]": f"led_{n}" for n in range(3)} | {"eth_reference_clk": "eth_clk25_0"}
    for own, name in MII.items():
        for bit in ["[0]", "[1]", "[2]", "[3]"] if "data" in name else [""]:
            names[f"eth_{own}{bit}"] = f"eth_mii_0__{name}{bit}"
    assert {port: ours[port] for port in names} == {x: theirs[y] for x, y in names.items()}
    # From Digilent's Arty-A7-100-Master.xdc: the first pins of JA.
    assert [ours[port] for port in ("pace[0]", "pace[1]", "sense")] == ["G13", "B11", "A11"]
    assert "part xc7a100tcsg324-1\nclock crystal 10.000" in said
    assert "clock eth_rx_clk 40.000\nclock eth_tx_clk 40.000" in said
    assert re.search(r"groups -asynchronous crystal eth_rx_clk eth_tx_clk .*pll/CLKOUT0", said)
    assert "design CFGBVS VCCO" in said and (folder / "vivado/design.bit").exists()


def test_real_time_pins_keep_off_the_analogue_inputs():
    xadc = set(dict(ArtyA7_100Platform().connectors["xadc", 0]).values())
    free = 4 * 8 + 14 + 16 + 6  # the Pmods, and the digital pins of the shield's headers
    sites = {pad.site for pad in ARTY.board.pads([Pin("pace", free, inward=True)])}
    assert len(sites) > free and not sites & xadc
    with pytest.raises(BuildError, match=f"connectors {free}"):
        ARTY.board.pads([Pin("pace", free + 1, inward=True)])


def test_a_pad_can_have_a_pull_or_bring_in_a_clock():
    text = SERIES7.constraints([Pad("a", "F15", clock_mhz=25), Pad("b", "G13", pull="DOWN")], 100)
    assert "create_clock -name a -period 40.000" in text and "-group [get_clocks a]" in text
    assert "PULLDOWN TRUE} [get_ports {b}]" in text


@pytest.mark.parametrize("mhz", [40, 100, 123.4, 250])
def test_the_mmcm_is_within_its_data_sheet(mhz):
    clock = ARTY.board.clock(mhz)
    given = {x: float(y) for x, y in re.findall(r"\.(\w+)\(([\d.]+)\)", SERIES7.pll(clock))}
    compared = 1000 / given["CLKIN1_PERIOD"] / given["DIVCLK_DIVIDE"]
    vco = compared * given["CLKFBOUT_MULT_F"]
    assert given["CLKIN1_PERIOD"] == 10 and 2 <= given["CLKFBOUT_MULT_F"] <= 64
    assert 10 <= compared <= 450 and 600 <= vco <= 1200
    assert 0.995 * mhz < vco / given["CLKOUT0_DIVIDE_F"] <= mhz


@needs_tcl
@pytest.mark.usefixtures("installed")
def test_a_build_keeps_vivados_bitstream_and_figures(tmp_path, capsys):
    folder = design().save(tmp_path / "out")
    status, said = command(capsys, "build", folder)
    assert status == 0 and "routed; it would pass 125 MHz" in said
    report = dfc.load_design(folder).report
    counts = {"logic": 1234, "ff": 2345, "dsp": 9, "bram": 7}
    assert report["placed"] == counts | {"clock_mhz": 100, "fmax_mhz": 125}
    assert report["critical_path"] == ["link/core/core/x_reg/C", "link/core/core/y_reg/D"]
    design().save(folder)  # the same design again
    assert (folder / "design.bit").read_bytes() == b"a bitstream"


@needs_tcl
@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("name", "value", "error", "words"),
    [
        ("SLACK", "-2.500", BuildError, "misses timing at 100 MHz.*--clock-mhz 80 or less"),
        ("HOLD", "-0.010", BuildError, r"-0\.01 for hold"),
        ("FAILS", "place_design", ToolError, r"ERROR: \[Place 30-640\]"),
    ],
)
def test_a_build_that_fails_gives_no_bitstream(monkeypatch, name, value, error, words):
    monkeypatch.setenv(name, value)
    with pytest.raises(error, match=words):
        design().build()


def test_a_report_that_cannot_be_read_is_not_taken_for_a_pass():
    untimed = "  WNS(ns)  WHS(ns)  WPWS(ns)\n  -------  -------  --------\n  {0}  {0}  {0}\n"
    for report in ("", untimed.format("NA"), untimed.format("inf")):
        with pytest.raises(ToolError, match="timing report"):
            read_slacks(report)
    with pytest.raises(ToolError, match="row of Registers"):
        read_utilisation("| Slice LUTs* | 12 |")


def test_a_design_is_saved_without_its_project_if_that_cannot_be_written(tmp_path, monkeypatch):
    def lacking(*_):
        raise ToolError("A board's Ethernet link needs LiteEth.")

    monkeypatch.setattr(Board, "wrapper_verilog", lacking)
    with pytest.warns(match="no project for Vivado.*needs LiteEth"):
        folder = design().save(tmp_path)
    assert (folder / "design.v").exists() and not (folder / "vivado").exists()


@pytest.mark.slow
def test_without_vivado_yosys_checks_the_whole_design(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(vivado, "PROGRAM", "vivado-absent")
    folder, core = design().save(tmp_path), design().hardware
    status, said = command(capsys, "build", folder)
    assert status == 0 and f"-source {folder}/vivado/build.tcl" in said
    assert not (folder / "design.bit").exists()

    files = ("design.v", "vivado/link.v", "vivado/top.v")
    verilog = "\n".join((folder / name).read_text() for name in files)
    found = ARTY.flow.synthesis.primitive_counts(verilog, board_top_name(core))
    assert found["MMCME2_BASE"] == found["DSP48E1"] == 1
    assert found["IBUF"] + found["OBUF"] == len(ARTY.board.pads([]))
    others = {"MMCME2_BASE", "BUFG", "IBUF", "OBUF", "CARRY4", "MUXF7", "MUXF8", "$scopeinfo"}
    assert found.keys() <= ARTY.flow.synthesis.primitives.keys() | others
    estimate, synthesised = core.total_area, dfc.load_design(folder).report["synthesised"]
    assert estimate.dsp == 1 and estimate.bram == pytest.approx(synthesised["bram"], rel=0.25)
    assert 0.6 < estimate.logic / synthesised["logic"] < 1.6


@pytest.mark.slow
def test_the_emulated_arty_passes_the_doctor_and_cosim_and_multiplies():
    a, b = np.array([-(2**24), 2**24 - 1, 5]), np.array([-(2**17), 2**17 - 1, -7])
    with design().emulate() as port:
        found = diagnose(ARTY.board, design().hardware.ports, port)
        assert found.fault is None and found.findings["Port"].endswith("(Ethernet link)")
        assert found.measurement.bytes_a_second > 0
        other = diagnose(ARTY.board, dfc.compile(tiny).hardware.ports, port)
        assert other.fault.cause is Cause.OTHER_DESIGN
        assert design().cosim(ticks=100, engine="board", port=port) == 200
        result = design().run({"a": a, "b": b}, memories={"table": [0]}, engine="board", port=port)
    assert list(result["y"]) == list(a * b)
