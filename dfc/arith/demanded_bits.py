"""Demanded-bits analysis: which bits of each value can reach a result."""

from collections.abc import Iterator

from dfc.ir import Graph, Node
from dfc.ir.operator_table import PRIMITIVES

# A result's bit depends only on the operands' bits in the same place, or in that and lower places.
BY_BIT = frozenset({"and", "or", "xor", "not", "select"})
MODULAR = frozenset({"add", "sub", "mul", "shl"})

Span = tuple[int, int]  # the lowest bit, and the one above the highest
_ALL = (0, 1 << 30)


def demanded_bits(graph: Graph) -> list[Span]:
    """For each node, a span of its pattern outside which no bit matters. It may be empty."""
    spans = [(node.format.width, 0) for node in graph.nodes]

    def demand(index: int, low: int, high: int) -> None:
        width = graph[index].format.width
        if high > max(low, 0):  # bits past the top are copies of the sign
            low, high = max(min(low, width - 1), 0), min(high, width)
            spans[index] = min(spans[index][0], low), max(spans[index][1], high)

    for _, node in graph.find("wire"):
        demand(node.args[0], *_ALL)
    for index, node in reversed(list(enumerate(graph.nodes))):
        low, high = spans[index]
        if low < high or node.op not in PRIMITIVES:
            for arg, span in zip(node.args, _operand_spans(graph, node, low, high), strict=True):
                demand(arg, *span)
    return spans


def _operand_spans(graph: Graph, node: Node, low: int, high: int) -> Iterator[Span]:
    below = 0
    for position, format in enumerate(graph.operand_formats(node)):
        if (node.op, position) in (("select", 0), ("shl", 1)):
            yield _ALL
        elif node.op in BY_BIT:
            yield low, high
        elif node.op in MODULAR:
            yield 0, high
        elif node.op == "slice":
            yield low + node["low"], high + node["low"]
        elif node.op == "concat":
            yield low - below, min(high - below, format.width)
            below += format.width
        else:
            yield _ALL
