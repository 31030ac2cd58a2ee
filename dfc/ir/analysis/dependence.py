"""Dependence analysis: which nodes of a kernel depend on which."""

from collections.abc import Callable, Iterable

from dfc.ir import Graph, Node
from dfc.ir.operator_table import PURE


def static_nodes(graph: Graph) -> frozenset[int]:
    """The nodes that are constant throughout a run."""
    static: set[int] = set()
    for index, node in enumerate(graph.nodes):
        pure = node.op in PURE or node.op in ("call", "pick", "scalar", "length")
        if pure and static.issuperset(node.args):
            static.add(index)
    return frozenset(static)


def cone(
    graph: Graph, roots: Iterable[int], through: Callable[[Node], bool] = lambda node: True
) -> set[int]:
    """The fan-in cone of the roots: they and all that they depend on, `through` certain nodes."""
    found = set(roots)
    pending = list(found)
    while pending:
        node = graph[pending.pop()]
        if through(node):
            fresh = set(node.args) - found
            found |= fresh
            pending += fresh
    return found


def enable_cone(graph: Graph) -> set[int]:
    """All that decides, on any tick, whether an input takes a token."""
    return cone(graph, (node.args[0] for _, node in graph.find("input")))


def written_memories(graph: Graph) -> set[str]:
    """The names of the memories that the kernel writes."""
    return {node["memory"] for _, node in graph.find("write")}
