"""Building graphs, and the rewriting routine that every pass shares."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from dfc.ir.affine import Length
from dfc.ir.formats import REAL, VOID, Format
from dfc.ir.nodes import Graph, Memory, Node, Origin
from dfc.ir.operator_table import EFFECTS
from dfc.ir.values import Number, encode_number

UNCONNECTED = -1


class Builder:
    """Collects the nodes of a graph, and gives each the current `origin`.

    Equal nodes are made once (common subexpression elimination, or CSE, by hash-consing).
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[Node] = []
        self.memories: dict[str, Memory] = {}
        self.lengths: dict[str, Length] = {}
        self.origin = Origin()
        self._known: dict[object, int] = {}

    def __getitem__(self, index: int) -> Node:
        return self.nodes[index]

    def add(self, op: str, args: Sequence[int], format: Format, **attrs: Any) -> int:
        """Adds a node, or finds an equal one, and gives its index."""
        key = (op, tuple(args), format, tuple(sorted(attrs.items())))
        if op in EFFECTS or op == "wire" or key not in self._known:
            self._known[key] = len(self.nodes)
            self.nodes.append(Node(op, tuple(args), format, attrs, origin=self.origin))
        return self._known[key]

    def copy(self, node: Node, args: Sequence[int]) -> int:
        """Adds a node with the operator, format and attributes of another."""
        return self.add(node.op, args, node.format, **node.attrs)

    def constant(self, value: Number, format: Format) -> int:
        """Adds the constant of that format that is nearest the value. A real one is a Fraction."""
        held = value if format == REAL else encode_number(value, format)
        return self.add("const", (), format, value=held)

    def call(self, block: Graph, args: Sequence[int], **attrs: Any) -> list[int]:
        """Calls a block and gives its results."""
        call = self.add("call", args, VOID, block=block, **attrs)
        results = enumerate(block.result_formats)
        return [self.add("pick", [call], format, index=i) for i, format in results]

    def inline(self, block: Graph, args: Sequence[int]) -> list[int]:
        """Copies a block's body here and gives its results."""
        operands = iter(args)
        moved: list[int] = []
        for node in block.nodes:
            if node.op in ("arg", "ret"):
                moved.append(next(operands) if node.op == "arg" else moved[node.args[0]])
            else:
                moved.append(self.copy(node, [moved[arg] for arg in node.args]))
                self.give_name(moved[-1], node.name)
        return [moved[index] for index, _ in block.find("ret")]

    def ret(self, label: str, value: int) -> int:
        """Makes a value one of the block's results."""
        return self.add("ret", [value], self.nodes[value].format, label=label)

    def wire(self, format: Format) -> int:
        """Adds a placeholder for a value that `connect` supplies later, to close a loop."""
        return self.add("wire", [UNCONNECTED], format)

    def connect(self, wire: int, value: int) -> None:
        """Supplies the value of a wire."""
        self.nodes[wire] = replace(self.nodes[wire], args=(value,))

    def give_name(self, index: int, name: str) -> int:
        """Names a node, unless it has a name already."""
        if name and not self.nodes[index].name:
            self.nodes[index] = replace(self.nodes[index], name=name)
        return index

    def finish(self) -> Graph:
        """The graph, without the nodes that no effect needs (dead code elimination, or DCE)."""
        needed = {index for index, node in enumerate(self.nodes) if node.op in EFFECTS}
        pending = list(needed)
        while pending:
            fresh = set(self.nodes[pending.pop()].args) - needed
            needed |= fresh
            pending += fresh
        moved = {old: new for new, old in enumerate(sorted(needed))}
        nodes = (self.nodes[old] for old in moved)
        kept = tuple(replace(n, args=tuple(moved[arg] for arg in n.args)) for n in nodes)
        return Graph(self.name, kept, dict(self.memories), dict(self.lengths))


Rule = Callable[[Builder, Node, list[int]], int | None]


def rewrite(
    graph: Graph,
    rule: Rule,
    *,
    name: str | None = None,
    formats: Callable[[Format], Format] = lambda format: format,
) -> Graph:
    """Rebuilds a graph node by node.

    `rule` gets the builder, the old node and its new operands, and gives the node that replaces it,
    or None to copy it. It never sees a `wire`: those, and memories, take `formats` of their format.
    """
    builder = Builder(name or graph.name)
    builder.lengths.update(graph.lengths)
    for label, memory in graph.memories.items():
        builder.memories[label] = replace(memory, format=formats(memory.format))
    moved: list[int] = []
    for node in graph.nodes:
        builder.origin = node.origin
        if node.op == "wire":
            new: int | None = builder.wire(formats(node.format))
        else:
            args = [moved[arg] for arg in node.args]
            new = rule(builder, node, args)
        moved.append(builder.give_name(builder.copy(node, args) if new is None else new, node.name))
    for index, node in graph.find("wire"):
        builder.connect(moved[index], moved[node.args[0]])
    return builder.finish()
