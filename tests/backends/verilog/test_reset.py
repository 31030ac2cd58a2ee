"""`rst` while bursts are open. AXI has no way to abort one, and the memory is not reset."""

import re
from contextlib import suppress
from functools import cache

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge
from cocotb.triggers import ClockCycles, RisingEdge

import dfc
import dfc.testing
from dfc.backends.verilog.ports import BUSY, CorePorts
from dfc.sim.verilator import Simulator
from dfc.util.errors import CoreError
from dfc.util.serial import from_data, to_data
from tests.cardiac.kernel.test_external_memory import EXTERNAL, assert_same_as_golden, tissue
from tests.designs import SMALL, hosted

SHAPE = (40, 32)
RUN = {"duration": 0.5, "sample": None, "initial": {"v": np.random.default_rng(0).random(SHAPE)}}


@cache
def sheet():
    return dfc.compile(tissue(SHAPE), pipes=4, **SMALL, **EXTERNAL)


class Interrupted(Exception):
    pass


def interrupt(design, core, clocks):
    """Leaves the core in the middle of a run, as Ctrl-C does."""

    def stop(inputs):
        core._bench.wait(clocks)
        raise Interrupted

    core._wait = stop
    with suppress(Interrupted):
        dfc.cardiac.sim.running.run.run(
            design._setup, hosted(design, core.run), duration=2, sample=None
        )
    del core._wait


def reset_at_many_times(verilog, stalls):
    """The memory model checks that what waits stays steady, and that every burst is whole."""
    design, hardware = sheet(), sheet().hardware
    core = Simulator(verilog, hardware.top, hardware.ports, stalls=stalls)
    lingered = 0
    for clocks in range(100, 1600, 61):
        interrupt(design, core, clocks)
        core._bench.reset()
        lingered += core._read(hardware.ports.system["state"]) == BUSY
        assert_same_as_golden(design, hosted(design, core.run), **RUN)
    return lingered


@pytest.mark.ci
@pytest.mark.parametrize("stalls", [0, 0.4])
def test_the_run_after_a_reset_is_right(stalls):
    assert reset_at_many_times(sheet().verilog, stalls) > 10


@pytest.mark.slow
def test_the_memory_model_notices_a_core_that_drops_its_bursts():
    text, count = re.subn(r"(assign memory_clear = )", r"\1 rst | ", sheet().verilog)
    assert count == 1
    with pytest.raises((CoreError, AssertionError)):
        reset_at_many_times(text, 0.4)


def test_a_core_that_was_saved_with_one_reset_is_driven_with_one():
    ports = sheet().hardware.ports
    saved = to_data(ports)
    del saved["queue"]["own_reset"]
    assert set(ports.pins()) - set(from_data(saved, CorePorts).pins()) == {"m_axi_rst"}


@cocotb.test()
@cocotb.parametrize(with_memory=[False, True])
async def a_reset_in_the_middle_of_a_write(dut, with_memory):
    bench = dfc.testing.Testbench(dut, stalls=0.3)
    pins, hardware = bench._pins, bench.design.hardware
    core = Simulator(hardware.verilog, hardware.top, hardware.ports, bench=pins)
    await bridge(interrupt)(bench.design, core, 300)
    while not (dut.m_axi_wvalid.value == 1 and dut.m_axi_wlast.value == 0):
        await RisingEdge(dut.clk)
    if with_memory:
        dut.m_axi_rst.value = 1
        await ClockCycles(dut.clk, 2)
        dut.m_axi_rst.value = 0
        assert await bridge(core._read)(hardware.ports.system["state"]) == 0
    await bench.run(**RUN)


@pytest.mark.slow
def test_cocotbext_axis_ram_agrees():
    dfc.testing.run_tests(sheet(), __file__)
