"""Range analysis on blocks whose true bounds are known."""

from fractions import Fraction

import numpy as np
import pytest

from dfc.ir.reals.algebra import Algebra
from dfc.wordlength.problem import (
    BlockPorts,
    FeedbackPort,
    InputPort,
    Problem,
    Samples,
    Trajectory,
    Update,
)
from dfc.wordlength.ranges import analyse_ranges
from dfc.wordlength.restructure import restructure
from dfc.wordlength.spans import Span

RAMP = np.linspace(0, 1, 50)


def ranges_of(increments, points, update=Update.INCREMENT, widenings=(), sums=()):
    """The range of each register, given a function for the increments from (algebra, u, *them)."""
    a = Algebra("block")
    u, registers = a.argument("u"), {label: a.argument(label) for label in points}
    changes = increments(a, u, *registers.values())
    for (label, x), change in zip(registers.items(), changes, strict=True):
        a.ret(f"{label}'", a.plus(x, a.scale(Fraction(1, 10), change)))
    ports = {x: FeedbackPort(x, f"{x}'", update) for x in points}
    runs = [Trajectory({"u": RAMP, **points})]
    ports = BlockPorts({"u": InputPort("u", Span(-4, 4)), **ports}, sums)
    problem = Problem(a.finish(), ports, Samples.along(runs), runs)
    restructured = restructure(problem)
    domains = analyse_ranges(problem, restructured, dict(widenings)).domains
    return {label: domains[restructured.graph.labelled("arg")[label]] for label in points}


def test_a_relaxation_towards_a_sigmoid_gets_the_unit_range_whatever_was_seen():
    def lag(a, u, x):
        return [a.minus(a.over(a.number(1), a.plus(a.number(1), a.apply("exp", u))), x)]

    low, high = ranges_of(lag, {"x": 0.1 + RAMP / 100}, Update.RELAXATION)["x"]
    assert low == 0 and 1 < high < 1.2


def test_a_register_is_unsigned_only_if_no_input_can_take_it_below_zero():
    seen = {"x": 1 + RAMP}
    safe = ranges_of(lambda a, u, x: [a.minus(a.times(u, u), x)], seen)["x"]
    unsafe = ranges_of(lambda a, u, x: [a.minus(u, x)], {"x": RAMP - 0.01})["x"]
    assert safe.low == 0 and safe.high >= 4
    assert unsafe.low < -0.5 and unsafe.high > 1.5


def test_a_margin_stops_short_of_a_pole_and_overflows_widen_the_other_side():
    def pole_at_minus_two(a, u, x):
        return [a.plus(u, a.over(a.number(1), a.plus(x, a.number(2))))]

    seen = {"x": 2 * RAMP - 1}
    first, later = (ranges_of(pole_at_minus_two, seen, widenings={"x": n})["x"] for n in (0, 2))
    assert -2 < later.low <= first.low < -1
    assert later.high > 3 * first.high > 6


@pytest.mark.parametrize(("leak", "conserved"), [(0, True), (Fraction(1, 100), False)])
def test_no_term_needs_more_than_a_sum_that_is_truly_conserved(leak, conserved):
    def exchange(a, u, x, y):
        flow = a.minus(y, a.scale(2, x))
        return [flow, a.scale(-1 - leak, flow)]

    spans = ranges_of(exchange, {"x": RAMP * 0.9, "y": 1 - RAMP * 0.9}, sums=[("x", "y")])
    assert all(1 < span.high < 1.25 for span in spans.values()) == conserved


@pytest.mark.parametrize("span", [Span(-3.3, 7.77), Span(1e-9, 5), Span(-2, -1e-7), Span(4, 4)])
def test_rounding_a_span_only_widens_it_and_keeps_the_signs_of_its_ends(span):
    rounded = span.rounded()
    assert rounded.low <= span.low and span.high < rounded.high
    assert np.array_equal(np.sign(rounded), np.sign(span))
    assert rounded.length < span.length + span.magnitude / 8
