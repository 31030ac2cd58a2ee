"""The processor's floats against the golden model, on the operands where IEEE 754 differs."""

import random
from fractions import Fraction

import numpy as np
import pytest

from dfc.ir import BOOL, Builder, Fix, Float
from dfc.ir.values import encode_number
from dfc.sim.native import floats
from dfc.sim.native.floats import DOUBLE, SINGLE, carrier_of
from tests import oracle
from tests.arith.cases import FLOAT_OPS, Case, block_of, float_case
from tests.cardiac.sim.engines.gpu.test_session import on_gpu
from tests.sim.native.test_primitives import check_calls

NARROWER = [Float(5, 11), Float(8, 8), Float(7, 24), Float(10, 25), Float(9, 53)]


@pytest.fixture(params=["by mode", "by tests"])
def flushing(request, monkeypatch):
    """Subnormals are flushed as on x86, and then as on other processors."""
    if request.param == "by tests":
        monkeypatch.setattr(floats, "has_feature", lambda name: False)


def awkward(format):
    """Pairs of edges, then random pairs, then products and quotients by the least normal number."""
    rng, hidden = random.Random(1), 1 << format.mantissa - 1
    one, rows = format.bias * hidden, []
    for _ in range(100):
        x = hidden + rng.choice((0, 1, hidden - 1, rng.randrange(hidden)))
        inverse = encode_number(Fraction(hidden, x), format)
        rows += [(x, y + off) for y in (inverse, x - hidden + one) for off in (-1, 0, 1)]
    columns = zip(oracle.operands([format] * 2, 400), zip(*rows, strict=True), strict=True)
    return [np.concatenate([usual, oracle.array(more, format)]) for usual, more in columns]


def every_operator(format, columns):
    blocks = (block_of(float_case(op, format)) for op in FLOAT_OPS)
    return [(block, columns[: len(block.argument_formats)]) for block in blocks]


def with_constants(format):
    """Operators with one constant, on the edges and on both sides of where a product underflows."""
    least = 2.0 ** (1 - format.bias)
    numbers = [1, -1, 0.5, 0.3, -0.7, 1 - 2.0**-format.mantissa, least, least * 2**format.mantissa]
    patterns = [encode_number(x, format) for x in numbers]
    limits = [encode_number(least / x, format) + off for x in numbers for off in range(-2, 3)]
    near = [(pattern ^ 1 << format.width - 1) + off for pattern in patterns for off in (-1, 0, 1)]
    column = oracle.array([*oracle.edges(format), *limits, *near], format)
    patterns += [0, 1, 1 << format.width - 1, format.infinity, format.nan + 1]
    return [
        (block_of(float_case(op, format), {place: pattern}), [column, column])
        for op, place in (("add", 1), ("mul", 0), ("div", 0), ("div", 1))
        for pattern in patterns
    ]


@pytest.mark.parametrize("format", [SINGLE, DOUBLE], ids=str)
def test_the_processors_own_formats(format, flushing):
    check_calls(every_operator(format, awkward(format)))
    check_calls(with_constants(format))


@pytest.mark.parametrize("format", NARROWER, ids=str)
def test_narrower_formats(format):
    check_calls(every_operator(format, awkward(format)))


def test_every_pair_of_operands_in_a_tiny_format():
    format = Float(4, 4)
    check_calls(every_operator(format, list(oracle.every(format, format))))


@pytest.mark.ci
@pytest.mark.parametrize("format", [SINGLE, DOUBLE, Float(5, 11)], ids=str)
def test_on_a_gpu(format):
    check_calls(every_operator(format, awkward(format)), on_gpu)


@pytest.mark.parametrize(
    ("format", "carrier"),
    [
        (Float(7, 11), SINGLE),
        (Float(7, 12), DOUBLE),  # 2 × 12 + 2 bits are more than binary32 has
        (Float(8, 11), DOUBLE),  # binary32 lacks bits just below its least normal number
        (Float(8, 26), None),
        (Float(11, 24), None),
        (Float(12, 53), None),
    ],
    ids=str,
)
def test_no_format_is_rounded_twice_where_that_could_show(format, carrier):
    assert carrier_of(format) == carrier


@pytest.mark.parametrize("format", [SINGLE, DOUBLE, Float(5, 11)], ids=str)
def test_choices_and_signs_keep_every_pattern_that_no_operator_rounds(format, flushing):
    """That includes subnormals and the payloads of NaN. A choice of constants tempts LLVM too."""
    b = Builder("chain")
    x, y = (b.add("arg", (), format, label=label) for label in "xy")
    less, least = b.add("lt", [x, y], BOOL), b.constant(2.0 ** (1 - format.bias), format)
    values = [b.add("neg", [x], format), b.add("abs", [b.add("div", [x, y], format)], format)]
    values.append(b.add("neg", [b.add("sub", [x, y], format)], format))
    values += [b.add("select", [less, other, y], format) for other in (least, *values)]
    for value in values:
        b.ret("kept", value)
        b.ret("rounded", b.add("mul", [value, b.constant(0.75, format)], format))
    check_calls([(b.finish(), awkward(format))])


def test_casts_from_fixed_point():
    sources = [Fix(4, 32, False), Fix(5, 15, False), Fix(32, 0, False), Fix(20, 33), Fix(-20, 40)]
    targets = [Float(9, 36), Float(9, 20), SINGLE, Float(5, 11), Float(10, 53)]
    for source in sources:
        columns = list(oracle.operands([source]))
        check_calls([(block_of(Case("cast", [source], to)), columns) for to in targets])


def test_a_run_leaves_the_processor_keeping_subnormals():
    check_calls(every_operator(SINGLE, list(oracle.operands([SINGLE] * 2, 1))))
    assert (np.array([2.0**-1022]) / 2).view(np.int64) == 1 << 51
