"""A converter on the pins, at the real 100 MHz."""

import cocotb
import numpy as np
import pytest
from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, RisingEdge

import dfc
import dfc.testing
from dfc.ir.values import decode
from tests.designs import SMALL, leaky_cell

DT, STEPS, FORMAT = 0.002, 8, dfc.dfeFloat(6, 18)
# The manual's figure. TI's DAC7624, by its data sheet, needs 70 ns before a write of 50 ns.
LEAST_NS = 200


@cocotb.test()
async def a_converter_latches_every_step_with_time_to_spare(dut):
    bench = dfc.testing.Testbench(dut, stalls=0)
    dut.input_drive.value = 0
    changes, latched, strobes = [], [], {"fresh": [], "step": []}

    async def watch_data():
        while True:
            await dut.output_current.value_change
            changes.append(get_sim_time("ns"))

    async def watch(name):
        while True:
            await RisingEdge(getattr(dut, name))
            rise, value = get_sim_time("ns"), int(dut.output_current.value)
            await FallingEdge(getattr(dut, name))
            strobes[name].append((rise, get_sim_time("ns")))
            latched.extend([value] if name == "fresh" else [])

    for task in (watch_data(), watch("fresh"), watch("step")):
        cocotb.start_soon(task)
    result = await bench.run_realtime(duration=STEPS * DT, sample=DT, initial={"v": 1})

    expected = result["current"].ravel()
    assert len(set(expected)) == STEPS + 1
    np.testing.assert_array_equal(decode(np.array(latched, np.uint64), FORMAT), expected)
    assert all(fall - rise >= LEAST_NS for rise, fall in strobes["fresh"] + strobes["step"])
    for rise, fall in strobes["fresh"]:
        assert not [t for t in changes if rise - LEAST_NS < t < fall + LEAST_NS]
    assert len(strobes["step"]) >= STEPS


@pytest.mark.ci
def test_the_strobes_in_cocotb():
    options = SMALL | {"dt": DT, "precision": FORMAT, "clock_mhz": 100}
    design = dfc.compile(leaky_cell(), realtime=dfc.Realtime(threshold=0.5), **options)
    dfc.testing.run_tests(design, __file__, realtime=True)
