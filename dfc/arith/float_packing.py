"""Taking floats apart, and rounding results back into them."""

from dataclasses import dataclass
from itertools import groupby

from dfc.arith.integers import Int, select
from dfc.arith.recurrences import sticky_shift
from dfc.ir import Float


@dataclass(frozen=True)
class FloatBits:
    """The fields and the class of a float. Only what is asked for is built."""

    bits: Int
    format: Float

    @property
    def sign(self) -> Int:
        return self.bits[self.format.width - 1]

    @property
    def magnitude(self) -> Int:
        return self.bits[: self.format.width - 1]

    @property
    def exponent(self) -> Int:
        """The biased exponent."""
        return self.bits[self.format.mantissa - 1 : self.format.width - 1]

    @property
    def fraction(self) -> Int:
        return self.bits[: self.format.mantissa - 1]

    @property
    def significand(self) -> Int:
        """The fraction under its hidden one, even in a zero."""
        return self.bits.lift(1).above((self.fraction, self.format.mantissa - 1))

    @property
    def zero(self) -> Int:
        return self.exponent.equals(0)

    @property
    def special(self) -> Int:
        """Whether it is infinite or NaN."""
        return self.exponent.equals(2 * self.format.bias + 1)

    @property
    def nan(self) -> Int:
        return self.special & self.fraction.any()


def round_to_even(x: Int, dropped: int) -> tuple[Int, Int]:
    """x without its lowest bits, and whether rounding adds one to that."""
    x = sticky_shift(x, dropped - 2)
    return x >> 2, x[1] & (x[0] | x[2])


def pack(
    format: Float,
    sign: Int,
    exponent: Int,
    fraction: tuple[Int, Int],
    *,
    rebias: int = 0,
    zero: Int,
    infinite: Int,
    nan: Int,
    may_rise: bool = True,
) -> Int:
    """Packs a float whose biased exponent is `exponent + rebias`.

    The flags overrule the value: `infinite` overrules `zero`, and `nan` overrules both.

    `fraction` is the bits to keep and whether to round them up. Without `may_rise`, rounding is
    known never to lift a result that is too small up to the least normal number.
    """
    kept, up = fraction
    bits, ones = format.mantissa - 1, 2 * format.bias + 1
    under = _below(exponent, 1 - rebias)
    if may_rise:
        under &= ~(exponent.equals(-rebias) & up & kept.equals((1 << bits) - 1))
    huge = nan | infinite | ~(zero | _below(exponent, ones - rebias))
    unusual = huge | zero | under
    # Rounding needs no check after it: a carry from the greatest number gives infinity.
    field = select(huge, (ones - rebias) % (ones + 1), -rebias % (ones + 1))
    field = select(unusual, field, exponent[: format.exponent])
    kept = select(unusual, nan << bits - 1, kept)
    # One adder rounds, carries into the exponent, and adds the constant.
    magnitude = field.above((kept, bits)).plus(rebias << bits, carry=up & ~unusual)
    return (sign & ~nan).above((magnitude, format.width - 1))


def _below(x: Int, limit: int) -> Int:
    """x < limit. Limits have long runs of equal bits, so logic costs less than a carry chain."""
    if not x.low < limit <= x.high:
        return x < limit
    if limit < 0:
        return (x < 0) & _below(x[: x.width - 1], limit - x.format.min_int)
    below, low = x.lift(0), 0
    for one, run in groupby(limit >> place & 1 for place in range(x.width - x.format.signed)):
        count = len(list(run))
        same = x[low : low + count].equals((one << count) - one)
        below, low = (below | ~same if one else below & same), low + count
    return (x < 0) | below
