"""The stages after the last output run on while the earlier ones wait for it."""

import pytest

import dfc
from dfc.driver.running.cosim import compare_outputs
from dfc.driver.running.random_data import random_inputs
from dfc.sim import golden
from dfc.sim.verilator import Simulator
from tests.backends.verilog.kernels import WORD


@dfc.kernel
def late_work(k):
    """A loop, a RAM and a sum lie far behind the output, which sees the loop's older values."""
    x, fed_back = k.input("x", WORD), k.feedback(WORD)
    mixed = x + fed_back.offset(-100)
    k.output("y", mixed)
    for _ in range(4):
        mixed = mixed * mixed.offset(-1) + x
    seen, place = k.ram("seen", WORD, 7), k.counter(7)
    seen.write(place, mixed)
    late = seen[place] * mixed.offset(-40) + mixed
    fed_back.connect(late)
    total = k.feedback(WORD)
    total.connect(total.offset(-1) + late)
    k.scalar_output("total", total)


@pytest.mark.slow
def test_state_past_the_last_stall_stage_is_right_under_stalls():
    hardware = dfc.compile(late_work).hardware
    pipeline = hardware.pipeline
    late = {
        x.op
        for i, x in enumerate(pipeline.graph.nodes)
        if pipeline.start[i] > pipeline.last_stall_stage
    }
    assert late >= {"mul", "delay", "write", "status"}
    for stalls in (0.2, 0.8):
        core = Simulator(hardware.verilog, hardware.top, hardware.ports, stalls=stalls)
        for seed, ticks in enumerate([400, 1, 150]):
            inputs = random_inputs(hardware.graph, ticks, seed)
            compare_outputs(golden.run(hardware.graph, inputs), core.run(inputs))
