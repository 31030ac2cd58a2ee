"""Conversions between numbers and bit patterns.

A pattern is always unsigned. An array of patterns is `uint64` for a format of up to 64 bits, and
holds Python integers beyond.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfc.ir.formats import BOOL, Fix, Float, Format
from dfc.util.errors import FormatError

Patterns = NDArray[Any]
Number = int | float | Fraction


def pattern_dtype(format: Format) -> type:
    """The dtype of an array of that format's patterns."""
    return np.uint64 if format.width <= 64 else object


def as_fix(format: Format) -> Fix:
    """The format itself if it is fixed point, else the unsigned integer of its width."""
    return format if isinstance(format, Fix) else Fix(format.width, 0, signed=False)


def is_whole(format: Format) -> bool:
    """Whether the format is of integers, or of raw bits."""
    return not isinstance(format, Float) and as_fix(format).fraction == 0


def to_int(pattern: int, format: Format) -> int:
    """A pattern as an integer, negative where the format is two's complement."""
    negative = as_fix(format).signed and pattern >> (format.width - 1)
    return pattern - (1 << format.width) if negative else pattern


def encode_number(value: Number, format: Format) -> int:
    """The nearest pattern, ties to even. A float overflows to infinity; fixed point refuses."""
    if isinstance(format, Float):
        return _encode_float(value, format)
    fix = as_fix(format)
    if not isinstance(value, float) or math.isfinite(value):
        scaled = round(Fraction(value) / fix.ulp)
        if fix.min_int <= scaled <= fix.max_int:
            return scaled % (1 << fix.width)
    shown = float(value) if isinstance(value, Fraction) else value
    low, high = (float(end * fix.ulp) for end in (fix.min_int, fix.max_int))
    raise FormatError(f"{shown} does not fit {format}, which holds {low:.10g} to {high:.10g}.")


def rounded_in(value: Any, format: Format) -> Any:
    """The value, or the largest of a fixed-point format if only rounding up would take it out."""
    if not isinstance(format, Fix):
        return value
    largest = format.max_int * format.ulp
    return largest if largest < value < largest + format.ulp else value


def _encode_float(value: Number, format: Float) -> int:
    if value != value:
        return format.nan
    negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
    sign = int(negative) << (format.width - 1)
    if value == 0 or abs(value) == math.inf:
        return sign | (format.infinity if value else 0)
    size = abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    hidden = 1 << (format.mantissa - 1)
    # A mantissa that rounds up to 2 carries into the exponent by itself.
    fraction = round(size / Fraction(2) ** exponent * hidden) - hidden
    magnitude = (exponent + format.bias) * hidden + fraction
    return sign | (0 if magnitude < hidden else min(magnitude, format.infinity))


def decode_number(pattern: int, format: Format) -> Number:
    """The exact value of a pattern: a Fraction, or a float for zeros, infinities and NaN."""
    if not isinstance(format, Float):
        return to_int(pattern, format) * as_fix(format).ulp
    sign = -1 if pattern >> (format.width - 1) else 1
    magnitude = pattern % (1 << (format.width - 1))
    hidden = 1 << (format.mantissa - 1)
    if magnitude >= format.infinity:
        return sign * math.inf if magnitude == format.infinity else math.nan
    if magnitude < hidden:
        return sign * 0.0
    exponent, fraction = divmod(magnitude, hidden)
    return sign * Fraction(hidden + fraction, hidden) * Fraction(2) ** (exponent - format.bias)


