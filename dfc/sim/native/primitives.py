"""LLVM IR for the Bits-level primitives but `rom`. Each takes the format of its result first."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from dfc.ir import Fix, Format
from dfc.ir.formats import integer_format
from dfc.sim.jit.code import Value
from dfc.sim.native.floats import FloatPattern
from dfc.sim.native.integers import (
    Integer,
    Narrowed,
    Product,
    Span,
    lane_bits,
    span_of,
    within,
    wrap,
)
from dfc.sim.native.wide import WideSum, partial_products, shifted_down, sum_of, terms_of


def _modular(
    format: Format, span: Span, compute: Callable[..., Value], *operands: Integer
) -> Integer:
    """An operation whose low bits depend only on its operands' low bits. `span` is unwrapped."""
    fits = within(span, span_of(format))
    bits = lane_bits(span if fits else span_of(format))
    value = compute(*(operand.lanes(bits) for operand in operands))
    return Integer(value, *span) if fits else wrap(value, format)


def _is_wide(format: Format, span: Span, x: Integer) -> bool:
    """Whether a result is better as a `WideSum`. A processor's scalars can have any width."""
    in_lanes = x.value.type.lanes > 1 or not x.value.code.module.simd
    return in_lanes and lane_bits(span) > 64 and within(span, span_of(format))


def _union(*operands: Integer) -> Span:
    return min(x.low for x in operands), max(x.high for x in operands)


def add(format: Format, *terms: Integer) -> Integer:
    span = sum(term.low for term in terms), sum(term.high for term in terms)
    if _is_wide(format, span, terms[0]):
        return sum_of([part for term in terms for part in terms_of(term)], span)
    return _modular(format, span, lambda *values: reduce(operator.add, values), *terms)


def subtract(format: Format, a: Integer, b: Integer) -> Integer:
    return _modular(format, (a.low - b.high, a.high - b.low), operator.sub, a, b)


def multiply(format: Format, a: Integer, b: Integer) -> Integer:
    """The product, by a widening multiplication where 32-bit operands give 64 bits."""
    corners = [x * y for x in a.span for y in b.span]
    span, both = (min(corners), max(corners)), _union(a, b)
    long = lane_bits(span) == 64 and within(span, span_of(format)) and lane_bits(both) == 32
    if long and a.value.type.lanes >= 4:
        if isinstance(a, Narrowed) and isinstance(b, Narrowed):
            return Integer(a.long * b.long, *span)
        return Product.of_words(a.lanes(32), b.lanes(32), span, signed=both[0] < 0)
    if _is_wide(format, span, a) and max(lane_bits(a.span), lane_bits(b.span)) <= 64:
        return sum_of(partial_products(a, b), span)
    return _modular(format, span, operator.mul, a, b)


def equal(format: Format, a: Integer, b: Integer) -> Integer:
    bits = 1 if within(_union(a, b), (0, 1)) else lane_bits(_union(a, b))
    return Integer(a.lanes(bits).equals(b.lanes(bits)), 0, 1)


def less(format: Format, a: Integer, b: Integer) -> Integer:
    span = _union(a, b)
    bits = lane_bits(span)
    compare = Value.unsigned_below if span[1] >> (bits - 1) > 0 else operator.lt
    return Integer(compare(a.lanes(bits), b.lanes(bits)), 0, 1)


def _logic(compute: Callable[..., Value]) -> Callable[..., Integer]:
    def apply(format: Format, a: Integer, b: Integer) -> Integer:
        span = span_of(integer_format(*_union(a, b)))
        if span == (0, 1) or span_of(format) == (0, 1):
            return Integer(compute(a.lanes(1), b.lanes(1)), 0, 1).wrapped(format)
        if compute is operator.and_ and max(a.low, b.low) >= 0:
            span = 0, min(x.high for x in (a, b) if x.low >= 0)
        return _modular(format, span, compute, a, b)

    return apply


def invert(format: Format, x: Integer) -> Integer:
    if span_of(format) == (0, 1):
        return Integer(~x.lanes(1), 0, 1)
    return _modular(format, (~x.high, ~x.low), operator.invert, x)


def _shifted(shift: Callable[[Value, Value], Value], value: Value, count: Integer) -> Value:
    """A shift that gives zero where the count reaches the lane's width, which LLVM does not."""
    bits = value.type.bits
    result = shift(value, count.lanes(bits))
    if count.high < bits:
        return result
    return count.lanes(lane_bits(count.span)).unsigned_below(bits).choose(result, 0)


