"""A stream of tokens, and the operators on it."""

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from dfc.ir import BOOL, Affine, Fix, Float, Format, Raw
from dfc.ir.formats import MAX_WIDTH
from dfc.ir.operator_table import ARITHMETIC
from dfc.ir.values import Number, as_fix, decode_number, encode_number, is_whole, rounded_in
from dfc.lang.stream import counts, fixed
from dfc.lang.stream.argument_checks import (
    MAX_DEPTH,
    SymbolicTicks,
    checked_count,
    checked_format,
    checked_modes,
    ticks_of,
)
from dfc.lang.stream.counts import Count
from dfc.lang.stream.misuse_errors import NotANumber
from dfc.lang.stream.trace import Trace
from dfc.util.errors import FormatError
from dfc.util.keywords import suggests_keywords

UNROLLED_POWERS = range(1, 17)

Operator = Callable[["Stream", Any], "Stream"]


def _binary(apply: Callable[..., "Stream"], op: str, *, swapped: bool = False) -> Operator:
    def operator(self: "Stream", other: Any) -> "Stream":
        if isinstance(other, tuple):  # a Vector, which applies the operator to each element
            return NotImplemented
        return apply(op, *((other, self) if swapped else (self, other)))

    return operator


def arithmetic(op: str, *operands: Any) -> "Stream":
    """Applies an arithmetic operator or a function. At least one operand is a stream."""
    first = _numeric(_first_stream(operands))
    trace = first.trace
    if op in ("mul", "div") and isinstance(first.format, Fix) and any(map(_is_finite, operands)):
        return _with_constant(op, *operands)
    modes = trace.modes if op in ARITHMETIC else {}
    if known := _as_counts(operands):
        count = counts.outcome(op, [x.value_range for x in known])
        format = fixed.checked_width(trace, count.format(first.format))
        if op == "div" and known[1].value_range.low <= 0 <= known[1].value_range.high:
            count = counts.either([count, replace(Count.filling(format), base=count.base)])
        known = known if op in ARITHMETIC else [x.cast(format) for x in known]
        return counted(derive(op, known, format, **modes), count)
    streams = alike(*operands)
    result = streams[0].format
    if not isinstance(result, Fix):
        return derive(op, streams, result)
    if op in ARITHMETIC and is_whole(result):  # a count goes in whole, and only the result wraps
        streams = [
            x if isinstance(x, Stream) else y for x, y in zip(operands, streams, strict=True)
        ]
    if op == "mul":
        return Stream(trace, fixed.product(trace, _indices(trace, streams), result, modes))
    return derive(op, streams, result, **modes)


def _with_constant(op: str, left: Any, right: Any) -> "Stream":
    """A fixed-point product or quotient, in which the number keeps its own precision."""
    x, number = (left, right) if isinstance(left, Stream) else (right, left)
    trace, format, count = x.trace, as_fix(x.format), x.known_range
    value = fixed.as_written(exact_number(trace, number))
    if op == "div" and (x is right or not value):
        if count:
            own = counts.spanning([value], [count])
            result = counts.outcome(op, [own, count] if x is right else [count, own])
            format = fixed.checked_width(trace, result.format(format))
            count = replace(Count.filling(format), base=count.base)
        if x is left:
            return counted(derive(op, [x, constant(trace, 0, format)], format), count)
        return counted(Stream(trace, fixed.quotient(trace, value, x.node, format)), count)
    factor = value if op == "mul" else 1 / value
    bounds = count or Count.filling(format)
    if count:
        count = counts.spanning([count.low * factor, count.high * factor], [count])
        format = fixed.checked_width(trace, count.format(format))
    elif not fixed.holds(format, value) and not fixed.ever_fits(factor, format):
        raise trace.error(
            f"With the number {number}, the result does not fit {format} unless it is zero. "
            "Cast to a format that holds it."
        )
    index = fixed.scaled(trace, x.node, (bounds.low, bounds.high), factor, format)
    return counted(Stream(trace, index), count)


