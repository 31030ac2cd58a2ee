"""Digit recurrences and barrel shifters: integer algorithms with one stage for each bit."""

from dfc.arith.integers import Int, select


def divide(dividend: Int, divisor: Int, bits: int) -> Int:
    """floor(dividend / divisor) by restoring division.

    Neither may be negative, and the quotient must fit `bits` bits.
    """
    remainder = (dividend >> bits)[: divisor.width]
    digits = []
    for position in reversed(range(bits)):
        remainder, borrow = _reduce(
            remainder.above((dividend[position], 1)), divisor, divisor.width
        )
        digits.append((borrow, 1))
    return dividend.lift(0).above(*digits) ^ (1 << bits) - 1


def divide_by_constant(dividend: Int, divisor: int) -> Int:
    """floor(dividend / divisor) by reciprocal multiplication. The dividend is not negative."""
    shift = 0
    # Rounding the reciprocal up must add less than 1 / divisor to the greatest quotient.
    while (-(1 << shift) % divisor) * dividend.high >= 1 << shift:
        shift += 1
    return dividend * -(-(1 << shift) // divisor) >> shift


def square_root(radicand: Int) -> Int:
    """floor(sqrt(radicand)) by the restoring algorithm. The radicand is not negative."""
    root = remainder = radicand.lift(0)
    for done, position in enumerate(reversed(range(0, radicand.width, 2))):
        partial = remainder.above((radicand[position : position + 2], 2))
        remainder, borrow = _reduce(partial, root.above((1, 2)), done + 2)
        root = root.above((~borrow, 1))
    return root


def _reduce(partial: Int, step: Int, width: int) -> tuple[Int, Int]:
    """Subtracts `step` unless that borrows. The remainder is known to fit `width` bits."""
    width = min(width, partial.width)
    difference = partial - step
    borrow = difference < 0
    return select(borrow, partial[:width], difference[:width]), borrow


def sticky_shift(x: Int, amount: int) -> Int:
    """Shifts right, and ors the lost bits into the lowest one: the sticky bit of rounding."""
    if amount <= 0:
        return x >> amount
    return (x >> amount + 1).above((x[: amount + 1].any(), 1))


def sticky_shift_by(x: Int, amount: Int, *, most: int, clear: Int) -> Int:
    """A sticky barrel shifter. It gives zero if `clear`, and may if the amount exceeds `most`."""
    stages = most.bit_length()
    x = select(clear | (amount >> stages).any(), 0, x)
    lost, x = x[0], x >> 1
    for stage in reversed(range(stages)):
        lost |= amount[stage] & x[: 1 << stage].any()
        x = select(amount[stage], x >> (1 << stage), x)
    return x.above((lost, 1))


def normalise(x: Int, width: int, *, most: int) -> tuple[Int, Int]:
    """Shifts left until bit `width - 1` is set, and counts the leading zeros: `most` at most."""
    digits = []
    for stage in reversed(range(most.bit_length())):
        places = 1 << stage
        empty = x[width - places : width].equals(0)
        # Where the top is empty, the bits that leave are zeros.
        x = select(empty, x[: width - places] << places, x)
        digits.append((empty, 1))
    return x, x.lift(0).above(*digits)
