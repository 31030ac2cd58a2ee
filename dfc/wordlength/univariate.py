"""Finds the values that are functions of just one other value, which is called their *base*."""

from collections.abc import Collection, Sequence
from fractions import Fraction

from dfc.ir import BOOL, Node
from dfc.ir.operator_table import FUNCTIONS
from dfc.ir.reals.evaluate import ancestors

Line = tuple[Fraction, Fraction]  # slope and offset
_ITSELF: Line = (Fraction(1), Fraction(0))


class Bases:
    """Each node's base, or None for a constant. The list of nodes may go on growing.

    An argument is its own base, and so is a node that joins different bases or is among `cuts`.
    """

    def __init__(self, nodes: Sequence[Node], cuts: Collection[int] = ()) -> None:
        self._nodes, self._cuts = nodes, cuts
        self._bases: list[int | None] = []
        self._lines: list[Line | None] = []

    def __getitem__(self, index: int) -> int | None:
        for new in range(len(self._bases), index + 1):
            self._bases.append(self._base(new))
            self._lines.append(_ITSELF if self._bases[new] == new else self._line(new))
        return self._bases[index]

    def line(self, index: int) -> Line | None:
        """The node as slope × base + offset, if it is that."""
        self[index]
        return self._lines[index]

    def body(self, index: int) -> list[int]:
        """The nodes between a function's base and the function, which comes last."""
        base = self[index]
        inside = ancestors(self._nodes, [index], () if base is None else [base])
        return [node for node in inside if node != base and self[node] is not None]

    def products(self, index: int) -> int:
        """How many general multipliers a function takes as written."""
        body = (self._nodes[node] for node in self.body(index))
        return sum(n.op == "mul" and None not in map(self.__getitem__, n.args) for n in body)

    def is_hard(self, index: int) -> bool:
        """Whether a function needs more than sums, products and choices."""
        body = (self._nodes[node] for node in self.body(index))
        return any(
            n.op in FUNCTIONS or n.op == "sqrt" or (n.op == "div" and self[n.args[1]] is not None)
            for n in body
        )

    def _base(self, index: int) -> int | None:
        node = self._nodes[index]
        found = {base for arg in node.args if (base := self._bases[arg]) is not None}
        if node.op in ("arg", "ret", "floor") or index in self._cuts or len(found) > 1:
            return index
        if not found:
            return None
        base = found.pop()
        return index if self._nodes[base].format == BOOL else base

    def _line(self, index: int) -> Line | None:
        node = self._nodes[index]
        if node.op == "const":
            return Fraction(0), Fraction(node["value"])
        match node.op, [self._lines[arg] for arg in node.args]:
            case "neg", [(a, b)]:
                return -a, -b
            case "add", [(a, b), (c, d)]:
                return a + c, b + d
            case "sub", [(a, b), (c, d)]:
                return a - c, b - d
            case "mul", [(a, b), (c, d)] if not (a and c):
                return a * d + b * c, b * d
            case "div", [(a, b), (0, d)] if d:
                return a / d, b / d
        return None
