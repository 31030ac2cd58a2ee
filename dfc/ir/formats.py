"""Number formats: what the bits on an arc mean."""

import operator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from dfc.util.errors import FormatError
from dfc.util.keywords import suggests_keywords

MAX_WIDTH = 4096


@dataclass(frozen=True, repr=False)
class Float:
    """Sign, biased exponent and fraction, laid out as in IEEE 754 but with no subnormals."""

    exponent: int
    mantissa: int  # includes the hidden bit

    @property
    def width(self) -> int:
        return self.exponent + self.mantissa

    @property
    def bias(self) -> int:
        return (1 << (self.exponent - 1)) - 1

    @property
    def infinity(self) -> int:
        return ((1 << self.exponent) - 1) << (self.mantissa - 1)

    @property
    def nan(self) -> int:
        """The one NaN that operators produce."""
        return self.infinity | 1 << (self.mantissa - 2)

    def __repr__(self) -> str:
        return f"dfeFloat({self.exponent}, {self.mantissa})"


@dataclass(frozen=True, repr=False)
class Fix:
    """A two's complement or unsigned integer times 2**-fraction. Either count may be negative."""

    integer: int  # includes the sign
    fraction: int
    signed: bool = True

    @property
    def width(self) -> int:
        return self.integer + self.fraction

    @property
    def min_int(self) -> int:
        return -(1 << (self.width - 1)) if self.signed else 0

    @property
    def max_int(self) -> int:
        return (1 << (self.width - self.signed)) - 1

    @property
    def ulp(self) -> Fraction:
        return Fraction(2) ** -self.fraction

    def __repr__(self) -> str:
        if self == BOOL:
            return "dfeBool()"
        if self.fraction == 0:
            return f"dfe{'' if self.signed else 'U'}Int({self.integer})"
        return f"dfeFix({self.integer}, {self.fraction}{'' if self.signed else ', signed=False'})"


@dataclass(frozen=True, repr=False)
class Raw:
    """Bits that are not a number."""

    width: int

    def __repr__(self) -> str:
        return f"dfeRawBits({self.width})"


@dataclass(frozen=True, repr=False)
class NoBits:
    """The format of a node that has no bits: see `REAL` and `VOID`."""

    label: str
    width: int = 0

    def __repr__(self) -> str:
        return self.label


Format = Float | Fix | Raw | NoBits

BOOL = Fix(1, 0, signed=False)
REAL = NoBits("real")  # a real number, before precision is chosen
VOID = NoBits("void")  # a sink, or a node whose values are taken with `pick`


def integer_format(low: int, high: int) -> Fix:
    """The narrowest integer format that holds `low` to `high`."""
    if low >= 0:
        return Fix(max(high.bit_length(), 1), 0, signed=False)
    return Fix(max((~low).bit_length(), max(high, 0).bit_length()) + 1, 0)


def address_format(depth: int) -> Fix:
    """The format of an address into `depth` entries."""
    return integer_format(0, depth - 1)


def _count(value: Any, what: str, low: int, high: int) -> int:
    try:
        if low <= operator.index(value) <= high:
            return operator.index(value)
    except TypeError:
        pass
    raise FormatError(f"{what} must be a whole number from {low} to {high}, not {value!r}.")


@suggests_keywords
def dfeFloat(exponent: int, mantissa: int) -> Float:
    """Floating point. `mantissa` includes the hidden bit, so binary32 is (8, 24)."""
    return Float(
        _count(exponent, "dfeFloat's exponent bits", 4, 16),
        _count(mantissa, "dfeFloat's mantissa bits", 4, 64),
    )


@suggests_keywords
def dfeFix(integer: int, fraction: int, signed: bool = True) -> Fix:
    """Fixed point. `integer` includes the sign."""
    integer = _count(integer, "dfeFix's integer bits", -MAX_WIDTH, MAX_WIDTH)
    fraction = _count(fraction, "dfeFix's fraction bits", -MAX_WIDTH, MAX_WIDTH)
    _count(integer + fraction, "dfeFix's integer and fraction bits together", 1, MAX_WIDTH)
    return Fix(integer, fraction, bool(signed))


@suggests_keywords
def dfeInt(bits: int) -> Fix:
    """A two's complement integer."""
    return Fix(_count(bits, "dfeInt's bits", 1, MAX_WIDTH), 0)


@suggests_keywords
def dfeUInt(bits: int) -> Fix:
    """An unsigned integer."""
    return Fix(_count(bits, "dfeUInt's bits", 1, MAX_WIDTH), 0, signed=False)


def dfeBool() -> Fix:
    """True or false: the same as `dfeUInt(1)`."""
    return BOOL


@suggests_keywords
def dfeRawBits(bits: int) -> Raw:
    """Bits with no arithmetic."""
    return Raw(_count(bits, "dfeRawBits's bits", 1, MAX_WIDTH))
