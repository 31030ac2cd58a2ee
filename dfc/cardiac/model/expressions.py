"""What a model accepts as an expression, and how it reads a number."""

from fractions import Fraction
from typing import Any

import sympy as sp

from dfc.util.errors import ModelError

MAX_NESTING = 100  # levels in one expression; published models need about 15


def symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


def as_expression(value: Any, place: str) -> sp.Expr:
    """A number or a sympy expression. Text is refused, since sympy would run it as Python."""
    try:
        expression = sp.sympify(value, strict=True)
    except sp.SympifyError:
        expression = None
    if not isinstance(expression, sp.Expr):
        raise ModelError(f"{place} must be a number or a sympy expression, not {value!r}.")
    level = [expression]
    for _ in range(MAX_NESTING):
        level = list({id(arg): arg for parent in level for arg in parent.args}.values())
        if not level:
            return expression
    raise too_deep(place)


def too_deep(place: str) -> ModelError:
    return ModelError(
        f"An expression in {place} is nested more than {MAX_NESTING} deep. "
        "Give some of its parts names of their own."
    )


def exact(value: float) -> Fraction:
    """The decimal that the user wrote: 0.1 is a tenth."""
    return Fraction(repr(float(value)))
