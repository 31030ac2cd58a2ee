"""A real-valued block whose tables and ranges are settled, but not yet its word lengths."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from dfc.ir import Graph
from dfc.wordlength import constants
from dfc.wordlength.problem import BlockPorts, FeedbackPort, InputPort
from dfc.wordlength.spans import Span
from dfc.wordlength.tables import FunctionTable


@dataclass(frozen=True, eq=False)
class RealCircuit:
    """The operators that will be built. The nodes inside a table are in the graph but not built."""

    graph: Graph
    ports: BlockPorts
    tables: Mapping[int, tuple[int, FunctionTable]]  # by node: its argument's node, and the table
    domains: Mapping[int, Span]  # of every argument of the block or of a table, by node
    widenings: Mapping[str, int]  # how often each variable has overflowed in a bit-exact run
    # Each node's greatest magnitude where accuracy counts, and wherever it must not saturate.
    usual: Mapping[int, float] = field(default_factory=dict)
    wide: Mapping[int, float] = field(default_factory=dict)
    names: Mapping[int, str] = field(default_factory=dict)  # the user's, where one is known

    def operands(self, index: int) -> tuple[int, ...]:
        return (self.tables[index][0],) if index in self.tables else self.graph[index].args

    def op(self, index: int) -> str:
        """A node's operation, or "table", "update" (of a register) or "scale" (by a constant)."""
        node = self.graph[index]
        if index in self.tables or index in self.updates:
            return "table" if index in self.tables else "update"
        return "scale" if node.op == "mul" and self.graph[node.args[1]].op == "const" else node.op

    def port(self, index: int) -> InputPort | FeedbackPort:
        """The port of an argument, or of the register that an update writes."""
        return self.ports.arguments[self.updates.get(index) or self.graph[index]["label"]]

    def held_by(self, index: int) -> int:
        """The node whose domain this one must stay in: for an update, that is its register."""
        return self.graph[index].args[0] if index in self.updates else index

    def variable(self, index: int) -> str:
        """The variable whose flag rises if a node saturates."""
        if index in self.updates:
            return self.port(index).variable
        return self.ports.variable_of(self.graph, index)

    def greatest(self, index: int) -> float:
        """The magnitude that a node must hold, with more room for each overflow of its variable."""
        return self.wide[index] * constants.WIDENING ** self.widenings.get(self.variable(index), 0)

    @cached_property
    def updates(self) -> dict[int, str]:
        return self.ports.updates(self.graph)

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """The circuit's nodes in order, each with those that read it."""
        readers: dict[int, list[int]] = {index: [] for index, _ in self.graph.find("arg", "ret")}
        for index in reversed(range(len(self.graph.nodes))):
            for operand in self.operands(index) if index in readers else ():
                readers.setdefault(operand, []).append(index)
        return dict(sorted(readers.items()))
