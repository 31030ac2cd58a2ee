"""The inlining pass. It also applies each call's pipelining factor to the called block."""

from collections import Counter
from dataclasses import replace

from dfc.ir import Builder, Graph, Level, Node, Origin, compiler_pass
from dfc.ir.analysis.dependence import static_nodes

TINY = 6  # operations. A Verilog module for so small a block would be longer than its contents


@compiler_pass(Level.BITS)
def inline_blocks(graph: Graph, *, sharing: bool = False) -> Graph:
    """Inlines tiny blocks, calls on static values, and blocks that one other block calls once.

    Inlined nodes can share tables and registers with their neighbours, and be scheduled among them.
    With `sharing`, a block that the kernel calls once is inlined too, which exposes its operators
    to resource sharing.
    """
    return _Inliner(graph, sharing).block(graph, 1.0)


class _Inliner:
    """Rewrites each block once for every pipelining factor with which it is called."""

    def __init__(self, top: Graph, sharing: bool) -> None:
        self.top, self.sharing = top, sharing
        graphs = (*top.blocks(), top)
        self.calls = Counter(node["block"] for each in graphs for _, node in each.find("call"))
        self.done: dict[tuple[Graph, float], Graph] = {}

    def block(self, graph: Graph, pipelining: float) -> Graph:
        if (graph, pipelining) not in self.done:
            builder = Builder(graph.name if pipelining == 1 else f"{graph.name}_x{pipelining}")
            builder.memories.update(graph.memories)
            builder.lengths.update(graph.lengths)
            self._copy(builder, graph, Origin(pipelining=pipelining), None, wholly=False)
            self.done[graph, pipelining] = builder.finish()
        return self.done[graph, pipelining]

    def _copy(
        self, builder: Builder, graph: Graph, outer: Origin, given: list[int] | None, wholly: bool
    ) -> list[int]:
        """Copies a graph's nodes, and returns its results.

        With `given` arguments, the copy replaces a call. With `wholly`, nested calls are inlined
        too.
        """
        static, arguments = static_nodes(graph), iter(given or ())
        moved: list[int] = []
        inlined: dict[int, list[int]] = {}
        for index, node in enumerate(graph.nodes):
            origin = builder.origin = _within(node.origin, outer)
            args = [] if node.op == "wire" else [moved[arg] for arg in node.args]
            if node.op == "call":
                block, deep = node["block"], wholly or index in static
                if deep or self._is_inlined(block, graph):
                    inlined[index] = self._copy(builder, block, origin, args, deep)
                    moved.append(-1)
                    continue
                node = replace(node, attrs={"block": self.block(block, origin.pipelining)})
            if node.op == "pick" and node.args[0] in inlined:
                new = inlined[node.args[0]][node["index"]]
            elif node.op in ("arg", "ret") and given is not None:
                new = next(arguments) if node.op == "arg" else args[0]
            else:
                new = builder.wire(node.format) if node.op == "wire" else builder.copy(node, args)
            moved.append(builder.give_name(new, node.name))
        for index, node in graph.find("wire"):
            builder.connect(moved[index], moved[node.args[0]])
        return [moved[index] for index, _ in graph.find("ret")]

    def _is_inlined(self, block: Graph, caller: Graph) -> bool:
        if self.calls[block] == 1 and (self.sharing or caller is not self.top):
            return True
        return len(block.nodes) < 8 * TINY and sum(map(_size, block.nodes)) <= TINY


def _size(node: Node) -> int:
    """A node's share of the size of its block, in operations. Wiring is free."""
    if node.op in ("call", "rom"):
        return TINY + 1
    return node.op not in ("arg", "ret", "const", "slice", "concat")


def _within(inner: Origin, outer: Origin) -> Origin:
    """The origin of an inlined node. A generated block has no place, so it takes the call's."""
    placed = inner if inner.place else outer
    pipelining = inner.pipelining * outer.pipelining
    return placed if placed.pipelining == pipelining else replace(placed, pipelining=pipelining)
