"""Exact integers in a circuit, with Python's operators.

Nothing wraps unless it is asked to, so a generator reads as the arithmetic it is. Each operator
folds what it can: constants, identities, outcomes that the ranges settle, and low zero bits.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from dfc.arith.circuit import IntegerCircuit, unsigned, wrapped
from dfc.ir import BOOL, Fix, Node
from dfc.ir.formats import integer_format
from dfc.ir.values import as_fix


@dataclass(frozen=True)
class Int:
    """An exact integer in a circuit. `==` asks whether two are one node; `equals` compares them."""

    circuit: IntegerCircuit
    index: int

    @property
    def node(self) -> Node:
        return self.circuit[self.index]

    @property
    def operands(self) -> list[Int]:
        return [Int(self.circuit, index) for index in self.circuit.operands(self.index)]

    @property
    def low(self) -> int:
        return self.circuit.range(self.index)[0]

    @property
    def high(self) -> int:
        return self.circuit.range(self.index)[1]

    @property
    def constant(self) -> int | None:
        """The value if it is known while the circuit is built, else None."""
        low, high = self.circuit.range(self.index)
        return low if low == high else None

    @property
    def format(self) -> Fix:
        return as_fix(self.node.format)

    @property
    def width(self) -> int:
        return self.format.width

    @property
    def zeros(self) -> int:
        """How many of the lowest bits are known to be zero."""
        return self.circuit.zeros(self.index)

    def lift(self, value: Int | int) -> Int:
        """A Python number as a constant of this circuit. An `Int` stays as it is."""
        return value if isinstance(value, Int) else Int(self.circuit, self.circuit.literal(value))

    def _make(self, op: str, others: Sequence[Int], low: int, high: int, **attrs: Any) -> Int:
        args = [value.index for value in (self, *others)]
        return Int(self.circuit, self.circuit.primitive(op, args, low, high, **attrs))

    def _ordered(self, other: Int | int) -> list[Int]:
        """The operands of a commutative operation in one fixed order, with any constant last."""
        return sorted((self, self.lift(other)), key=lambda x: (x.constant is not None, x.index))

    def __bool__(self) -> NoReturn:
        raise TypeError("A value in a circuit is not known yet: use `select`.")

    # Wiring.

    def wrap(self, format: Fix) -> Int:
        """The low bits, as a value of that format."""
        return Int(self.circuit, self.circuit.slice(self.index, 0, format))

    def __getitem__(self, bits: int | slice) -> Int:
        """One bit, or the bits `[low:high]` as an unsigned number."""
        low, high = (bits, bits + 1) if isinstance(bits, int) else (bits.start or 0, bits.stop)
        if high <= low:
            return self.lift(0)
        return Int(self.circuit, self.circuit.slice(self.index, low, unsigned(high - low)))

    def __rshift__(self, amount: Int | int) -> Int:
        """Shifts right, rounding down. A negative Python number shifts the other way."""
        if isinstance(amount, int):
            return Int(self.circuit, self.circuit.slice(self.index, amount))
        if amount.constant is not None:
            return self >> min(amount.constant, self.width)
        amounts = (min(amount.low, self.width), min(amount.high, self.width))
        ends = [end >> n for end in (self.low, self.high) for n in amounts]
        return self._make("shr", [amount], min(ends), max(ends))

    def __lshift__(self, amount: int) -> Int:
        return self >> -amount

    def shifted_left(self, amount: Int, format: Fix) -> Int:
        """Shifts left and wraps to a format, since the exact value could be of any size."""
        amounts = (min(amount.low, format.width), min(amount.high, format.width))
        if amounts[0] == amounts[1]:
            return (self << amounts[0]).wrap(format)
        ends = [end << n for end in (self.low, self.high) for n in amounts]
        return self._make("shl", [amount], *wrapped(min(ends), max(ends), format))

    def above(self, *fields: tuple[Int | int, int]) -> Int:
        """This number followed by fields, each a value and a width, the highest first."""
        parts = [(self.lift(value).index, width) for value, width in reversed(fields)]
        return Int(self.circuit, self.circuit.concat(parts, self.index))

    # Arithmetic.

    def __add__(self, other: Int | int) -> Int:
        a, b = self._ordered(other)
        if b.constant == 0:
            return a
        if a == b:
            return a << 1
        if a.constant is None and (a.zeros or b.zeros) and a.circuit.short_adders:
            return b._add_above_zeros(a) if a.zeros > b.zeros else a._add_above_zeros(b)
        return a._make("add", [b], a.low + b.low, a.high + b.high)

    def _add_above_zeros(self, other: Int) -> Int:
        """The bits beside the other's low zeros go round the adder."""
        if self.zeros and (n := min(self.zeros, other.zeros)):
            return ((self >> n) + (other >> n)) << n
        n = other.zeros
        return ((self >> n) + (other >> n)).above((self, n))

    def plus(self, other: Int | int, *, carry: Int) -> Int:
        """The sum of two numbers and a bit, in one adder."""
        a, b = self._ordered(other)
        if carry.constant == 0 or b.constant == 0:
            return a + b + carry
        if carry.constant is not None and b.constant is not None:
            return a + (b + carry)
        return a._make("add", [b, carry], a.low + b.low + carry.low, a.high + b.high + carry.high)

    def __sub__(self, other: Int | int) -> Int:
        other = self.lift(other)
        if other.constant is not None:
            return self + -other.constant
        if self == other:
            return self.lift(0)
        if (n := other.zeros) and self.circuit.short_adders:
            return ((self >> n) - (other >> n)).above((self, n))
        if self.constant == 0 and other.format == BOOL:
            return other.wrap(Fix(1, 0))
        return self._make("sub", [other], self.low - other.high, self.high - other.low)

    def __rsub__(self, other: int) -> Int:
        return self.lift(other) - self

    def __neg__(self) -> Int:
        return 0 - self

    def __abs__(self) -> Int:
        negative = self < 0
        size = (self ^ -negative).wrap(unsigned(self.width))[: self.width - (self.low < 0)]
        return size + negative

    def __mul__(self, other: Int | int) -> Int:
        a, b = self._ordered(other)
        if a.zeros or b.zeros:
            return ((a >> a.zeros) * (b >> b.zeros)) << (a.zeros + b.zeros)
        if b.constant in (1, -1):
            return a if b.constant == 1 else -a
        if BOOL in (a.format, b.format):
            return select(a, b, 0) if a.format == BOOL else select(b, a, 0)
        ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return a._make("mul", [b], max(min(ends), 0) if a == b else min(ends), max(ends))

    # Logic.

    def __and__(self, other: Int | int) -> Int:
        a, b = self._ordered(other)
        if a == b or b.constant == -1:
            return a
        if b.constant is not None and b.low >= 0 and (ones := b >> b.zeros).low & ones.low + 1 == 0:
            return a[b.zeros : b.low.bit_length()] << b.zeros
        if a.constant is not None:
            return a.lift(a.low & b.low)
        if limits := [x.high for x in (a, b) if x.low >= 0]:
            return a._make("and", [b], 0, min(limits))
        return a._bitwise("and", b)

    def __or__(self, other: Int | int) -> Int:
        a, b = self._ordered(other)
        if a.constant is not None:
            return a.lift(a.low | b.low)
        if a == b or b.constant == 0:
            return a
        return b if b.constant == _all_ones(a, b) else a._bitwise("or", b)

    def __xor__(self, other: Int | int) -> Int:
        a, b = self._ordered(other)
        if a.constant is not None or a == b:
            return a.lift(a.low ^ b.low)
        if b.constant == 0:
            return a
        if b.constant != (ones := _all_ones(a, b)):
            return a._bitwise("xor", b)
        low, high = ones - a.high, ones - a.low
        if a.node.op == "not" and ((inner := a.operands[0]).low, inner.high) == (low, high):
            return inner
        return a._make("not", [], low, high)

    def _bitwise(self, op: str, other: Int) -> Int:
        format = _union(self, other)
        return self._make(op, [other], format.min_int, format.max_int)

    def __invert__(self) -> Int:
        """The opposite of a truth value. For a number's complement, write `x ^ -1`."""
        return self ^ 1

    # Comparisons.

    def equals(self, other: Int | int) -> Int:
        """Whether the two values are equal."""
        a, b = self._ordered(other)
        if a == b or a.high < b.low or b.high < a.low:
            return a.lift(int(a == b))
        if b.constant is not None and a.width == 1:
            return a[0] if b.constant else ~a[0]
        if n := _common_zeros(a, b):
            return (a >> n).equals(b >> n)
        return a._make("eq", [b], 0, 1)

    def __lt__(self, other: Int | int) -> Int:
        other = self.lift(other)
        if self == other or self.low >= other.high or self.high < other.low:
            return self.lift(int(self.high < other.low))
        if other.constant == 0:
            return self[self.width - 1]
        if n := other.zeros:
            return self >> n < other >> n
        if self.constant is not None:
            return ~(other < self.constant + 1)
        if other.constant is not None and (self.low + 1 == other.low or self.high == other.low):
            return ~self.equals(other) if self.high == other.low else self.equals(self.low)
        return self._make("lt", [other], 0, 1)

    def __gt__(self, other: Int | int) -> Int:
        return self.lift(other) < self

    def __le__(self, other: Int | int) -> Int:
        return ~(self > other)

    def __ge__(self, other: Int | int) -> Int:
        return ~(self < other)

    def any(self) -> Int:
        """Whether it is not zero."""
        return ~self.equals(0)


