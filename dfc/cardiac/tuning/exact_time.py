"""A step's clocks, and its piecewise linear functions of them, in wide fixed point."""

import math
from collections.abc import Mapping
from fractions import Fraction

from dfc.cardiac.model.step import NEXT, OVERFLOW, STATE
from dfc.ir import BOOL, Fix, Format, Graph, Node, Origin
from dfc.ir.evaluate import ancestors
from dfc.wordlength.fixed import FixedBuilder, Value, ceil_to, ulp

READ_BITS = 12  # below a step, of the time that the functions read
CONSTANT_BITS = 24  # at least, of a constant


class ExactTime:
    """`ticks` has what each clock gains in a step. After `lasts` steps it is out by a quarter."""

    def __init__(self, name: str, graph: Graph, ticks: Mapping[str, Fraction], lasts: int) -> None:
        self.builder, self._graph = FixedBuilder(name), graph
        self.nexts: dict[str, int] = {}
        self.overflows: dict[str, int] = {}
        self._values: dict[int, Value] = {}
        self._truths: dict[int, int] = {}
        self._needed: dict[int, int] = {}  # the fraction bits that resolve the time in a value
        for clock, tick in ticks.items():
            self._count(clock, tick, lasts)

    def converted(self, index: int, format: Format) -> tuple[int, int]:
        """A node of the step in that format, and whether it does not fit."""
        b, origin = self.builder, self.builder.origin
        for each in ancestors(self._graph.nodes, [index]):
            node = self._graph[each]
            if each not in self._values and (node.op != "const" or node.format == BOOL):
                self._compute(each, node)
        b.origin = origin
        if self._graph[index].format == BOOL:
            levels = (b.constant(level, format) for level in (1, 0))
            return b.add("select", [self._truths[index], *levels], format), b.truth(False)
        value = self._values[index]
        if not isinstance(format, Fix):
            return b.add("cast", [value.node], format), b.truth(False)
        low, high = format.min_int * format.ulp, (format.max_int + 1) * format.ulp
        fitted = b.fitted(b.clamped(b.floor(value, format.fraction), low, high), format)
        return fitted, b.outside(value, low, high)

    def _count(self, name: str, tick: Fraction, lasts: int) -> None:
        b, step_bits = self.builder, math.ceil(-math.log2(tick))
        b.origin = Origin(name)
        fraction, whole = step_bits + lasts.bit_length(), math.ceil(math.log2(tick * lasts))
        node = b.give_name(b.add("arg", (), Fix(whole + 1, fraction), label=STATE + name), name)
        top = Fraction(2) ** whole
        time = Value(node, -top, top - ulp(fraction), fraction)
        later = b.plus(time, b.number(tick, fraction))
        self.nexts[NEXT + name] = b.fitted(b.clamped(later, -top, top), time.format)
        self.overflows[OVERFLOW + name] = b.outside(later, -top, top)
        index = self._graph.labelled("arg", STATE)[name]
        self._needed[index] = step_bits + READ_BITS
        self._values[index] = b.floor(time, self._needed[index])

    def _compute(self, index: int, node: Node) -> None:
        self.builder.origin = node.origin
        fraction = max((self._needed[arg] for arg in node.args if arg in self._needed), default=0)
        if node.format == BOOL:
            self._truths[index] = self._truth(node, fraction)
        elif node.op in ("mul", "div"):
            x, constant = node.args
            factor = Fraction(self._graph[constant]["value"]) ** (1 if node.op == "mul" else -1)
            self._needed[index] = fraction - math.floor(math.log2(abs(factor)))
            self._values[index] = self._scaled(self._values[x], factor, self._needed[index])
        else:
            self._needed[index], self._values[index] = fraction, self._number(node, fraction)

    def _scaled(self, x: Value, factor: Fraction, fraction: int) -> Value:
        """The factor's size is rounded up, so that three thirds are never short of 1."""
        b, bits = self.builder, fraction + math.ceil(math.log2(x.magnitude or 1))
        size = b.number(ceil_to(abs(factor), bits), bits)
        product = b.times(x, size, max(fraction, 0))
        return product if factor > 0 else b.negated(product)

    def _number(self, node: Node, fraction: int) -> Value:
        b = self.builder
        if node.op == "select":
            choices = (self._operand(arg, fraction) for arg in node.args[1:])
            return b.choose(self._truths[node.args[0]], *choices)
        operands = [self._operand(arg, fraction) for arg in node.args]
        if node.op == "floor":
            return b.floor(operands[0], 0)
        if node.op in ("neg", "abs"):
            return b.negated(*operands) if node.op == "neg" else b.absolute(*operands)
        return b.plus(*operands) if node.op == "add" else b.minus(*operands)

    def _truth(self, node: Node, fraction: int) -> int:
        b, graph = self.builder, self._graph
        if node.op not in ("lt", "le", "eq"):
            return b.copy(node, [self._truths[arg] for arg in node.args])
        left, right = node.args
        if node.op == "lt" and graph[right].op == "const":
            return b.below(self._values[left], graph[right]["value"])
        if node.op == "le" and graph[left].op == "const":
            return b.opposite(b.below(self._values[right], graph[left]["value"]))
        return b.copy(node, [self._operand(arg, fraction).node for arg in node.args])

    def _operand(self, index: int, fraction: int) -> Value:
        if index in self._values:
            return self._values[index]
        value = self._graph[index]["value"]
        return self.builder.number(value, max(fraction, CONSTANT_BITS - math.frexp(value)[1]))
