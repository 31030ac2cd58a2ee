"""Graphs as text, for people and for tests."""

from typing import Any

from dfc.ir.formats import VOID
from dfc.ir.nodes import Graph, Node


def graph_text(graph: Graph) -> str:
    """One line for each node, after the blocks that the graph calls."""
    lines = []
    for part in (*graph.blocks(), graph):
        lines.append(f"{part.name}:")
        lines += [f"  length {name} {n.low}..{n.high}" for name, n in part.lengths.items()]
        lines += [f"  memory {name} {m.depth} x {m.format}" for name, m in part.memories.items()]
        lines += [f"  {node_text(index, node)}" for index, node in enumerate(part.nodes)]
    return "\n".join(lines) + "\n"


def node_text(index: int, node: Node) -> str:
    """One node as a line of text, such as `%2: dfeInt(8) = add(%0, %1)`."""
    parts = [f"%{arg}" for arg in node.args]
    parts += [f"{key}={_attr_text(key, value)}" for key, value in node.attrs.items()]
    format = "" if node.format == VOID else f": {node.format}"
    name = f"  # {node.name}" if node.name else ""
    return f"%{index}{format} = {node.op}({', '.join(parts)}){name}"


def _attr_text(key: str, value: Any) -> str:
    if key == "contents":
        return f"[{len(value)} entries]"
    return value.name if isinstance(value, Graph) else str(value)
