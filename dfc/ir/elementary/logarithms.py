"""log and pow, by range reduction and a piecewise polynomial."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import mpmath as mp
import numpy as np

from dfc.ir.elementary.define import elementary_function
from dfc.ir.elementary.exponentials import exp_bounds, exponential
from dfc.ir.elementary.floating import FloatFields, Scaled, one, pack
from dfc.ir.elementary.signals import Signal
from dfc.ir.elementary.tables import approximate, multiple_of_ln2, over_x
from dfc.ir.interval import TINY, Interval, choose, increasing
from dfc.ir.operator import Arithmetic


def log(x: FloatFields) -> Signal:
    """Generates the natural logarithm."""
    format = x.format
    value = _logarithm(x, format.mantissa + 2).rounded(_least(x), format)
    nan = x.nan | (x.negative & ~x.zero)
    return pack(value, format, zero=_is_unit(x), infinite=x.zero | x.infinite, nan=nan)


def _is_unit(x: FloatFields) -> Signal:
    return x.exponent.equals(0) & x.mantissa.equals(1)


def _logarithm(x: FloatFields, bits: int) -> Scaled:
    """log |x|, with a relative error below 2**(2 - bits). It is not normalised.

    With |x| = 2**n (1 + z) and -1/4 <= z < 1/2, it is n ln 2 plus z times log(1 + z) / z.
    """
    upper, ratio = x.mantissa.bit(-1), over_x(mp.log1p)
    whole = x.exponent + upper
    fraction = x.mantissa.within(0, 0.5)
    z = upper.choose(x.mantissa.within(-0.5, 0.5).scaled(-1), fraction).within(-0.25, 0.5)
    sections = [lambda u: ratio(u / 2), lambda u: ratio((u - 1) / 4)]
    near = z * approximate(sections, fraction.scaled(1), bits, upper).cut(bits + 3)
    far = multiple_of_ln2(whole, bits + 2) + near.cut(bits + 2)
    # Near 1 the result is small but has all its bits. Moved up, it shares the other's shifter.
    is_near, lift = whole.equals(0), x.format.exponent - 1
    total = is_near.choose(near.scaled(lift), far)
    negative = x.exponent.negative
    size = total.flipped(negative).within(0, 1 << lift)
    return Scaled(negative, size, is_near.choose(-lift, 0))


def _least(x: FloatFields) -> int:
    """The mantissa that `_logarithm` gives is at least two to this power, unless |x| is 1."""
    return min(-2, x.format.exponent - x.format.mantissa - 2)


def power(x: FloatFields, y: FloatFields) -> Signal:
    """Generates exp(y log |x|). The logarithm needs a bit more for each integer bit of that."""
    format, unit = x.format, _is_unit(x)
    top, bits = format.exponent - 1, format.mantissa + 2
    logarithm = _logarithm(x, bits + top + 2).normalised(_least(x), bits + top + 2)
    product = Scaled(
        logarithm.negative ^ y.negative,
        y.mantissa.times(logarithm.mantissa, bits + top + 4),
        logarithm.exponent + y.exponent,
    )
    whole, odd = _parity(y)
    negative = x.negative & odd
    value = exponential(product.fixed(top, bits + 2), negative, format, bits)
    huge = x.zero | x.infinite | y.infinite | ~(product.exponent < top)
    nan = x.nan | y.nan | (x.negative & ~x.zero & ~x.infinite & ~whole)
    zero, infinite = huge & product.negative, huge & ~product.negative
    result = pack(value, format, zero=zero, infinite=infinite, nan=nan)
    is_one = y.zero | (unit & ~(x.negative & nan))
    return is_one.choose(one(negative, format), result)


def _parity(y: FloatFields) -> tuple[Signal, Signal]:
    """Whether it is a whole number, and whether an odd one. Infinities count as even."""
    modulo_two, large = y.mantissa.shifted_left(y.exponent), ~y.exponent.negative
    whole = large & modulo_two.within(0, 1).equals(0)
    return whole, whole & modulo_two.bit(0)


def _log_bounds(x: Interval) -> Interval:
    return increasing(np.log)(x).only_where(x.low > 0)


def _power_bounds(x: Interval, y: Interval) -> Interval:
    positive = exp_bounds(y * _log_bounds(Interval(np.maximum(x.low, TINY), x.high)))
    from_zero = Interval(0, positive.high).only_where((x.low == 0) & (y.low > 0))
    return choose(x.low > 0, positive, from_zero)


def _power_derivative(a: Arithmetic[Any], y: Any, x: Sequence[Any], dx: Sequence[Any]) -> Any:
    lower = a.apply("pow", x[0], a.minus(x[1], a.number(1)))
    by_base = a.times(a.times(x[1], lower), dx[0])
    return a.plus(by_base, a.times(a.times(y, a.apply("log", x[0])), dx[1]))


LOG = elementary_function(
    "log",
    "The natural logarithm.",
    numpy=np.log,
    mpmath=mp.log,
    mpmath_limit=math.inf,
    derivative=lambda a, y, x, dx: a.over(dx[0], x[0]),
    bounds=_log_bounds,
    generator=log,
)
POW = elementary_function(
    "pow",
    "x to the power y.",
    operands=2,
    numpy=np.power,
    mpmath=operator.pow,
    derivative=_power_derivative,
    bounds=_power_bounds,
    generator=power,
)
