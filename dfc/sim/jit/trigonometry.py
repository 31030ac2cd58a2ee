"""Sine and cosine on vectors of float64, with the same bits on every processor and GPU."""

import math
from functools import cache, reduce

import mpmath
import numpy as np

from dfc.sim.jit.code import Value
from dfc.sim.jit.double_double import Pair, exact_product, exact_sum, plus, polynomial, times

FIRST_EXPONENT = 1022  # biased; a smaller operand needs no reduction
PARTS = 4  # of each row of the table: enough for the float64 that is nearest a multiple of pi / 2
HALF_PI = math.pi / 2, 6.123233995736766e-17


@cache
def _quarter_turns() -> bytes:
    """For each exponent, the quarter turns in one unit in the last place, modulo 4."""
    rows = []
    with mpmath.workprec(1300):
        for biased in range(FIRST_EXPONENT, 2048):
            left = mpmath.ldexp(2 / mpmath.pi, biased - 1075) % 4
            for _ in range(PARTS):
                rows.append(float(left))
                left -= rows[-1]
    return np.array(rows).tobytes()


def _reduced(size: Value) -> tuple[Value, Pair]:
    """Payne-Hanek range reduction: k and r, such that size = k pi / 2 + r, modulo 2 pi."""
    bits, zero = size.convert("bitcast", "i64"), size.like(0.0)
    whole = (bits & (1 << 52) - 1 | 1075 << 52).convert("bitcast", "double")  # the significand
    row = ((bits >> 52) - FIRST_EXPONENT).at_least(0).resize(32) * PARTS
    table = size.code.table(_quarter_turns())
    parts = [exact_product(whole, table.gather(row + i, "double")) for i in range(PARTS)]
    (large, first), (second, third), fourth, fifth = parts
    total, error = exact_sum(large - (large * 0.25).intrinsic("floor") * 4.0, first)
    total, further = exact_sum(total, second)
    k = (total + 0.5).intrinsic("floor")
    rest = [(error, zero), (further, zero), (third, zero), fourth, fifth]
    high, low = times(
        reduce(plus, rest, (total - k, zero)), (size.like(HALF_PI[0]), size.like(HALF_PI[1]))
    )
    small = size < 0.5
    turns = k.replaced(small, 0.0).convert("fptosi", "i32")
    return turns, (high.replaced(small, size), low.replaced(small, 0.0))


def _turned_sine(x: Value, quarters: int) -> Value:
    """The sine of |x| and so many quarter turns."""
    size = x.intrinsic("fabs")
    k, (r, low) = _reduced(size)
    square, terms = r * r, [(-1) ** (n // 2) / math.factorial(n) for n in range(20)]
    sine = r + (r * square).times_plus(polynomial(square, terms[3::2]), low)
    cosine = square.times_plus(polynomial(square, terms[2::2]), -(r * low)) + 1.0
    result = (k + quarters & 1).equals(0).choose(sine, cosine)
    result = (k + quarters & 2).equals(0).choose(result, -result)
    return (size < math.inf).choose(result, math.nan)


def sin(x: Value) -> Value:
    return _turned_sine(x, 0) * x.like(1.0).intrinsic("copysign", x)


def cos(x: Value) -> Value:
    return _turned_sine(x, 1)
