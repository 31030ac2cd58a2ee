import random

import pytest

from dfc.ir.operator_table import ARITHMETIC, COMPARISONS
from tests import oracle
from tests.arith.cases import check, random_fixed_case

OPS = sorted({*ARITHMETIC, *COMPARISONS})


@pytest.mark.parametrize("op", OPS)
def test_every_operand_in_small_formats(op):
    rng = random.Random(op)
    for _ in range(40):
        case = random_fixed_case(rng, op, most=4)
        check(case, oracle.every(*case.formats))


@pytest.mark.parametrize("op", OPS)
def test_awkward_operands_in_wide_formats(op):
    rng = random.Random(op)
    for most in (12, 12, 12, 12, 30, 30, 80):
        case = random_fixed_case(rng, op, most)
        check(case, oracle.operands(case.formats, count=60))


@pytest.mark.parametrize("op", ["add", "sub", "mul", "div", "eq", "lt", "le"])
def test_constant_operands(op):
    rng = random.Random(op)
    for _ in range(60):
        case = random_fixed_case(rng, op, most=7)
        position = rng.randrange(2)
        columns = oracle.every(case.formats[1 - position]) * 2
        check(case, columns, {position: oracle.random_pattern(rng, case.formats[position])})
