"""A step whose tables and ranges are settled, but not yet its precision."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from dfc.cardiac.model.step import history_owner
from dfc.cardiac.tuning.clock import Clock
from dfc.ir import Graph
from dfc.wordlength.bases import updates
from dfc.wordlength.ranges import WIDENING, Span
from dfc.wordlength.tables import Table


@dataclass(frozen=True, eq=False)
class Circuit:
    graph: Graph  # it can be evaluated; the nodes inside tables are not part of the circuit
    tables: Mapping[int, tuple[int, Table]]  # by node: its argument's node, and the function
    domains: Mapping[int, Span]  # of every argument of the step or of a table, by node
    voltage: str | None
    clock: Clock  # gives the arguments that are functions of time
    widenings: Mapping[str, int]  # how often each variable has overflowed in a trial
    stimulus_step: float  # the most that its last bit may be
    # How large each value gets: where accuracy counts, and wherever it must not saturate.
    usual: Mapping[int, float] = field(default_factory=dict)
    wide: Mapping[int, float] = field(default_factory=dict)
    names: Mapping[int, str] = field(default_factory=dict)

    def operands(self, index: int) -> tuple[int, ...]:
        return (self.tables[index][0],) if index in self.tables else self.graph[index].args

    def op(self, index: int) -> str:
        """A node's operation. Three are new: "table", "update", and "scale" by a constant."""
        node = self.graph[index]
        if index in self.tables or index in self.updates:
            return "table" if index in self.tables else "update"
        return "scale" if node.op == "mul" and self.graph[node.args[1]].op == "const" else node.op

    def held_by(self, index: int) -> int:
        """The node whose domain this one must stay in: for an update, that is its state."""
        return self.graph[index].args[0] if index in self.updates else index

    def variable(self, index: int) -> str:
        return self.updates.get(index) or variable_of(self.graph, index)

    def allowance(self, index: int) -> float:
        return WIDENING ** self.widenings.get(self.variable(index), 0)

    @cached_property
    def updates(self) -> dict[int, str]:
        return updates(self.graph)

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """The circuit's nodes in order, each with those that read it."""
        readers: dict[int, list[int]] = {index: [] for index, _ in self.graph.find("arg", "ret")}
        for index in reversed(range(len(self.graph.nodes))):
            for operand in self.operands(index) if index in readers else ():
                readers.setdefault(operand, []).append(index)
        return dict(sorted(readers.items()))


def variable_of(graph: Graph, index: int) -> str:
    """The user's variable that a node is, or whose equation it is part of."""
    node = graph[index]
    if node.op == "arg":
        name = str(node["label"]).split(":", 1)[-1]
        return history_owner(name) or name
    return node.origin.place or node.name or graph.name
