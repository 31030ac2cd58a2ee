"""Double-double arithmetic and polynomials, from which the elementary functions are built."""

from collections.abc import Sequence
from functools import reduce

from dfc.sim.jit.code import Value

Pair = tuple[Value, Value]  # a double-double: the large part, and the rest


def exact_sum(a: Value, b: Value) -> Pair:
    """Knuth's two-sum: the rounded sum and its error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def exact_product(a: Value, b: Value) -> Pair:
    """The rounded product and its error, by a fused multiply-add."""
    product = a * b
    return product, a.times_plus(b, -product)


def times(a: Pair, b: Pair) -> Pair:
    """The product of two double-doubles."""
    high, low = exact_product(a[0], b[0])
    return high, low + (a[0] * b[1] + a[1] * b[0])


def plus(a: Pair, b: Pair) -> Pair:
    """The sum of two double-doubles."""
    high, low = exact_sum(a[0], b[0])
    return exact_sum(high, low + (a[1] + b[1]))


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """By second-order Horner: even and odd powers side by side. The constant term is first."""
    square, halves = x * x, []
    for *lower, highest in (coefficients[::2], coefficients[1::2]):
        halves.append(reduce(square.times_plus, reversed(lower), x.like(highest)))
    return x.times_plus(halves[1], halves[0])
