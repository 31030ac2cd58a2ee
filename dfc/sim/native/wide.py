"""Products of more than 64 bits, in 64-bit lanes.

No processor has wider lanes, and LLVM would work on each lane alone. So a wide number is kept as
a sum of shifted partial products, whose carries are resolved only when a slice is taken.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from dfc.ir.formats import integer_format
from dfc.sim.jit.code import Value
from dfc.sim.native.integers import Integer, Span, lane_bits

TERM_BITS = 62  # which leaves room to add a few terms
PIECE_BITS = 30  # of an operand, so that a product of two pieces is a term

Term = tuple[Integer, int]  # a number, and the power of two that it is multiplied by


@dataclass(frozen=True)
class WideSum(Integer):
    """A sum of terms. LLVM drops the wide `value` if only the terms are read."""

    terms: tuple[Term, ...]

    def lanes(self, bits: int) -> Value:
        return _total(self.terms, 64).resize(bits) if bits <= 64 else super().lanes(bits)

    def shifted_right(self, places: int) -> Integer:
        """The number over 2**places, rounded down."""
        terms = sorted(self.terms, key=operator.itemgetter(1))
        kept = [(x, shift - places) for x, shift in terms if shift >= places]
        if lower := terms[: len(terms) - len(kept)]:
            total, at = lower[0]
            for x, shift in lower[1:]:
                carry = shifted_down(total, shift - at)
                span = carry.low + x.low, carry.high + x.high
                bits = max(64, lane_bits(span))
                total, at = Integer(carry.lanes(bits) + x.lanes(bits), *span), shift
            kept.append((shifted_down(total, places - at), 0))
        return sum_of(kept, (self.low >> places, self.high >> places))


def terms_of(x: Integer, shift: int = 0) -> list[Term]:
    """The terms of x times 2**shift."""
    return [(term, at + shift) for term, at in (x.terms if isinstance(x, WideSum) else [(x, 0)])]


def sum_of(terms: Sequence[Term], span: Span) -> Integer:
    """The sum of some terms, which is known to lie in that range."""
    if lane_bits(span) <= 64:
        return Integer(_total(terms, 64), *span)
    return WideSum(_total(terms, lane_bits(span)), *span, tuple(terms))


def partial_products(a: Integer, b: Integer) -> list[Term]:
    """The product of two numbers of at most 64 bits, by long multiplication."""
    corners = [x * y for x in a.span for y in b.span]
    span = min(corners), max(corners)
    if _width(span) <= TERM_BITS:
        return [(Integer(a.lanes(64) * b.lanes(64), *span), 0)]
    if _width(a.span) < _width(b.span):
        a, b = b, a
    mask = (1 << PIECE_BITS) - 1
    upper = partial_products(shifted_down(a, PIECE_BITS), b)
    lower = partial_products(Integer(a.lanes(64) & mask, 0, mask), b)
    return lower + [(x, shift + PIECE_BITS) for x, shift in upper]


def _width(span: Span) -> int:
    return integer_format(*span).width


def shifted_down(x: Integer, places: int) -> Integer:
    """x over 2**places, rounded down, in lanes of at least 64 bits."""
    value = x.lanes(max(64, lane_bits(x.span)))
    if x.low >= 0 and places >= value.type.bits:
        return Integer(value.like(0), 0, 0)
    count = min(places, value.type.bits - 1)
    value = value >> count if x.low < 0 else value.unsigned_shift(count)
    return Integer(value, x.low >> places, x.high >> places)


def _total(terms: Sequence[Term], bits: int) -> Value:
    """The low bits of the sum."""
    parts = [x.lanes(bits) << shift for x, shift in terms if shift < bits]
    return reduce(operator.add, parts) if parts else terms[0][0].lanes(bits).like(0)
