"""Piecewise polynomial approximation, with uniform or logarithmic segmentation.

A table cuts its axis into segments of one width, a power of two, so the top bits of the argument
number the segment and the rest are the polynomial's variable t, from −½ to ½. A segment with a
break in it has an entry for each side, and each break that the argument has reached adds one to the
address. So a jump is exact, and both sides share one multiplier.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dfc.wordlength import constants
from dfc.wordlength.curves import UnaryFunction, abscissae
from dfc.wordlength.spans import Array, Span, exponent

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_SLIVER = 2.0**-20  # of a segment: an entry this narrow is a constant


@dataclass(frozen=True)
class TableAxis:
    """The argument of some tables, as a *position* on which the segments are evenly spaced.

    That is the argument itself or, if there is a `shift`, the bits of argument + shift as a float:
    its exponent plus its fraction. Each octave then has the same number of segments.
    """

    span: Span
    breaks: tuple[float, ...] = ()  # where a function jumps or has a corner
    shift: float | None = None

    def position(self, x: Array) -> Array:
        if self.shift is None:
            return x
        mantissa, power = np.frexp(x + self.shift)
        return power + 2 * mantissa - 2

    def argument(self, position: Array) -> Array:
        if self.shift is None:
            return position
        octave = np.floor(position)
        return np.exp2(octave) * (1 + position - octave) - self.shift

    def stretch(self, x: Array) -> Array:
        """How far the argument moves for each unit of position."""
        return np.ones_like(x) if self.shift is None else np.exp2(np.floor(self.position(x)))

    @cached_property
    def ends(self) -> Span:
        return Span(*self.position(np.array(self.span)).tolist())

    def level(self, bits: int) -> int:
        """The fraction bits of the position that give at most 2**bits segments."""
        level = bits - exponent(self.ends.length * (1 - 1e-12))
        return level if self.shift is None else max(level, 0)

    def segments(self, level: int) -> range:
        return range(math.floor(self.ends.low * 2.0**level), math.ceil(self.ends.high * 2.0**level))

    def entries(self, level: int) -> tuple[Array, Array, Array]:
        """For each entry, the number of its segment and the t at which it starts and stops."""
        segments = self.segments(level)
        inner = np.arange(segments.start + 1, segments.stop, dtype=np.float64)
        breaks = self.position(np.array(self.breaks, np.float64)) * 2.0**level
        edges = np.sort(np.concatenate([inner, breaks, np.array(self.ends) * 2.0**level]))
        numbers = np.floor(edges[:-1])
        return numbers, edges[:-1] - numbers - 0.5, edges[1:] - numbers - 0.5


@dataclass(frozen=True)
class Fit:
    """The polynomials of one degree on segments of width 2**-level."""

    axis: TableAxis
    level: int
    coefficients: Array  # (entries, degree + 1), the constant first
    errors: Array  # each entry's root mean square error

    @property
    def degree(self) -> int:
        return int(self.coefficients.shape[1]) - 1

    def error_at(self, x: Array) -> Array:
        """The typical error near each x. That at x itself may be small by chance."""
        segment = np.floor(self.axis.position(x) * 2.0**self.level).astype(np.int64)
        reached = np.searchsorted(self.axis.breaks, x, side="right")
        return self.errors.take(
            segment - self.axis.segments(self.level).start + reached, mode="clip"
        )


@dataclass(frozen=True, eq=False)
class FunctionTable:
    """A function to tabulate. It can be fitted with any degree and any width of segment."""

    curve: UnaryFunction
    axis: TableAxis
    seen: Span  # of the argument, on the runs that count
    _fits: dict[tuple[int, int], Fit] = field(default_factory=dict, init=False)

    def fit(self, degree: int, level: int) -> Fit:
        """The least-squares fit. Its error averages zero in each entry, so it does not add up."""
        if (degree, level) not in self._fits:
            self._fits[degree, level] = self._fitted(degree, level)
        return self._fits[degree, level]

    def values(self, x: Array) -> Array:
        # A function can be undefined only where a choice elsewhere leaves it unused.
        return np.nan_to_num(self.curve(x), posinf=0, neginf=0)

    def slopes(self, x: Array) -> Array:
        """The derivative, from whichever side has no jump."""
        delta = self.axis.stretch(x) * self.axis.ends.length * 2.0**-24
        before, here, after = (self.values(x + side * delta) for side in (-1, 0, 1))
        left, right = here - before, after - here
        return np.where(np.abs(left) < np.abs(right), left, right) / delta

    @cached_property
    def steepest(self) -> float:
        """The greatest slope by position where the argument was seen, over the greatest value."""
        x, y = self.checkpoints
        return float(np.abs(self.slopes(x) * self.axis.stretch(x)).max() / (np.abs(y).max() or 1))

    @cached_property
    def checkpoints(self) -> tuple[Array, Array]:
        """Abscissae where the argument was seen, and the function's values there."""
        low, high = self.axis.span
        x = np.clip(
            abscissae(self.seen, constants.CHECKED_ABSCISSAE), low, math.nextafter(high, low)
        )
        return x, self.values(x)

    def error(self, degree: int, level: int) -> float:
        """The greatest error where the argument was seen, over the greatest value there."""
        x, y = self.checkpoints
        return float(self.fit(degree, level).error_at(x).max() / (np.abs(y).max() or 1))

    def _fitted(self, degree: int, level: int) -> Fit:
        numbers, start, stop = self.axis.entries(level)
        middle, half = (start + stop) / 2, (stop - start) / 2
        t = middle[:, None] + half[:, None] * _NODES
        y = self.values(self.axis.argument((numbers[:, None] + 0.5 + t) * 2.0**-level))
        centred, sliver = y @ _projection(degree), half < _SLIVER
        centred[sliver] = 0
        first = self.axis.argument((numbers + 0.5 + start) * 2.0**-level)
        centred[sliver, 0] = self.values(first)[sliver]
        # From powers of (t - middle) / half to powers of t, by Horner's rule.
        coefficients = centred / np.maximum(half, _SLIVER)[:, None] ** np.arange(degree + 1)
        for done in range(degree):
            for power in range(degree - 1, done - 1, -1):
                coefficients[:, power] -= middle * coefficients[:, power + 1]
        residuals = np.polynomial.polynomial.polyval(t.T, coefficients.T, tensor=False).T - y
        errors = np.sqrt(residuals**2 @ _WEIGHTS / 2) * ~sliver
        return Fit(self.axis, level, coefficients, errors)


