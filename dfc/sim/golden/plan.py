"""The order in which a kernel's nodes run, with pure ones gathered into blocks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from dfc.ir import Builder, Format, Graph
from dfc.ir.operator_table import PURE
from dfc.util.errors import KernelError

_NAMING = ("wire", "pick")  # these only name another node's stream


class StreamId(NamedTuple):
    """Names one stream of a kernel: a node's value, or one field of it."""

    node: int
    field: int = 0  # of an input or a call


class Need(NamedTuple):
    """On tick t, a node reads this stream somewhere from t + low to t + high."""

    stream: StreamId
    low: int = 0
    high: int = 0


@dataclass(frozen=True)
class PureRegion:
    """Pure nodes that advance together."""

    block: Graph
    args: list[StreamId]
    rets: list[StreamId]


@dataclass(frozen=True)
class FeedbackLoop:
    """A strongly connected component. Its parts take turns until none of them can go on."""

    parts: list["PlanPart"]


PlanPart = (
    int | PureRegion | FeedbackLoop
)  # a number is a stream operation, or a constant that one reads


class ExecutionPlan:
    """The order in which a kernel's nodes run, for given values of its lengths.

    `needs` has the operands of each node that does work. `parts` has producers before their
    consumers, except round a loop.
    """

    def __init__(self, graph: Graph, lengths: Mapping[str, int]) -> None:
        self.lengths = lengths
        self.formats = {
            StreamId(index, field): format
            for index in range(len(graph.nodes))
            for field, format in enumerate(_fields(graph, index))
        }
        self.needs = {
            index: _needs(graph, index, lengths)
            for index, node in enumerate(graph.nodes)
            if node.op not in (*_NAMING, "write")
        }
        self.parts = _Planner(graph, self).parts()


def _fields(graph: Graph, index: int) -> list[Format]:
    node = graph[index]
    if node.op == "call":
        return [ret.format for _, ret in node["block"].find("ret")]
    return list(node["formats"]) if node.op == "input" else [node.format]


def _stream(graph: Graph, index: int) -> StreamId:
    for _ in graph.nodes:
        node = graph[index]
        if node.op != "wire":
            return StreamId(node.args[0], node["index"]) if node.op == "pick" else StreamId(index)
        index = node.args[0]
    raise _timeless_loop(graph, index)


def _timeless_loop(graph: Graph, index: int) -> KernelError:
    return KernelError(
        f"In kernel {graph.name}, a loop at {graph[index].origin.place or graph[index].op} needs "
        "its own result on the same tick or a later one. Give it a negative offset."
    )


def _needs(graph: Graph, index: int, lengths: Mapping[str, int]) -> list[Need]:
    node = graph[index]
    streams = [_stream(graph, arg) for arg in node.args]
    match node.op:
        case "offset":
            by = node["by"].at(lengths)
            return [Need(streams[0], by, by)]
        case "offset_by":
            return [Need(streams[0], node["low"], node["high"]), Need(streams[1])]
        case "counter":
            return [Need(stream, -1, -1) for stream in streams]
        case "read":
            writes = (
                write for _, write in graph.find("write") if write["memory"] == node["memory"]
            )
            written = (Need(_stream(graph, arg), -1, -1) for write in writes for arg in write.args)
            return [Need(streams[0]), *written]
    return [Need(stream) for stream in streams]


class _Planner:
    """Fills in an `ExecutionPlan`: groups pure nodes into regions, and puts all in order."""

    def __init__(self, graph: Graph, plan: ExecutionPlan) -> None:
        self.graph, self.needs, self.formats = graph, plan.needs, plan.formats
        self.pure = {index for index, _ in graph.find(*PURE.keys() - {"const"}, "call")}
        self.readers: dict[StreamId, set[int]] = defaultdict(set)
        for index, needs in self.needs.items():
            for need in needs:
                self.readers[need.stream].add(index)
        self.lags = self._lags()

    def _lags(self) -> dict[int, int]:
        """How many ticks each node looks ahead, and so must trail the inputs by."""
        lags = dict.fromkeys(self.needs, 0)
        for _ in range(2 + len(list(self.graph.find("wire", "read")))):
            raised = []
            for index, needs in self.needs.items():
                lag = max((lags[need.stream.node] + need.high for need in needs), default=0)
                if lag > lags[index]:
                    lags[index] = lag
                    raised.append(index)
            if not raised:
                return lags
        raise _timeless_loop(self.graph, raised[0])

    def parts(self) -> list[PlanPart]:
        """An arc's slack is how many ticks its reader can get ahead by, once all trail alike."""
        arcs = nx.DiGraph()
        for index, needs in self.needs.items():
            if self.graph[index].op != "const":
                arcs.add_node(index)
            for (source, _), _, high in sorted(needs, key=lambda need: need.high):
                if index not in self.pure or self.graph[source].op != "const":
                    arcs.add_edge(source, index, slack=self.lags[index] - self.lags[source] - high)
        return self._ordered(arcs)

    def _ordered(self, arcs: nx.DiGraph) -> list[PlanPart]:
        """Pure nodes share a region if they lag alike and as many other parts precede them."""
        components = nx.condensation(arcs)
        levels: dict[int, int] = {}  # even for pure nodes, odd for everything else
        regions: dict[tuple[int, int], list[int]] = defaultdict(list)
        placed: list[tuple[tuple[int, int], PlanPart]] = []
        for component in nx.topological_sort(components):
            members = sorted(components.nodes[component]["members"])
            index = members[0]
            level = max(
                (levels[before] for before in components.predecessors(component)), default=0
            )
            looped = len(members) > 1 or arcs.has_edge(index, index)
            if index in self.pure and not looped:
                levels[component] = level + level % 2
                regions[levels[component], self.lags[index]].append(index)
            else:
                levels[component] = level + level % 2 + 1
                part = self._loop(arcs.subgraph(members).copy()) if looped else index
                placed.append(((levels[component], 0), part))
        placed += [(place, self._region(members)) for place, members in regions.items()]
        return [part for _, part in sorted(placed, key=lambda pair: pair[0])]

    def _loop(self, arcs: nx.DiGraph) -> FeedbackLoop:
        """Opens a loop at its slackest arcs. Tighter loops within it then turn by themselves."""
        slacks = nx.get_edge_attributes(arcs, "slack")
        most = max(slacks.values())
        if most == 0:
            raise _timeless_loop(self.graph, min(arcs))
        arcs.remove_edges_from([arc for arc, slack in slacks.items() if slack == most])
        return FeedbackLoop(self._ordered(arcs))

    def _region(self, members: list[int]) -> PureRegion:
        builder, inside = Builder(self.graph.name), set(members)
        made: dict[StreamId, int] = {}
        args: list[StreamId] = []
        rets: list[StreamId] = []

        def operand(stream: StreamId) -> int:
            if self.graph[stream.node].op == "const":
                return builder.copy(self.graph[stream.node], ())
            if stream not in made:
                made[stream] = builder.add("arg", (), self.formats[stream], label=str(stream))
                args.append(stream)
            return made[stream]

        for index in members:
            node, operands = self.graph[index], [operand(need.stream) for need in self.needs[index]]
            called = node.op == "call"
            results = (
                builder.call(node["block"], operands) if called else [builder.copy(node, operands)]
            )
            for field, result in enumerate(results):
                made[stream := StreamId(index, field)] = result
                if not self.readers[stream] <= inside:
                    builder.ret(str(stream), result)
                    rets.append(stream)
        return PureRegion(builder.finish(), args, rets)
