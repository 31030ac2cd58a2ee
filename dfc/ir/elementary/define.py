"""Making the operator table's record of an elementary function."""

from collections.abc import Callable
from functools import cache
from typing import Any

from dfc.ir.builder import Builder
from dfc.ir.elementary.floating import unpack
from dfc.ir.elementary.signals import Signal
from dfc.ir.formats import Float
from dfc.ir.interval import Interval
from dfc.ir.nodes import Graph
from dfc.ir.operator import Derivative, ElementaryFunction, Level, OperatorFamily, RealMeaning
from dfc.ir.operator_table import numbers_alike


def elementary_function(
    name: str,
    summary: str,
    *,
    numpy: Callable[..., Any],
    mpmath: Callable[..., Any],
    derivative: Derivative,
    bounds: Callable[..., Interval],
    generator: Callable[..., Signal],
    operands: int = 1,
    c_name: str | None = None,
    mpmath_limit: float = 2.0**64,
) -> ElementaryFunction:
    """Describes a function of one or two operands. `RealMeaning` explains the parts on reals.

    `name` is what kernels call it (`dfc.name`), and the name of the sympy function that stands for
    it in a model. It is the name in C's math.h too, unless `c_name` gives another.

    `generator` takes the operands as `FloatFields`, in any format, and gives the pattern of the
    result, faithfully rounded. Fixed point goes through a float, so it needs nothing more.
    """

    @cache
    def circuit(format: Float) -> Graph:
        builder = Builder(f"{name}_f{format.exponent}_{format.mantissa}")
        args = [builder.add("arg", (), format, label=label) for label in "xy"[:operands]]
        pattern = generator(*[unpack(builder, arg, format) for arg in args])
        builder.ret("result", builder.add("slice", [pattern.node], format, low=0))
        return builder.finish()

    real = RealMeaning(
        numpy=numpy, mpmath=mpmath, derivative=derivative, bounds=bounds, mpmath_limit=mpmath_limit
    )
    return ElementaryFunction(
        name=name,
        family=OperatorFamily.FUNCTION,
        least=operands,
        most=operands,
        levels=frozenset({Level.STEP, Level.KERNEL}),
        type_rule=numbers_alike,
        real=real,
        summary=summary,
        c_name=c_name or name,
        circuit=circuit,
    )