def _compare(op: str, *operands: Any) -> "Stream":
    first = _first_stream(operands)
    trace, format = first.trace, first.format
    streams = [x for x in operands if isinstance(x, Stream)]
    if len(streams) == 2 and all(isinstance(x.format, Fix) for x in streams):
        if any(x.known_range for x in streams):
            return derive(op, streams, BOOL)
    elif isinstance(format, Fix) and is_whole(format) and any(map(_is_finite, operands)):
        # With whole numbers, x < 2.4 is not x < 2.
        value = Fraction(next(exact_number(trace, x) for x in operands if x is not first))
        if value % 1 or first.known_range:
            held = fixed.exact_constant(trace, fixed.between_multiples(value, Fraction(1)), format)
            return derive(op, [x if x is first else Stream(trace, held) for x in operands], BOOL)
    left, right = alike(*operands)
    if op == "eq" and isinstance(left.format, Raw):
        left, right = (x.cast(as_fix(x.format)) for x in (left, right))
    return derive(op, [_numeric(left), right], BOOL)


def _logic(op: str, *operands: Any) -> "Stream":
    """Applies a bitwise operator. A bit is not widened to a word, as that is seldom meant."""
    streams = [x for x in operands if isinstance(x, Stream)]
    if len({x.known_range.base if x.known_range else x.format for x in streams}) > 1:
        _same_format(streams)
    streams = alike(*operands)
    format = _bits(streams[0]).format
    if not all(x.known_range for x in streams):
        return derive(op, streams, format)
    count = replace(Count.filling(as_fix(format)), base=streams[0].value_range.base)
    if op == "and" and (masks := [x.value_range.high for x in streams if x.value_range.low >= 0]):
        count = replace(count, low=0, high=min(masks))
        format = count.format(replace(as_fix(format), signed=False))
    return counted(derive(op, streams, format), count)


def _bits(stream: "Stream") -> "Stream":
    if isinstance(stream.format, Float):
        raise stream.trace.error(
            f"Bit operations do not apply to {stream.format}. "
            f"To work on its bits, cast it to dfeRawBits({stream.format.width}) first. "
            "To combine comparisons, put each in brackets: (a < x) & (x < b)."
        )
    return stream


def _numeric(stream: "Stream") -> "Stream":
    if isinstance(stream.format, Raw):
        raise stream.trace.error(
            f"{stream.format} is not a number. Cast it to a number format of the same width first."
        )
    return stream


