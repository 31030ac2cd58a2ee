"""A run's time points. Step n is at n * dt, counted from the start of the first run."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfc.util.checks import decimal, not_negative, positive
from dfc.util.errors import DfcError

MAX_STEPS = 10**13
FINEST_SAMPLE = 0.1  # ms, when the user does not say
AUTO_VALUES = 1 << 24  # the most that such a recording holds


def in_steps(time: float, dt: float) -> Fraction:
    """A time in steps, exactly. One that only float rounding keeps from a step is on it."""
    steps = decimal(time) / decimal(dt)
    return Fraction(round(steps)) if abs(steps - round(steps)) <= steps / 10**12 else steps


def whole_steps(time: float, dt: float, what: str) -> int:
    """A time in steps. One that falls between two is an error."""
    steps = in_steps(time, dt)
    if steps > MAX_STEPS:
        raise DfcError(f"{what} = {time:g} ms is more than {MAX_STEPS:.0e} steps of {dt:g} ms.")
    if steps.denominator != 1:
        nearest = times(max(round(steps), 1), dt)
        raise DfcError(
            f"{what} = {time:.12g} ms is not a multiple of dt = {dt:.12g} ms. "
            f"The nearest is {nearest:.15g}."
        )
    return int(steps)


def times(steps: ArrayLike, dt: float) -> NDArray[np.float64]:
    """The floats nearest to the decimal times: step 3 of 0.1 ms is at 0.3."""
    exact = decimal(dt)
    return np.asarray(steps, np.float64) * float(exact.numerator) / float(exact.denominator)


@dataclass(frozen=True)
class Timeline:
    """The steps of one run, and those before which it takes a sample."""

    first: int
    last: int
    regular: range  # evenly spaced samples
    closing: bool  # whether one more follows them, at `last`
    recorded_from: int = 0  # the first step that is measured, whatever the samples

    @property
    def count(self) -> int:
        return len(self.regular) + self.closing

    def sampled(self) -> NDArray[np.int64]:
        """The step of every sample."""
        regular = np.arange(self.regular.start, self.regular.stop, self.regular.step)
        return np.append(regular, self.last) if self.closing else regular


def timeline(
    dt: float, *, start: float, duration: Any, sample: Any, record_from: Any, width: int
) -> Timeline:
    """The timeline for a run's options on time, which it checks. A sample holds `width` values."""
    first = whole_steps(start, dt, "The time to resume from")
    last = first + whole_steps(not_negative(duration, "duration"), dt, "duration")
    begin = max(first, math.ceil(in_steps(not_negative(record_from, "record_from"), dt)))
    if sample is None:
        return Timeline(first, last, range(0), False, begin)
    if begin > last:
        raise DfcError(
            f"record_from = {record_from:g} ms is after the run's end, at {times(last, dt):g} ms."
        )
    if isinstance(sample, str) and sample == "auto":
        stride = _auto_stride(dt, last - begin, width)
    else:
        stride = whole_steps(positive(sample, "sample"), dt, "sample")
    regular = range(begin + (first - begin) % stride, last + 1, stride)
    return Timeline(first, last, regular, last not in regular, begin)


def _auto_stride(dt: float, steps: int, width: int) -> int:
    """The first of 0.1, 0.2, 0.5, 1, 2 ... ms that keeps the recording small."""
    rung = 0
    while True:
        interval = FINEST_SAMPLE * (1, 2, 5)[rung % 3] * 10 ** (rung // 3)
        stride = max(math.floor(in_steps(interval, dt)), 1)
        if steps // stride * width <= AUTO_VALUES:
            return stride
        rung += 1


def within(samples: range, begin: int, end: int) -> range:
    """The samples from step `begin` until before `end`, counted from `begin`."""
    start = max(samples.start, begin + (samples.start - begin) % samples.step)
    inside = range(start - begin, min(samples.stop, end) - begin, samples.step)
    return inside if inside else range(0)
