"""The whole optimiser on plain blocks, in golden against float64 on data that it never saw."""

from dataclasses import replace

import numpy as np
import pytest

from dfc.ir import REAL, Fix
from dfc.targets import find_target
from dfc.util.errors import DfcError
from dfc.wordlength.measure import Findings, Measurement
from dfc.wordlength.optimise import optimise
from dfc.wordlength.problem import BlockPorts, InputPort, NoFixedPoint, UnboundedValue
from tests.wordlength import blocks
from tests.wordlength.blocks import OutputError, drive, in_golden, problem_of


def tuned(block, ports, tolerance):
    problem = problem_of(block, ports)
    return optimise(problem, OutputError(problem, tolerance), find_target("ulx3s-85f"))


def bits(block):
    return sum(node.format.width for _, node in block.find("arg"))


def oscillation(u):
    x = v = 0 * u[0]
    for level in u:
        yield x
        x, v = x + v / 8, v + (level - x - np.exp(x) * v / 4) / 8


def filtered(u):
    """In direct form I, which the block is not."""
    (b0, b1, b2), (_, a1, a2) = blocks.NUMERATOR, blocks.DENOMINATOR
    u1 = u2 = y1 = y2 = 0
    for u0 in u:
        yield (y0 := b0 * u0 + b1 * u1 + b2 * u2 - a1 * y1 - a2 * y2)
        u1, u2, y1, y2 = u0, u1, y0, y1


@pytest.mark.parametrize(
    ("make", "solution"),
    [
        (blocks.oscillator, oscillation),
        (blocks.biquad, filtered),
        (blocks.gaussian, lambda u: np.exp(-4 * u**2)),
    ],
)
def test_a_plain_block_is_within_its_tolerance_and_not_far_within(make, solution):
    (block, ports), inputs = make(), drive(3, [8])
    fixed = tuned(block, ports, 1e-3)
    assert all(node.format != REAL for node in fixed.nodes)
    error = np.abs(in_golden(fixed, ports, inputs)["y"] - list(solution(inputs["u"]))).max()
    assert 1e-3 / 50 < error < 1e-3


def test_an_imposed_format_is_kept_and_a_tighter_tolerance_buys_bits():
    block, ports = blocks.biquad(InputPort("u", format=Fix(1, 11)))
    loose, tight = (tuned(block, ports, tolerance) for tolerance in (1e-3, 1e-7))
    assert tight[tight.labelled("arg")["u"]].format == Fix(1, 11)
    assert 2 * 8 < bits(tight) - bits(loose) < 2 * 18  # 13.3 bits are asked of two registers


@pytest.mark.parametrize(
    ("findings", "error", "message"),
    [
        (Findings([Measurement((blocks.OUTPUT,), 3)]), NoFixedPoint, "3 times its bound"),
        (Findings([], ["s1"]), UnboundedValue, "s1 overflowed"),
    ],
)
def test_a_search_that_cannot_succeed_says_why(findings, error, message, monkeypatch):
    monkeypatch.setattr("dfc.wordlength.constants.MOST_FAILURES", 3)
    problem = problem_of(*blocks.biquad())
    measure = OutputError(problem, 1e-3)
    measure.calibrate = lambda block: findings
    with pytest.raises(error, match=message):
        optimise(problem, measure, find_target("ulx3s-85f"))


def test_every_argument_needs_a_port():
    with pytest.raises(DfcError, match="needs a port for its argument 'u'"):
        replace(problem_of(*blocks.gaussian()), ports=BlockPorts({}))
