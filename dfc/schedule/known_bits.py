"""Known-bits analysis: which bits are constant, copies of other bits, or unused.

It follows single bits through wiring and constant propagation, as synthesis does, so that only the
bits that become logic or flip-flops are timed and counted.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce

from dfc.arith.demanded_bits import demanded_bits
from dfc.ir import Graph, Node
from dfc.ir.values import as_fix, to_int

LOW, HIGH = 0, 1  # constant bits; every other signal has a larger number

ArgumentBits = tuple[int, ...]  # an argument's bits: LOW, HIGH, or a number that equal bits share

_FOLDED = {
    "add": lambda *operands: sum(operands),
    "sub": operator.sub,
    "mul": operator.mul,
    "lt": operator.lt,
    "eq": operator.eq,
}


class KnownBits:
    """Numbers every bit of a graph with its signal, so that equal bits have equal numbers.

    Synthesis flattens blocks, so what is known of a block's `arguments` is propagated into it.
    """

    def __init__(self, graph: Graph, arguments: Iterable[ArgumentBits] = ()) -> None:
        self.graph = graph
        self.demanded = demanded_bits(graph)
        self.bits: list[list[int]] = []  # each node's signals, the lowest first
        self.computed: list[int] = []  # how many of its demanded bits each node computes itself
        self._numbers = itertools.count(2)
        self._arguments = iter(arguments)
        self._given = defaultdict(self._numbers.__next__, {LOW: LOW, HIGH: HIGH})
        for node, (low, high) in zip(graph.nodes, self.demanded, strict=True):
            first = next(self._numbers)
            self.bits.append(self._signals(node))
            self.computed.append(len({bit for bit in self.bits[-1][low:high] if bit > first}))

    def stored(self, index: int) -> set[int]:
        """The signals that a register must hold for a node: no constant, copy or unused bit."""
        low, high = self.demanded[index]
        return set(self.bits[index][low:high]) - {LOW, HIGH}

    def varying(self, index: int) -> int:
        """How many different signals a node's value has."""
        return len(set(self.bits[index]) - {LOW, HIGH})

    def arguments(self, calls: Sequence[int]) -> tuple[ArgumentBits, ...]:
        """What is known of the arguments of a block that serves all these calls."""
        numbers = {(bit,) * len(calls): bit for bit in (LOW, HIGH)}
        ports = zip(*(self.graph[call].args for call in calls), strict=True)
        columns = (zip(*(self.bits[arg] for arg in port), strict=True) for port in ports)
        return tuple(tuple(numbers.setdefault(c, len(numbers)) for c in port) for port in columns)

    def constant(self, index: int) -> int | None:
        """A node's value if all its bits are known, else None."""
        bits = self.bits[index]
        if max(bits) > HIGH:
            return None
        return to_int(sum(bit << place for place, bit in enumerate(bits)), self.graph[index].format)

    def extended(self, index: int, width: int, low: int = 0) -> list[int]:
        """The signals of bits `low` to `low + width` of a node, sign-extended if need be."""
        bits = self.bits[index]
        top = bits[-1] if as_fix(self.graph[index].format).signed else LOW
        kept = ([LOW] * min(-low, width) + bits[max(low, 0) :])[:width]
        return kept + [top] * (width - len(kept))

    def bypassed(self, node: Node) -> list[int]:
        """The low bits of a sum or difference that are wired past its carry chain."""
        if len(node.args) > 2 and self.constant(node.args[2]) != 0:
            return []
        bits = []
        for a, b in zip(*(self.extended(x, node.format.width) for x in node.args[:2]), strict=True):
            if b != LOW and (a != LOW or node.op == "sub"):
                break
            bits.append(max(a, b))
        return bits

    def _fresh(self, count: int) -> list[int]:
        return list(itertools.islice(self._numbers, count))

    def _signals(self, node: Node) -> list[int]:
        width = node.format.width
        if node.op in _FOLDED:
            return self._arithmetic(node)
        match node.op:
            case "const":
                return _bits(node["value"], width)
            case "arg" if known := next(self._arguments, None):
                return [self._given[bit] for bit in known]
            case "rom":
                short = len(node["contents"]) < 1 << self.graph[node.args[0]].format.width
                some = reduce(operator.or_, node["contents"])
                every = 0 if short else reduce(operator.and_, node["contents"])
                columns = zip(_bits(some, width), _bits(every, width), strict=True)
                return [a if a == b else next(self._numbers) for a, b in columns]
            case "slice":
                return self.extended(node.args[0], width, node["low"])
            case "concat":
                joined = [bit for arg in node.args for bit in self.bits[arg]]
                return (joined + [LOW] * width)[:width]
            case "select" if (condition := self.constant(node.args[0])) is not None:
                return self.bits[node.args[1 if condition else 2]]
            case "and" | "or" | "xor" | "not" | "select":
                operands = node.args[node.op == "select" :]
                inputs = list(zip(*(self.extended(arg, width) for arg in operands), strict=True))
                gates = {column: self._gate(node, column) for column in dict.fromkeys(inputs)}
                return [gates[column] for column in inputs]
        return self._fresh(width)

    def _arithmetic(self, node: Node) -> list[int]:
        width, values = node.format.width, [self.constant(arg) for arg in node.args]
        if None not in values:
            return _bits(int(_FOLDED[node.op](*values)), width)
        if node.op in ("add", "sub"):
            low = self.bypassed(node)
            return low + self._fresh(width - len(low))
        if node.op == "mul":
            for factor, other in zip(values, node.args[::-1], strict=True):
                if factor is not None and factor >= 0 and factor.bit_count() <= 1:
                    shifted = self.extended(other, width, 1 - factor.bit_length())
                    return shifted if factor else [LOW] * width
        if node.op == "eq":
            wider = max(len(self.bits[arg]) for arg in node.args)
            pairs = zip(*(self.extended(arg, wider) for arg in node.args), strict=True)
            if any({*pair} == {LOW, HIGH} for pair in pairs):
                return [LOW]
        return self._fresh(width)

    def _gate(self, node: Node, inputs: tuple[int, ...]) -> int:
        """The signal that a one-bit gate gives: a constant or an input, if it simplifies to one."""
        least, most = min(inputs), max(inputs)
        if node.op == "not" and most <= HIGH:
            return 1 - most
        if node.op in ("and", "or", "select") and least == most:
            return most
        if node.op == "and" and least <= HIGH:
            return most if least == HIGH else LOW
        if node.op == "or" and least <= HIGH:
            return most if least == LOW else HIGH
        if node.op == "xor" and (least == LOW or most == HIGH):
            return most if least == LOW else LOW
        if node.op == "select" and inputs == (HIGH, LOW):
            return self.bits[node.args[0]][0]
        return next(self._numbers)


def _bits(value: int, width: int) -> list[int]:
    return [value >> place & 1 for place in range(width)]
