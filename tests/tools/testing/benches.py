"""cocotb tests such as a user would write. test_testbench.py picks among them by name."""

import os

import cocotb
import numpy as np
import pytest

import dfc
from dfc.testing import Testbench
from tests.examples.twelve import CASES


@cocotb.test()
async def published_answer(dut):
    case, bench = CASES[os.environ["CASE"]], Testbench(dut)
    result = await bench.run(case.streams, **case.options)
    assert {name: np.asarray(values).tolist() for name, values in result.items()} == case.answers
    assert await bench.check(ticks=200) > 0


@cocotb.test()
async def tissue_runs(dut):
    bench = Testbench(dut, stalls=0.1)
    options = {"duration": 1, "sample": 0.25, "probes": [1, 10], "initial": {"w": 0.5}}
    result = await bench.run(**options)
    assert np.array_equal(result.voltage, bench.design.run(engine="golden", **options).voltage)
    assert result.voltage[-1][0] > 0.2 > 0 > result.voltage[-1][1], "only one end is stimulated"


@cocotb.test()
async def short_runs_and_mistakes(dut):
    bench = Testbench(dut, stalls=0.6, seed=4)
    for tokens in ([], [1], [], [2, 3]):
        result = await bench.run({"x": tokens}, scalars={"c": 5})
        assert result["y"].tolist() == [token + 5 for token in tokens]
    assert (await bench.run({"x": range(9)}, scalars={"c": 1}, ticks=2))["y"].tolist() == [1, 2]
    with pytest.raises(dfc.DfcError, match="Too few input tokens"):
        await bench.run({"x": [1]}, scalars={"c": 1}, ticks=2)


@cocotb.test()
async def wrong_expectation(dut):
    result = await Testbench(dut).run({"x": [1]}, scalars={"c": 1})
    assert result["y"][0] == 3, "one and one"


@cocotb.test()
async def random_work(dut):
    await Testbench(dut).check(ticks=50)
