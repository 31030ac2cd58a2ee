"""Builds fixed-point nodes. Interval arithmetic gives each the narrowest format that holds it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

from dfc.ir import BOOL, Builder, Fix
from dfc.ir.formats import integer_format
from dfc.wordlength import constants

Number = Fraction | float


@dataclass(frozen=True)
class FixedValue:
    """A node, and the least and greatest numbers that it can hold."""

    node: int
    low: Fraction
    high: Fraction
    fraction: int

    @property
    def magnitude(self) -> Fraction:
        return max(-self.low, self.high)

    @property
    def format(self) -> Fix:
        return holding(self.low, self.high, self.fraction)


def ulp(fraction: int) -> Fraction:
    """The unit in the last place of a format with that many fraction bits."""
    return Fraction(2) ** -fraction


def floor_to(number: Number, fraction: int) -> Fraction:
    return math.floor(Fraction(number) / ulp(fraction)) * ulp(fraction)


def ceil_to(number: Number, fraction: int) -> Fraction:
    return -floor_to(-number, fraction)


def holding(low: Fraction, high: Fraction, fraction: int) -> Fix:
    """The narrowest format with those fraction bits that holds both numbers."""
    whole = integer_format(*(math.floor(end / ulp(fraction)) for end in (low, high)))
    return Fix(whole.width - fraction, fraction, whole.signed)


def needed_fraction(number: Fraction) -> int:
    """The fewest fraction bits that hold a multiple of a power of two. Zero takes none."""
    if number.denominator > 1 or not number:
        return number.denominator.bit_length() - 1
    return 1 - (number.numerator & -number.numerator).bit_length()


def signed_digits(value: Fraction, most: int) -> list[Fraction]:
    """The first signed digits of a value, as in CSD: powers of two, the largest first."""
    digits: list[Fraction] = []
    while value and len(digits) < most:
        size = abs(value)
        power = Fraction(2) ** (size.numerator.bit_length() - size.denominator.bit_length())
        nearest = min((power / 2, power, power * 2), key=lambda digit: abs(digit - size))
        digits.append(nearest if value > 0 else -nearest)
        value -= digits[-1]
    return digits


class FixedBuilder(Builder):
    """Arithmetic on values of known range. It truncates, unless a method says otherwise."""

    def value(
        self, op: str, args: Iterable[FixedValue], ends: Iterable[Fraction], fraction: int
    ) -> FixedValue:
        """An operation whose exact result lies within `ends`."""
        low, high = (floor_to(end, fraction) for end in _hull(ends))
        nodes = [arg.node for arg in args]
        node = self.add(op, nodes, holding(low, high, fraction), rounding="floor")
        return FixedValue(node, low, high, fraction)

    def number(self, number: Number, fraction: int) -> FixedValue:
        """The nearest constant with at most those fraction bits."""
        held = floor_to(Fraction(number) + ulp(fraction + 1), fraction)
        fraction = min(fraction, needed_fraction(held))
        return FixedValue(self.constant(held, holding(held, held, fraction)), held, held, fraction)

    def truth(self, value: bool) -> int:
        return self.constant(int(value), BOOL)

    def exact(self, number: Fraction | float) -> FixedValue:
        """A constant that is a float64 or a power of two, with all of its bits."""
        return self.number(number, needed_fraction(Fraction(number)))

    def fitted(self, x: FixedValue, format: Fix) -> int:
        """A node of that format, which must hold the value."""
        if x.low == x.high:
            return self.constant(x.low, format)
        same = self[x.node].format == format
        return x.node if same else self.add("cast", [x.node], format, rounding="floor")

    def floor(self, x: FixedValue, fraction: int) -> FixedValue:
        return x if fraction >= x.fraction else self.value("cast", [x], (x.low, x.high), fraction)

    def narrowed(self, x: FixedValue, low: Fraction, high: Fraction) -> FixedValue:
        """The value in a narrower format, once it is known to lie within closer bounds."""
        known = replace(x, low=low, high=high)
        return replace(known, node=self.fitted(x, known.format))

    def shifted(self, x: FixedValue, places: int) -> FixedValue:
        """x × 2**places, by moving the binary point."""
        moved = FixedValue(x.node, x.low / ulp(places), x.high / ulp(places), x.fraction - places)
        return (
            replace(moved, node=self.add("slice", [x.node], moved.format, low=0)) if places else x
        )

    def plus(self, a: FixedValue, b: FixedValue) -> FixedValue:
        return self.value(
            "add", (a, b), (a.low + b.low, a.high + b.high), max(a.fraction, b.fraction)
        )

    def minus(self, a: FixedValue, b: FixedValue) -> FixedValue:
        return self.value(
            "sub", (a, b), (a.low - b.high, a.high - b.low), max(a.fraction, b.fraction)
        )

    def negated(self, x: FixedValue) -> FixedValue:
        return self.value("neg", [x], (-x.low, -x.high), x.fraction)

    def absolute(self, x: FixedValue) -> FixedValue:
        return self.value("abs", [x], (max(x.low, -x.high, Fraction(0)), x.magnitude), x.fraction)

    def times(self, a: FixedValue, b: FixedValue, fraction: int) -> FixedValue:
        ends = [x * y for x, y in product((a.low, a.high), (b.low, b.high))]
        if a.node == b.node:
            ends = [max(end, Fraction(0)) for end in ends]
        return self.value("mul", (a, b), ends, min(fraction, a.fraction + b.fraction))

    def scaled(self, x: FixedValue, factor: Fraction, fraction: int) -> FixedValue:
        """x times a constant, by shifts and adds. Each term drops the bits that cannot matter."""
        digits = signed_digits(factor, 64)
        fine = fraction + min(len(digits) - 1, constants.GUARD_BITS)
        digits = [digit for digit in digits if x.magnitude * abs(digit) >= ulp(fine + 1)]
        if len(digits) > constants.MOST_SHIFTS:
            constant = self.number(sum(digits), needed_fraction(digits[-1]))
            coarse = self.floor(x, fine - needed_fraction(digits[0]))
            return self.times(coarse, constant, fraction)
        terms = [self.floor(self.shifted(x, -needed_fraction(digit)), fine) for digit in digits]
        if not terms:
            return self.number(0, fraction)
        # The smallest first, so the first adders are short. `total` has the sign of its last digit.
        total, sofar = terms[-1], digits[-1]
        for count, (digit, term) in enumerate(zip(digits[-2::-1], terms[-2::-1], strict=True), 2):
            total = (self.plus if (digit > 0) == (sofar > 0) else self.minus)(term, total)
            sofar += digit
            low, high = (end * abs(sofar) for end in (x.low, x.high))
            low, high = (
                floor_to(low - count * ulp(fine), total.fraction),
                ceil_to(high + count * ulp(fine), total.fraction),
            )
            total = self.narrowed(total, max(low, total.low), min(high, total.high))
        return self.floor(total if sofar > 0 else self.negated(total), fraction)

    def choose(self, condition: int, yes: FixedValue, no: FixedValue) -> FixedValue:
        """A multiplexer, unless the condition is constant."""
        if self[condition].op == "const":
            return yes if self[condition]["value"] else no
        fraction = max((x.fraction for x in (yes, no) if x.magnitude), default=0)
        low, high = min(yes.low, no.low), max(yes.high, no.high)
        format = holding(low, high, fraction)
        choices = [self.fitted(choice, format) for choice in (yes, no)]
        return FixedValue(self.add("select", [condition, *choices], format), low, high, fraction)

    def below(self, x: FixedValue, threshold: Number) -> int:
        """The exact condition x < threshold. It looks only at the bits that can matter."""
        limit = ceil_to(threshold, x.fraction)
        if not x.low < limit <= x.high:
            return self.truth(limit > x.high)
        bound = self.number(limit, x.fraction)
        return self.add("lt", [self.floor(x, bound.fraction).node, bound.node], BOOL)

    def opposite(self, truth: int) -> int:
        node = self[truth]
        if node.op in ("const", "not"):
            return node.args[0] if node.args else self.truth(not node["value"])
        return self.add("not", [truth], BOOL)

    def either(self, a: int, b: int) -> int:
        for one, other in ((a, b), (b, a)):
            if self[one].op == "const":
                return one if self[one]["value"] else other
        return self.add("or", [a, b], BOOL)

    def outside(self, x: FixedValue, low: Number, high: Number) -> int:
        """The condition that x is below `low`, or at least `high`."""
        return self.either(self.below(x, low), self.opposite(self.below(x, high)))

    def clamped(self, x: FixedValue, low: Number, high: Number) -> FixedValue:
        """The nearest value from `low` up to, but not including, `high`."""
        least, most = ceil_to(low, x.fraction), ceil_to(high, x.fraction) - ulp(x.fraction)
        under, within = self.below(x, low), self.below(x, high)
        if x.high < least or x.low > most:
            return self.number(least if x.high < least else most, x.fraction)
        kept = self.narrowed(x, max(x.low, least), min(x.high, most))
        end = self.choose(under, self.number(least, x.fraction), self.number(most, x.fraction))
        if self[within].op == "const":
            end = self.number(least, x.fraction)
        return self.choose(self.either(under, self.opposite(within)), end, kept)


def _hull(numbers: Iterable[Fraction]) -> tuple[Fraction, Fraction]:
    ordered = sorted(numbers)
    return ordered[0], ordered[-1]
