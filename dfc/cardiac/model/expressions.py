"""A model's sympy expressions: what is accepted, which names they use, and how they are pickled."""

import io
import pickle
from collections.abc import Mapping
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from typing import Any

import sympy as sp

from dfc.util.errors import ModelError

MAX_NESTING = 100  # levels in one expression; published models need about 15


def symbol(name: str) -> sp.Symbol:
    """The real sympy symbol that stands for a name."""
    return sp.Symbol(name, real=True)


def as_expression(value: Any, place: str) -> sp.Expr:
    """Checks a number or a sympy expression. Text is refused: sympy would run it as Python."""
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
    """The error for an expression that is nested too deeply."""
    return ModelError(
        f"An expression in {place} is nested more than {MAX_NESTING} deep. "
        "Give some of its parts names of their own."
    )


def exact(value: float) -> Fraction:
    """A float as the decimal fraction that the user wrote: 0.1 is a tenth."""
    return Fraction(repr(float(value)))


def names_in(expression: sp.Expr) -> list[str]:
    """The names of the symbols in an expression, sorted."""
    found, level = set(), [expression]
    while level:  # breadth first, since sympy's own walk revisits shared subexpressions
        found |= {part.name for part in level if part.is_Symbol}
        level = list({id(arg): arg for part in level for arg in part.args}.values())
    return sorted(found)


def in_order(variables: Mapping[str, sp.Expr]) -> list[str]:
    """The variables' names in topological order: each comes after those that it uses."""
    uses = {name: [n for n in names_in(e) if n in variables] for name, e in variables.items()}
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        raise ModelError(
            f"There is an algebraic loop: {' uses '.join(reversed(error.args[1]))}. "
            "Solve it for one of them, or make one a state."
        ) from None


def pickle_unevaluated(value: Any) -> bytes:
    """Pickles a value so that its expressions are unpickled exactly as they are.

    By default sympy simplifies them on loading, which changes the order of operations, and so the
    bits.
    """
    packed = io.BytesIO()
    _UnevaluatedPickler(packed).dump(value)
    return packed.getvalue()


class _UnevaluatedPickler(pickle.Pickler):
    """Pickles each sympy expression as a call that rebuilds it without evaluation."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, sp.Basic) and value.args:
            return _rebuilt, (value.func, value.args)
        return NotImplemented


def _rebuilt(kind: Any, args: tuple[sp.Basic, ...]) -> sp.Basic:
    with sp.evaluate(False):
        return kind(*args)