def shift_left(format: Format, x: Integer, count: Integer) -> Integer:
    most = min(count.high, format.width)  # which is already enough not to fit
    span = min(x.low << most, 0), max(x.high << most, 0)
    return _modular(format, span, lambda value: _shifted(operator.lshift, value, count), x)


def shift_right(format: Format, x: Integer, count: Integer) -> Integer:
    """A logical shift if x is never negative, else an arithmetic one. Any count is allowed."""
    value = x.lanes(lane_bits(x.span))
    if x.low >= 0:
        return Integer(_shifted(Value.unsigned_shift, value, count), 0, x.high).wrapped(format)
    most, amount = value.type.bits - 1, count.lanes(lane_bits(count.span))
    if count.high > most:
        amount = amount.unsigned_below(most).choose(amount, most)
    value >>= amount.resize(value.type.bits)
    return Integer(value, x.low, max(x.high, -1)).wrapped(format)


def take_slice(format: Format, x: Integer, low: int) -> Integer:
    """The bits from `low` up. A negative `low` shifts zeros in."""
    if low == 0 and (isinstance(x, WideSum) or within(x.span, span_of(format))):
        return x.wrapped(format)
    if low < 0:
        if _is_wide(format, span := (x.low << -low, x.high << -low), x):
            return sum_of(terms_of(x, -low), span)
        return shift_left(format, x, Integer.constant(x.value.code, x.value.type.lanes, -low))
    if isinstance(x, WideSum):
        return x.shifted_right(low).wrapped(format)
    sliced = _slice_of_lanes(format, x, low)
    long = isinstance(x, Narrowed) or (x.value.type.bits == 64 and not isinstance(x, Product))
    if not long or sliced.value.type.bits != 32 or x.value.type.lanes == 1:
        return sliced
    same = shifted_down(x, low)
    same = same if within(same.span, span_of(format)) else wrap(same.value, format)
    return Narrowed(sliced.value, *sliced.span, same.value)


def _slice_of_lanes(format: Format, x: Integer, low: int) -> Integer:
    if low == 0:
        return x.wrapped(format)
    span = x.low >> low, x.high >> low
    if lane_bits(x.span) == 64 == x.value.type.bits and x.value.type.lanes > 1:
        # Narrowing a vector's lanes is slow, so slices share the one result where they can.
        if isinstance(x, Product) and low <= 32 and lane_bits(span) == 32:
            return Integer(x.window(low), *span).wrapped(format)
        top, below = x.top
        if low >= below:
            return take_slice(format, top, low - below)
        if format.width <= 32:
            return wrap(x.window(low), format)
    value = x.lanes(lane_bits(x.span))
    places = min(low, value.type.bits - 1)
    value = value >> places if x.low < 0 else value.unsigned_shift(places)
    return Integer(value, *span).wrapped(format)


def concatenate(format: Format, parts: Sequence[Integer], widths: Sequence[int]) -> Integer:
    """The parts side by side, with the first in the lowest bits."""
    fields, place = [], 0
    for part, width in zip(parts, widths, strict=True):
        if place < format.width:
            # Bits above the result do not count, so the last field may keep its sign.
            last = place + width >= format.width
            fields.append((part if last else part.wrapped(Fix(width, 0, signed=False)), place))
        place += width

    def join(*values: Value) -> Value:
        placed = zip(values, fields, strict=True)
        return reduce(operator.or_, (v << at for v, (_, at) in placed if at < v.type.bits))

    span = sum(x.low << at for x, at in fields), sum(x.high << at for x, at in fields)
    return _modular(format, span, join, *(field for field, _ in fields))


def select(format: Format, condition: Integer, yes: Integer, no: Integer) -> Integer:
    if span_of(format) == (0, 1):
        return Integer(condition.lanes(1).choose(yes.lanes(1), no.lanes(1)), 0, 1)
    chosen = _modular(format, _union(yes, no), condition.lanes(1).choose, yes, no)
    for x in (yes, no):
        if isinstance(x, FloatPattern) and format.width >= x.carried.format.width:
            return x.selected(condition.lanes(1), yes, no, chosen)
    return chosen


OPERATIONS: dict[str, Callable[..., Integer]] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "eq": equal,
    "lt": less,
    "and": _logic(operator.and_),
    "or": _logic(operator.or_),
    "xor": _logic(operator.xor),
    "not": invert,
    "shl": shift_left,
    "shr": shift_right,
    "select": select,
}
