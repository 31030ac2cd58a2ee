"""Interval arithmetic with outward rounding.

The ends of an interval are arrays, so that one operation covers many boxes. NaN means that the
value may be undefined. A truth value lies within [0, 1].
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

TINY = math.ulp(0)  # stands for any positive number that underflows, so that signs are kept
LARGEST = np.finfo(float).max
ROUNDING = 2.0**-50  # a relative error that covers NumPy's functions too


@dataclass(frozen=True)
class Interval:
    """The numbers from `low` to `high`. Use its operations under `np.errstate(all="ignore")`."""

    low: Any
    high: Any

    def __getitem__(self, key: Any) -> "Interval":
        return Interval(self.low[key], self.high[key])

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        nearest = np.maximum(np.maximum(self.low, -self.high), 0)
        return Interval(nearest, np.maximum(-self.low, self.high))

    def __add__(self, other: "Interval") -> "Interval":
        return rounded(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        ends = [_times(x, y) for x in (self.low, self.high) for y in (other.low, other.high)]
        return rounded(reduce(np.minimum, ends), reduce(np.maximum, ends))

    def __truediv__(self, other: "Interval") -> "Interval":
        ends = (never_zero(np.divide(1, end), np.sign(end)) for end in (other.high, other.low))
        return self * rounded(*ends).only_where(other.excludes_zero())

    def excludes_zero(self) -> Any:
        return (self.low > 0) | (self.high < 0)

    def only_where(self, defined: Any) -> "Interval":
        """This interval where the condition holds, and undefined elsewhere."""
        return choose(defined, self, UNDEFINED)


ANY = Interval(-math.inf, math.inf)
POSITIVE = Interval(TINY, math.inf)
UNDEFINED = Interval(math.nan, math.nan)


def point(value: Any) -> Interval:
    return Interval(value, value)


def rounded(low: Any, high: Any) -> Interval:
    """The interval between two computed ends, widened by their rounding error."""
    low, high = np.minimum(low, LARGEST), np.maximum(high, -LARGEST)
    return Interval(low - np.abs(low) * ROUNDING, high + np.abs(high) * ROUNDING)


def boxes(edges: Any) -> Interval:
    """The intervals between neighbouring edges."""
    return Interval(edges[:-1], edges[1:])


def choose(condition: Any, yes: Interval, no: Interval) -> Interval:
    """`np.where` for intervals."""
    return Interval(np.where(condition, yes.low, no.low), np.where(condition, yes.high, no.high))


def increasing(function: Callable[[Any], Any]) -> Callable[[Interval], Interval]:
    """The interval extension of a monotonically increasing function of arrays."""
    return lambda x: rounded(function(x.low), function(x.high))


def truth(always: Any, never: Any) -> Interval:
    """A truth value as an interval: 1 where `always`, 0 where `never`, and else 0 to 1."""
    return Interval(np.where(always, 1.0, 0.0), np.where(never, 0.0, 1.0))


def never_zero(value: Any, sign: Any) -> Any:
    """The value, with the least number of that sign wherever it has underflowed to zero."""
    return np.where(value == 0, sign * TINY, value)


def _times(x: Any, y: Any) -> Any:
    """An infinite bound is never reached, so zero times it is zero."""
    sign = np.sign(x) * np.sign(y)
    return np.where(sign == 0, 0, never_zero(x * y, sign))
