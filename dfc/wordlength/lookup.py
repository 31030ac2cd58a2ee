"""A fitted table as fixed-point nodes: an address, a `rom` of coefficients, and Horner's rule."""

import math
from fractions import Fraction
from itertools import accumulate

import numpy as np

from dfc.ir import Fix, Float, Raw
from dfc.ir.formats import address_format
from dfc.wordlength.fixed import FixedBuilder, FixedValue, floor_to, holding, ulp
from dfc.wordlength.settings import TableShape
from dfc.wordlength.spans import Array
from dfc.wordlength.tables import Fit, FunctionTable, TableAxis

_EXPONENT_BITS = 9


def look_up(b: FixedBuilder, x: FixedValue, table: FunctionTable, shape: TableShape) -> FixedValue:
    """The table at x, which must be within its span."""
    fit, fraction = table.fit(shape.degree, shape.level), shape.fraction
    position = _position(b, x, fit.axis)
    address = _address(b, x, position, fit)
    if not np.rint(np.ldexp(fit.coefficients[:, 1:], fraction)).any():
        return _rom(b, address, np.rint(np.ldexp(fit.coefficients[:, :1], fraction)), fraction)[0]
    available = position.fraction - fit.level
    bits = max(min(shape.bits, available), 1)
    t = _offset(b, position, fit.level, bits)
    units = _units(fit, fraction, bits, max(2.0**-bits - 2.0**-available, 0) / 2)
    low, high = _bounds(units, fit, bits)
    shift = _into_unit_range(low, high, fit, fraction) * (
        fit.degree == 1
    )  # other bounds are too loose
    units[:, 0] += shift
    *lower, total = _rom(b, address, units, fraction)
    for coefficient in reversed(lower):
        total = b.plus(coefficient, b.times(total, t, fraction))
    least, most = (int(end) * ulp(fraction) for end in (min(low + shift), max(high + shift)))
    return b.narrowed(total, max(least, total.low), min(most, total.high))


def _units(fit: Fit, fraction: int, bits: int, lag: float) -> Array:
    """The coefficients in last bits, corrected for truncating the product, and t by `lag`."""
    exact = np.ldexp(fit.coefficients, fraction)
    for power in range(fit.degree):
        exact[:, power] += (power + 1) * lag * exact[:, power + 1]
    # The product loses nothing to the extent that the slope is a multiple of a power of two.
    slopes = np.rint(exact[:, 1]) % 2**bits
    even = np.gcd(slopes.astype(np.int64), 2**bits) / 2**bits
    exact[:, 0] += 0.499 * (1 - even if fit.degree == 1 else np.rint(exact[:, 1:]).any(axis=1))
    return np.rint(exact)


def _position(b: FixedBuilder, x: FixedValue, axis: TableAxis) -> FixedValue:
    """The argument on the table's axis. A cast to float gives a logarithmic position."""
    if axis.shift is None:
        return x
    if axis.shift:
        x = b.plus(x, b.exact(axis.shift))
    wide = Float(_EXPONENT_BITS, min(max(x.format.width, 4), 64))
    fraction = wide.mantissa - 1
    exact = b.floor(x, x.fraction - max(x.format.width - wide.mantissa, 0))
    pattern = b.add("cast", [exact.node], wide)
    biased = b.add("slice", [pattern], Fix(_EXPONENT_BITS, fraction, signed=False), low=0)
    # The exponent's bias stays in, and `_address` takes it off with the first segment's number.
    low, high = (floor_to(end, fraction) + wide.bias for end in axis.ends)
    return FixedValue(biased, low, high, fraction)


def _address(b: FixedBuilder, x: FixedValue, position: FixedValue, fit: Fit) -> int:
    """The entry's number: that of the segment, plus one for each break that x has reached."""
    first = fit.axis.segments(fit.level).start
    if fit.axis.shift is not None:
        first += Float(_EXPONENT_BITS, 4).bias << fit.level
    format = address_format(len(fit.coefficients))
    segment = b.add("slice", [position.node], format, low=position.fraction - fit.level)
    start = b.constant(-first % 2**format.width, format)
    for count, jump in enumerate(fit.axis.breaks, 1):
        further = b.constant((count - first) % 2**format.width, format)
        start = b.add("select", [b.below(x, jump), start, further], format)
    return b.add("add", [segment, start], format)  # it wraps, to a true address


def _offset(b: FixedBuilder, position: FixedValue, level: int, bits: int) -> FixedValue:
    """Where the argument is in its segment, from −½ to ½: its low bits, the top one inverted."""
    low = position.fraction - level - bits
    share = b.add("slice", [position.node], Fix(0, bits, signed=False), low=low)
    half = b.constant(Fraction(1, 2), b[share].format)
    centred = b.add("xor", [share, half], Fix(0, bits))
    return FixedValue(centred, Fraction(-1, 2), Fraction(1, 2) - ulp(bits), bits)


def _bounds(units: Array, fit: Fit, bits: int) -> tuple[Array, Array]:
    """The least and greatest result of each entry, over the part of its segment that it serves."""
    _, start, stop = fit.axis.entries(fit.level)
    last = np.maximum(np.ceil(np.ldexp(stop, bits) + 1e-6) - 1, np.floor(np.ldexp(start, bits)))
    first = np.floor(np.ldexp(start, bits) - 1e-6)
    t = np.clip(np.ldexp([first, last], -bits), -0.5, 0.5 - 2.0**-bits)
    if fit.degree == 1 and np.abs(units).max() < 2.0 ** (53 - bits):
        ends = units[:, 0] + np.floor(units[:, 1] * t)
        return ends.min(axis=0), ends.max(axis=0)
    ends = units[:, 0] + units[:, 1] * t
    slack = 3 + np.abs(units[:, 2:]).sum(axis=1) / 4 + np.abs(units[:, 0]) * 2.0**-48
    return np.floor(ends.min(axis=0) - slack), np.ceil(ends.max(axis=0) + slack)


def _into_unit_range(low: Array, high: Array, fit: Fit, fraction: int) -> Array:
    """The shifts that keep each entry within 0 and 1 if the function is, which saves clamps."""
    _, start, stop = fit.axis.entries(fit.level)
    means = fit.coefficients[:, 0] + fit.coefficients[:, 1] * (start + stop) / 2
    one = math.ldexp(1, fraction)
    shift = np.zeros(len(low))
    if means.min() >= 0:
        shift = np.maximum(-low, 0)
    if means.max() <= 1 + 1e-12 and fraction >= 0:
        shift -= np.maximum(high - one, 0)
    return shift


def _rom(b: FixedBuilder, address: int, units: Array, fraction: int) -> list[FixedValue]:
    """Each column's entry. They lie side by side in one word, so that they share block RAMs."""
    columns = [[int(unit) for unit in column] for column in units.T]
    ends = [(min(column) * ulp(fraction), max(column) * ulp(fraction)) for column in columns]
    formats = [holding(low, high, fraction) for low, high in ends]
    *starts, width = accumulate((format.width for format in formats), initial=0)
    words = tuple(
        sum(unit % 2**f.width << start for unit, f, start in zip(row, formats, starts, strict=True))
        for row in zip(*columns, strict=True)
    )
    word = b.add("rom", [address], Raw(width), contents=words)
    return [
        b.number(low, fraction)
        if low == high
        else FixedValue(b.add("slice", [word], format, low=start), low, high, fraction)
        for (low, high), format, start in zip(ends, formats, starts, strict=True)
    ]