@suggests_keywords
class Stream(NotANumber):
    """A sequence of values, with one token on every tick. Operators make further streams.

    Its attributes `trace`, `node`, `known_range` and `value_range` are for the language itself.
    """

    def __init__(self, trace: Trace, index: int, count: Count | None = None) -> None:
        self.trace = trace
        self.node = index
        # None where the format is the user's choice, and so is kept even if a result wraps in it.
        self.known_range = count or (counts.BIT if self.format == BOOL else None)

    @property
    def value_range(self) -> Count:
        """The range of a count, or else that of the whole format."""
        return self.known_range or Count.filling(as_fix(self.format))

    @property
    def format(self) -> Format:
        return self.trace.builder[self.node].format

    def named(self, name: str) -> "Stream":
        """Names this stream in errors, drawings and generated code."""
        self.trace.builder.give_name(self.node, str(name))
        return self

    def cast(
        self, format: Format, *, rounding: str | None = None, overflow: str | None = None
    ) -> "Stream":
        """The same number in another format; to or from raw bits, the same bits."""
        format = checked_format(self.trace, format)
        modes = checked_modes(self.trace, rounding=rounding, overflow=overflow)
        if format == self.format:
            return Stream(self.trace, self.node) if self.known_range else self
        if isinstance(format, Raw) or isinstance(self.format, Raw):
            if format.width != self.format.width:
                raise self.trace.error(
                    f"{self.format} has {self.format.width} bits and {format} has {format.width}. "
                    "Raw bits cast only to the same width: slice or concatenate first."
                )
            return derive("slice", [self], format, low=0)
        if isinstance(format, Fix) and isinstance(self.format, Fix):
            return Stream(self.trace, fixed.cast(self.trace, self.node, format, modes))
        if rounding == "floor" or overflow == ("wrap" if isinstance(format, Fix) else "saturate"):
            raise self.trace.error(
                "rounding and overflow can be chosen only between fixed-point formats. "
                "To round a float down, use dfc.floor first."
            )
        return derive("cast", [self], format)

    def offset(
        self, by: "int | SymbolicTicks | Stream", *, bounds: tuple[int, int] | None = None
    ) -> "Stream":
        """The token `by` ticks ahead, or back if negative. A stream `by` keeps to `bounds`."""
        count = self.known_range and counts.either([self.known_range, Count(0, 0, BOOL)])
        if not isinstance(by, Stream):
            ticks = ticks_of(self.trace, by)
            if ticks == Affine():
                return self
            return counted(derive("offset", [self], self.format, by=ticks), count)
        if not isinstance(bounds, tuple | list) or len(bounds) != 2:
            raise self.trace.error(
                "An offset that is a stream needs bounds, which size its buffer: "
                "x.offset(n, bounds=(-8, 0))."
            )
        low = checked_count(self.trace, bounds[0], "The lower bound", -MAX_DEPTH)
        high = checked_count(self.trace, bounds[1], "The upper bound", low)
        by = whole(by, "An offset")
        if low < 0 and not as_fix(by.format).signed:
            raise self.trace.error(
                f"This offset is {by.format}, so it is never negative: its minus sign wraps round. "
                f"To look back, cast it first, as in -n.cast(dfeInt({by.format.width + 1}))."
            )
        return counted(derive("offset_by", [self, by], self.format, low=low, high=high), count)

    __add__ = __radd__ = _binary(arithmetic, "add")
    __mul__ = __rmul__ = _binary(arithmetic, "mul")
    __sub__ = _binary(arithmetic, "sub")
    __rsub__ = _binary(arithmetic, "sub", swapped=True)
    __truediv__ = _binary(arithmetic, "div")
    __rtruediv__ = _binary(arithmetic, "div", swapped=True)
    __rpow__ = _binary(arithmetic, "pow", swapped=True)
    __and__ = __rand__ = _binary(_logic, "and")
    __or__ = __ror__ = _binary(_logic, "or")
    __xor__ = __rxor__ = _binary(_logic, "xor")
    __lt__ = _binary(_compare, "lt")
    __gt__ = _binary(_compare, "lt", swapped=True)
    __le__ = _binary(_compare, "le")
    __ge__ = _binary(_compare, "le", swapped=True)

    def __eq__(self, other: Any) -> "Stream":  # type: ignore[override]
        return _binary(_compare, "eq")(self, other)

    def __ne__(self, other: Any) -> "Stream":  # type: ignore[override]
        return NotImplemented if isinstance(other, tuple) else ~(self == other)

    def __neg__(self) -> "Stream":
        return arithmetic("neg", self)

    def __pos__(self) -> "Stream":
        return self

    def __abs__(self) -> "Stream":
        return arithmetic("abs", self)

    def __invert__(self) -> "Stream":
        return _logic("not", self)

    def __pow__(self, exponent: Any) -> "Stream":
        """A small whole power is a product; any other is `pow`."""
        if not isinstance(exponent, numbers.Real) or exponent not in UNROLLED_POWERS:
            return _binary(arithmetic, "pow")(self, exponent)
        product = self
        for bit in bin(int(float(exponent)))[3:]:
            product = product * product * self if bit == "1" else product * product
        return product

    def __lshift__(self, places: "int | Stream") -> "Stream":
        return self._shifted("shl", places)

    def __rshift__(self, places: "int | Stream") -> "Stream":
        return self._shifted("shr", places)

    def _shifted(self, op: str, places: "int | Stream") -> "Stream":
        format, count = _bits(self).format, self.known_range
        if isinstance(places, Stream):
            places = unsigned(places, "A shift", format.width)
            amounts = places.value_range
        else:
            most = MAX_WIDTH if count else format.width
            places = checked_count(self.trace, places, "A shift", 0, most)
            amounts = Count(places, places, BOOL)
        if count:
            count = counts.outcome(op, [count, amounts])
            format = fixed.checked_width(self.trace, count.format(format))
        if isinstance(places, Stream):
            return counted(derive(op, [self, places], format), count)
        return counted(
            derive("slice", [self], format, low=-places if op == "shl" else places), count
        )

    def __getitem__(self, bits: int | slice) -> "Stream":
        """One bit as a boolean, or several as raw bits. Bit 0 is the lowest."""
        width = self.format.width
        if not isinstance(bits, slice):
            bit = checked_count(self.trace, bits, "A bit's index", -width, width - 1)
            return derive("slice", [self], BOOL, low=bit % width)
        chosen = range(width)[bits]
        if not chosen or chosen.step != 1 or (bits.stop or 0) > width:
            raise self.trace.error(f"Give the bits as [low:high], within 0:{width}.")
        return derive("slice", [self], Raw(len(chosen)), low=chosen.start)

    def __repr__(self) -> str:
        name = self.trace.builder[self.node].name
        return f"<Stream {name}: {self.format}>" if name else f"<Stream {self.format}>"


