"""Fixed-point operations that need several nodes to give the correctly rounded result.

A constant factor, divisor or dividend is not rounded to the stream's format: only the result is.
And a result that leaves its format only by being rounded up stays at the largest value.
Streams are node indices here.
"""

import math
from collections.abc import Mapping
from fractions import Fraction

from dfc.ir import BOOL, Fix
from dfc.ir.formats import MAX_WIDTH, integer_format
from dfc.ir.values import as_fix, encode_number
from dfc.lang.stream.trace import Trace

Modes = Mapping[str, str]  # `rounding` and `overflow`, less the defaults
Bounds = tuple[int, int]  # of a stream, in units of its last place

HALF = Fraction(1, 2)


def as_written(number: int | float | Fraction) -> Fraction:
    """The simplest reading of a finite float, so that 0.3 is 3/10 and 1 / 3 is a third."""
    exact = Fraction(number)
    if not isinstance(number, float):
        return exact
    ratio = exact.limit_denominator(1 << 16)
    if float(ratio) == number and abs(ratio.numerator) < 1 << 16:
        return ratio
    return min(Fraction(repr(number)), exact, key=lambda reading: reading.denominator)


def checked_width(trace: Trace, format: Fix) -> Fix:
    """The format, or an error at the user's line if it is too wide."""
    if format.width > MAX_WIDTH:
        raise trace.error(
            f"The exact result needs over {MAX_WIDTH:,} bits, the most that a format has. "
            "Cast the operands to narrower formats first."
        )
    return format


def exact_constant(trace: Trace, value: Fraction, usual: Fix) -> int:
    """Adds a dyadic constant: in the usual format if that holds it, else in the narrowest."""
    format = usual
    if not holds(usual, value):
        fraction = value.denominator.bit_length() - 1
        whole = integer_format(value.numerator, value.numerator)
        format = checked_width(trace, Fix(whole.width - fraction, fraction, whole.signed))
    return trace.add("const", [], format, value=encode_number(value, format))


def holds(format: Fix, value: Fraction) -> bool:
    """Whether a format holds a value exactly."""
    units = value / format.ulp
    return units.denominator == 1 and format.min_int <= units <= format.max_int


def ever_fits(factor: Fraction, format: Fix) -> bool:
    """Whether some value of the format, other than zero, is still in range times `factor`."""
    least = (1, -1) if format.signed else (1,)
    return any(format.min_int <= n * factor < format.max_int + 1 for n in least)


def between_multiples(value: Fraction, unit: Fraction) -> Fraction:
    """A number of few bits that is on the same side of every multiple of `unit` as `value`."""
    return value if value % unit == 0 else (value // unit + HALF) * unit


def cast(trace: Trace, x: int, format: Fix, modes: Modes) -> int:
    """Adds a cast between fixed-point formats."""
    source = _format(trace, x)
    low, high = (end * source.ulp / format.ulp for end in (source.min_int, source.max_int))
    if modes or source.fraction <= format.fraction or high < format.max_int + HALF:
        return trace.add("cast", [x], format, **modes)
    if format.min_int <= low and high < format.max_int + 1:  # nothing else can overflow
        return trace.add("cast", [x], format, overflow="saturate")
    coarse = Fix(source.integer, format.fraction, source.signed)
    floor = trace.add("cast", [x], coarse, rounding="floor")
    return _largest_where(trace, floor, format.max_int * format.ulp, trace.add("cast", [x], format))


def product(trace: Trace, operands: list[int], format: Fix, modes: Modes) -> int:
    """Adds the product of two streams of that format.

    A quotient needs no such care, since it never falls just short of overflowing.
    """
    if modes or format.fraction <= 0 or format.integer <= format.signed:
        return trace.add("mul", operands, format, **modes)
    wide = checked_width(trace, Fix(2 * format.integer, format.fraction + 1, format.signed))
    return cast(trace, trace.add("mul", operands, wide, rounding="floor"), format, modes)


def scaled(trace: Trace, x: int, bounds: Bounds, factor: Fraction, format: Fix) -> int:
    """Adds x * factor, correctly rounded, in a format with x's fraction bits."""
    source, modes = _format(trace, x), trace.modes
    multiplier, bias = factor, Fraction(0)
    if not holds(source, factor):
        multiplier, bias = _multiplier(factor, bounds, 0 if "rounding" in modes else HALF)
    operands = [x, exact_constant(trace, multiplier, source)]
    if bias:
        by = _format(trace, operands[1])
        exact = Fix(source.integer + by.integer + 1, source.fraction + by.fraction)
        operands = [trace.add("mul", operands, checked_width(trace, exact))]
        operands.append(exact_constant(trace, bias * source.ulp, exact))
    result = trace.add("add" if bias else "mul", operands, format, **modes)
    if modes or not factor:
        return result
    # At most one x has a product in the last half unit below the top of the format.
    top = format.max_int + 1
    last = (math.ceil(top / abs(factor)) - 1) * (1 if factor > 0 else -1)
    if bounds[0] <= last <= bounds[1] and last * factor >= top - HALF:
        return _largest_where(trace, x, last * source.ulp, result)
    return result


def quotient(trace: Trace, dividend: Fraction, x: int, format: Fix) -> int:
    """Adds dividend / x, correctly rounded."""
    source, modes = _format(trace, x), trace.modes
    enough = between_multiples(dividend, source.ulp * format.ulp / 2)
    result = trace.add("div", [exact_constant(trace, enough, source), x], format, **modes)
    if modes or not dividend:
        return result
    top = (format.max_int + 1) * format.ulp
    first = (abs(dividend) // (top * source.ulp) + 1) * source.ulp * (1 if dividend > 0 else -1)
    if holds(source, first) and dividend / first >= top - format.ulp / 2:
        return _largest_where(trace, x, first, result)
    return result


def _multiplier(factor: Fraction, bounds: Bounds, half: Fraction | int) -> tuple[Fraction, ...]:
    """The m and b of fewest bits for which floor(n m + b + half) = floor(n factor + half).

    That holds for every whole n within the bounds.
    """
    gap = Fraction(1, factor.denominator)  # between the values that n factor can have
    room = half % gap  # the least by which n factor + half exceeds a whole number
    order = 2 * max(-bounds[0], bounds[1], 1)
    unit = Fraction(1)
    while True:
        for m in (math.ceil(factor / unit) * unit, math.floor(factor / unit) * unit):
            errors = [n * (m - factor) for n in bounds]
            bias = max(math.ceil((-room - min(errors)) / unit), 0) * unit
            if max(errors) + bias < gap - room:
                return m, bias
            # A result changes only where the factor passes a fraction with a denominator up to 2 n.
            if factor.denominator > order:
                middle = (m + factor) / 2
                if abs(middle.limit_denominator(order) - middle) > abs(m - middle):
                    return m, Fraction(0)
        unit /= 2


def _largest_where(trace: Trace, x: int, value: Fraction, result: int) -> int:
    """The largest value of the result's format where x has that value, and elsewhere the result."""
    format = _format(trace, result)
    there = trace.add("eq", [x, exact_constant(trace, value, _format(trace, x))], BOOL)
    largest = trace.add("const", [], format, value=format.max_int)
    return trace.add("select", [there, largest, result], format)


def _format(trace: Trace, x: int) -> Fix:
    return as_fix(trace.builder[x].format)
