import random

import pytest

from dfc.ir import Fix
from dfc.schedule.estimate import estimate
from dfc.schedule.scheduler import schedule
from dfc.targets import find_target
from tests.schedule.kernels import Bits, sint, uint
from tests.schedule.ticks import evaluate, wrap


def multiplier(a, b, width=None):
    """`b` is a format or a constant."""
    k = Bits("product")
    x = k.arg("a", a)
    y = k.arg("b", b) if isinstance(b, Fix) else k.constant(b, sint(b.bit_length() + 1))
    k.ret("y", k.op("mul", x, y, format=sint(width or a.width + k[y].format.width + 1)))
    return k.finish()


@pytest.mark.parametrize("target", ["ulx3s-85f", "icebreaker", "vu9p"])
def test_dsp_tiles_and_csd_digits_give_the_product(target):
    rng = random.Random(target)
    for _ in range(40):
        a, b = (rng.choice([sint, uint])(rng.choice([1, 3, 16, 17, 18, 19, 36, 70])) for _ in "ab")
        constant = rng.choice([None, rng.randint(b.min_int, b.max_int)])
        block = multiplier(a, b if constant is None else constant, rng.choice([None, 20]))
        mapped = schedule(block, find_target(target)).graph
        for _ in range(8):
            x, y = (rng.choice([f.min_int, f.max_int, rng.randint(0, f.max_int)]) for f in (a, b))
            y = y if constant is None else constant
            assert evaluate(mapped, [x, y]) == [wrap(x * y, block.nodes[-1].format)]


@pytest.mark.parametrize(
    ("target", "a", "b", "dsp"),
    [
        ("ulx3s-85f", sint(18), sint(18), 1),
        ("ulx3s-85f", uint(18), uint(18), 1),
        ("ulx3s-85f", sint(19), sint(18), 1),  # one more row of logic, not one more DSP
        ("ulx3s-85f", uint(36), uint(36), 4),
        ("ulx3s-85f", uint(53), uint(53), 9),
        ("ulx3s-85f", sint(18), sint(3), 0),
        ("ulx3s-85f", sint(18), 0b1111_0000_0001, 0),  # 4096 - 256 + 1
        ("vu9p", sint(18), 0b1_0101_0110_1011_0101, 1),
        ("icebreaker", sint(16), sint(16), 1),
        ("icebreaker", uint(32), uint(16), 2),
        ("vu9p", sint(27), sint(18), 1),
        ("vu9p", uint(26), uint(34), 2),
    ],
)
def test_how_many_dsps(target, a, b, dsp):
    device = find_target(target)
    assert estimate(schedule(multiplier(a, b), device), device).dsp == dsp
