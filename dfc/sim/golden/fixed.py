"""Fixed-point and bitwise operations, in int64 where every term fits, else in Python integers."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from dfc.ir.formats import BOOL, Fix
from dfc.sim.golden.views import Array, ArrayOperation, View, integer_dtype

COMPARISONS = {"eq": operator.eq, "lt": operator.lt, "le": operator.le}
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


@dataclass(frozen=True)
class BoundedTerm:
    """How to compute some integers from the list of operands, and the bounds on them."""

    compute: Callable[[Sequence[Array]], Array]
    low: int
    high: int
    earlier_bits: int = 0  # the most that any step on the way needs, without the sign

    @property
    def bits(self) -> int:
        return max(self.earlier_bits, (~min(self.low, -1)).bit_length(), self.high.bit_length())

    def then(self, step: Callable[[Any], Any], low: int, high: int) -> "BoundedTerm":
        """This term followed by one more function, whose results have those bounds."""
        compute = self.compute
        return BoundedTerm(lambda operands: step(compute(operands)), low, high, self.bits)

    def rising(self, step: Callable[[Any], Any]) -> "BoundedTerm":
        """This term followed by an increasing function, which gives its own bounds."""
        return self.then(step, step(self.low), step(self.high))

    def join(
        self, other: "BoundedTerm", step: Callable[[Any, Any], Any], low: int, high: int
    ) -> "BoundedTerm":
        """A function of this term and another, whose results have those bounds."""
        first, second, bits = self.compute, other.compute, max(self.bits, other.bits)
        return BoundedTerm(
            lambda operands: step(first(operands), second(operands)), low, high, bits
        )

    def combine(self, other: "BoundedTerm", step: Callable[[Any, Any], Any]) -> "BoundedTerm":
        """A function of this term and another that has its extremes at their bounds."""
        ends = [step(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return self.join(other, step, min(ends), max(ends))

    def shifted(self, left: int) -> "BoundedTerm":
        if left == 0:
            return self
        return self.rising((lambda x: x << left) if left > 0 else (lambda x: x >> -left))

    def rounded(self, left: int, nearest: bool) -> "BoundedTerm":
        if left >= 0 or not nearest:
            return self.shifted(left)
        half = 1 << (-left - 1)
        return self.rising(lambda x: x + half).shifted(left)

    def fitted(self, format: Fix, saturate: bool = False) -> "BoundedTerm":
        """This term wrapped or saturated to a format's range."""
        low, high, mask = format.min_int, format.max_int, (1 << format.width) - 1
        if low <= self.low and self.high <= high:
            return self
        if saturate:
            return self.then(lambda x: np.minimum(np.maximum(x, low), high), low, high)
        wrap = (lambda x: ((x & mask) ^ -low) + low) if format.signed else (lambda x: x & mask)
        return replace(self.then(wrap, low, high), earlier_bits=max(self.bits, format.width))


def _operands(formats: Sequence[Fix]) -> list[BoundedTerm]:
    return [
        BoundedTerm(operator.itemgetter(i), f.min_int, f.max_int) for i, f in enumerate(formats)
    ]


def _operator(term: BoundedTerm, formats: Sequence[Fix], format: Fix) -> ArrayOperation:
    compute, dtype = term.compute, integer_dtype(format)
    views = (View.INTEGERS,) * len(formats)
    if term.bits <= 63 and all(integer_dtype(f) is np.int64 for f in (*formats, format)):
        return ArrayOperation(lambda *operands: compute(operands), views, View.INTEGERS)

    def widely(*operands: Array) -> Array:
        return compute([x.astype(object, copy=False) for x in operands]).astype(dtype, copy=False)

    return ArrayOperation(widely, views, View.INTEGERS)


def _aligned(formats: Sequence[Fix]) -> tuple[list[BoundedTerm], int]:
    fraction = max(format.fraction for format in formats)
    terms = zip(_operands(formats), formats, strict=True)
    return [term.shifted(fraction - format.fraction) for term, format in terms], fraction


def arithmetic(
    op: str, formats: Sequence[Fix], format: Fix, attrs: Mapping[str, Any]
) -> ArrayOperation:
    """An arithmetic operator: the exact result, rounded and then fitted to the format."""
    nearest = attrs.get("rounding", "nearest") == "nearest"
    # One bit more than the result has, rounded down, is enough to round a quotient or a root.
    term, fraction = _unrounded(op, formats, format.fraction + nearest)
    term = term.rounded(format.fraction - fraction, nearest)
    term = term.fitted(format, attrs.get("overflow") == "saturate")
    if op == "div":
        term = _unless_by_zero(term, format)
    return _operator(term, formats, format)


