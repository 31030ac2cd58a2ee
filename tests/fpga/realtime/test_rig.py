"""Designs that follow the wall clock: their pins in cocotb, and their samples through the link."""

import runpy
import sys
from functools import cache
from itertools import pairwise

import cocotb
import numpy as np
import pytest
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge

import dfc
import dfc.testing
from dfc.ir.values import decode, encode
from tests.designs import SMALL, bits, leaky_cell
from tests.paths import ROOT

CLOCK_MHZ = 0.3  # 37.5 clocks to a step, so that the timer must keep a fraction
FORMAT = SMALL["precision"]
REGIONS = [np.s_[:2], np.arange(7) % 3 == 0]
PINS = dfc.Realtime(pace=REGIONS, amplitude=[16, -1], sense=[1, 6], threshold=0.5)


@cache
def clamped(clock_mhz=CLOCK_MHZ, dt=SMALL["dt"]):
    tissue = dfc.Tissue(leaky_cell(), shape=(7,), dx=1, diffusion=1)
    options = SMALL | {"dt": dt, "pipes": 2, "max_stimuli": 1, "clock_mhz": clock_mhz}
    return dfc.compile(tissue, realtime=PINS, **options)


def clocks():
    return get_sim_time("ns") / 10


@cocotb.test()
async def pins_act_as_stimuli_and_inputs_do(dut):
    bench, starts, shown = dfc.testing.Testbench(dut, stalls=0), [], []
    drive = np.linspace(-1, 1, 33)

    async def work_pins():
        for step, value in enumerate(drive):
            dut.input_drive.value = int(encode([value], FORMAT)[0])
            dut.pace.value = (8 <= step < 10) + 2 * (9 <= step < 20)
            await FallingEdge(dut.step)
            starts.append(clocks())

    async def watch_pins():
        while True:
            await FallingEdge(dut.fresh)
            shown.append((int(dut.sense.value), int(dut.output_current.value)))

    cocotb.start_soon(work_pins())
    cocotb.start_soon(watch_pins())
    actual = await bench.run_realtime(duration=4, sample=0.125)

    stimuli = [
        dfc.Stimulus(amplitude=16, start=1, duration=0.25, region=REGIONS[0]),
        dfc.Stimulus(amplitude=-1, start=1.125, duration=1.375, region=REGIONS[1]),
    ]
    options = {"duration": 4, "sample": 0.125, "probes": [1, 6], "inputs": {"drive": drive}}
    unpinned = dfc.Tissue(leaky_cell(), shape=(7,), dx=1, diffusion=1, stimuli=stimuli)
    expected = dfc.compile(unpinned, **SMALL).run(engine="golden", **options)
    assert actual.dropped == 0 and bits(actual) == bits(expected)
    np.testing.assert_array_equal(actual.voltage, expected.voltage)
    assert actual.paced.sum(axis=0).tolist() == [2, 11]

    sense, current = np.array(shown, np.uint64).T
    np.testing.assert_array_equal(decode(current, FORMAT), expected["current"][:, 0])
    np.testing.assert_array_equal(sense[:-1], (expected.voltage[1:] > 0.5) @ [1, 2])
    assert sense.any()
    assert {b - a for a, b in pairwise(starts[1:])} == {37, 38}
    assert starts[31] - starts[1] == 30 * 37.5


@cocotb.test()
async def the_reported_latency_is_a_close_bound(dut):
    bench, latencies = dfc.testing.Testbench(dut, stalls=0), []
    dut.pace.value = dut.input_drive.value = 0

    async def pulse():
        """A single clock long, and just too late for a step."""
        await ClockCycles(dut.step, 4)
        dut.pace.value, begun = 1, clocks()
        await RisingEdge(dut.clk)
        dut.pace.value = 0
        await dut.sense.value_change
        latencies.append(clocks() - begun)

    cocotb.start_soon(pulse())
    await bench.run_realtime(duration=2, sample=None)
    bound = bench.design.report["pin_latency_us"] * CLOCK_MHZ
    assert 0.8 * bound <= latencies[0] <= bound


def test_the_pins_in_cocotb():
    dfc.testing.run_tests(clamped(), __file__, realtime=True)


def test_it_runs_as_any_other_design_with_its_pins_low(tmp_path):
    loaded = dfc.load_design(clamped().save(tmp_path))
    options = {"duration": 1, "inputs": {"drive": 0.5}}
    assert bits(loaded.run(engine="verilator", **options)) == bits(clamped().run(**options))
    assert "module leaky__realtime" in (tmp_path / "realtime.v").read_text()
    with pytest.raises(dfc.DfcError, match="Use run_realtime"):
        loaded.run(engine="board", port="unused", **options)


@pytest.mark.slow
def test_a_slow_link_drops_samples_and_counts_them_but_never_stalls():
    # A step is 100 cycles of the oscillator, which is about one byte on the link.
    design = clamped(clock_mhz=50, dt=0.004)
    options = {"duration": 4, "initial": {"v": np.linspace(0, 1, 7)}}
    expected = design.run(sample=0.004, probes=[1, 6], inputs={"drive": 0}, **options)
    with design.emulate() as port:
        dense = design.run_realtime(port=port, sample=0.004, **options)
        sparse = design.run_realtime(port=port, sample=0.2, **options)
    assert dense.dropped > 500 and dense.dropped + len(dense.t) == 1001
    assert sparse.dropped == 0 and len(sparse.t) == 21
    for run in (dense, sparse):
        steps = np.round(run.t / 0.004).astype(int)
        np.testing.assert_array_equal(run.voltage, expected.voltage[steps])
        assert bits(run) == bits(expected)


def test_a_design_that_cannot_keep_up_is_refused():
    with pytest.raises(dfc.DfcError, match=r"only 12 in dt = 0.125 ms. For real time use more"):
        clamped(clock_mhz=0.1)


@pytest.mark.slow
def test_the_pacemaker_example(monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", ["pacemaker.py"])
    monkeypatch.setenv("PICTURE", "")
    runpy.run_path(str(ROOT / "examples/pacemaker.py"), run_name="__main__")
    assert "0 dropped" in capfd.readouterr().out
