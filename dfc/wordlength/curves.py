"""Examines a function of one value numerically, for its jumps, corners, flat parts and poles."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from dfc.ir import Graph
from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength import constants
from dfc.wordlength.spans import Array, Span, exponent
from dfc.wordlength.univariate import Bases, Line

_UNEVEN = (math.sqrt(5) - 1) / 2  # keeps samples off round numbers, where the 0/0 points are


@dataclass(frozen=True)
class UnaryFunction:
    """A node of a graph, or its negation, as a function of its base."""

    graph: Graph
    base: int
    node: int
    sign: int = 1

    def __call__(self, x: ArrayLike) -> Array:
        return self.sign * evaluate(self.graph, {self.base: x}, [self.node])[0]


def abscissae(span: Span, count: int | None = None) -> Array:
    """Rising points in a span, spaced both evenly and in proportion to their size."""
    count = count or constants.ABSCISSAE
    shares = np.concatenate([[1e-9], (np.arange(count) + _UNEVEN) / count, [1 - 1e-9]])
    even = span.low + span.length * shares
    if span.low < 0 or span.high <= 0:
        return even
    least = span.low or span.high * 2.0**-60
    return np.union1d(even, least * (span.high / least) ** shares)


def threshold(bases: Bases, op: str, left: int, right: int) -> tuple[float, bool] | None:
    """For `lt` or `le` of two lines: the t, and the truth, with which it means `base >= t`."""
    a, b = bases.line(left), bases.line(right)
    if a is None or b is None or a[0] == b[0]:
        return None
    point, rising = float((b[1] - a[1]) / (a[0] - b[0])), a[0] < b[0]
    return math.nextafter(point, math.inf) if (op == "lt") == rising else point, rising


def changes(truth: UnaryFunction, span: Span) -> list[float]:
    """The first numbers at which a condition has a new value."""
    x = abscissae(span)
    held = truth(x)
    places = np.flatnonzero(held[1:] != held[:-1])
    before, after = x[places], x[places + 1]
    for _ in range(80 if len(places) else 0):
        middle = (before + after) / 2
        same = truth(middle) == held[places]
        before, after = np.where(same, middle, before), np.where(same, after, middle)
    return after.tolist()


def breaks(curve: UnaryFunction, bases: Bases, span: Span) -> list[float]:
    """Where a function jumps or has a corner. Tiny guards round a 0/0 point leave no trace."""
    found: set[float] = set()
    for index in bases.body(curve.node):
        node = curve.graph[index]
        if node.op in ("lt", "le"):
            exact = threshold(bases, node.op, *node.args)
            found.update(
                [exact[0]]
                if exact
                else changes(UnaryFunction(curve.graph, curve.base, index), span)
            )
        elif node.op == "abs":
            found.update(changes(_IsNegative(curve.graph, curve.base, node.args[0]), span))
    return [x for x in sorted(found) if span.low < x < span.high and _is_rough(curve, x, span)]


class _IsNegative(UnaryFunction):
    """The condition that a function is below zero."""

    def __call__(self, x: ArrayLike) -> Array:
        return (super().__call__(x) < 0).astype(np.float64)


def _is_rough(curve: UnaryFunction, x: float, span: Span) -> bool:
    """Whether a function jumps or has a corner at x."""
    a, b, c, d = curve(x + span.length * constants.CORNER_DISTANCE * np.array([-3, -1, 1, 3]))
    slopes = np.array([b - a, c - b, d - c])
    return not np.ptp(slopes) <= constants.CORNER_CHANGE * np.abs(slopes).max() + 1e-9 * abs(b)


def lines(curve: UnaryFunction, jumps: list[float], span: Span) -> list[Line] | None:
    """The slope and offset between each two breaks, if every piece is straight."""
    found = []
    for low, high in pairwise([span.low, *jumps, span.high]):
        piece = Span(low, high)
        sliver = piece.length <= span.length * 1e-9
        x = np.array([low, low]) if sliver else abscissae(piece)[1:-1]
        y = curve(x)
        noise = 1e-11 * np.abs(y).max()
        slope = (y[-1] - y[0]) / (x[-1] - x[0]) if abs(y[-1] - y[0]) > noise else 0.0
        offset = y[0] - slope * x[0]
        if not np.all(np.abs(slope * x + offset - y) <= noise):
            return None
        found.append((_tidy(slope), _tidy(offset if abs(offset) > noise else 0)))
    return found


def _tidy(value: float) -> Fraction:
    return Fraction(f"{value:.11e}")


def narrow_part(curve: UnaryFunction, span: Span) -> Span | None:
    """The small part of the span outside which a function is flat, as a switch is, if any."""
    part, y = span, curve(abscissae(span))
    ends, noise = (y[0], y[-1]), constants.FLAT * np.abs(y).max()
    for _ in range(constants.ZOOMS):  # a switch may lie between two of the first abscissae
        x = abscissae(part)
        left, right = (np.flatnonzero(~(np.abs(curve(x) - end) <= noise)) for end in ends)
        if not (len(left) and len(right)):
            return None
        if part == span and (left[0] < 2 or right[-1] >= len(x) - 2):
            return None
        part = Span(float(x[max(left[0] - 1, 0)]), float(x[min(right[-1] + 1, len(x) - 1)]))
    unit = 2.0 ** (exponent(part.length) - 4)
    part = Span(math.floor(part.low / unit) * unit, math.ceil(part.high / unit) * unit)
    return part if part.length < constants.NARROW_PART * span.length else None


def is_bounded(curve: UnaryFunction, span: Span, limit: float = math.inf) -> bool:
    """Whether a function has no pole in a span, and stays within `limit`."""
    x = abscissae(span)
    y = np.abs(curve(x))
    first = y.max()
    if not (np.isfinite(first) and first <= limit):
        return False
    for _ in range(constants.ZOOMS):  # a pole goes on growing at each closer look
        top, peak = y.max(), int(y.argmax())
        x = abscissae(
            Span(x[max(peak - 1, 0)], x[min(peak + 1, len(x) - 1)]), constants.ZOOM_ABSCISSAE
        )
        y = np.abs(curve(x))
    settled = abs(y.max() - top) <= top * constants.PEAK_SETTLED
    return bool(y.max() <= constants.POLE_GROWTH * (limit if settled else first))


def safe_span(curves: list[UnaryFunction], seen: Span, wanted: Span, widenings: int) -> Span:
    """As much of `wanted` as the functions allow: none may have a pole in it or grow too large."""
    bounded = [curve for curve in curves if is_bounded(curve, seen)]
    growth = constants.FUNCTION_GROWTH * constants.WIDENING ** (2 * widenings)
    limits = [growth * np.abs(curve(abscissae(seen))).max() or math.inf for curve in bounded]

    def fits(span: Span) -> bool:
        return all(is_bounded(c, span, limit) for c, limit in zip(bounded, limits, strict=True))

    lows = (Span(end, seen.high).rounded().low for end in _retreat(wanted.low, seen.low))
    low = next(
        (end for end in (wanted.low, *lows, *_near(seen.low, -1)) if fits(Span(end, seen.high))),
        seen.low,
    )
    highs = (Span(seen.low, end).rounded().high for end in _retreat(wanted.high, seen.high))
    high = next(
        (end for end in (wanted.high, *highs, *_near(seen.high, 1)) if fits(Span(seen.low, end))),
        seen.high,
    )
    return Span(max(low, wanted.low), min(high, wanted.high))


def _near(seen: float, side: int) -> list[float]:
    """Ends of few bits just beyond one that was seen, for when a pole is close to it."""
    size = max(exponent(seen), -1000)  # a value can decay to a subnormal number
    units = (2.0 ** (size + power) for power in constants.LAST_RESORT_MARGINS)
    return [(round(seen / unit) + side) * unit for unit in units]


def _retreat(wanted: float, seen: float) -> list[float]:
    """Ends to try, from the wanted one back towards the one that was seen."""
    shares = (constants.MARGIN_RETREAT ** (k + 1) for k in range(constants.MARGIN_RETREATS))
    ends = [seen + (wanted - seen) * share for share in shares]
    if wanted * seen < 0 or wanted == 0 != seen:  # zero is where poles tend to be
        ends += [seen * share if share else 0 for share in constants.ENDS_NEAR_ZERO]
    return sorted(ends, key=lambda end: -abs(end - seen))