def _unrounded(op: str, formats: Sequence[Fix], wanted: int) -> tuple[BoundedTerm, int]:
    """The result and its fraction bits: exact, or else rounded down to `wanted` of them."""
    terms, fraction = _operands(formats), formats[0].fraction
    x = terms[0]
    match op:
        case "add" | "sub":
            terms, fraction = _aligned(formats)
            step = operator.add if op == "add" else operator.sub
            return reduce(lambda a, b: a.combine(b, step), terms), fraction
        case "mul":
            return x.combine(terms[1], operator.mul), fraction + formats[1].fraction
        case "div":
            left = wanted - fraction + formats[1].fraction
            x, y = x.shifted(max(left, 0)), terms[1].shifted(max(-left, 0))
            most = max(-x.low, x.high)
            return x.join(y, lambda a, b: a // np.where(b == 0, 1, b), -most, most), wanted
        case "sqrt":
            x = x.shifted(2 * wanted - fraction)
            return x.then(_root, 0, math.isqrt(x.high)), wanted
        case "neg":
            return x.then(operator.neg, -x.high, -x.low), fraction
        case "abs":
            return x.then(abs, 0, max(-x.low, x.high)), fraction
        case "floor" if fraction > 0:
            return x.shifted(-fraction), 0
        case "floor" | "cast":
            return x, fraction
    raise ValueError(f"The golden model has no fixed-point definition of {op}.")


def _root(squares: Array) -> Array:
    return np.array([math.isqrt(max(square, 0)) for square in squares.tolist()], squares.dtype)


def _unless_by_zero(quotient: BoundedTerm, format: Fix) -> BoundedTerm:
    def compute(operands: Sequence[Array]) -> Array:
        x, y = operands
        ends = np.array([format.max_int, format.min_int], dtype=x.dtype)
        return np.where(y == 0, ends[(x < 0).astype(np.intp)], quotient.compute(operands))

    return BoundedTerm(compute, format.min_int, format.max_int, quotient.bits)


def comparison(op: str, formats: Sequence[Fix]) -> ArrayOperation:
    """An exact comparison of two fixed-point numbers."""
    (a, b), _ = _aligned(formats)
    compare = COMPARISONS[op]
    return _operator(a.join(b, lambda x, y: compare(x, y).astype(np.int64), 0, 1), formats, BOOL)


def overflows(source: Fix, to: Fix, attrs: Mapping[str, Any]) -> ArrayOperation:
    """The test of whether a cast would leave the range of `to`."""
    nearest = attrs.get("rounding", "nearest") == "nearest"
    term = _operands([source])[0].rounded(to.fraction - source.fraction, nearest)
    low, high = max(to.min_int, term.low), min(to.max_int, term.high)
    outside = term.then(lambda x: ((x < low) | (x > high)).astype(np.int64), 0, 1)
    return _operator(outside, [source], BOOL)


def bitwise(
    op: str, formats: Sequence[Fix], format: Fix, attrs: Mapping[str, Any]
) -> ArrayOperation:
    """A bitwise operator, a shift, a slice or a concatenation."""
    terms = _operands(formats)
    x, y = terms[0], terms[-1]
    match op:
        case "and" | "or" | "xor":
            size = 1 << max(x.bits, y.bits)
            term = x.join(y, _LOGIC[op], -size if min(x.low, y.low) < 0 else 0, size - 1)
        case "not":
            term = x.then(operator.invert, ~x.high, ~x.low)
        case "shl":
            term = _shifted_left(x, _at_most(y, format.width), format)
        case "shr":
            term = x.combine(_at_most(y, formats[0].width), operator.rshift)
        case "slice":
            term = x.shifted(-attrs["low"])
        case "concat":
            term = _concatenated(terms, formats)
        case _:
            raise ValueError(f"The golden model has no definition of {op}.")
    return _operator(term.fitted(format), formats, format)


def _at_most(count: BoundedTerm, most: int) -> BoundedTerm:
    if count.high <= most:
        return replace(count, low=0)
    return count.then(lambda n: np.minimum(n, most), 0, most)


def _shifted_left(x: BoundedTerm, count: BoundedTerm, format: Fix) -> BoundedTerm:
    term = x.combine(count, operator.lshift)
    if max(x.bits, count.bits, format.width) > 63 or term.bits <= 63:
        return term
    return x.join(count, operator.lshift, -1 << 63, (1 << 63) - 1)  # int64 keeps the bits needed


def _concatenated(terms: Sequence[BoundedTerm], formats: Sequence[Fix]) -> BoundedTerm:
    lows = [0, *accumulate(format.width for format in formats)]
    parts = [
        term.fitted(replace(format, signed=False)).shifted(low).compute
        for term, format, low in zip(terms, formats, lows, strict=False)
    ]
    high = (1 << lows[-1]) - 1
    return BoundedTerm(lambda operands: reduce(operator.or_, [p(operands) for p in parts]), 0, high)
