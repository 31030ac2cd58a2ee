"""Checks that a graph is well formed. A failure is a fault in dfc, or a damaged file."""

from collections.abc import Collection, Iterator

from dfc.ir.formats import BOOL, REAL, VOID, Fix, Float, Format
from dfc.ir.nodes import Graph, Node
from dfc.ir.ops import ARITHMETIC, COMPARISONS, FUNCTIONS, SIGNATURES
from dfc.ir.text import node_text

_ENABLED = ("input", "output", "send", "status", "counter", "write")
_KEEP_FORMAT = ("wire", "ret", "offset", "offset_by", "delay", "delay_by")


class MalformedGraph(Exception):
    pass


def verify(graph: Graph, ops: Collection[str] = SIGNATURES.keys()) -> Graph:
    """Gives the graph back if it and its blocks are sound and use only `ops`."""
    for part in (*graph.blocks(), graph):
        for index, node in enumerate(part.nodes):
            for fault in _faults(part, index, node, ops):
                raise MalformedGraph(f"{part.name}: {node_text(index, node)}: {fault}")
    return graph


def _faults(graph: Graph, index: int, node: Node, ops: Collection[str]) -> Iterator[str]:
    if node.op not in ops:
        yield "this operation does not belong here"
    signature = SIGNATURES[node.op]
    if not signature.least <= len(node.args) <= signature.most:
        yield "wrong number of operands"
    if not node.attrs.keys() >= set(signature.attrs):
        yield f"it needs the attributes {signature.attrs}"
    end = len(graph.nodes) if node.op == "wire" else index
    if not all(0 <= arg < end for arg in node.args):
        yield "an operand is not an earlier node"
    if node.format not in (REAL, VOID) and node.format.width < 1:
        yield "its format has no bits"
    if not _formats_agree(graph, node, graph.operand_formats(node)):
        yield f"it cannot take operands {graph.operand_formats(node)}"
    if node.op in ("const", "rom") and node.format != REAL:
        patterns = node["contents"] if node.op == "rom" else [node["value"]]
        if not all(type(p) is int and 0 <= p < 1 << node.format.width for p in patterns):
            yield "it holds something other than patterns of its format"


def _formats_agree(graph: Graph, node: Node, operands: list[Format]) -> bool:
    op, result = node.op, node.format
    if op in _ENABLED and operands[0] != BOOL:
        return False
    if op in COMPARISONS:
        return result == BOOL and _alike(operands)
    if op == "cast":
        return all(isinstance(format, Fix | Float) for format in (result, *operands))
    if op in ARITHMETIC or op in FUNCTIONS:
        return _alike([result, *operands])
    if op in _KEEP_FORMAT:
        return operands[0] == result
    if op == "select":
        return operands == [BOOL, result, result]
    if op == "call":
        return operands == [arg.format for _, arg in node["block"].find("arg")]
    if op == "pick":
        source = graph[node.args[0]]
        if source.op == "input":
            return source["formats"][node["index"]] == result
        return [ret.format for _, ret in source["block"].find("ret")][node["index"]] == result
    if op in ("read", "write"):
        return graph.memories[node["memory"]].format == (result if op == "read" else operands[2])
    return VOID not in operands


def _alike(formats: list[Format]) -> bool:
    return all(isinstance(format, Fix) for format in formats) or len(set(formats)) == 1
