"""Every row of the table agrees with mpmath, and each layer with code of its own covers it."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest

from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.ir import BOOL, REAL, Builder, Fix, Float, Level
from dfc.ir.interval import Interval
from dfc.ir.operator_table import (
    ARITHMETIC,
    BITWISE,
    CHOICES,
    COMPARISONS,
    OPERATORS,
    PURE,
    legal_at,
    real_meaning,
    register,
)
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import derivatives, partial_derivatives
from dfc.ir.reals.evaluate import evaluate
from dfc.sim import golden
from tests import oracle
from tests.cardiac.sim.engines.jobs import apply_real

LOGICAL = {*COMPARISONS, *BITWISE, "select"}
NUMERIC = sorted(name for name, each in PURE.items() if each.real and name not in LOGICAL)
# Definitions from outside the table. The rest are mpmath's functions of the same name.
TRUTH = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
TRUTH |= {"abs": "fabs", "pow": "power"}


def true_function(op):
    return getattr(mpmath, TRUTH.get(op, op))


def samples(op):
    low = 0.1 if op in ("sqrt", "log", "pow") else -3
    return list(np.random.default_rng(0).uniform(low, 3, (OPERATORS[op].least, 20)))


@pytest.mark.parametrize("op", NUMERIC)
def test_values_on_real_numbers(op):
    x, meaning = samples(op), real_meaning(op)
    rows = [[*map(mpmath.mpf, row)] for row in zip(*x, strict=True)]
    expected = pytest.approx([float(true_function(op)(*row)) for row in rows], rel=1e-14)
    assert list(meaning.numpy(*x)) == expected
    assert [float(meaning.mpmath(*row)) for row in rows] == expected
    assert list(apply_real(op, *x)) == expected


@pytest.mark.parametrize("op", NUMERIC)
def test_derivatives_on_arrays_and_on_nodes(op):
    x, a = samples(op), Algebra(op)
    args = [a.argument(str(place)) for place in range(len(x))]
    y = a.apply(op, *args)
    for place, partial in enumerate(partial_derivatives(op, x, real_meaning(op).numpy(*x))):
        orders = [int(other == place) for other in range(len(x))]
        rows = zip(*x, strict=True)
        expected = [float(mpmath.diff(true_function(op), row, orders)) for row in rows]
        slope = derivatives(a, [y], args[place])
        (symbolic,) = evaluate(a.snapshot(), dict(zip(args, x, strict=True)), slope)
        assert np.broadcast_to(partial, 20) == pytest.approx(expected, rel=1e-12)
        assert symbolic == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("op", NUMERIC)
def test_bounds_hold_the_values_and_are_narrow(op):
    x = samples(op)
    with np.errstate(all="ignore"):
        y = real_meaning(op).bounds(*(Interval(each - 1e-6, each + 1e-6) for each in x))
    for shift in (-1e-6, 0, 1e-6):
        values = [true_function(op)(*row) for row in np.transpose(x) + shift]
        assert all(y.low[i] <= value <= y.high[i] for i, value in enumerate(values))
    assert np.all(y.high - y.low < 1e-2)


def test_an_operator_on_real_numbers_must_say_all_that_it_means():
    with pytest.raises(TypeError, match="needs a function as its derivative"):
        replace(real_meaning("sqrt"), derivative=None)
    with pytest.raises(TypeError, match="cube is legal on real numbers, so it needs a meaning"):
        replace(OPERATORS["sqrt"], name="cube", real=None)
    with pytest.raises(ValueError, match="xor has no meaning on real numbers"):
        partial_derivatives("xor", [np.ones(1), np.ones(1)], np.zeros(1))
    a = Algebra("unknown")
    x = a.argument("x")
    with pytest.raises(ValueError, match="cast has no meaning on real numbers"):
        derivatives(a, [a.add("cast", [x], REAL)], x)


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="'exp' already"):
        register(OPERATORS["exp"])


ATTRIBUTES = {"to": Fix(2, 1), "low": 1, "value": 1, "contents": (1, 2, 3)}


@pytest.mark.parametrize("format", [Fix(3, 2, signed=False), Float(4, 4)], ids=str)
def test_golden_and_lowering_cover_every_pure_operator(format):
    for op in sorted(legal_at(Level.KERNEL) & PURE.keys()):
        operator, b = OPERATORS[op], Builder(op)
        if isinstance(format, Float) and op in ("shl", "shr", "rom"):
            continue  # these take an unsigned operand
        formats = [BOOL, format, format] if op == "select" else [format] * max(operator.least, 1)
        args = [b.add("arg", [], each, label=str(i)) for i, each in enumerate(formats)]
        attrs = {name: ATTRIBUTES[name] for name, each in operator.attrs.items() if each.required}
        result = BOOL if op in COMPARISONS else format
        b.ret("y", b.add(op, args[: operator.least], result, **attrs))
        block, operands = expand_functions(b.finish()), oracle.operands(formats, 20)
        lowered = golden.evaluate(lower(block), operands)
        assert np.array_equal(lowered, golden.evaluate(block, operands)), op


@pytest.mark.parametrize("format", [Fix(3, 2), Float(4, 4)], ids=str)
@pytest.mark.parametrize("like", ["mul", "sqrt", "le", "xor", "select"])
def test_golden_and_lowering_refuse_an_operator_that_they_lack(like, format, monkeypatch):
    novel, b = replace(OPERATORS[like], name="novel"), Builder("lacking")
    for table in (OPERATORS, PURE, ARITHMETIC, COMPARISONS, BITWISE, CHOICES):
        if like in table:
            monkeypatch.setitem(table, "novel", novel)
    formats = [BOOL, format, format] if like == "select" else [format] * novel.least
    args = [b.add("arg", [], each, label=str(i)) for i, each in enumerate(formats)]
    b.ret("y", b.add("novel", args, BOOL if like in COMPARISONS else format))
    block = b.finish()
    with pytest.raises(ValueError, match=r"golden model has no .*definition of novel"):
        golden.evaluate(block, oracle.operands(formats, 4))
    with pytest.raises(ValueError, match=r"circuit for novel|novel is not an integer primitive"):
        lower(block)