def encode(values: ArrayLike, format: Format) -> Patterns:
    """`encode_number` for an array. Integers are taken exactly, however large."""
    array = np.asarray(values)
    if array.dtype.kind in "biuf" and format.width <= 64:
        real = array.astype(np.float64).ravel()
        if array.dtype.kind == "f" or np.all(np.abs(real) < 2**53):
            if isinstance(format, Float):
                return _encode_floats(real, format).reshape(array.shape)
            fix = as_fix(format)
            with np.errstate(over="ignore"):
                scaled = np.rint(np.ldexp(real, fix.fraction))
            if np.all((scaled >= fix.min_int) & (scaled < min(fix.max_int + 1, 2**63))):
                wrapped = scaled.astype(np.int64).view(np.uint64) & np.uint64((1 << fix.width) - 1)
                return wrapped.reshape(array.shape)
    numbers = (x.item() if isinstance(x, np.generic) else x for x in array.ravel().tolist())
    patterns = [encode_number(number, format) for number in numbers]
    return np.array(patterns, dtype=pattern_dtype(format)).reshape(array.shape)


def _encode_floats(real: NDArray[np.float64], format: Float) -> Patterns:
    hidden = 1 << (format.mantissa - 1)
    finite = np.isfinite(real)
    mantissa, exponent = np.frexp(np.where(finite, np.abs(real), 0))
    rounded = np.rint(np.ldexp(mantissa, format.mantissa)).astype(np.int64)
    biased = np.clip(exponent.astype(np.int64) - 1 + format.bias, -1, 2 * format.bias + 1)
    magnitude = biased * hidden + np.where(biased > 2 * format.bias, 0, rounded - hidden)
    magnitude = np.where((magnitude < hidden) | (real == 0), 0, magnitude)
    magnitude = np.where(finite, magnitude, format.infinity).astype(np.uint64)
    signed = magnitude | np.signbit(real).astype(np.uint64) << np.uint64(format.width - 1)
    return np.where(np.isnan(real), np.uint64(format.nan), signed)


def to_ints(patterns: Patterns, format: Format) -> NDArray[Any]:
    """`to_int` for an array: `int64` where that holds the format."""
    signed = as_fix(format).signed
    if format.width > 64:
        sign = 1 << (format.width - 1) if signed else 0
        return np.asarray((patterns ^ sign) - sign, dtype=object)
    if not signed:
        return patterns if format.width == 64 else patterns.astype(np.int64)
    spare = 64 - format.width
    return (patterns << np.uint64(spare)).view(np.int64) >> spare


def decode(patterns: Patterns, format: Format) -> NDArray[np.float64]:
    """An array of patterns as the nearest float64 values."""
    with np.errstate(over="ignore"):
        if not isinstance(format, Float):
            return np.ldexp(to_ints(patterns, format).astype(np.float64), -as_fix(format).fraction)
        hidden = 1 << (format.mantissa - 1)
        fraction = (patterns & (hidden - 1)).astype(np.uint64)
        upper = (patterns >> (format.mantissa - 1)).astype(np.int64)
        biased = upper & (2 * format.bias + 1)
        mantissa = (fraction | np.uint64(hidden)).astype(np.float64)
        size = np.ldexp(mantissa, (biased - format.bias - format.mantissa + 1).astype(np.int32))
    size = np.where(biased == 0, 0.0, size)
    size = np.where(biased > 2 * format.bias, np.where(fraction == 0, np.inf, np.nan), size)
    return np.where(upper >> format.exponent == 1, -size, size)


def fits_float64(format: Format) -> bool:
    """Whether float64 holds every value of the format exactly."""
    if isinstance(format, Float):
        return format.exponent <= 11 and format.mantissa <= 53
    fix = as_fix(format)
    return fix.width - fix.signed <= 53 and fix.integer < 1024 and fix.fraction <= 1074


def decode_naturally(patterns: Patterns, format: Format) -> NDArray[Any]:
    """The exact values: booleans, integers, float64 or else Fractions, as suits the format."""
    if format == BOOL:
        return patterns.astype(bool)
    if is_whole(format):
        return to_ints(patterns, format)
    if fits_float64(format):
        return decode(patterns, format)
    exact = [decode_number(pattern, format) for pattern in patterns.ravel().tolist()]
    return np.array(exact, dtype=object).reshape(patterns.shape)