def _projection(degree: int) -> Array:
    """The matrix from values at the Gauss-Legendre nodes to least-squares coefficients."""
    roots = np.sqrt(_WEIGHTS)
    return (
        np.linalg.pinv(np.vander(_NODES, degree + 1, increasing=True) * roots[:, None]) * roots
    ).T


def choose_axis(
    curves: list[UnaryFunction], span: Span, breaks: list[float], seen: Span
) -> TableAxis:
    """Uniform segmentation, unless logarithmic segmentation serves the functions far better."""
    uniform = TableAxis(span, tuple(breaks))
    if span.low < 0 or span.high < constants.LOGARITHMIC_RATIO * seen.low:
        return uniform
    least = max(seen.low / 2, span.high * 2.0**-constants.MOST_OCTAVES)
    shift = 0.0 if span.low > 0 else 2.0 ** (exponent(least) - 1)
    logarithmic = TableAxis(span, tuple(breaks), shift)

    def relative_error(axis: TableAxis) -> float:
        errors = []
        for table in (FunctionTable(curve, axis, seen) for curve in curves):
            x, y = table.checkpoints
            size = np.abs(y) + (np.abs(y).max() or 1) * constants.COMPARED_FLOOR
            errors.append(
                np.max(table.fit(1, axis.level(constants.COMPARED_ADDRESS_BITS)).error_at(x) / size)
            )
        return float(max(errors))

    error = relative_error(uniform)
    if (
        error > constants.UNIFORM_ERROR
        and relative_error(logarithmic) < error / constants.LOGARITHMIC_GAIN
    ):
        return logarithmic
    return uniform
