"""The three forms in which an array of values is held while it is worked on."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.ir.formats import Float, Format
from dfc.ir.values import Patterns, as_fix, pattern_dtype, to_ints

Array = NDArray[Any]


class View(Enum):
    """A form in which values are held."""

    PATTERNS = "patterns"
    INTEGERS = "integers"  # signed where the format is; of `integer_dtype`
    DOUBLES = "doubles"  # floats as arithmetic sees them: no subnormals, and only one NaN


@dataclass(frozen=True)
class ArrayOperation:
    """An operation prepared for its formats. `compute` never changes its operands."""

    compute: Callable[..., Any]
    takes: tuple[View, ...]
    gives: View


def integer_dtype(format: Format) -> type:
    """The dtype that holds a format's values as integers: int64 if it can, else Python's."""
    return np.int64 if as_fix(format).max_int < 1 << 63 else object


def fits_double(format: Format) -> bool:
    """Whether the format is a float whose every value float64 holds."""
    return isinstance(format, Float) and format.exponent <= 11 and format.mantissa <= 53


def from_patterns(view: View, format: Format) -> Callable[[Patterns], Array]:
    """The function that turns a format's patterns into a view."""
    if view == View.DOUBLES:
        assert isinstance(format, Float)
        return _to_doubles(format)
    if integer_dtype(format) is object:
        return lambda patterns: to_ints(patterns, format).astype(object)
    spare = 64 - format.width
    if as_fix(format).signed:
        return lambda patterns: patterns.view(np.int64) << spare >> spare
    return lambda patterns: patterns.view(np.int64)


def to_patterns(view: View, format: Format) -> Callable[[Array], Patterns]:
    """The function that turns a view into a format's patterns."""
    if view == View.DOUBLES:
        assert isinstance(format, Float)
        return _from_doubles(format)
    mask = (1 << format.width) - 1
    if integer_dtype(format) is object:
        return lambda integers: (integers & mask).astype(pattern_dtype(format), copy=False)
    if as_fix(format).signed:
        return lambda integers: integers.view(np.uint64) & mask
    return lambda integers: integers.view(np.uint64)


def _to_doubles(format: Float) -> Callable[[Patterns], Array]:
    sign_bit, infinity = format.width - 1, format.infinity
    least, spare = 1 << (format.mantissa - 1), 53 - format.mantissa
    rebias = (1023 - format.bias) << 52

    def convert(patterns: Patterns) -> Array:
        size = patterns & ((1 << sign_bit) - 1)
        doubles = ((size << spare) + rebias).view(np.float64)
        doubles[size < least] = 0
        doubles[size == infinity] = np.inf
        doubles[size > infinity] = np.nan
        return (doubles.view(np.uint64) | patterns >> sign_bit << 63).view(np.float64)

    return convert


def _from_doubles(format: Float) -> Callable[[Array], Patterns]:
    sign_bit, infinity, nan = format.width - 1, format.infinity, format.nan
    spare, rebias = 53 - format.mantissa, (1023 - format.bias) << 52

    def convert(doubles: Array) -> Patterns:
        size = (np.abs(doubles).view(np.int64) - rebias) >> spare
        patterns = np.minimum(np.maximum(size, 0), infinity).view(np.uint64)
        patterns |= doubles.view(np.uint64) >> 63 << sign_bit
        patterns[np.isnan(doubles)] = nan
        return patterns

    return convert
