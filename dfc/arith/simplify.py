"""The pass that makes a Bits-level graph smaller without changing any result."""

from dataclasses import replace

from dfc.arith.circuit import IntegerCircuit
from dfc.arith.demanded_bits import BY_BIT, MODULAR, demanded_bits
from dfc.arith.integers import Int
from dfc.arith.merge_adders import merge_adders
from dfc.arith.rebuild import integer_of, primitive, rebuild
from dfc.ir import Builder, Fix, Graph, Level, Node, compiler_pass, rewrite
from dfc.ir.operator_table import PRIMITIVES

_WRAPPING = (MODULAR | BY_BIT | {"shr"}) - {"select"}


@compiler_pass(Level.BITS)
def simplify(graph: Graph) -> Graph:
    """Folds constants, merges adders and narrows values to their demanded bits.

    It leaves the blocks that the graph calls as they are.
    """
    return _narrow(_fold(merge_adders(_fold(graph))))


def _fold(graph: Graph) -> Graph:
    """Makes each primitive again as an `Int`, from only the bits that matter."""
    spans = demanded_bits(graph)

    def rule(circuit: IntegerCircuit, index: int, operands: list[Int]) -> Int | None:
        node = graph[index]
        if node.op not in PRIMITIVES:
            return None
        low, high = spans[index]
        if low >= high:
            return Int(circuit, circuit.literal(0))
        signed = integer_of(node).signed
        if node.op not in BY_BIT and node.op != "rom":
            low = 0
        if node.op == "rom":
            node = replace(node, attrs={"contents": [p >> low for p in node["contents"]]})
        else:
            first = int(node.op == "select")
            operands[first:] = [x >> low for x in operands[first:]] if low else operands[first:]
        return primitive(circuit, graph, node, operands, Fix(high - low, 0, signed)) << low

    return rebuild(graph, rule)


def _narrow(graph: Graph) -> Graph:
    """Lets operations wrap, where `Int` made them exact and then took a slice."""
    sized = {arg for _, node in graph.find("select", "concat") for arg in node.args}
    nodes = list(graph.nodes)
    for index, (_, high) in enumerate(demanded_bits(graph)):
        if nodes[index].op in _WRAPPING and high and index not in sized:
            format = Fix(high, 0, integer_of(nodes[index]).signed)
            nodes[index] = replace(nodes[index], format=format)
    return rewrite(replace(graph, nodes=tuple(nodes)), _drop_idle_slice)


def _drop_idle_slice(builder: Builder, node: Node, args: list[int]) -> int | None:
    idle = node.op == "slice" and node["low"] == 0 and builder[args[0]].format == node.format
    return args[0] if idle else None
