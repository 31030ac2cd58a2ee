"""exp, expm1 and tanh, by range reduction and a piecewise polynomial.

In all of these circuits, a value that errs by less than half a unit in the last place is rounded to
nearest, so the result is faithfully rounded. With m mantissa bits, that half is 2**-m for a value
from 1 to 2.
"""

import math
from fractions import Fraction

import mpmath as mp
import numpy as np

from dfc.ir.elementary.define import elementary_function
from dfc.ir.elementary.floating import FloatFields, Scaled, one, pack
from dfc.ir.elementary.signals import Signal
from dfc.ir.elementary.tables import approximate, in_binade, multiple_of_ln2, over_x
from dfc.ir.formats import Float
from dfc.ir.interval import increasing, never_zero
from dfc.ir.operator import chain_rule


def exp(x: FloatFields) -> Signal:
    """Generates exp(x) as 2**k exp(r), where x = k ln 2 + r."""
    format, never = x.format, x.zero.constant(0)
    top, bits = format.exponent - 1, format.mantissa + 1
    fixed = x.fixed(top, bits + 2)
    if format.bias <= bits + 2:  # else a zero's exponent is low enough to shift everything out
        fixed = x.zero.choose(0, fixed)
    huge = ~(x.exponent < top)
    value = exponential(fixed, never, format, bits)
    return pack(value, format, zero=huge & x.negative, infinite=huge & ~x.negative, nan=x.nan)


def exponential(x: Signal, negative: Signal, format: Float, bits: int) -> Scaled:
    """±exp(x), ready for `pack`, from a table that errs by 2**-bits."""
    power, rest = _reduce(x)
    # The table includes half a unit, so cutting its result rounds it, and it never falls below 1.
    half = mp.ldexp(1, -format.mantissa)
    mantissa = approximate([lambda r: mp.exp(r) + half], rest, bits)
    return Scaled(negative, mantissa, power).normalised(0, format.mantissa - 1)


def _reduce(x: Signal) -> tuple[Signal, Signal]:
    """Range reduction: a whole k and 0 <= r < 0.85 with x = k ln 2 + r, to half a unit of x."""
    places = x.top + 4  # then the constant's own error shifts the product by 1/32 at most
    log2e = Fraction(round(2**places / math.log(2)), 2**places)
    power = ((x.cut(4) * log2e).cut(5) - 1 / 32).cut(0)
    rest = x.within(0, 1) - multiple_of_ln2(power, x.fraction).within(0, 1)
    return power, rest.within(0, 0.85)


def expm1(x: FloatFields) -> Signal:
    """Generates expm1: x times expm1(x) / x below 1/2, else exp(x) - 1. One table holds both."""
    format, bits = x.format, x.format.mantissa + 2
    top = max(format.exponent - 1, bits.bit_length())  # beyond, the result is infinite or -1
    fixed = x.fixed(top, bits + 2)
    power, rest = _reduce(fixed)
    small, huge = x.exponent < -1, ~(x.exponent < top)
    u = small.choose((fixed.within(0, 1) + 0.5).within(0, 1), rest)
    ratio = over_x(mp.expm1)
    table = approximate([mp.exp, lambda u: ratio(u - 0.5)], u, bits, small).cut(bits + 3)
    below = (table.scaled(-1).cut(bits + 3) >> power.complement()).complement().within(0, 1)
    above = table - (table.constant(1).cut(bits + 2) >> power)
    large = x.negative.choose(below, above).within(0, 4)
    mantissa = small.choose(x.mantissa.times(table, bits + 3).cut(bits + 3).within(0, 4), large)
    exponent = small.choose(x.exponent, x.negative.choose(0, power))
    value = Scaled(x.negative, mantissa, exponent).rounded(-2, format)
    result = pack(value, format, zero=x.zero, infinite=huge, nan=x.nan)
    return (huge & x.negative & ~x.nan).choose(one(x.negative, format), result)


def tanh(x: FloatFields) -> Signal:
    """Generates tanh: x times tanh(x) / x below 1, else from a table's section for each binade."""
    format, bits = x.format, x.format.mantissa + 2
    top = math.ceil(math.log2(bits * math.log(2) / 2))  # from 2**top on, the result rounds to 1
    small, huge = x.exponent < 0, ~(x.exponent < top)
    sections = [over_x(mp.tanh), *(in_binade(mp.tanh, exponent) for exponent in range(top))]
    which = small.choose(0, (x.exponent + 1).within(0, top + 1))
    u = small.choose(x.size(0, bits), x.mantissa.within(0, 1))
    mantissa = small.choose(x.mantissa, 1).times(approximate(sections, u, bits, which), bits + 5)
    value = Scaled(x.negative, mantissa, small.choose(x.exponent, 0)).rounded(-1, format)
    result = pack(value, format, zero=x.zero, infinite=x.zero.constant(0), nan=x.nan)
    return (huge & ~x.nan).choose(one(x.negative, format), result)


exp_bounds = increasing(lambda x: never_zero(np.exp(x), 1))

EXP = elementary_function(
    "exp",
    "e to the power x.",
    numpy=np.exp,
    mpmath=mp.exp,
    derivative=chain_rule(lambda a, x, y: y),
    bounds=exp_bounds,
    generator=exp,
)
EXPM1 = elementary_function(
    "expm1",
    "exp(x) - 1, accurate near zero.",
    numpy=np.expm1,
    mpmath=mp.expm1,
    derivative=chain_rule(lambda a, x, y: a.plus(y, a.number(1))),
    bounds=increasing(np.expm1),
    generator=expm1,
)
TANH = elementary_function(
    "tanh",
    "The hyperbolic tangent.",
    numpy=np.tanh,
    mpmath=mp.tanh,
    mpmath_limit=math.inf,
    derivative=chain_rule(lambda a, x, y: a.minus(a.number(1), a.times(y, y))),
    bounds=increasing(np.tanh),
    generator=tanh,
)
