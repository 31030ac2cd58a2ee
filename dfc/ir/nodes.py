"""The one graph type that every level shares. The operator table says what nodes mean."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dfc.ir.affine import Length
from dfc.ir.formats import Format


@dataclass(frozen=True)
class Origin:
    """Where in the user's work a node comes from. Nodes made from a node inherit it."""

    place: str = ""  # "smooth.py:12", or the model variable whose equation it is part of
    source: str = ""  # the text of that line
    pipelining: float = 1.0  # scales its delay: 0 asks for no registers, 2 for twice as many

    def __str__(self) -> str:
        return f"{self.place}: {self.source}" if self.source else self.place


@dataclass(frozen=True)
class Node:
    """One use of an operator in a graph, in static single assignment form."""

    op: str
    args: tuple[int, ...]  # earlier nodes, by index; only `wire` may name a later one
    format: Format
    attrs: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""  # the user's name for this value: any text, and not unique
    origin: Origin = Origin()

    def __getitem__(self, attr: str) -> Any:
        return self.attrs[attr]


@dataclass(frozen=True)
class Memory:
    """Storage for `read` and `write`. It starts a run as the host loaded it, else as `contents`."""

    format: Format
    depth: int
    contents: tuple[int, ...] = ()  # patterns; zeros follow
    host: bool = False  # whether the host can load it


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A kernel, or a block: a pure function from its `arg` nodes to its `ret` nodes, in order.

    Graphs are never changed, and compare by identity. Blocks in one design have different names.
    """

    name: str
    nodes: tuple[Node, ...]
    memories: Mapping[str, Memory] = field(default_factory=dict)
    lengths: Mapping[str, Length] = field(default_factory=dict)

    def __getitem__(self, index: int) -> Node:
        return self.nodes[index]

    def __repr__(self) -> str:
        return f"<Graph {self.name}: {len(self.nodes)} nodes>"

    def find(self, *ops: str) -> Iterator[tuple[int, Node]]:
        """The nodes of those operators, each with its index."""
        return ((index, node) for index, node in enumerate(self.nodes) if node.op in ops)

    def labelled(self, op: str, prefix: str = "") -> dict[str, int]:
        """The ports of one kind whose labels start with `prefix`, by the rest of the label."""
        return {
            node["label"].removeprefix(prefix): index
            for index, node in self.find(op)
            if node["label"].startswith(prefix)
        }

    def queued_input(self) -> Node | None:
        """The input whose tokens wait in external memory. A kernel has at most one."""
        return next((node for _, node in self.find("input") if "queued" in node.attrs), None)

    @cached_property
    def argument_formats(self) -> tuple[Format, ...]:
        """The formats of a block's arguments, in order."""
        return tuple(node.format for _, node in self.find("arg"))

    @cached_property
    def result_formats(self) -> tuple[Format, ...]:
        """The formats of a block's results, in order."""
        return tuple(node.format for _, node in self.find("ret"))

    def operand_formats(self, node: Node) -> list[Format]:
        """The formats of a node's operands, in order."""
        return [self.nodes[arg].format for arg in node.args]

    def blocks(self) -> list["Graph"]:
        """Every block that this graph calls, at any depth: once each, callees first."""
        found: dict[Graph, None] = {}
        for _, node in self.find("call"):
            if node["block"] not in found:
                found.update(dict.fromkeys([*node["block"].blocks(), node["block"]]))
        return list(found)
