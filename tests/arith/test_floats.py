import pytest

from dfc.ir import Float
from dfc.ir.values import encode_number
from tests import oracle
from tests.arith.cases import FLOAT_OPS, check, float_case

FORMATS = [Float(*sizes) for sizes in [(8, 24), (11, 53), (4, 64), (16, 4), (5, 7), (6, 15)]]


@pytest.mark.slow
@pytest.mark.parametrize("op", FLOAT_OPS)
def test_every_operand_in_the_smallest_format(op):
    case = float_case(op, Float(4, 4))
    check(case, oracle.every(*case.formats))


@pytest.mark.parametrize("format", FORMATS, ids=str)
@pytest.mark.parametrize("op", FLOAT_OPS)
def test_awkward_operands(op, format):
    check(float_case(op, format))


@pytest.mark.parametrize("op", ["mul", "div", "eq", "lt", "le"])
def test_constant_operands(op):
    format = Float(4, 6)
    numbers = [encode_number(x, format) for x in (0.5, -4, 3, 1.75, 0.1, 2**-6, 128)]
    for pattern in (*numbers, 0, 1, format.infinity, format.nan):
        for position in range(2):
            check(float_case(op, format), oracle.every(format) * 2, {position: pattern})


@pytest.mark.slow
@pytest.mark.parametrize("mantissa", range(4, 65, 2))
def test_many_formats(mantissa):
    format = Float(4 + mantissa % 13, mantissa)
    for op in FLOAT_OPS:
        case = float_case(op, format)
        check(case, oracle.operands(case.formats, count=200))
