"""Dependence, affine forms and derivatives of nodes. sympy is too slow for them on large models."""

from collections.abc import Collection, Sequence
from fractions import Fraction

from dfc.ir import BOOL, Node
from dfc.ir.algebra import Algebra
from dfc.ir.evaluate import ancestors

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
    """The derivatives of the wanted nodes by the node `by`. Jumps count as flat."""
    zero = a.number(0)
    slopes = {by: a.number(1)}
    for index in ancestors(a.nodes, wanted, [by, *held]):
        node = a[index]
        fixed = index == by or index in held or node.format == BOOL
        if not fixed and any(arg in slopes for arg in node.args):
            a.origin = node.origin
            slope = _slope(a, index, [slopes.get(arg, zero) for arg in node.args])
            if slope != zero:
                slopes[index] = slope
    return [slopes.get(index, zero) for index in wanted]


def _slope(a: Algebra, y: int, slopes: list[int]) -> int:
    op, args = a[y].op, a[y].args
    match op:
        case "add" | "sub" | "neg":
            return a.apply(op, *slopes)
        case "mul":
            return a.plus(a.times(slopes[0], args[1]), a.times(args[0], slopes[1]))
        case "div":
            return a.over(a.minus(slopes[0], a.times(y, slopes[1])), args[1])
        case "select":
            return a.select(args[0], slopes[1], slopes[2])
        case "pow":
            lower = a.apply("pow", args[0], a.minus(args[1], a.number(1)))
            by_base = a.times(a.times(args[1], lower), slopes[0])
            return a.plus(by_base, a.times(a.times(y, a.apply("log", args[0])), slopes[1]))
        case "log":
            return a.over(slopes[0], args[0])
    return a.times(_outer_slope(a, op, args[0], y), slopes[0])


def _outer_slope(a: Algebra, op: str, x: int, y: int) -> int:
    zero, one = a.number(0), a.number(1)
    match op:
        case "exp":
            return y
        case "expm1":
            return a.plus(y, one)
        case "sqrt":  # upright at zero, where any finite slope serves Newton's method better
            return a.select(a.apply("eq", y, zero), zero, a.over(a.number(Fraction(1, 2)), y))
        case "tanh":
            return a.minus(one, a.times(y, y))
        case "sin":
            return a.apply("cos", x)
        case "cos":
            return a.scale(-1, a.apply("sin", x))
        case "abs":
            return a.select(a.apply("lt", x, zero), a.number(-1), one)
    return zero  # floor