def derive(op: str, operands: Any, format: Format, **attrs: Any) -> Stream:
    """A new node on streams of one kernel."""
    trace = operands[0].trace
    return Stream(trace, trace.add(op, _indices(trace, operands), format, **attrs))


def _indices(trace: Trace, streams: Iterable[Stream]) -> list[int]:
    return [as_stream(trace, stream).node for stream in streams]


def constant(trace: Trace, value: Any, format: Format) -> Stream:
    """A stream whose every token is a Python number, in a format."""
    pattern = pattern_of(trace, value, format)
    warn_of_fractions(trace, [value], format)
    return Stream(trace, trace.add("const", [], format, value=pattern))


def warn_of_fractions(trace: Trace, values: Iterable[Any], format: Format) -> None:
    """Warns of a fraction that an integer format rounds away, as in `x + 1.5`."""
    for value in values if is_whole(format) else ():
        if value % 1:
            held = decode_number(pattern_of(trace, value, format, may_vanish=True), format)
            trace.warn(
                f"The number {value} becomes {held} in {format}. To keep its fraction, work in a "
                "float or a dfeFix; or write a whole number."
            )
            return


def exact_number(trace: Trace, value: Any) -> Number:
    """A Python or NumPy number as an int, a float or a Fraction. Anything else is an error."""
    if isinstance(value, SymbolicTicks):
        raise trace.error("An offset is not a stream. Read its value with .stream(format).")
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if not isinstance(value, numbers.Real):
        raise trace.error(f"Expected a stream or a number, not {value!r}.")
    return value if isinstance(value, Fraction) else float(value)


def pattern_of(trace: Trace, value: Any, format: Format, *, may_vanish: bool = False) -> int:
    """A Python number in a format, which must neither overflow nor vanish there."""
    number = exact_number(trace, value)
    try:
        pattern = encode_number(rounded_in(number, format), format)
    except FormatError as error:
        raise FormatError(f"{error} Cast to a wider format.\n  at {trace.here()}") from None
    held = decode_number(pattern, format)
    vanishes = held == 0 and number != 0 and not may_vanish
    if vanishes or (abs(held) == math.inf and abs(number) != math.inf):
        fault = "rounds to zero in" if held == 0 else "overflows"
        raise trace.error(f"The number {value} {fault} {format}. Cast to a format that holds it.")
    return pattern


