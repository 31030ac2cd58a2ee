"""Building real nodes with constant folding and algebraic simplification.

A rule looks inside an operand only if that has no name. One with a name is probably shared, so
nothing would be saved, and the user would lose sight of it.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import mpmath

from dfc.ir import BOOL, REAL, Builder, Graph, Node
from dfc.ir.operator import Arithmetic
from dfc.ir.operator_table import BITWISE, COMPARISONS, real_meaning
from dfc.ir.reals.evaluate import ancestors, apply_precisely, to_mpf

BITS = 128  # kept of a constant that is irrational, or too long to keep exactly
MAX_MULTIPLIED_POWER = 64
_LARGEST_DIVISOR = 2**32  # a ratio of larger numbers was not written as one
_LOGICAL = frozenset({*COMPARISONS, *BITWISE})  # on real numbers, these give truth values


class Algebra(Builder, Arithmetic[int]):
    """A builder of Step-level blocks that simplifies each operation as it is added."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._unbounded: dict[int, Any] = {}  # constant nodes that are infinite or NaN

    def fork(self) -> "Algebra":
        """A builder with the same nodes, to which others can be added without changing this one."""
        twin = copy.copy(self)
        vars(twin).update(
            {k: x.copy() for k, x in vars(self).items() if isinstance(x, list | dict)}
        )
        return twin

    def argument(self, label: str, name: str = "") -> int:
        """The argument with that label, made on first use."""
        known = self._known.get(("arg", (), REAL, (("label", label),)))
        return (
            self.give_name(self.add("arg", (), REAL, label=label), name) if known is None else known
        )

    def number(self, value: Fraction | float) -> int:
        """A real constant. One with a very long denominator is rounded to `BITS` bits."""
        value = Fraction(value)
        if value.denominator.bit_length() > 4 * BITS:
            with mpmath.workprec(BITS):
                value = _fraction(to_mpf(value))
        return self.constant(value, REAL)

    def truth(self, value: bool) -> int:
        return self.constant(int(value), BOOL)

    def value(self, index: int) -> Any:
        """A constant's value, else None."""
        return self[index]["value"] if self[index].op == "const" else None

    def give_name(self, index: int, name: str) -> int:
        # Equal constants are one node, so a name on one would turn up in unrelated places.
        return index if self[index].op == "const" else super().give_name(index, name)

    def apply(self, op: str, *args: int) -> int:
        """Adds any pure operation, simplified, and gives its node."""
        if op == "select":
            return self.select(*args)
        for attempt in (self._folded, self._into_choices, self._simplified):
            found = attempt(op, args)
            if found is not None:
                return found
        return self._plain(op, args)

    def total(self, terms: Iterable[int]) -> int:
        return reduce(self.plus, terms, self.number(0))

    def product(self, factors: Iterable[int]) -> int:
        return reduce(self.times, factors, self.number(1))

    def select(self, condition: int, yes: int, no: int) -> int:
        """The node `yes` where the condition holds, and `no` elsewhere."""
        if self.value(condition) is not None:
            return yes if self.value(condition) else no
        if self[condition].op == "not":
            condition, yes, no = self[condition].args[0], no, yes
        return yes if yes == no else self.add("select", (condition, yes, no), self[yes].format)

    def greater_of(self, a: int, b: int) -> int:
        return self.select(self.apply("lt", a, b), b, a)

    def lesser_of(self, a: int, b: int) -> int:
        return self.select(self.apply("lt", b, a), b, a)

    def bernoulli(self, u: int) -> int:
        """u / (e^u - 1). It is accurate in any format, since both parts see the same rounded u."""
        at_zero = self.apply("eq", u, self.number(0))
        return self.select(at_zero, self.number(1), self.over(u, self.apply("expm1", u)))

    def replay(
        self, nodes: Sequence[Node], given: Mapping[int, int], wanted: Sequence[int]
    ) -> list[int]:
        """Builds the wanted ones of `nodes` here, with `given` in the place of some."""
        moved, origin = dict(given), self.origin
        for index in ancestors(nodes, wanted, given):
            if index not in moved:
                moved[index] = self.rebuild(nodes[index], [moved[a] for a in nodes[index].args])
        self.origin = origin
        return [moved[index] for index in wanted]

    def rebuild(self, node: Node, args: Sequence[int]) -> int:
        """The node on other operands, with its name and origin. A result gives its operand."""
        self.origin = node.origin
        if node.op == "arg":
            return self.argument(node["label"], node.name)
        if node.op == "const":
            return self.copy(node, ())
        return (
            args[0] if node.op == "ret" else self.give_name(self.apply(node.op, *args), node.name)
        )

    def carry_over(self, node: Node, args: Sequence[int]) -> int:
        """Rebuilds a node as `rebuild` does, except that a `ret` stays a result of the block."""
        value = self.rebuild(node, args)
        return self.ret(node["label"], value) if node.op == "ret" else value

    def snapshot(self) -> Graph:
        """The nodes so far, with their present indices, to evaluate."""
        return Graph(self.name, tuple(self.nodes))

    def _plain(self, op: str, args: Sequence[int]) -> int:
        if op in ("add", "mul"):
            args = sorted(args, key=lambda arg: (self.value(arg) is not None, arg))
        return self.add(op, args, BOOL if op in _LOGICAL else REAL)

    def _folded(self, op: str, args: Sequence[int]) -> int | None:
        values = [self._unbounded.get(arg, self.value(arg)) for arg in args]
        if any(value is None for value in values):
            return None
        rational = not any(arg in self._unbounded for arg in args)
        exact = real_meaning(op).exact
        if rational and exact and not (op == "div" and values[1] == 0):
            result = exact(*values)
        else:
            # With bits to spare, a result such as 1000^(1/3) is rounded to just what it is.
            with mpmath.workprec(2 * BITS):
                result = apply_precisely(op, [to_mpf(value) for value in values])
            if op not in _LOGICAL:
                result = mpmath.mpf(result, prec=BITS)
        if op in _LOGICAL:
            return self.truth(result)
        if abs(result) < 2**1023:
            return self.number(result if isinstance(result, Fraction | int) else _fraction(result))
        # No constant can hold it, but it may yet vanish, as in 1 / (1 + K / 0).
        index = self._plain(op, args)
        self._unbounded[index] = result * mpmath.inf
        return index

    def _into_choices(self, op: str, args: Sequence[int]) -> int | None:
        """f(a choice of constants) is a choice of constants."""
        varying = [arg for arg in args if self.value(arg) is None]
        if len(varying) != 1 or op in _LOGICAL or not self._is_choice(varying[0]):
            return None
        condition, *choices = self[varying[0]].args
        yes, no = (self.apply(op, *(c if a in varying else a for a in args)) for c in choices)
        finite = yes not in self._unbounded and no not in self._unbounded
        return self.select(condition, yes, no) if finite else None

    def _is_choice(self, index: int, depth: int = 4) -> bool:
        node = self[index]
        if node.op != "select" or depth == 0:
            return node.op == "const"
        return all(self._is_choice(choice, depth - 1) for choice in node.args[1:])

    def _inside(self, index: int, op: str) -> tuple[int, ...]:
        node = self[index]
        return node.args if node.op == op and (op == "neg" or not node.name) else ()

    def _simplified(self, op: str, args: Sequence[int]) -> int | None:
        if op in ("add", "mul", "and", "or") and self.value(args[0]) is not None:
            args = args[::-1]
        match op:
            case "add" | "sub":
                return self._sum(op, *args)
            case "mul":
                return self._product(*args)
            case "div":
                return self._quotient(*args)
            case "neg":
                return self._negation(*args)
            case "pow":
                return self._power(*args)
            case "floor":
                return self._floor(*args)
            case "and" | "or" if self.value(args[1]) is not None:
                return args[0] if bool(self.value(args[1])) == (op == "and") else args[1]
        return None

    def _sum(self, op: str, a: int, b: int) -> int | None:
        if self.value(b) is not None:
            offset = self.value(b) if op == "add" else -self.value(b)
            if (inner := self._inside(a, "add")) and self.value(inner[1]) is not None:
                return self.plus(inner[0], self.number(self.value(inner[1]) + offset))
            if offset and (inner := self._inside(a, "neg")):
                return self.minus(self.number(offset), inner[0])
            return self._plain("add", (a, self.number(offset))) if offset else a
        if inner := self._inside(b, "neg"):
            return self.apply("sub" if op == "add" else "add", a, inner[0])
        if op == "add":
            return self.minus(b, inner[0]) if (inner := self._inside(a, "neg")) else None
        if a == b:
            return self.number(0)
        return self.apply("neg", b) if self.value(a) == 0 else None

    def _negation(self, a: int) -> int | None:
        if inner := self._inside(a, "neg"):
            return inner[0]
        return self._merged(a, Fraction(-1))

    def _merged(self, a: int, factor: Fraction) -> int | None:
        """factor * a, if `a` has a constant that can take the factor."""
        if (inner := self._inside(a, "mul")) and self.value(inner[1]) is not None:
            return self.scale(factor * self.value(inner[1]), inner[0])
        if (inner := self._inside(a, "div")) and self.value(inner[0]) is not None:
            return self.over(self.scale(factor, inner[0]), inner[1])
        return None

    def _product(self, a: int, b: int) -> int | None:
        factor = self.value(b)
        if factor in (0, 1, -1):
            return b if factor == 0 else a if factor == 1 else self.apply("neg", a)
        for one, other in ((a, b), (b, a)):
            if inner := self._inside(one, "neg"):
                if factor is not None:
                    return self.scale(-factor, inner[0])
                return self.apply("neg", self.times(inner[0], other))
        return None if factor is None else self._merged(a, factor)

    def _quotient(self, a: int, b: int) -> int | None:
        if self.value(a) == 0 or (b in self._unbounded and mpmath.isinf(self._unbounded[b])):
            return self.number(0)
        if a == b:
            return self.number(1)
        if self.value(a) != 1 and self._is_choice(b):
            reciprocal = self.over(self.number(1), b)
            if self._is_choice(reciprocal):
                return self.times(a, reciprocal)
        if self[b].op == "div" and self.value(self[b].args[0]):
            top, bottom = self[b].args
            return self.scale(1 / self.value(top), self.times(a, bottom))
        if inner := self._inside(b, "neg"):
            return self.over(self.apply("neg", a), inner[0])
        return None

    def _floor(self, a: int) -> int | None:
        """Keeps a division under a floor where it matters: in float64, 49 × (1 / 49) is below 1."""
        negated = self._inside(a, "neg")
        product = self[negated[0] if negated else a]
        if product.op != "mul" or (factor := self.value(product.args[1])) is None:
            return None
        harmless = abs(Fraction(float(factor)) - factor) <= abs(factor) / 2**54
        if harmless or max(abs(factor.numerator), factor.denominator) > _LARGEST_DIVISOR:
            return None
        top = self.number(-factor.numerator if negated else factor.numerator)
        x = product.args[0] if self.value(top) == 1 else self._plain("mul", (product.args[0], top))
        return self._plain("floor", [self._plain("div", (x, self.number(factor.denominator)))])

    def _power(self, base: int, exponent: int) -> int | None:
        """A small whole or half power becomes products, by binary exponentiation, and a root."""
        power = self.value(exponent)
        if power is None:
            if (self.value(base) or 0) > 0:
                return self.apply("exp", self.times(self.apply("log", base), exponent))
            return None
        if power.denominator > 2 or abs(power) > MAX_MULTIPLIED_POWER:
            return None
        result = self.number(1)
        for bit in f"{int(abs(power)):b}":
            result = self.times(result, result)
            result = self.times(result, base) if bit == "1" else result
        if power.denominator == 2:
            result = self.times(result, self.apply("sqrt", base))
        return result if power >= 0 else self.over(self.number(1), result)


def _fraction(value: Any) -> Fraction:
    """An mpmath number exactly, or zero if it is too small for any format."""
    if abs(value) < mpmath.ldexp(1, -1100):
        return Fraction(0)
    mantissa, exponent = value.man_exp
    return int(mpmath.sign(value)) * abs(int(mantissa)) * Fraction(2) ** int(exponent)
