"""Casts to and from floats."""

from dfc.arith import recurrences
from dfc.arith.fixed import Fixed, Quantiser, limit, outside
from dfc.arith.float_packing import FloatBits, pack, round_to_even
from dfc.arith.integers import Int, select
from dfc.ir import Fix, Float


def float_to_float(x: FloatBits, format: Float) -> Int:
    """The pattern of the nearest float in another format."""
    return pack(
        format,
        x.sign,
        x.exponent,
        round_to_even(x.fraction, x.format.mantissa - format.mantissa),
        rebias=format.bias - x.format.bias,
        zero=x.zero,
        infinite=x.special,
        nan=x.nan,
    )


def fixed_to_float(x: Fixed, format: Float) -> Int:
    """The pattern of the float that is nearest a fixed-point number."""
    size = abs(x.units)
    top = size.width - 1
    size, places = recurrences.normalise(size, size.width, most=top)
    spare = (1 << top.bit_length()) - 1  # less `places`, this is only their complement
    return pack(
        format,
        x.units < 0,
        places ^ spare,
        round_to_even(size[:top], top + 1 - format.mantissa),
        rebias=format.bias + top - x.fraction - spare,
        zero=~size[top],
        infinite=size.lift(0),
        nan=size.lift(0),
    )


def float_to_fixed(x: FloatBits, format: Fix) -> tuple[Int, Int]:
    """The nearest fixed-point value, saturated, and whether it was out of range."""
    width = format.width
    # The hidden bit starts at the format's top bit, with two bits below the last for rounding.
    places = width - 1 - format.fraction + x.format.bias - x.exponent
    start = recurrences.sticky_shift(x.significand, x.format.mantissa - width - 2)
    size, up = round_to_even(
        recurrences.sticky_shift_by(start, places, most=width, clear=x.zero), 2
    )
    units = (size ^ -x.sign) + (up ^ x.sign)
    overflow = x.special | ((places < 0) & ~x.zero) | outside(units, format)
    end = select(x.nan, 0, limit(x.sign, format))
    return select(overflow, end, Quantiser(format).fit(units)), overflow
