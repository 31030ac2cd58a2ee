"""Floats taken apart into signals, and put together again."""

from dataclasses import dataclass, replace
from functools import reduce

from dfc.ir.builder import Builder
from dfc.ir.elementary.signals import Signal
from dfc.ir.formats import Float


@dataclass(frozen=True)
class Scaled:
    """The number ±mantissa * 2**exponent, whose mantissa need not be normalised."""

    negative: Signal
    mantissa: Signal
    exponent: Signal

    def size(self, top: int, fraction: int) -> Signal:
        """The magnitude in fixed point, rounded down. It is meaningless unless exponent < top."""
        return self.mantissa.scaled(top - 1).cut(fraction) >> (top - 1 - self.exponent)

    def fixed(self, top: int, fraction: int) -> Signal:
        """The signed value in fixed point, at most one unit too low. See `size`."""
        return self.size(top, fraction).flipped(self.negative)

    def normalised(self, least: int, fraction: int) -> "Scaled":
        """The number with a mantissa from 1 to 2, cut to `fraction` bits.

        The mantissa must be at least 2**least.
        """
        top = self.mantissa.top - 1
        mantissa, shifts = self.mantissa.scaled(-top), []
        for stage in reversed(range((top - least).bit_length())):
            step = 1 << stage
            mantissa = mantissa.cut(min(mantissa.fraction, fraction + 2 * step - 1))
            shifts.append(mantissa.cut(step - 1).equals(0))
            raised = mantissa.within(0, 2.0 ** (1 - step)).scaled(step)
            mantissa = shifts[-1].choose(raised, mantissa)
        exponent = self.exponent + top - reduce(Signal.above, shifts)
        return Scaled(self.negative, mantissa.cut(fraction), exponent)

    def rounded(self, least: int, format: Float) -> "Scaled":
        """The number normalised and rounded to the format's precision, ready for `pack`."""
        normal = self.normalised(least, format.mantissa)
        mantissa = normal.mantissa.cut(format.mantissa - 1).within(0, 1)
        mantissa += normal.mantissa.bit(-format.mantissa).scaled(1 - format.mantissa)
        return replace(normal, mantissa=mantissa, exponent=normal.exponent + mantissa.bit(0))


@dataclass(frozen=True)
class FloatFields(Scaled):
    """A float operand, taken apart. Its mantissa is from 1 to 2 whatever the flags say."""

    format: Float
    zero: Signal
    infinite: Signal
    nan: Signal


def unpack(builder: Builder, node: int, format: Float) -> FloatFields:
    """Takes a float node apart into its fields and flags."""
    places = format.mantissa - 1
    fraction = Signal.field(builder, node, 0, places)
    biased = Signal.field(builder, node, places, format.exponent)
    special, whole = biased.equals(biased.high), fraction.equals(0)
    return FloatFields(
        negative=Signal.field(builder, node, format.width - 1, 1),
        mantissa=fraction.constant(1).above(fraction).scaled(-places),
        exponent=biased - format.bias,
        format=format,
        zero=biased.equals(0),
        infinite=special & whole,
        nan=special & ~whole,
    )


def pack(value: Scaled, format: Float, *, zero: Signal, infinite: Signal, nan: Signal) -> Signal:
    """The pattern of a normalised value. The flags overrule the value, and `nan` overrules all."""
    ones, places = (1 << format.exponent) - 1, format.mantissa - 1
    biased = value.exponent + format.bias
    ordinary = ~(zero | infinite)
    full = nan | infinite | (ordinary & ~(biased < ones))
    special = full | zero | (biased < 1)
    exponent = special.choose(full.choose(ones, 0), biased.within(0, ones + 1))
    fraction = special.choose(nan.scaled(-1), value.mantissa.cut(places).within(0, 1))
    return (value.negative & ~nan).above(exponent).above(fraction)


def one(negative: Signal, format: Float) -> Signal:
    """The pattern of plus or minus 1."""
    plus = format.bias << (format.mantissa - 1)
    return negative.choose(plus | 1 << (format.width - 1), plus)
