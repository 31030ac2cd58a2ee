"""Floating point from its definition: one value at a time, in integers of any size."""

import math
from typing import NamedTuple

from dfc.ir.formats import Fix, Float

ZERO, FINITE, INFINITE, NAN = range(4)


class ExactFloat(NamedTuple):
    """A number of any precision. If it is FINITE, its magnitude is `digits * 2**scale`."""

    kind: int
    negative: int = 0
    digits: int = 0
    scale: int = 0


def unpack(pattern: int, format: Float) -> ExactFloat:
    """The exact value of a pattern."""
    hidden = 1 << (format.mantissa - 1)
    upper, fraction = divmod(pattern, hidden)
    negative, exponent = divmod(upper, 1 << format.exponent)
    if exponent == 0:
        return ExactFloat(ZERO, negative)
    if exponent + 1 == 1 << format.exponent:
        return ExactFloat(NAN if fraction else INFINITE, negative)
    return ExactFloat(
        FINITE, negative, hidden + fraction, exponent - format.bias - format.mantissa + 1
    )


def pack(value: ExactFloat, format: Float) -> int:
    """The pattern of the nearest float, ties to even."""
    kind, negative, digits, scale = value
    sign = negative << (format.width - 1)
    if kind != FINITE:
        return format.nan if kind == NAN else sign | (format.infinity if kind == INFINITE else 0)
    length, hidden = digits.bit_length(), 1 << (format.mantissa - 1)
    fraction = _round_to_even(digits, format.mantissa - length) - hidden
    size = (scale + length - 1 + format.bias) * hidden + fraction  # a carry raises the exponent
    return sign | (0 if size < hidden else min(size, format.infinity))


def _round_to_even(digits: int, scale: int) -> int:
    if scale >= 0:
        return digits << scale
    return (digits + (1 << (-scale - 1)) - 1 + (digits >> -scale & 1)) >> -scale


def _signed(value: ExactFloat) -> int:
    return -value.digits if value.negative else value.digits


def from_integer(integer: int, scale: int) -> ExactFloat:
    """The value integer * 2**scale."""
    return ExactFloat(FINITE if integer else ZERO, int(integer < 0), abs(integer), scale)


def to_integer(value: ExactFloat, format: Fix) -> int:
    """The nearest number of the format's units, or one past its range if it is further out."""
    if value.kind == INFINITE:
        return format.min_int - 1 if value.negative else format.max_int + 1
    nearest = _round_to_even(_signed(value), value.scale + format.fraction)
    return min(max(nearest, format.min_int - 1), format.max_int + 1)


def add(a: ExactFloat, b: ExactFloat) -> ExactFloat:
    """The exact sum, with IEEE 754's rules for zeros, infinities and NaN."""
    if NAN in (a.kind, b.kind) or (a.kind == b.kind == INFINITE and a.negative != b.negative):
        return ExactFloat(NAN)
    if a.kind == b.kind == ZERO:
        return ExactFloat(ZERO, a.negative & b.negative)
    if a.kind != FINITE or b.kind != FINITE:
        return a if a.kind > b.kind else b
    scale = min(a.scale, b.scale)
    return from_integer((_signed(a) << a.scale - scale) + (_signed(b) << b.scale - scale), scale)


def sub(a: ExactFloat, b: ExactFloat) -> ExactFloat:
    return add(a, ExactFloat(b.kind, 1 - b.negative, b.digits, b.scale))


def mul(a: ExactFloat, b: ExactFloat) -> ExactFloat:
    kinds = {a.kind, b.kind} - {FINITE}
    kind = NAN if len(kinds) > 1 else max(kinds, default=FINITE)
    return ExactFloat(kind, a.negative ^ b.negative, a.digits * b.digits, a.scale + b.scale)


# Quotients and roots get this many more bits than any mantissa has, and a last one that is set if
# anything remains. They then round as the exact result does.
_EXTRA = 136


def div(a: ExactFloat, b: ExactFloat) -> ExactFloat:
    """The quotient, with enough bits and a sticky bit to round as the exact one does."""
    negative = a.negative ^ b.negative
    if NAN in (a.kind, b.kind) or a.kind == b.kind != FINITE:
        return ExactFloat(NAN)
    if a.kind != b.kind:
        return ExactFloat(INFINITE if a.kind > b.kind else ZERO, negative)
    quotient, rest = divmod(a.digits << _EXTRA, b.digits)
    return ExactFloat(FINITE, negative, quotient | (rest > 0), a.scale - b.scale - _EXTRA)


def sqrt(a: ExactFloat) -> ExactFloat:
    """The square root, with enough bits and a sticky bit to round as the exact one does."""
    if a.negative and a.kind != ZERO:
        return ExactFloat(NAN)
    if a.kind != FINITE:
        return a
    square = a.digits << (_EXTRA + a.scale % 2)
    root = math.isqrt(square)
    return ExactFloat(FINITE, 0, root | (root * root < square), (a.scale - _EXTRA) // 2)


def floor(a: ExactFloat) -> ExactFloat:
    if a.kind != FINITE or a.scale >= 0:
        return a
    return from_integer(_signed(a) >> -a.scale, 0)


def rank(pattern: int, format: Float) -> int | float:
    """A number that compares as the pattern's value does."""
    negative, size = divmod(pattern, 1 << (format.width - 1))
    if size > format.infinity:
        return math.nan
    return 0 if size >> (format.mantissa - 1) == 0 else -size if negative else size


ARITHMETIC = {"add": add, "sub": sub, "mul": mul, "div": div, "sqrt": sqrt, "floor": floor}
