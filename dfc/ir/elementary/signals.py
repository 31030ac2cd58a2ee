"""Fixed-point values that know their bounds, so that each node gets the narrowest format."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from dfc.ir.builder import Builder
from dfc.ir.formats import Fix, integer_format

_TILE = 17  # the bits that an 18-bit multiplier takes beside a sign


def _format(low: int, high: int, fraction: int) -> Fix:
    whole = integer_format(low, high)
    return Fix(whole.width - fraction, fraction, whole.signed)


@dataclass(frozen=True, eq=False)
class Signal:
    """A node that holds `low` to `high` units of 2**-fraction. Its operators are exact.

    A condition is a signal from 0 to 1. Only those take `&`, `|`, `^` and `~`.
    """

    builder: Builder
    node: int
    low: int
    high: int
    fraction: int

    @staticmethod
    def field(builder: Builder, node: int, low: int, width: int, fraction: int = 0) -> "Signal":
        """Some bits of any node, as an unsigned number."""
        bits = builder.add("slice", [node], Fix(width - fraction, fraction, False), low=low)
        return Signal(builder, bits, 0, (1 << width) - 1, fraction)

    @property
    def format(self) -> Fix:
        return _format(self.low, self.high, self.fraction)

    @property
    def top(self) -> int:
        """The least n for which the size never exceeds 2**n, and positive values stay below it."""
        return self.format.integer - self.format.signed

    def _make(
        self,
        op: str,
        args: Sequence["Signal"],
        low: int,
        high: int,
        fraction: int,
        /,
        **attrs: object,
    ) -> "Signal":
        format = _format(low, high, fraction)
        node = self.builder.add(op, [arg.node for arg in args], format, **attrs)
        return Signal(self.builder, node, low, high, fraction)

    def constant(self, value: "Signal | float | Fraction") -> "Signal":
        """A number whose denominator is a power of two, as a signal beside this one."""
        if isinstance(value, Signal):
            return value
        units, denominator = value.as_integer_ratio()
        fraction = denominator.bit_length() - 1
        pattern = units % (1 << integer_format(units, units).width)
        return self._make("const", (), units, units, fraction, value=pattern)

    def bounds(self, fraction: int) -> tuple[int, int]:
        """Its least and greatest values, in units of 2**-fraction."""
        scale = Fraction(2) ** (fraction - self.fraction)
        return math.floor(self.low * scale), math.floor(self.high * scale)

    def _sum(self, op: str, operand: "Signal | float") -> "Signal":
        other = self.constant(operand)
        fraction = max(self.fraction, other.fraction)
        ends = [
            getattr(operator, op)(a, b)
            for a in self.bounds(fraction)
            for b in other.bounds(fraction)
        ]
        return self._make(op, [self, other], min(ends), max(ends), fraction)

    def __add__(self, other: "Signal | float") -> "Signal":
        return self._sum("add", other) if other else self

    def __sub__(self, other: "Signal | float") -> "Signal":
        return self._sum("sub", other) if other else self

    def __rsub__(self, other: float) -> "Signal":
        return self.constant(other) - self

    def __mul__(self, operand: "Signal | Fraction") -> "Signal":
        other = self.constant(operand)
        ends = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return self._make(
            "mul", [self, other], min(ends), max(ends), self.fraction + other.fraction
        )

    def times(self, other: "Signal", fraction: int) -> "Signal":
        """A truncated product, within 2**-fraction: it omits partial products below that."""
        if min(self.format.width, other.format.width) <= _TILE + 1:
            return self * other
        split = _TILE * max(self.format.width // (2 * _TILE), 1) - self.top
        lower = self.within(0, Fraction(2) ** -split)
        return self.cut(split) * other + lower * other.cut(min(fraction - split, other.fraction))

    def __rshift__(self, count: "Signal") -> "Signal":
        """Shifts right, rounding down. The result is meaningless for a negative count."""
        count = count.within(0, count.high + 1)
        return self._make("shr", [self, count], min(self.low, 0), self.high, self.fraction)

    def shifted_left(self, count: "Signal") -> "Signal":
        """Shifts an unsigned signal left, losing its top bits. The count must not be negative."""
        count, high = count.within(0, count.high + 1), self.format.max_int
        return self._make("shl", [self, count], 0, high, self.fraction)

    def __lt__(self, other: float) -> "Signal":
        return self._make("lt", [self, self.constant(other)], 0, 1, 0)

    def equals(self, other: float) -> "Signal":
        return self._make("eq", [self, self.constant(other)], 0, 1, 0)

    def __and__(self, other: "Signal") -> "Signal":
        return self._make("and", [self, other], 0, 1, 0)

    def __or__(self, other: "Signal") -> "Signal":
        return self._make("or", [self, other], 0, 1, 0)

    def __xor__(self, other: "Signal") -> "Signal":
        return self._make("xor", [self, other], 0, 1, 0)

    def __invert__(self) -> "Signal":
        return self._make("not", [self], 0, 1, 0)

    def sliced(self, dropped: int, low: int, high: int, fraction: int) -> "Signal":
        """The bits above the lowest `dropped`, taken as a signal with those bounds."""
        node, format = self.node, _format(low, high, fraction)
        if dropped or format != self.format:
            node = self.builder.add("slice", [node], format, low=dropped)
        return Signal(self.builder, node, low, high, fraction)

    def cut(self, fraction: int) -> "Signal":
        """The signal rounded down to that many fraction bits, or padded to them."""
        return self.sliced(self.fraction - fraction, *self.bounds(fraction), fraction)

    def scaled(self, power: int) -> "Signal":
        """The signal times 2**power, by moving the point."""
        return self.sliced(0, self.low, self.high, self.fraction - power)

    def within(self, low: float, high: float | Fraction) -> "Signal":
        """The signal wrapped into the format for low <= x < high, where it is known to lie."""
        units = Fraction(2) ** self.fraction
        least, most = math.floor(Fraction(low) * units), math.ceil(Fraction(high) * units) - 1
        return self.sliced(0, least, most, self.fraction)

    def bit(self, power: int) -> "Signal":
        """The bit that is worth 2**power."""
        return self.sliced(self.fraction + power, 0, 1, 0)

    @property
    def negative(self) -> "Signal":
        return self.bit(self.top)

    def centred(self) -> "Signal":
        """2x - 1 for 0 <= x < 1, which takes no adder."""
        half = 1 << (self.fraction - 1)
        return self._make("xor", [self, self.constant(half)], -half, half - 1, self.fraction - 1)

    def complement(self) -> "Signal":
        """The ones' complement: a negation that is one unit too low, and takes no adder."""
        return self._make("not", [self], ~self.high, ~self.low, self.fraction)

    def flipped(self, condition: "Signal") -> "Signal":
        """The complement where the condition holds, and elsewhere the signal."""
        return condition.choose(self.complement(), self)

    def choose(self, if_true: "Signal | float", if_false: "Signal | float") -> "Signal":
        """A multiplexer with this signal as its condition."""
        choices = [self.constant(if_true), self.constant(if_false)]
        fraction = max(choice.fraction for choice in choices)
        ends = [end for choice in choices for end in choice.bounds(fraction)]
        low, high = min(ends), max(ends)
        choices = [c.sliced(c.fraction - fraction, low, high, fraction) for c in choices]
        return self._make("select", [self, *choices], low, high, fraction)

    def above(self, lower: "Signal") -> "Signal":
        """The unsigned integer that has this signal's bits, followed by those of `lower`."""
        high = (self.high << lower.format.width) + lower.high
        return self._make("concat", [lower, self], 0, high, 0)

    def look_up(self, entry: Callable[[int], int], fraction: int) -> "Signal":
        """A lookup table addressed by this signal. `entry` maps its units to the result's."""
        entries = {units: entry(units) for units in range(self.low, self.high + 1)}
        low, high = min(entries.values()), max(entries.values())
        depth, size = 1 << self.format.width, 1 << integer_format(low, high).width
        patterns = {units % depth: value % size for units, value in entries.items()}
        contents = tuple(patterns.get(address, 0) for address in range(max(patterns) + 1))
        address = self.sliced(0, 0, depth - 1, 0)
        return self._make("rom", [address], low, high, fraction, contents=contents)
