"""Dependence, affine forms and automatic differentiation. sympy is too slow on large graphs."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from dfc.ir import BOOL, Node
from dfc.ir.operator import Arithmetic
from dfc.ir.operator_table import real_meaning
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import ancestors

ONE = -1  # in an affine form, the key of the constant term
Form = dict[int, Fraction]
_MAX_TERMS = 64


class Sources:
    """Which arguments each node depends on. The list of nodes may go on growing."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._sets: list[frozenset[int]] = []

    def __getitem__(self, index: int) -> frozenset[int]:
        for new in range(len(self._sets), index + 1):
            node = self._nodes[new]
            own = frozenset([new] if node.op == "arg" else [])
            self._sets.append(own.union(*(self._sets[arg] for arg in node.args)))
        return self._sets[index]


class Forms:
    """Each node as a constant plus multiples of nodes that are not sums or multiples themselves."""

    def __init__(self, algebra: Algebra) -> None:
        self._algebra = algebra
        self._forms: list[Form] = []

    def __getitem__(self, index: int) -> Form:
        for new in range(len(self._forms), index + 1):
            form = self._combined(self._algebra[new])
            self._forms.append({new: Fraction(1)} if form is None else form)
        return self._forms[index]

    def _combined(self, node: Node) -> Form | None:
        if node.op == "const":
            return {ONE: Fraction(node["value"])}
        weights = {"add": (1, 1), "sub": (1, -1), "neg": (-1,)}.get(node.op)
        if node.op == "mul" and self._algebra.value(node.args[1]) is not None:
            weights = (self._algebra.value(node.args[1]), 0)
        if weights is None:
            return None
        form: Form = {}
        for weight, arg in zip(weights, node.args, strict=True):
            for key, coefficient in self._forms[arg].items():
                form[key] = form.get(key, 0) + weight * coefficient
        return {key: c for key, c in form.items() if c} if len(form) <= _MAX_TERMS else None


def derivatives(
    a: Algebra, wanted: Sequence[int], by: int, held: Collection[int] = ()
) -> list[int]:
    """The derivatives of the wanted nodes by the node `by`, by forward-mode differentiation.

    The `held` nodes count as constants. Jumps count as flat, as do those of a table's entries.
    """
    zero = a.number(0)
    slopes = {by: a.number(1)}
    for index in ancestors(a.nodes, wanted, [by, *held]):
        node = a[index]
        fixed = index == by or index in held or node.format == BOOL
        if not fixed and node.op != "rom" and any(arg in slopes for arg in node.args):
            a.origin = node.origin
            given = [slopes.get(arg, zero) for arg in node.args]
            slope = real_meaning(node.op).derivative(a, index, node.args, given)
            if slope != zero:
                slopes[index] = slope
    return [slopes.get(index, zero) for index in wanted]


def partial_derivatives(op: str, operands: Sequence[Any], result: Any) -> list[Any]:
    """An operator's derivative by each operand, at arrays of its operands and its result.

    One that is the same everywhere may be a plain number. Where there is none, as at a division by
    zero, it is infinite or NaN. An operator that declares no derivative is an error.
    """
    derivative, places = real_meaning(op).derivative, range(len(operands))
    with np.errstate(all="ignore"):
        units = ([float(place == by) for place in places] for by in places)
        return [derivative(_Arrays(), result, operands, unit) for unit in units]


class _Arrays(Arithmetic[Any]):
    """Arithmetic on float64 arrays, which skips the work of a plain 0 or 1."""

    def number(self, value: Fraction | float) -> float:
        return float(value)

    def apply(self, op: str, *args: Any) -> Any:
        if op in ("add", "mul"):
            for one, other in (args, args[::-1]):
                if type(one) is float and one == (op == "mul"):
                    return other
                if type(one) is float and one == 0:
                    return one
        return real_meaning(op).numpy(*args)
