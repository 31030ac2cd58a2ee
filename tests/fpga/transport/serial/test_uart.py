"""The serial pins against cocotbext-uart, which someone else wrote, at the boards' own rates."""

import sys

import cocotb
import pytest
from cocotb.clock import Clock
from cocotb.triggers import Timer, with_timeout
from cocotb_tools.runner import get_runner
from cocotbext.uart import UartSink, UartSource

import dfc
from dfc.fpga.board.board import wrapper_name
from dfc.fpga.transport.serial import protocol
from dfc.fpga.transport.serial.protocol import command
from dfc.sim.verilator.install import find_verilator
from dfc.targets import find_target
from tests.fpga.board.test_board import ECPIX5, on_platform
from tests.fpga.flow.test_build import tiny

# The target, and the slowest clock that its board allows, where the link has least margin.
BOARDS = {
    "ulx3s": (find_target("ulx3s-85f"), 31.25),
    "icebreaker": (find_target("icebreaker"), 12),
    "ecpix5": (on_platform(ECPIX5), 31.25),
}


@cocotb.test()
@cocotb.parametrize(error=[0.985, 1, 1.015])
async def it_gives_its_identity(dut, error):
    target, clock_mhz = BOARDS[cocotb.plusargs["target"]]
    hardware = dfc.compile(tiny, target=target).hardware
    link, timebase = hardware.board.link, hardware.board.timebase
    for pin, mhz in ((dut.clock, clock_mhz), (dut.oscillator, float(timebase.oscillator_mhz))):
        Clock(pin, 2 * round(500_000 / mhz), "ps").start()
    source, sink = UartSource(dut.rx, link.baud * error), UartSink(dut.tx, link.baud * error)
    dut.locked.value = 0
    await Timer(2, "us")
    dut.locked.value = 1
    await Timer(10, "us")
    sink.clear()

    await source.write(protocol.frame(0x40, command(protocol.Operation.GET, 0, 0xC0DB) * 4))
    answer = bytearray()
    while answer.count(0xC0) < 2:
        answer += await with_timeout(sink.read(), 1, "ms")
    identity = protocol.identity(hardware.ports).to_bytes(4, "little")
    assert protocol.unframe(bytes(answer[1:-1])) == b"\x40" + identity * 4


@pytest.mark.slow
@pytest.mark.parametrize("target", BOARDS)
def test_the_link_in_cocotb(target, tmp_path, monkeypatch):
    hardware = dfc.compile(tiny, target=BOARDS[target][0]).hardware
    source, top = tmp_path / "board.v", wrapper_name(hardware)
    link = hardware.board.wrapper_verilog(hardware)
    source.write_text(hardware.verilog + link)
    monkeypatch.setenv("PATH", find_verilator().environment["PATH"])
    # cocotb sets PYTHONHOME, which breaks the other Python that comes with conda-forge's Verilator.
    monkeypatch.setenv("MAKEFLAGS", f"PYTHON3={sys.executable}")
    runner = get_runner("verilator")
    options = ["-Wno-fatal", "--timescale", "1ps/1ps", "-CFLAGS", "-O0"]
    runner.build(sources=[source], hdl_toplevel=top, build_dir=tmp_path, build_args=options)
    runner.test("tests.fpga.transport.serial.test_uart", top, plusargs=[f"+target={target}"])
