"""Floating-point operators, as circuits of exact integers. Each rounds to nearest even."""

from dfc.arith import recurrences
from dfc.arith.float_packing import FloatBits, pack, round_to_even
from dfc.arith.integers import Int, select


def negate(x: FloatBits) -> Int:
    return x.bits ^ 1 << x.format.width - 1


def add(x: FloatBits, y: FloatBits) -> Int:
    """A single-path adder: swap, align, add, normalise and round, with guard and sticky bits."""
    format, m = x.format, x.format.mantissa
    swap = x.magnitude < y.magnitude
    big = FloatBits(select(swap, y.bits, x.bits), format)
    small = FloatBits(select(swap, x.magnitude, y.magnitude), format)
    subtract = x.sign ^ y.sign

    # Three bits below the significand are enough. More than m + 1 places down, nothing counts.
    distance = (big.exponent - small.exponent)[: format.exponent]
    aligned = recurrences.sticky_shift_by(
        small.significand << 3, distance, most=m + 1, clear=small.zero
    )
    total = (big.significand << 3).plus((aligned ^ -subtract)[: m + 3], carry=subtract)
    total = (total[m + 3] & ~subtract).above((total, m + 3))
    # The lowest bit only ever stands for those that were lost, so it need not move.
    upper, places = recurrences.normalise(total >> 1, m + 3, most=m + 1)
    total = upper.above((total[0], 1))

    zero = big.zero | ~total[m + 3]
    return pack(
        format,
        big.sign & ~(zero & subtract & ~big.special),
        big.exponent - places,
        round_to_even(total[: m + 3], 4),
        rebias=1,
        zero=zero,
        infinite=big.special,
        nan=big.nan | (small.special & subtract),
        may_rise=False,  # so small a difference is exact
    )


def subtract(x: FloatBits, y: FloatBits) -> Int:
    return add(x, FloatBits(negate(y), y.format))


def multiply(x: FloatBits, y: FloatBits) -> Int:
    """The product, from one multiplier of the significands."""
    m = x.format.mantissa
    product = recurrences.sticky_shift(x.significand * y.significand, m - 3)
    two = product[m + 2]  # whether the product reached 2
    fraction = select(two, recurrences.sticky_shift(product[: m + 2], 1), product[: m + 1])
    zero, infinite = x.zero | y.zero, x.special | y.special
    return pack(
        x.format,
        x.sign ^ y.sign,
        x.exponent.plus(y.exponent, carry=two),
        round_to_even(fraction, 2),
        rebias=-x.format.bias,
        zero=zero,
        infinite=infinite,
        nan=x.nan | y.nan | (zero & infinite),
    )


def divide(x: FloatBits, y: FloatBits) -> Int:
    """The quotient, by restoring division of the significands."""
    m = x.format.mantissa
    # Doubling the lesser dividend makes the quotient's first bit a one.
    less = x.fraction < y.fraction
    remainder = (select(less, x.significand << 1, x.significand) - y.significand)[:m]
    quotient = recurrences.divide(remainder << m, y.significand, m)
    return pack(
        x.format,
        x.sign ^ y.sign,
        (x.exponent << 1) - y.exponent.above((less, 1)) >> 1,
        (quotient >> 1, quotient[0]),  # a quotient is never halfway between two floats
        rebias=x.format.bias,
        zero=x.zero | y.special,
        infinite=x.special | y.zero,
        nan=x.nan | y.nan | (x.zero & y.zero) | (x.special & y.special),
        may_rise=False,  # no quotient comes that close to a power of two
    )


def square_root(x: FloatBits) -> Int:
    """The square root, by the restoring algorithm."""
    m = x.format.mantissa
    # The bias is odd, so an even biased exponent leaves a factor of two under the root.
    radicand = select(x.exponent[0], x.significand, x.significand << 1) << m + 1
    root = recurrences.square_root(radicand)
    return pack(
        x.format,
        x.sign,
        x.exponent + x.format.bias >> 1,
        (root[1:m], root[0]),  # nor is a root
        zero=x.zero,
        infinite=x.special,
        nan=x.nan | (x.sign & ~x.zero),
    )


def floor(x: FloatBits) -> Int:
    """The greatest whole number that is not above x."""
    format = x.format
    bits = format.mantissa - 1
    power = x.exponent - format.bias
    # The bits below the binary point. A negative number carries out of them unless they are zeros.
    mask = x.bits.lift((1 << bits) - 1) >> power[: format.exponent - 1]
    whole = (x.magnitude + select(x.sign, mask, 0)) & (mask ^ -1)
    whole = select(x.special, format.infinity, whole[: format.width - 1])
    magnitude = select(power < 0, select(x.sign & ~x.zero, format.bias << bits, 0), whole)
    return select(x.nan, format.nan, x.sign.above((magnitude, format.width - 1)))


def compare(op: str, x: FloatBits, y: FloatBits) -> Int:
    """Whether x is equal to, less than or at most y, as `op` asks. False for NaN."""
    zeros = x.zero & y.zero
    if op == "eq":
        outcome = x.bits.equals(y.bits) | zeros
    else:
        outcome = _before(x, y) & ~zeros if op == "lt" else ~_before(y, x) | zeros
    return outcome & ~(x.nan | y.nan)


def _before(x: FloatBits, y: FloatBits) -> Int:
    """Whether x comes first in the order of signs and magnitudes."""
    less = x.magnitude < y.magnitude
    if x.sign.constant is None and y.sign.constant is None:
        greater = ~less & ~x.magnitude.equals(y.magnitude)  # cheaper than a second comparator
    else:
        greater = x.magnitude > y.magnitude  # a known sign leaves only one of the two
    if x.sign.constant is None:
        return select(y.sign, x.sign & greater, x.sign | less)
    return select(x.sign, ~y.sign | greater, ~y.sign & less)
