from fractions import Fraction

import mpmath
import numpy as np
import pytest

from dfc.ir.reals.algebra import Algebra
from dfc.ir.values import decode, encode, pattern_dtype
from dfc.sim import golden
from dfc.wordlength.curves import UnaryFunction, breaks, lines, safe_span
from dfc.wordlength.fixed import FixedBuilder, FixedValue, holding, ulp
from dfc.wordlength.lookup import look_up
from dfc.wordlength.settings import TableShape
from dfc.wordlength.spans import Span
from dfc.wordlength.tables import FunctionTable, choose_axis
from dfc.wordlength.univariate import Bases


def curve_of(build):
    a = Algebra("f")
    x = a.argument("x")
    y = build(a, x)
    return UnaryFunction(a.snapshot(), x, y)


def table_of(build, span):
    curve = curve_of(build)
    steps = breaks(curve, Bases(curve.graph.nodes), span)
    return FunctionTable(curve, choose_axis([curve], span, steps, span), span)


def on_every_value(span, fraction, build):
    """Each number of a span, the golden model's result for it, and that result's stated bounds."""
    b = FixedBuilder("f")
    low, high = Fraction(span.low), Fraction(span.high) - ulp(fraction)
    format = holding(low, high, fraction)
    y = build(b, FixedValue(b.add("arg", (), format, label="x"), low, high, fraction))
    x = np.arange(span.low, span.high, 2.0**-fraction)
    values = [encode(x, format)]
    for node in b.nodes[1:]:
        if node.op == "const":
            values.append(np.full(len(x), node["value"], pattern_dtype(node.format)))
            continue
        operands, formats = [values[i] for i in node.args], [b[i].format for i in node.args]
        values.append(golden.apply(node.op, operands, formats, node.format, **node.attrs))
    result = decode(values[y.node], b[y.node].format)
    assert y.low <= result.min() <= result.max() <= y.high
    return x, result


@pytest.mark.parametrize(
    ("shape", "bound"),
    [
        (TableShape(0, 6, 0, 12), 1e-2),
        (TableShape(1, 3, 6, 16), 2e-3),
        (TableShape(2, 4, 12, 30), 3e-7),
        (TableShape(3, 4, 12, 34), 1e-8),
    ],
)
def test_a_table_goes_through_a_zero_over_zero_point(shape, bound):
    span = Span(-6, 5)
    table = table_of(lambda a, x: a.over(x, a.apply("expm1", x)), span)
    x, y = on_every_value(span, 10, lambda b, x: look_up(b, x, table, shape))
    expected = np.array([float(v / mpmath.expm1(v)) if v else 1.0 for v in x])
    assert np.abs(y - expected).max() < bound
    assert abs(np.mean(y - expected)) < bound / 15


@pytest.mark.parametrize(("op", "at_threshold"), [("lt", True), ("le", False)])
@pytest.mark.parametrize("threshold", [Fraction(3, 10), Fraction(1, 2)])
def test_a_jump_is_exact_to_the_last_bit(op, at_threshold, threshold):
    def jumping(a, x):
        return a.select(a.apply(op, x, a.number(threshold)), a.apply("exp", x), a.apply("sin", x))

    table = table_of(jumping, Span(-1, 1))
    x, y = on_every_value(
        Span(-1, 1), 12, lambda b, x: look_up(b, x, table, TableShape(1, 4, 8, 16))
    )
    beyond = x >= float(threshold) if at_threshold else x > float(threshold)
    assert np.abs(y - np.where(beyond, np.sin(x), np.exp(x))).max() < 1e-3


def test_a_tiny_guard_is_no_break():
    def guarded(a, x):
        near = a.apply("lt", a.apply("abs", x), a.number(Fraction(1, 10**7)))
        return a.select(near, a.number(1), a.over(a.apply("sin", x), x))

    assert table_of(guarded, Span(-2, 3)).axis.breaks == ()


def test_a_function_that_is_flat_over_most_of_its_span_is_no_line():
    rising = curve_of(lambda a, x: a.apply("tanh", x))
    assert lines(rising, [], Span(-10, 1000)) is None
    assert lines(rising, [], Span(30, 1000)) == [(0, 1)]


def test_segments_grow_for_a_function_over_many_decades():
    span = Span(2.0**-10, 8)
    table = table_of(lambda a, x: a.over(a.number(1), x), span)
    x, y = on_every_value(span, 13, lambda b, x: look_up(b, x, table, TableShape(1, 5, 10, 18)))
    assert len(table.fit(1, 5).coefficients) == 13 * 32
    assert np.abs(y * x - 1).max() < 3e-4


def test_a_range_stops_short_of_a_pole():
    curve = curve_of(lambda a, x: a.over(a.number(1), a.plus(x, a.number(1))))
    low, high = safe_span([curve], Span(0, 1), Span(-4, 4), 0)
    assert -1 < low < -0.5
    assert high == 4


@pytest.mark.parametrize("factor", ["3/8", "-0.0125", "14.2857", "0.333333333333", "-1e-5"])
def test_a_constant_factor_is_within_two_units(factor):
    exact = Fraction(round(Fraction(factor) * 2**40), 2**40)
    x, y = on_every_value(Span(-3, 2), 9, lambda b, x: b.scaled(x, exact, 22))
    assert np.abs(y - x * float(exact)).max() < 2.5 * 2.0**-22


@pytest.mark.parametrize("limits", [(0, 1), (-0.5, 0.75), (-8, 0.3), (0.1, 8)])
def test_clamping(limits):
    x, y = on_every_value(Span(-3, 2), 6, lambda b, x: b.clamped(x, *limits))
    inside = x[(limits[0] <= x) & (x < limits[1])]
    assert np.array_equal(y, x.clip(inside.min(), inside.max()))


def test_a_fit_is_the_least_squares_polynomial_of_each_segment():
    fit = table_of(lambda a, x: a.apply("sin", x), Span(-2, 2)).fit(2, 1)
    t = (np.arange(4000) + 0.5) / 4000 - 0.5
    for number, start in enumerate(np.arange(-2, 2, 0.5)):
        y = np.sin(start + (t + 0.5) / 2)
        expected = np.polynomial.Polynomial.fit(t, y, 2).convert()
        assert fit.coefficients[number] == pytest.approx(expected.coef, abs=1e-7)
        assert fit.errors[number] == pytest.approx(np.std(y - expected(t)), rel=1e-3)
