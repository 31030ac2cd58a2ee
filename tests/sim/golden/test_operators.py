import random

import numpy as np
import pytest

from dfc.ir import BOOL, Fix, Float, Raw
from dfc.sim.golden import apply
from tests import oracle

FLOATS = [
    Float(*sizes)
    for sizes in [
        (4, 4), (5, 11), (8, 24), (10, 25), (11, 25), (8, 26), (8, 27), (9, 40), (4, 52), (11, 52),
        (10, 53), (11, 53), (12, 20), (8, 56), (4, 64), (16, 4), (16, 64),
    ]
]  # fmt: skip
MODES = [{}, {"rounding": "floor"}, {"overflow": "saturate"}]


def check(op, formats, format, operands=None, **attrs):
    operands = operands or oracle.operands(formats, count=150)
    actual = apply(op, operands, formats, format, **attrs)
    expected = oracle.expect(op, operands, formats, format, **attrs)
    assert actual.dtype == expected.dtype
    for at in np.flatnonzero(actual != expected):
        shown = [hex(column[at]) for column in (*operands, actual, expected)]
        pytest.fail(f"{op} {formats} -> {format} {attrs}: operands, actual, expected: {shown}")


def random_fix(rng):
    width = rng.choice([1, 2, 5, 18, 31, 32, 33, 53, 54, 62, 63, 64, 65, 100])
    fraction = rng.choice([0, width // 2, rng.randint(-70, 70)])
    return Fix(width - fraction, fraction, rng.random() < 0.6)


@pytest.mark.slow
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
def test_every_pair_of_small_floats(op):
    format = Float(4, 4)
    check(op, [format] * 2, format, oracle.every(format, format))


@pytest.mark.parametrize("op", ["add", "mul", "div"])
def test_every_positive_small_float_with_every_other(op):
    format = Float(4, 4)
    check(op, [format] * 2, format, oracle.every(Raw(7), format))


@pytest.mark.parametrize("format", FLOATS, ids=str)
def test_float_operators(format):
    pairs = oracle.operands([format] * 2, count=300)
    for op in ("add", "sub", "mul", "div"):
        check(op, [format] * 2, format, pairs)
    for op in ("eq", "lt", "le"):
        check(op, [format] * 2, BOOL, [column[::3] for column in pairs])
    for op in ("sqrt", "neg", "abs", "floor"):
        check(op, [format], format)


def test_a_result_that_float64_would_round_onto_a_tie():
    format = Float(8, 40)
    one, hidden = format.bias << 39, 1 << 39
    just_over_half_a_unit = one - 40 * hidden + 1
    assert apply("add", [[one], [just_over_half_a_unit]], [format] * 2, format) == one + 1


def test_a_product_that_only_a_subnormal_would_round_up_is_flushed():
    format = Float(11, 53)
    least, just_under_one = 1 << 52, (format.bias << 52) - 1
    assert apply("mul", [[least], [just_under_one]], [format] * 2, format) == 0


@pytest.mark.parametrize("seed", range(len(FLOATS)))
def test_casts_to_and_from_floats(seed):
    rng, format = random.Random(seed), FLOATS[seed]
    for other in rng.sample(FLOATS, 3):
        check("cast", [format], other)
    for fix in (Fix(4, 3), random_fix(rng), random_fix(rng)):
        check("cast", [fix], format)
        check("cast", [format], fix)
        check("overflows", [format], BOOL, to=fix)


@pytest.mark.parametrize("attrs", MODES, ids=str)
def test_every_pair_of_small_fixed_point_numbers(attrs):
    formats = [Fix(2, 2), Fix(1, 3, signed=False)]
    for op in ("add", "sub", "mul", "div"):
        check(op, formats, Fix(2, 1), oracle.every(*formats), **attrs)


@pytest.mark.parametrize("seed", range(30))
def test_fixed_point_operators(seed):
    rng = random.Random(seed)
    a, b, result = random_fix(rng), random_fix(rng), random_fix(rng)
    pairs, singles = oracle.operands([a, b], count=30), oracle.operands([a], count=30)
    for op in ("add", "sub", "mul", "div"):
        check(op, [a, b], result, pairs, **rng.choice(MODES))
    for op in ("sqrt", "neg", "abs", "floor", "cast"):
        check(op, [a], result, singles, **rng.choice(MODES))
    check(rng.choice(["eq", "lt", "le"]), [a, b], BOOL, pairs)
    check("overflows", [a], BOOL, singles, to=result, **rng.choice(MODES[:2]))


@pytest.mark.parametrize("seed", range(40))
def test_bitwise_operators(seed):
    rng = random.Random(seed)
    a, b, result = (rng.choice([random_fix(rng)] * 4 + [Raw(9), Float(11, 53)]) for _ in range(3))
    pairs = oracle.operands([a, b], count=30)
    for op in ("and", "or", "xor", "concat"):
        check(op, [a, b], result, pairs)
    check("not", [a], result, pairs[:1])
    check("slice", [a], result, pairs[:1], low=rng.randint(-70, 70))
    count = Fix(rng.choice([1, 5, 7, 64, 70]), 0, signed=False)
    for op in ("shl", "shr"):
        check(op, [a, count], result, oracle.operands([a, count], count=60))


@pytest.mark.parametrize("format", [Fix(8, 0), Fix(64, 0, False), Float(8, 24), Raw(70)], ids=str)
def test_choices_keep_every_bit(format):
    check("select", [BOOL, format, format], format)
    for address in (Fix(6, 0, signed=False), Fix(70, 0, signed=False)):
        check("rom", [address], format, contents=tuple(oracle.edges(format)))


def test_a_sum_with_a_carry():
    check("add", [Fix(63, 0), Fix(62, 0, signed=False), BOOL], Fix(64, 0))


def test_functions_must_be_expanded_first():
    with pytest.raises(ValueError, match="cannot evaluate 'exp': expand the functions first"):
        apply("exp", [[0]], [Float(8, 24)], Float(8, 24))
