"""Elementary functions on vectors of float64, each within 3 units in the last place.

They use only operations that IEEE 754 defines exactly, so every lane of every machine gives the
same bits. Fused multiply-add is one; a processor without it gets the C library's, which is slow.
"""

import math
from collections.abc import Callable
from functools import cache

import mpmath

from dfc.sim.jit import avx512
from dfc.sim.jit.code import Value
from dfc.sim.jit.double_double import Pair, exact_sum, plus, polynomial, times
from dfc.sim.jit.trigonometry import cos, sin

Unary = Callable[[Value], Value]

# ln 2 in two parts. The first has 32 bits, so its product with any exponent is exact.
LN2_HIGH = 2977044471 / 2**32
LN2_LOW = 1.9082149292705877e-10
# Adding it leaves the nearest whole number, plus twice the exponent's bias, in a float's low bits.
ROUNDER = 1.5 * 2**52 + 2046
ROOT_HALF = 0x3FE6A09E667F3BCD  # the pattern of sqrt(1/2)


def _bits(x: Value) -> Value:
    return x.convert("bitcast", "i64")


def _power_of_two(biased: Value) -> Value:
    """Only the low 12 bits of the biased exponent count."""
    return (biased << 52).convert("bitcast", "double")


def _usually(quick: Unary, general: Unary, unusual: Value, x: Value) -> Value:
    """`general(x)`, by a quicker way to the same bits if no lane is unusual."""
    if x.type.lanes == 1:
        return general(x)
    some, result = unusual.any(), x.code.variable(x)
    for condition, function in ((some, general), (~some, quick)):
        with x.code.when(condition):
            result.store(function(x))
    return result.load(x.type)


@cache
def _exp_series() -> list[float]:
    """Of (exp(r) - 1 - r) / r**2, for r within ln 2 / 2 of zero."""
    with mpmath.workprec(120):
        nodes = [0.3466 * mpmath.cospi(mpmath.mpf(2 * i + 1) / 20) for i in range(10)]
        powers = [[r**power for power in range(2, 12)] for r in nodes]
        return list(map(float, mpmath.lu_solve(powers, [mpmath.expm1(r) - r for r in nodes])))


def _reduced(x: Value, rest: Value | None = None) -> Pair:
    """Cody-Waite range reduction: k + 2046 and p, such that exp(x + rest) = 2**k (1 + p).

    The first is in the low bits of an integer.
    """
    shifted = x.times_plus(1 / math.log(2), ROUNDER)
    k = shifted - ROUNDER
    r = k.times_plus(-LN2_HIGH, x)
    r = k.times_plus(-LN2_LOW, r) if rest is None else r + k.times_plus(-LN2_LOW, rest)
    return _bits(shifted), _small_expm1(r)


def _small_expm1(r: Value) -> Value:
    return (r * r).times_plus(polynomial(r, _exp_series()), r)


def exp(x: Value, rest: Value | None = None) -> Value:
    """e to the power x + rest, where `rest` holds the low bits of a double-double."""
    k, p = _reduced(x.at_most(710.0).at_least(-746.0), rest)
    if avx512.serves(x):
        return avx512.scaled(p + 1.0, k.convert("bitcast", "double") - ROUNDER)
    return _scaled(p + 1.0, k)


def _scaled(x: Value, k: Value) -> Value:
    """x times the power of two that `_reduced` gives."""
    half = k.unsigned_shift(1)  # two factors, since the power itself may be out of range
    return x * _power_of_two(half) * _power_of_two(k - half)


@cache
def _exp2_series() -> list[float]:
    """Of (2**r - 1) / r, for r within 1/2 of zero."""
    with mpmath.workprec(120):
        nodes = [mpmath.cospi(mpmath.mpf(2 * i + 1) / 22) / 2 for i in range(11)]
        powers = [[r**power for power in range(11)] for r in nodes]
        slopes = [mpmath.powm1(2, r) / r if r else +mpmath.ln2 for r in nodes]
        return list(map(float, mpmath.lu_solve(powers, slopes)))


def exp2(x: Value) -> Value:
    """2 to the power x. Its range reduction is exact, and so quicker than that of `exp`."""

    def near_one(r: Value) -> Value:
        return r.times_plus(polynomial(r, _exp2_series()), 1.0)

    if avx512.serves(x):
        return avx512.scaled(near_one(avx512.remainder(x)), x.intrinsic("roundeven"))
    x = x.at_most(1025.0).at_least(-1080.0)
    shifted = x + ROUNDER
    return _scaled(near_one(x - (shifted - ROUNDER)), _bits(shifted))


