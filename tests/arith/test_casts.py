import itertools
import random

import pytest

from dfc.ir import BOOL, Fix, Float
from tests import oracle
from tests.arith.cases import Case, check, random_fix

SMALL = [Float(4, 4), Float(4, 6), Float(5, 5)]
LARGE = [Float(8, 24), Float(11, 53), Float(4, 64), Float(16, 4)]


def cases_between(float_format, fix):
    yield Case("cast", [float_format], fix)
    yield Case("overflows", [float_format], BOOL, {"to": fix})
    yield Case("cast", [fix], float_format)


def test_between_floats():
    for source, target in itertools.product(SMALL + LARGE, repeat=2):
        check(Case("cast", [source], target), oracle.every(source) if source in SMALL else None)


@pytest.mark.parametrize("format", SMALL, ids=str)
def test_every_operand_to_and_from_fixed_point(format):
    rng = random.Random(str(format))
    far = [Fix(-20, 24), Fix(30, -26, signed=False), BOOL, Fix(1, 0)]
    for fix in [*far, *(random_fix(rng, 9) for _ in range(8))]:
        for case in cases_between(format, fix):
            check(case, oracle.every(*case.formats))


@pytest.mark.parametrize("format", LARGE, ids=str)
def test_awkward_operands_to_and_from_fixed_point(format):
    for fix in (Fix(32, 0), Fix(64, 0, signed=False), Fix(4, 12), Fix(40, 60), Fix(-3, 10)):
        for case in cases_between(format, fix):
            check(case)