def as_stream(trace: Trace, value: Any, format: Format | None = None, what: str = "This") -> Stream:
    """A stream of this kernel, in `format` if one is given; a number then becomes a constant."""
    if not isinstance(value, Stream):
        if format is None:
            raise trace.error(
                f"{what} must be a stream, not {value!r}. "
                "Give a number a format with k.constant(value, format)."
            )
        return constant(trace, value, format)
    if value.trace is not trace:
        raise trace.error(
            "This stream belongs to another kernel. Join kernels with a dfc.Manager instead."
        )
    if format is not None and value.format != format:
        remedy = "Compare it, as in x != 0" if format == BOOL else f"Write .cast({format})"
        raise trace.error(f"{what} must be {format}, but is {value.format}. {remedy}.")
    return value


def alike(*operands: Any) -> list[Stream]:
    """The operands as streams of one format. At least one must be a stream already."""
    first = _first_stream(operands)
    if known := _as_counts(operands):
        format = counts.either([x.value_range for x in known]).format(first.format)
        return [counted(x.cast(format), x.known_range) for x in known]
    chosen = next(x for x in operands if isinstance(x, Stream) and not x.known_range).format
    converted = [fitted(x, chosen) for x in operands]
    _same_format([x for x in converted if isinstance(x, Stream)])
    return [as_stream(first.trace, operand, chosen) for operand in converted]


def _same_format(streams: Sequence[Stream]) -> None:
    first, *others = streams
    for other in others:
        if other.format != first.format:
            made = [f"\n  {x.format} from {x.trace.builder[x.node].origin}" for x in (first, other)]
            raise first.trace.error(
                f"The operands have different formats, {first.format} and {other.format}. "
                f"Casts are explicit: write .cast({first.format}) on the second, "
                f"or .cast({other.format}) on the first.{''.join(made)}"
            )


def _first_stream(operands: Sequence[Any]) -> Stream:
    return next(operand for operand in operands if isinstance(operand, Stream))


def _is_finite(operand: Any) -> bool:
    exact = isinstance(operand, numbers.Rational | np.bool_)
    return exact or (isinstance(operand, numbers.Real) and math.isfinite(operand))


def counted(stream: Stream, count: Count | None) -> Stream:
    """The same stream, as a count with those bounds if there are any."""
    return Stream(stream.trace, stream.node, count) if count else stream


def _as_counts(operands: Sequence[Any]) -> list[Stream]:
    """The operands as counts; or nothing, if one is in a format that the user chose."""
    if any(isinstance(x, Stream) and not x.known_range for x in operands):
        return []
    first = _first_stream(operands)

    def of_number(number: Any) -> Stream:
        nearest = round(exact_number(first.trace, number)) if _is_finite(number) else 0
        count = Count(nearest, nearest, first.value_range.base)
        return counted(constant(first.trace, number, count.format(first.format)), count)

    return [x if isinstance(x, Stream) else of_number(x) for x in operands]


def fitted(value: Any, format: Format) -> Any:
    """Casts a count to `format`, if that holds its range or is the format of its counters.

    Any other value is given back unchanged.
    """
    count = value.known_range if isinstance(value, Stream) else None
    return value.cast(format) if count and (count.fits(format) or format == count.base) else value


def whole(stream: Stream, what: str, *, signed: bool = True) -> Stream:
    """Checks that a stream is of whole numbers, and unsigned unless `signed`."""
    fix = as_fix(stream.format)
    if not is_whole(stream.format) or (fix.signed and not signed):
        wanted = "dfeInt or dfeUInt" if signed else "dfeUInt"
        raise stream.trace.error(f"{what} must be a {wanted}, not {stream.format}. Cast it.")
    return counted(stream.cast(fix), stream.known_range)


def unsigned(stream: Stream, what: str, end: int) -> Stream:
    """A stream as an address or an index. A negative count is taken as past the `end`."""
    if stream.known_range and as_fix(stream.format).signed:
        stream = stream.cast(Fix(max(stream.format.width, end.bit_length() + 1), 0))
        return derive("slice", [stream], Fix(stream.format.width, 0, signed=False), low=0)
    return whole(stream, what, signed=False)