def expm1(x: Value) -> Value:
    """exp(x) - 1, accurate near zero."""
    # Most operands are too small for range reduction to change them.
    unusual = x.intrinsic("fabs") > 0.34
    return _usually(lambda x: _small_expm1(x).intrinsic("copysign", x), _any_expm1, unusual, x)


def _any_expm1(x: Value) -> Value:
    k, p = _reduced(x.at_most(710.0).at_least(-40.0))
    half = _power_of_two(k - 1024)
    return (half.times_plus(p, half - 0.5) * 2.0).replaced(x.intrinsic("fabs") < 2.0**-54, x)


def tanh(x: Value) -> Value:
    """The hyperbolic tangent, as expm1(2x) / (expm1(2x) + 2)."""
    k, p = _reduced((x.intrinsic("fabs") * 2.0).at_most(40.0))
    scale = _power_of_two(k - 1023)
    grown = scale.times_plus(p, scale - 1.0)
    return (grown / (grown + 2.0)).intrinsic("copysign", x)


def _fields(x: Value) -> Pair:
    """k and f such that a normal x = 2**k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2)."""
    k = (_bits(x) - ROOT_HALF) >> 52
    f = (_bits(x) - (k << 52)).convert("bitcast", "double") - 1.0
    return k.resize(32).convert("sitofp", "double"), f


def _normalised(x: Value) -> Pair:
    """The same for any positive x."""
    subnormal = x < 2.0**-1022
    whole, f = _fields(x.replaced(subnormal, x * 2.0**54))
    return whole.replaced(subnormal, whole - 54.0), f


def log(x: Value) -> Value:
    """The natural logarithm."""
    normal = (x >= 2.0**-1022) & (x < math.inf)
    return _usually(lambda x: _log_of(*_fields(x)), _any_log, ~normal, x)


def _log_of(k: Value, f: Value) -> Value:
    # ln(1 + f) = 2 atanh(s), and 2 s = f - s f, which leaves the exact f as the leading term.
    s = f / (f + 2.0)
    square = s * s
    series = square * polynomial(square, [2 / n for n in range(3, 23, 2)])
    return k * LN2_HIGH + (f - (s * (f - series) - k * LN2_LOW))


def _any_log(x: Value) -> Value:
    result = _log_of(*_normalised(x))
    result = result.replaced(x.equals(math.inf), x).replaced(x.equals(0.0), -math.inf)
    return (x >= 0.0).choose(result, math.nan)


def _long_log(x: Value) -> Pair:
    """The logarithm of a positive, finite x to about 64 bits."""
    k, f = _normalised(x)
    divisor = exact_sum(f, f.like(2.0))
    quotient = f / divisor[0]
    back = times((quotient, f.like(0.0)), divisor)
    s = quotient, (f - back[0] - back[1]) / divisor[0]
    square = times(s, s)
    tail = square[0] * polynomial(square[0], [2 / n for n in range(5, 27, 2)])
    series = plus((f.like(2 / 3), f.like(2.0**-53 / 3)), (tail, f.like(0.0)))
    small = plus((s[0] * 2.0, s[1] * 2.0), times(times(s, square), series))
    return plus((k * LN2_HIGH, k * LN2_LOW), small)


def power(x: Value, y: Value) -> Value:
    """x to the power y, through a double-double logarithm, with the special cases of C's pow."""
    size = x.intrinsic("fabs")
    y = y.at_most(2.0**70).at_least(-(2.0**70))  # even, and large enough to act as infinity
    high, low = times(_long_log(size), (y, y.like(0.0)))
    result = exp(high, (high.intrinsic("fabs") < 1000.0).choose(low, 0.0))
    extreme = size.equals(0.0) | size.equals(math.inf)
    limit = (size.equals(0.0) ^ (y > 0.0)).choose(x.like(math.inf), 0.0)
    result = result.replaced(extreme, limit)
    whole = y.intrinsic("floor").equals(y)
    odd = whole & (y * 0.5).intrinsic("floor").differs(y * 0.5)
    result = result.replaced(odd, result.intrinsic("copysign", x))
    undefined = x.differs(x) | y.differs(y) | ((x < 0.0) & ~whole & ~extreme)
    return result.replaced(undefined, math.nan).replaced(y.equals(0.0) | x.equals(1.0), 1.0)


# The reference engine calls the C library for any other elementary function.
ELEMENTARY: dict[str, Callable[..., Value]] = {
    "exp": exp,
    "exp2": exp2,
    "expm1": expm1,
    "log": log,
    "tanh": tanh,
    "pow": power,
    "sin": sin,
    "cos": cos,
}
