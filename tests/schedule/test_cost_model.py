"""What the cost model tells the word-length optimiser, against what the scheduler then builds."""

import random

import pytest

from dfc.schedule.cost_model import product_area, rom_area
from dfc.schedule.estimate import estimate
from dfc.schedule.scheduler import schedule
from dfc.targets import find_target
from tests.schedule.kernels import Bits, sint, uint

TARGETS = ["ulx3s-85f", "icebreaker", "vu9p"]


def built(block, device):
    return estimate(schedule(block.finish(), device, clock_mhz=1), device)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("a", "b"), [(12, 3), (16, 16), (19, 16), (30, 14), (33, 33)])
def test_a_product_takes_the_dsps_that_were_predicted(target, a, b, monkeypatch):
    k, device = Bits("product"), find_target(target)
    k.ret("y", k.op("mul", k.arg("a", sint(a)), k.arg("b", sint(b)), format=sint(a + b)))
    used = built(k, device).dsp
    monkeypatch.setattr("dfc.schedule.cost_model.HARD_BLOCK_WEIGHT", 1e6)  # so only DSPs count
    assert round(product_area(a, b, device) / device.dsp_worth / 1e6) == used


def test_a_bit_past_a_dsp_costs_rows_of_logic_until_a_second_dsp_is_cheaper():
    device = find_target("ulx3s-85f")
    dsp, adder = 83_640 / 156 / 2, 19 * 1.5
    expected = {0: 0, 3: 5 * 18, 18: dsp, 19: dsp + 3 * 18 + adder, 30: 2 * dsp + adder}
    assert {a: product_area(a, 18, device) for a in expected} == pytest.approx(expected)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("depth", "width"), [(32, 30), (64, 5), (300, 20), (1500, 37)])
def test_a_rom_takes_the_block_rams_or_the_logic_that_were_predicted(target, depth, width):
    k, device, rng = Bits("rom"), find_target(target), random.Random(0)
    contents = tuple(rng.getrandbits(width) for _ in range(depth))
    address = k.arg("address", uint((depth - 1).bit_length()))
    k.ret("y", k.add("rom", [address], uint(width), contents=contents))
    used, (area, brams) = built(k, device), rom_area(depth, width, device)
    assert brams == used.bram
    assert brams or area == used.logic
