"""Fixed-point operators, as circuits of exact integers."""

from dataclasses import dataclass

from dfc.arith import recurrences
from dfc.arith.integers import Int, select
from dfc.ir import Fix


@dataclass(frozen=True)
class Fixed:
    """The exact number `units` * 2**-fraction."""

    units: Int
    fraction: int

    def floor(self, fraction: int) -> Int:
        """The number in units of 2**-fraction, rounded down."""
        return self.units >> self.fraction - fraction


@dataclass(frozen=True)
class Quantiser:
    """How an exact number becomes a value of a format: its rounding and overflow modes."""

    format: Fix
    nearest: bool = True
    saturate: bool = False

    @property
    def fraction(self) -> int:
        """The fraction bits that settle the rounding."""
        return self.format.fraction + self.nearest

    def round(self, x: Fixed) -> Int:
        """The number in the format's units, rounded but not yet fitted to its range."""
        if self.nearest and x.fraction > self.format.fraction:
            return x.floor(self.fraction) + 1 >> 1
        return x.floor(self.format.fraction)

    def fit(self, units: Int) -> Int:
        """The units wrapped or saturated to the format's range."""
        kept = units.wrap(Fix(self.format.width, 0, self.format.signed))
        if not self.saturate:
            return kept
        if units.low >= self.format.min_int:
            end: Int | int = self.format.max_int
        elif units.high <= self.format.max_int:
            end = self.format.min_int
        else:
            end = limit(units < 0, self.format)
        if units.low >= 0:
            kept = units[: self.format.max_int.bit_length()]
        return select(outside(units, self.format), end, kept)

    def of(self, x: Fixed) -> Int:
        """The number rounded and then fitted."""
        return self.fit(self.round(x))


def limit(negative: Int, format: Fix) -> Int:
    """The value at which a number of that sign saturates."""
    return select(negative, format.min_int, format.max_int)


def outside(units: Int, format: Fix) -> Int:
    """Whether a number is out of a format's range. It looks only at the bits that would be lost."""
    top = units >> format.width - format.signed
    if format.signed and top.low < 0:
        if top.low >= -1:
            return top > 0
        return ~(top >> 1).equals(-top[0])
    return top.any()


def aligned(*operands: Fixed) -> list[Int]:
    """The operands in the finest of their units."""
    fraction = max(x.fraction for x in operands)
    return [x.floor(fraction) for x in operands]


def exact(op: str, operands: list[Fixed]) -> Fixed:
    """The exact result of any arithmetic operator but division and square root."""
    x = operands[0]
    match op:
        case "add" | "sub":
            total, *rest = aligned(*operands)
            for term in rest:
                total = total + term if op == "add" else total - term
            return Fixed(total, max(x.fraction for x in operands))
        case "mul":
            return Fixed(x.units * operands[1].units, x.fraction + operands[1].fraction)
        case "neg":
            return Fixed(-x.units, x.fraction)
        case "abs":
            return Fixed(abs(x.units), x.fraction)
        case "floor" if x.fraction > 0:
            return Fixed(x.floor(0), 0)
        case "floor" | "cast":
            return x
    raise ValueError(f"There is no fixed-point circuit for {op}.")


def compare(op: str, x: Fixed, y: Fixed) -> Int:
    """Whether x is equal to, less than or at most y, as `op` asks."""
    a, b = aligned(x, y)
    match op:
        case "eq":
            return a.equals(b)
        case "lt":
            return a < b
        case "le":
            return a <= b
    raise ValueError(f"There is no fixed-point circuit for {op}.")


def divide(x: Fixed, y: Fixed, result: Quantiser) -> Int:
    """The quantised quotient. Division by zero saturates."""
    # With a positive divisor, floor(n / d) for a negative n is the complement of floor(~n / d).
    units = select(y.units < 0, -x.units, x.units)
    dividend = Fixed(units, x.fraction - y.fraction).floor(result.fraction)
    divisor = abs(y.units)
    sign = -(dividend < 0)
    size = (dividend ^ sign)[: dividend.width - (dividend.low < 0)]
    if divisor.constant:
        odd = divisor.constant >> divisor.zeros
        if odd == 1:
            return result.of(Fixed(dividend >> divisor.zeros, result.fraction))
        quotient = recurrences.divide_by_constant(size >> divisor.zeros, odd)
    elif result.saturate and size.width > (bits := result.format.width + result.nearest):
        # Any quotient of more bits saturates, so one bit stands for all of them.
        quotient = (size >> bits >= divisor).above((recurrences.divide(size, divisor, bits), bits))
    else:
        quotient = recurrences.divide(size, divisor, size.width)
    value = result.of(Fixed(quotient ^ sign, result.fraction))
    return select(y.units.equals(0), limit(x.units < 0, result.format), value)


def square_root(x: Fixed, result: Quantiser) -> Int:
    """The quantised square root, or zero for a negative number."""
    size = select(x.units < 0, 0, x.units[: x.units.high.bit_length()])
    root = recurrences.square_root(Fixed(size, x.fraction).floor(2 * result.fraction))
    return result.of(Fixed(root, result.fraction))
