import re

import pytest

from dfc.arith.lower import lower
from dfc.ir import VOID, Float, Memory
from dfc.schedule.scheduler import schedule
from dfc.targets import find_target
from dfc.util.errors import KernelError
from tests.schedule.checker import check
from tests.schedule.kernels import Bits, uint

ECP5 = find_target("ulx3s-85f")
SINGLE = Float(8, 24)


def decay(distance, format=SINGLE, pipelining=1.0):
    k = Bits()
    k.line(3, "x = k.input(...)")
    x, earlier = k.input("x", format), k.wire(format)
    k.line(4, "scaled = earlier * x", pipelining)
    scaled = k.op("mul", earlier, x)
    k.line(5, "total = scaled + x", pipelining)
    total = k.op("add", scaled, x)
    k.line(6, "earlier.connect(total.offset(-n))")
    k.connect(earlier, k.offset(total, -(distance(k) if callable(distance) else distance)))
    k.output("y", total)
    return lower(k.finish())


def refusal(bits, **options):
    with pytest.raises(KernelError) as caught:
        schedule(bits, ECP5, **options)
    return str(caught.value)


def test_the_words_for_a_loop_shorter_than_its_latency():
    assert refusal(decay(1)).splitlines() == [
        "This loop takes 15 clocks at 100 MHz on ulx3s-85f, but comes round in 1 tick:",
        "    k.py:6: earlier.connect(total.offset(-n))  [2 clocks, offset -1]",
        "    k.py:4: scaled = earlier * x  [6 clocks]",
        "    k.py:5: total = scaled + x  [7 clocks]",
        "It needs offsets that add up to -15 or beyond.",
        "Use an autoloop, which takes the shortest length that works, or a longer offset. Or "
        "shorten the loop: a slower clock, fewer registers under k.pipelining(0), or a cheaper "
        "format such as an integer.",
    ]


@pytest.mark.parametrize("interval", [1, 3])
@pytest.mark.parametrize("mhz", [30, 100])
def test_the_advised_offset_is_the_shortest_and_the_autoloop_takes_it(mhz, interval):
    options = {"clock_mhz": mhz, "interval": interval}
    needed = int(re.search(r"add up to -(\d+)", refusal(decay(1), **options))[1])
    check(schedule(decay(needed), ECP5, **options), ECP5, mhz)
    assert f"add up to -{needed} " in refusal(decay(needed - 1), **options)
    settled = schedule(decay(lambda k: k.length("n", 1, 500, auto=True)), ECP5, **options)
    assert settled.graph.lengths["n"].low == needed


def test_the_other_remedies_work():
    check(schedule(decay(1), ECP5, clock_mhz=5), ECP5, 5)
    check(schedule(decay(1, pipelining=0), ECP5), ECP5)
    check(schedule(decay(1, format=uint(2)), ECP5), ECP5)


def test_an_autoloop_with_too_low_a_maximum():
    message = refusal(decay(lambda k: k.length("n", 1, 5, auto=True)))
    assert "The autoloop 'n' is at its maximum, 5: raise that." in message


def test_an_offset_parameter_with_too_low_a_minimum():
    message = refusal(decay(lambda k: k.length("n", 2, 100)))
    assert "The offset 'n' can be as low as 2: raise its minimum." in message


@pytest.mark.parametrize("distance", [0, -2])
def test_a_loop_that_does_not_look_back(distance):
    message = refusal(decay(distance))
    assert "k.py:5: total = scaled + x" in message and "negative" in message


def test_a_loop_through_a_memory():
    k = Bits()
    k.memories["sums"] = Memory(SINGLE, 4)
    address = k.input("bin", uint(2))
    k.line(9, "sums[bin] += x")
    total = k.op("add", k.add("read", [address], SINGLE, memory="sums"), k.input("x", SINGLE))
    k.add("write", [k.true(), address, total], VOID, memory="sums")
    k.output("y", total)
    message = refusal(lower(k.finish()))
    assert "k.py:9: sums[bin] += x" in message and "give the write a delay" in message


def test_a_long_delay_leaves_block_ram_only_if_its_loop_is_tight():
    def in_block_ram(distance):
        k = Bits()
        earlier, x = k.wire(SINGLE), k.input("x", SINGLE)
        total = k.op("div", k.op("div", k.op("div", earlier, x), x), x)
        k.connect(earlier, k.offset(total, -distance))
        k.output("y", total)
        return bool(check(schedule(lower(k.finish()), ECP5), ECP5).in_ram)

    with pytest.raises(KernelError) as caught:
        in_block_ram(1)
    needed = int(re.search(r"add up to -(\d+)", str(caught.value))[1])
    assert not in_block_ram(needed) and in_block_ram(needed + 3)
