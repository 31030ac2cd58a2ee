import gmpy2
import numpy as np
import pytest

from dfc.arith.functions import fix_block, float_block
from dfc.arith.lower import lower
from dfc.ir import Fix, Float, verify
from dfc.ir.operator_table import FUNCTIONS
from dfc.ir.values import as_fix, encode
from dfc.sim.golden import evaluate
from tests import oracle
from tests.arith.faithful import assert_faithful, hard_operands, true_value

UNARY = [name for name, function in FUNCTIONS.items() if function.most == 1]


def check_faithful(function, format, operands):
    (results,) = evaluate(verify(float_block(function, format)), operands)
    assert_faithful(function, format, operands, results)


@pytest.mark.parametrize("function", UNARY)
@pytest.mark.parametrize("format", [Float(4, 4), Float(4, 7), Float(6, 5)], ids=str)
def test_every_operand_of_a_small_format(function, format):
    check_faithful(function, format, oracle.every(format))


@pytest.mark.slow
@pytest.mark.parametrize("function", UNARY)
def test_every_operand_of_binary16(function):
    check_faithful(function, Float(5, 11), oracle.every(Float(5, 11)))


@pytest.mark.slow
def test_every_power_in_a_small_format():
    check_faithful("pow", Float(4, 4), oracle.every(Float(4, 4), Float(4, 4)))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "format", [Float(8, 24), Float(11, 53), Float(4, 64), Float(16, 4), Float(16, 64)], ids=str
)
def test_hard_operands(function, format):
    check_faithful(function, format, hard_operands(function, format, 250))


@pytest.mark.slow
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("mantissa", range(5, 65, 7))
def test_hard_operands_in_many_formats(function, mantissa):
    format = Float(4 + (mantissa + 1) % 13, mantissa)
    check_faithful(function, format, hard_operands(function, format, 600))


@pytest.mark.parametrize("function", ["sin", "cos"])
def test_the_binary64_number_closest_to_a_multiple_of_half_pi(function):
    format = Float(11, 53)
    check_faithful(function, format, [encode([6381956970095103 * 2.0**797], format)])


def check_fixed(function, formats, format, operands):
    (results,) = evaluate(verify(fix_block(function, formats, format)), operands)
    for *row, result in zip(*(column.tolist() for column in (*operands, results)), strict=True):
        values = list(map(oracle.to_mpfr, row, formats))
        with gmpy2.context(precision=400):
            units = true_value(function, values, 400) * gmpy2.exp2(format.fraction)
            if gmpy2.is_nan(units):
                units = format.min_int if function == "log" else 0
            units = min(max(units, format.min_int), format.max_int)
            assert abs(oracle.integer(result, format) - units) < 1, f"{function}{values}"


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("source", "format"),
    [
        (Fix(4, 4), Fix(4, 4)),
        (Fix(6, 18), Fix(3, 13, signed=False)),
        (Fix(-3, 9, signed=False), Fix(12, -2)),
        pytest.param(Fix(32, 32), Fix(32, 32), marks=pytest.mark.slow),
        pytest.param(Fix(8, 120), Fix(8, 120), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_fixed_point(function, source, format):
    formats = (source,) * (2 if function == "pow" else 1)
    check_fixed(function, formats, format, oracle.operands(formats, 300))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_mantissa_of_24_bits_needs_no_value_beyond_int64(function):
    block = float_block(function, Float(8 if function in ("pow", "sin", "cos") else 16, 24))
    assert all(as_fix(node.format).max_int < 1 << 63 for node in block.nodes)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("format", [Float(4, 5), Float(8, 24), Float(11, 53)], ids=str)
def test_lowering_keeps_every_bit(function, format):
    block, operands = float_block(function, format), hard_operands(function, format, 100)
    assert np.array_equal(evaluate(lower(block), operands), evaluate(block, operands))
