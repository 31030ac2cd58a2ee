"""Operations with a float operand or result: in float64 where that is safe, else by `exact`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dfc.ir.formats import Fix, Float, Format
from dfc.ir.values import pattern_dtype
from dfc.sim.golden import exact
from dfc.sim.golden.fixed import COMPARISONS
from dfc.sim.golden.views import (
    Array,
    ArrayOperation,
    View,
    fits_double,
    from_patterns,
    integer_dtype,
    to_patterns,
)

_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "sqrt": np.sqrt,
    "floor": np.floor,
}
_LEAST_DOUBLE = 2.0**-1022  # that is normal


def _each(function: Callable[..., Any], count: int, dtype: type) -> Callable[..., Array]:
    """A function of `count` Python numbers, as one of arrays."""
    ufunc = np.frompyfunc(function, count, 1)
    return lambda *arrays: ufunc(*arrays).astype(dtype, copy=False)


def arithmetic(op: str, count: int, format: Float) -> ArrayOperation:
    """An arithmetic operator on `count` floats, correctly rounded."""
    sign = 1 << (format.width - 1)
    if op in ("neg", "abs"):
        change = (lambda x: x ^ sign) if op == "neg" else (lambda x: x & (sign - 1))
        return ArrayOperation(change, (View.PATTERNS,), View.PATTERNS)
    if op not in exact.ARITHMETIC:
        raise ValueError(f"The golden model has no floating-point definition of {op}.")
    definition: Any = exact.ARITHMETIC[op]

    def one(*patterns: int) -> int:
        return exact.pack(definition(*[exact.unpack(p, format) for p in patterns]), format)

    slowly = _each(one, count, pattern_dtype(format))
    if not fits_double(format):
        return ArrayOperation(slowly, (View.PATTERNS,) * count, View.PATTERNS)
    return ArrayOperation(_in_doubles(op, format, slowly), (View.DOUBLES,) * count, View.DOUBLES)


def _in_doubles(op: str, format: Float, slowly: Callable[..., Array]) -> Callable[..., Array]:
    """Rounds the float64 result again, and redoes the few that double rounding could spoil."""
    ufunc, narrow = _UFUNCS[op], _narrowing(format)
    # Rounding twice is harmless while 2 * mantissa + 2 <= 53. Beyond, it is unless the first
    # rounding moves a value onto a tie of the second.
    false_ties = 25 < format.mantissa < 53 and op != "floor"
    # With eleven exponent bits, float64 has lost precision just below the least normal number.
    subnormals = format.exponent == 11
    if not (false_ties or subnormals):
        return lambda *operands: narrow(ufunc(*operands))
    encode, decode = to_patterns(View.DOUBLES, format), from_patterns(View.DOUBLES, format)

    def compute(*operands: Array) -> Array:
        result = ufunc(*operands)
        doubtful = _on_false_tie(op, format, operands, result) if false_ties else False
        if subnormals:
            size = np.abs(result)
            doubtful |= (size <= _LEAST_DOUBLE) & (size >= _LEAST_DOUBLE / 2)
        result = narrow(result)
        if np.count_nonzero(doubtful):
            again = [encode(x[doubtful]) for x in np.broadcast_arrays(*operands)]
            result[doubtful] = decode(slowly(*again))
        return result

    return compute


def _on_false_tie(op: str, format: Float, operands: tuple[Array, ...], result: Array) -> Array:
    half = 1 << (52 - format.mantissa)
    tie = result.view(np.int64) & (2 * half - 1) == half
    if op not in ("add", "sub"):
        return tie
    a, b = operands[0], operands[1] if op == "add" else -operands[1]
    return tie & ((result - a != b) | (result - b != a))  # true ties are common in sums


def _narrowing(format: Float) -> Callable[[Array], Array]:
    """Rounds float64 values to the format, in place."""
    spare = 53 - format.mantissa
    least = math.ldexp(1, 1 - format.bias)
    greatest = math.ldexp(2 - 2.0 ** (1 - format.mantissa), format.bias)

    def narrow(doubles: Array) -> Array:
        if spare:
            bits = doubles.view(np.int64)
            bits += (bits >> spare & 1) + ((1 << (spare - 1)) - 1)
            bits &= -1 << spare
        size = np.abs(doubles)
        np.multiply(doubles, 0.0, out=doubles, where=size < least)
        if format.exponent < 11:
            np.multiply(doubles, np.inf, out=doubles, where=size > greatest)
        return doubles

    return narrow


def comparison(op: str, format: Float) -> ArrayOperation:
    """A comparison of two floats, which is false for NaN."""
    compare = COMPARISONS[op]
    if fits_double(format):
        views = (View.DOUBLES, View.DOUBLES)
        return ArrayOperation(lambda a, b: compare(a, b).astype(np.int64), views, View.INTEGERS)
    ranked = _each(lambda a, b: compare(exact.rank(a, format), exact.rank(b, format)), 2, np.int64)
    return ArrayOperation(ranked, (View.PATTERNS, View.PATTERNS), View.INTEGERS)


def _within_double(format: Fix) -> bool:
    return format.width <= 53 and abs(format.fraction) < 900


def cast_to_float(source: Format, format: Float) -> ArrayOperation:
    """A cast from a float or from fixed point to the nearest float."""
    if isinstance(source, Float):
        if fits_double(source) and fits_double(format):
            narrow = _narrowing(format)
            return ArrayOperation(lambda x: narrow(x.copy()), (View.DOUBLES,), View.DOUBLES)
        cast = _each(
            lambda x: exact.pack(exact.unpack(x, source), format), 1, pattern_dtype(format)
        )
        return ArrayOperation(cast, (View.PATTERNS,), View.PATTERNS)
    assert isinstance(source, Fix)
    if _within_double(source) and fits_double(format):
        narrow, unit = _narrowing(format), float(source.ulp)
        return ArrayOperation(lambda x: narrow(x * unit), (View.INTEGERS,), View.DOUBLES)
    scale = -source.fraction
    cast = _each(
        lambda x: exact.pack(exact.from_integer(x, scale), format), 1, pattern_dtype(format)
    )
    return ArrayOperation(cast, (View.INTEGERS,), View.PATTERNS)


def cast_to_fix(source: Float, format: Fix) -> ArrayOperation:
    """A saturating cast from a float to fixed point, in which NaN gives zero."""
    low, high = format.min_int, format.max_int
    if fits_double(source) and _within_double(format):

        def quickly(x: Array) -> Array:
            nearest = np.minimum(np.maximum(np.rint(np.ldexp(x, format.fraction)), low), high)
            nearest[np.isnan(x)] = 0
            return nearest.astype(np.int64)

        return ArrayOperation(quickly, (View.DOUBLES,), View.INTEGERS)

    def one(pattern: int) -> int:
        return min(max(exact.to_integer(exact.unpack(pattern, source), format), low), high)

    return ArrayOperation(_each(one, 1, integer_dtype(format)), (View.PATTERNS,), View.INTEGERS)


def overflows(source: Float, to: Fix) -> ArrayOperation:
    """The test of whether a cast would leave the range of `to`."""
    if fits_double(source) and _within_double(to):

        def quickly(x: Array) -> Array:
            nearest = np.rint(np.ldexp(x, to.fraction))
            return (~((nearest >= to.min_int) & (nearest <= to.max_int))).astype(np.int64)

        return ArrayOperation(quickly, (View.DOUBLES,), View.INTEGERS)

    def one(pattern: int) -> bool:
        value = exact.unpack(pattern, source)
        return (
            value.kind == exact.NAN or not to.min_int <= exact.to_integer(value, to) <= to.max_int
        )

    return ArrayOperation(_each(one, 1, np.int64), (View.PATTERNS,), View.INTEGERS)
