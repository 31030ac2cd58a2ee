"""Intervals of real numbers, and the array types that all stages share."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.wordlength import constants

Array = NDArray[np.float64]
Points = Mapping[str, Array]  # a column of values for each argument of a block, by label


def exponent(size: float) -> int:
    """The least n for which |size| < 2**n."""
    return math.frexp(size)[1]


class Span(NamedTuple):
    """The numbers from `low` up to, but not including, `high`."""

    low: float
    high: float

    @staticmethod
    def of(values: Array) -> "Span":
        """From the least to the greatest of the finite values."""
        finite = values[np.isfinite(values)]
        return Span(float(finite.min()), float(finite.max())) if finite.size else Span(0.0, 0.0)

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def magnitude(self) -> float:
        return max(abs(self.low), abs(self.high))

    def padded(self, below: float, above: float) -> "Span":
        """The span extended by those shares of its length, or of a least length if it is short."""
        length = max(self.length, self.magnitude * constants.LEAST_LENGTH) or 1.0
        return Span(self.low - below * length, self.high + above * length)

    def widened(self, times: int) -> "Span":
        """The span for a value that has overflowed so many times. Each end keeps its sign."""
        factor = constants.WIDENING**times
        low, high = (
            self.low * factor ** -np.sign(self.low),
            self.high * factor ** np.sign(self.high),
        )
        return Span(float(low), float(high))

    def mirrored(self) -> "Span":
        return Span(-self.high, -self.low)

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high))

    def rounded(self) -> "Span":
        """A slightly wider span whose ends have few bits. Neither end moves to zero or past it."""
        coarse = 2.0 ** (exponent(self.length or self.magnitude) - constants.RANGE_END_BITS - 1)
        down = min(coarse, 2.0 ** (exponent(self.low) - 1)) if self.low > 0 else coarse
        up = min(coarse, 2.0 ** (exponent(self.high) - 2)) if self.high < 0 else coarse
        return Span(math.floor(self.low / down) * down, (math.floor(self.high / up) + 1) * up)
