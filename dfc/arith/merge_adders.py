"""The pass that merges adders which only round or add a constant into their neighbours.

Rounding to nearest is `t + 1 >> 1`, which is `(t >> 1) + t[0]`. A neighbouring adder can usually
take that last bit as its carry-in, or the one as part of its constant.
"""

from collections import Counter

from dfc.arith.circuit import IntegerCircuit, holds, scaled
from dfc.arith.demanded_bits import demanded_bits
from dfc.arith.integers import Int
from dfc.arith.rebuild import integer_of, primitive, rebuild
from dfc.ir import BOOL, Fix, Graph, Level, compiler_pass
from dfc.ir.operator_table import PRIMITIVES


@compiler_pass(Level.BITS)
def merge_adders(graph: Graph) -> Graph:
    """The graph with fewer adders, or fewer in series. No demanded bit changes."""
    return rebuild(graph, _Merger(graph).rule)


class _Merger:
    """The rewrite rule of `merge_adders`, with each node's demanded bits and count of readers."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.spans = demanded_bits(graph)
        self.readers = Counter(arg for node in graph.nodes for arg in node.args)
        self.shared: set[Int] = set()  # the new values that more than one node reads

    def rule(self, circuit: IntegerCircuit, index: int, operands: list[Int]) -> Int | None:
        node = self.graph[index]
        if node.op not in PRIMITIVES:
            return None
        value, width = None, self.spans[index][1]
        if node.op in ("add", "sub") and len(operands) == 2 and width:
            a, b = operands
            value = self._add(a, b, width) if node.op == "add" else _subtract(a, b, width)
        if value is None:
            value = primitive(circuit, self.graph, node, operands, integer_of(node))
        else:
            value = value.wrap(Fix(width, 0, integer_of(node).signed))
        if self.readers[index] > 1:
            self.shared.add(value)
        return value

    def _add(self, a: Int, b: Int, width: int) -> Int | None:
        """a + b with one adder fewer, correct in its low `width` bits."""
        if b.constant is not None and (total := self._offset(a, b.constant, width)) is not None:
            return total
        for x, y in ((a, b), (b, a)):
            if (halves := _rounded(x, width)) is not None:
                return y.plus(halves >> 1, carry=halves[0])
            whole, low = _unsliced(x, width)
            terms = [] if x in self.shared else self._terms(whole)
            if terms and y.format == BOOL and low <= terms[1].zeros:
                return (terms[0] >> low).plus(terms[1] >> low, carry=y)
            if terms and terms[1].format == BOOL and low == 0:
                return y.plus(terms[0], carry=terms[1])
        return None

    def _offset(self, x: Int, constant: int, width: int) -> Int | None:
        """x + constant, if x is the upper part of a sum or difference that has a constant too."""
        whole, low = _unsliced(x, width)
        if low < 0 or self.shared & {x, whole}:
            return None
        if (terms := self._terms(whole)) and terms[1].constant is not None:
            return terms[0] + (terms[1] + (constant << low)) >> low
        if whole.node.op == "sub" and whole.operands[0].constant is not None:
            return whole.operands[0] + (constant << low) - whole.operands[1] >> low
        return None

    def _terms(self, x: Int) -> list[Int]:
        """Two terms whose sum is x, if only this reader needs their adder."""
        fields = []
        if x.node.op == "concat" and x not in self.shared:
            widths = [x.circuit[arg].format.width for arg in x.node.args]
            *fields, (x, _) = zip(x.operands, widths, strict=True)
        if x.node.op != "add" or len(x.node.args) != 2 or x in self.shared:
            return []
        a, b = x.operands  # any low bits that went round the adder join the first term
        return [a.above(*reversed(fields)), b << sum(width for _, width in fields)]


def _subtract(a: Int, b: Int, width: int) -> Int | None:
    halves = _rounded(b, width)
    return None if halves is None else (a << 1) - halves >> 1


def _rounded(x: Int, width: int) -> Int | None:
    """t, if the low `width` bits of x are those of `t + 1 >> 1`."""
    whole, low = _unsliced(x, width)
    if low == 1 and whole.node.op == "add" and [y.constant for y in whole.operands[1:]] == [1]:
        return whole.operands[0]
    return None


def _unsliced(x: Int, width: int) -> tuple[Int, int]:
    """y and n such that the low `width` bits of x are those of `y >> n`."""
    if x.node.op == "slice":
        [whole], low = x.operands, x.node["low"]
        if width <= x.width or holds(x.format, scaled(whole.low, low), scaled(whole.high, low)):
            return whole, low
    return x, 0
