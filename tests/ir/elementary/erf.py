"""The error function, as an example of an elementary function that is added in one file."""

import math

import mpmath as mp
import numpy as np

from dfc.ir.elementary.define import elementary_function
from dfc.ir.elementary.floating import FloatFields, Scaled, one, pack
from dfc.ir.elementary.signals import Signal
from dfc.ir.elementary.tables import approximate, in_binade
from dfc.ir.interval import increasing
from dfc.ir.operator import chain_rule


def erf(x: FloatFields) -> Signal:
    """Below 1 it is x times erf(x) / x. Above, the table has a section for each binade."""
    format, bits = x.format, x.format.mantissa + 2
    top = math.ceil(math.log2(bits * math.log(2)) / 2)  # from 2**top on, the result rounds to 1
    small, huge = x.exponent < 0, ~(x.exponent < top)
    sections = [lambda u: mp.erf(u) / u if u else 2 / mp.sqrt(mp.pi)]
    sections += [in_binade(mp.erf, exponent) for exponent in range(top)]
    which = small.choose(0, (x.exponent + 1).within(0, top + 1))
    u = small.choose(x.size(0, bits), x.mantissa.within(0, 1))
    mantissa = small.choose(x.mantissa, 1).times(approximate(sections, u, bits, which), bits + 5)
    value = Scaled(x.negative, mantissa, small.choose(x.exponent, 0)).rounded(-1, format)
    result = pack(value, format, zero=x.zero, infinite=x.zero.constant(0), nan=x.nan)
    return (huge & ~x.nan).choose(one(x.negative, format), result)


def slope(a, x, y):
    return a.scale(2 / math.sqrt(math.pi), a.apply("exp", a.scale(-1, a.times(x, x))))


on_arrays = np.vectorize(math.erf, otypes=[float])

ERF = elementary_function(
    "erf",
    "The error function.",
    numpy=on_arrays,
    mpmath=mp.erf,
    derivative=chain_rule(slope),
    bounds=increasing(on_arrays),
    generator=erf,
)
