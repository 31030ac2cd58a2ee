"""The vector functions, reached through the reference, against mpmath and the C library."""

import itertools
import math

import mpmath
import numpy as np
import pytest

from tests.cardiac.sim.engines.jobs import apply_real

SPECIAL = [0.0, 5e-324, 1e-310, 1e-300, 0.5, 1.0, 2.0, 3.0, 2.0**53, 1e300, math.inf, math.nan]
SPECIAL += [-x for x in SPECIAL]


def worst_error(op, *operands):
    exact = {"pow": mpmath.power}.get(op) or getattr(mpmath, op)
    with mpmath.workprec(120):
        wanted = [exact(*map(mpmath.mpf, row)) for row in zip(*operands, strict=True)]
        pairs = zip(apply_real(op, *operands), wanted, strict=True)
        return max(abs(mpmath.mpf(got) - want) / math.ulp(float(want)) for got, want in pairs)


def sizes(random, low, high):
    return np.exp2(random.uniform(low, high, 600))


@pytest.mark.parametrize(("op", "ulps"), [("exp", 1.5), ("expm1", 2), ("tanh", 3)])
def test_exponentials_are_accurate(op, ulps):
    random = np.random.default_rng(1)
    small = sizes(random, -60, 5)
    x = [*random.uniform(-745, 709.7, 600), *random.uniform(-2, 2, 900), *small, *-small, 709.78]
    assert worst_error(op, x) <= ulps


def test_log_is_accurate():
    random = np.random.default_rng(2)
    near = sizes(random, -52, -1)
    x = [*sizes(random, -1074, 1023), *sizes(random, -2, 2), *(1 + near), *(1 - near)]
    assert worst_error("log", x) <= 1.5


@pytest.mark.parametrize("op", ["sin", "cos"])
def test_sines_are_accurate_at_any_size_and_beside_every_zero(op):
    random = np.random.default_rng(4)
    nearest = math.ldexp(6381956970095103, 797)  # of all float64, to a multiple of pi / 2
    x = [*sizes(random, -60, 4), *-sizes(random, 0, 1024), *random.uniform(-7, 7, 900), nearest]
    assert worst_error(op, [*x, *np.arange(1, 400) * (math.pi / 4)]) <= 1.5


def test_pow_is_accurate_even_where_it_magnifies_the_error_of_its_logarithm():
    random = np.random.default_rng(3)
    x = np.concatenate([sizes(random, *span) for span in [(-1070, 1020), (-1, 1), (-1e-9, 1e-9)]])
    assert worst_error("pow", x, random.uniform(-700, 700, len(x)) / np.log(x)) <= 2


def assert_same_kind(got, wanted):
    exact = ~np.isfinite(wanted) | (wanted == 0) | (np.abs(wanted) == 1)
    np.testing.assert_array_equal(got[exact], wanted[exact])
    np.testing.assert_allclose(got, wanted, rtol=1e-15)
    numbers = ~np.isnan(wanted)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(wanted[numbers]))


@pytest.mark.parametrize("op", ["exp", "expm1", "log", "tanh", "sqrt", "floor", "sin", "cos"])
def test_special_operands(op):
    x = np.array([*SPECIAL, 709.79, -745.2, -22000.0])
    with np.errstate(all="ignore"):
        assert_same_kind(apply_real(op, x), getattr(np, op)(x))


@pytest.mark.parametrize(("op", "usual"), [("expm1", (-60, -1.56)), ("log", (-1022, 1023))])
def test_an_unusual_operand_in_another_lane_changes_no_bit(op, usual):
    x = sizes(np.random.default_rng(4), *usual)
    x = np.concatenate([x, -x, [0.0, -0.0, 5e-324, 0.34, -0.34]]) if op == "expm1" else x
    among_unusual = apply_real(op, np.stack([x, np.full_like(x, math.inf)], axis=1).ravel())
    assert apply_real(op, x).tobytes() == among_unusual[::2].tobytes()


def test_special_operands_of_pow():
    x, y = np.array(list(itertools.product(SPECIAL, SPECIAL))).T
    with np.errstate(all="ignore"):
        assert_same_kind(apply_real("pow", x, y), np.power(x, y))