def _union(a: Int, b: Int) -> Fix:
    return integer_format(min(a.low, b.low), max(a.high, b.high))


def _all_ones(a: Int, b: Int) -> int:
    format = _union(a, b)
    return -1 if format.signed else format.max_int


def _common_zeros(*values: Int) -> int:
    return min((value.zeros for value in values if value.constant != 0), default=0)


def select(condition: Int, if_true: Int | int, if_false: Int | int) -> Int:
    """A multiplexer, or simpler logic where a choice is constant."""
    a, b = condition.lift(if_true), condition.lift(if_false)
    if condition.constant is not None or a == b:
        return b if condition.constant == 0 else a
    if condition.node.op == "not" and condition.operands[0].format == BOOL:
        return select(condition.operands[0], b, a)
    if n := _common_zeros(a, b):
        return select(condition, a >> n, b >> n) << n
    format = _union(a, b)
    if format == BOOL and a.constant is not None:
        return condition | b if a.constant else ~condition & b
    if format == BOOL and b.constant is not None:
        return ~condition | a if b.constant else condition & a
    circuit = condition.circuit
    choices = [Int(circuit, circuit.fit(choice.index, format)) for choice in (a, b)]
    return condition._make("select", choices, min(a.low, b.low), max(a.high, b.high))


def look_up(address: Int, entries: Sequence[int]) -> Int:
    """An entry of a table, or zero past its end."""
    entries = entries[: address.high + 1]
    reached = [*entries[address.low :], *[0] * (address.high >= len(entries))]
    low, high = min(reached), max(reached)
    zeros = min(((entry & -entry).bit_length() - 1 for entry in reached if entry), default=0)
    size = 1 << integer_format(low >> zeros, high >> zeros).width
    contents = tuple((entry >> zeros) % size for entry in entries)
    return address._make("rom", [], low >> zeros, high >> zeros, contents=contents) << zeros
