"""Integers of any width in SIMD lanes, with value range analysis.

A value's range picks the narrowest lane, and shows where a result cannot wrap and needs no masking.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfc.ir import Format
from dfc.ir.formats import integer_format
from dfc.ir.values import Patterns, as_fix, to_ints
from dfc.sim.jit.code import Function, Type, Value
from dfc.sim.jit.machine import Stored, stored_dtype

Span = tuple[int, int]  # the least and the greatest value


def span_of(format: Format) -> Span:
    fix = as_fix(format)
    return fix.min_int, fix.max_int


def lane_bits(span: Span) -> int:
    """The width of the narrowest lane that holds the range."""
    width = integer_format(*span).width
    return 32 if width <= 32 else -(-width // 64) * 64


def within(inner: Span, outer: Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


@dataclass(frozen=True)
class Integer:
    """An integer in each lane, with its range. It is in two's complement if it can be negative."""

    value: Value
    low: int
    high: int

    @staticmethod
    def constant(code: Function, lanes: int, number: int) -> "Integer":
        type = Type(f"i{lane_bits((number, number))}", lanes)
        return Integer(code.constant(type, number), number, number)

    @staticmethod
    def of(value: Value, format: Format) -> "Integer":
        """A value that is known to be within a format."""
        return Integer(value, *span_of(format))

    @property
    def span(self) -> Span:
        return self.low, self.high

    def lanes(self, bits: int) -> Value:
        """The low bits of the number."""
        if self.low == self.high:
            return self.value.code.constant(self.value.type.of(f"i{bits}"), self.low)
        # Where both are right, extending the sign lets LLVM use its 32 x 32 -> 64 bit multiply.
        return self.value.resize(bits, signed=self.high < 1 << (self.value.type.bits - 1))

    @cached_property
    def top(self) -> tuple["Integer", int]:
        """The highest 32 bits of a wider number, and how many lie below them."""
        below = integer_format(*self.span).width - 32
        return Integer(self.window(below), self.low >> below, self.high >> below), below

    def window(self, low: int) -> Value:
        """The 32 bits from `low` on, which must be within the lanes."""
        return self.value.unsigned_shift(low).resize(32)

    def stored(self, format: Format) -> Value:
        """The number as memory holds that format."""
        return self.lanes(Type(stored_element(format)).bits)

    def wrapped(self, format: Format) -> "Integer":
        """The number reduced to a format, modulo its range."""
        span = span_of(format)
        return self if within(self.span, span) else wrap(self.lanes(lane_bits(span)), format)


@dataclass(frozen=True)
class Narrowed(Integer):
    """A number in 32-bit lanes that is in 64-bit lanes too. LLVM drops whichever nothing reads."""

    long: Value

    def lanes(self, bits: int) -> Value:
        return self.long if bits == 64 and self.low < self.high else super().lanes(bits)


@dataclass(frozen=True)
class Product(Integer):
    """A 32 x 32 -> 64 bit product, kept as its even and its odd lanes.

    Processors multiply every other lane, so 32 bits of a product are cheaper than all 64.
    """

    even: Value
    odd: Value

    @staticmethod
    def of_words(a: Value, b: Value, span: Span, signed: bool) -> "Product":
        def extended(x: Value) -> Value:
            pairs = x.regrouped(64) << 32
            return pairs >> 32 if signed else pairs.unsigned_shift(32)

        lanes = a.type.lanes
        odds = [x.shuffle(x, [lane | 1 for lane in range(lanes)]) for x in (a, b)]
        even, odd = (extended(x) * extended(y) for x, y in ((a, b), odds))
        whole = even.shuffle(odd, [lane // 2 + lane % 2 * lanes // 2 for lane in range(lanes)])
        return Product(whole, *span, even, odd)

    def window(self, low: int) -> Value:
        even, odd = self.even.unsigned_shift(low), self.odd << 32 - low
        lanes = self.value.type.lanes
        order = [lane + lane % 2 * lanes for lane in range(lanes)]
        return even.regrouped(32).shuffle(odd.regrouped(32), order)


def wrap(value: Value, format: Format) -> Integer:
    """The number that the low bits of a value stand for in a format."""
    if not as_fix(format).signed:
        return Integer.of(value & ((1 << format.width) - 1), format)
    spare = value.type.bits - format.width
    return Integer.of(value << spare >> spare, format)


def stored_element(format: Format) -> str:
    """The LLVM type in which memory holds a format."""
    return "i8" if format.width <= 8 else f"i{lane_bits(span_of(format))}"


def to_storage(patterns: Patterns, format: Format) -> Stored:
    """Patterns as compiled code keeps them in memory, with their signs extended."""
    dtype = stored_dtype(stored_element(format))
    if format.width <= 64:
        return to_ints(np.asarray(patterns, np.uint64), format).astype(dtype)
    numbers = to_ints(np.asarray(patterns, object), format)
    words = [(numbers >> low) % (1 << 64) for low in range(0, 8 * dtype.itemsize, 64)]
    return np.stack(words, axis=-1).astype(np.uint64).view(dtype)[..., 0]


def from_storage(stored: Stored, format: Format) -> Patterns:
    """The patterns of values that `to_storage` or compiled code stored."""
    mask = (1 << format.width) - 1
    if format.width <= 64:
        return stored.astype(np.uint64) & np.uint64(mask)
    words = np.ascontiguousarray(stored)[..., None].view(np.uint64).astype(object)
    return np.asarray(sum(words[..., i] << 64 * i for i in range(words.shape[-1])) & mask)
