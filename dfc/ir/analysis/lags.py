"""Retiming for causality: how many ticks each node lags, so that none has to look ahead.

The lags solve a system of difference constraints (SDC). A positive cycle in it is a loop that would
need its own future.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from dfc.ir import Affine, Graph, Length
from dfc.ir.analysis.dependence import static_nodes, written_memories
from dfc.ir.analysis.loops import lengthened, listing
from dfc.util.difference_constraints import ZERO, DifferenceSystem, Moment
from dfc.util.errors import KernelError

NONE = Affine()
SINKS = ("output", "status", "write")
_TYPICAL_AUTOLOOP = 61  # stands in for an unsettled length when costs are compared


@dataclass(frozen=True)
class Edge:
    """`user` lags `source` by at least `ahead` ticks."""

    source: int
    user: int
    ahead: Affine = NONE
    carries: bool = True  # false where two nodes only have to share a lag


def causal_lengths(graph: Graph) -> dict[str, Length]:
    """The graph's lengths, with each autoloop as long as the look-ahead in its loops needs."""
    lengths = dict(graph.lengths)
    edges = list(_edges(graph)) if any(graph.find("offset", "offset_by", "wire")) else []
    while edges and (found := _impossible_loop(graph, edges, lengths)):
        loop, excess = found
        total = sum((edge.ahead for edge in loop), NONE)
        longer = lengthened(lengths, -total, excess)
        if longer is None:
            raise KernelError(_explain(graph, loop, total, lengths))
        lengths = longer
    return lengths


def find_lags(graph: Graph, lengths: Mapping[str, Length]) -> list[Affine]:
    """Each node's lag, for lengths that `causal_lengths` gave."""
    edges = list(_edges(graph))
    none = [NONE] * len(graph.nodes)
    earliest = _raised(graph, edges, none, lengths) or _raised(graph, edges, none, lengths, True)
    if earliest is None:
        raise KernelError(
            f"No fixed wait serves the offsets of {graph.name!r} for every value of "
            f"{', '.join(lengths)}. Narrow those bounds, or lengthen the backward offsets."
        )
    if all(lag == NONE for lag in earliest):
        return earliest
    smallest = _raised(graph, edges, _min_storage_lags(graph, edges, earliest, lengths), lengths)
    return smallest or earliest


def waits(graph: Graph, lengths: Mapping[str, Length]) -> list[Affine]:
    """How long each operand is delayed on its way to its user."""
    lags = find_lags(graph, lengths)
    return [lags[edge.user] - lags[edge.source] - edge.ahead for edge in _edges(graph)]


def latest_of(a: Affine, b: Affine, lengths: Mapping[str, Length], fixed: bool = False) -> Affine:
    """The greater of two lags, or where that depends on the lengths, an upper bound on both.

    The bound is tight when the lengths are shortest, or if `fixed`, is a constant that is tight
    when they are longest.
    """
    least, most = (a - b).bounds(lengths)
    if least >= 0 or most <= 0:
        return a if least >= 0 else b
    above = NONE if fixed else a + Affine(0, tuple(t for t in (b - a).terms if t[1] > 0))
    return above + max((each - above).bounds(lengths)[1] for each in (a, b))


def reach(graph: Graph, user: int, operand: int) -> Affine:
    """The farthest that a node looks ahead in one of its operands."""
    node = graph[user]
    if node.op == "offset":
        return node["by"]
    return Affine(node["high"]) if node.op == "offset_by" and operand == 0 else NONE


def _edges(graph: Graph) -> Iterator[Edge]:
    written = written_memories(graph)
    first_use: dict[str, int] = {}
    for index, node in enumerate(graph.nodes):
        for operand, arg in enumerate(node.args):
            yield Edge(arg, index, reach(graph, index, operand))
        if node.op in ("pick", "wire"):
            yield Edge(index, node.args[0], carries=False)
        if node.op in ("read", "write") and node["memory"] in written:
            first = first_use.setdefault(node["memory"], index)
            yield Edge(first, index, carries=False)
            yield Edge(index, first, carries=False)


def _system(graph: Graph, weights: list[tuple[Edge, int]]) -> DifferenceSystem:
    """Node i is variable i + 1."""
    system = DifferenceSystem()
    moments = [system.variable() for _ in graph.nodes]
    for edge, weight in weights:
        system.order(moments[edge.source], moments[edge.user], weight)
    return system


def _corners(edges: list[Edge], lengths: Mapping[str, Length]) -> Iterator[dict[str, int]]:
    """The values of the lengths at which some loop may look farthest ahead."""
    ends: dict[str, set[int]] = {}
    for name, coefficient in {term for edge in edges for term in edge.ahead.terms}:
        length = lengths[name]
        at_high = coefficient > 0 and not length.auto
        ends.setdefault(name, set()).add(length.high if at_high else length.low)
    names = sorted(ends)
    for values in itertools.product(*(sorted(ends[name]) for name in names)):
        yield dict(zip(names, values, strict=True))


def _impossible_loop(
    graph: Graph, edges: list[Edge], lengths: Mapping[str, Length]
) -> tuple[list[Edge], int] | None:
    """A loop that needs its own future, or a path from look-ahead to an input; and by how much."""
    # Every loop has a wire, so a small weight on wires shows up the loops that sum to zero. Those
    # are legal only through a counter or a memory, which remember by themselves.
    scale = len(list(graph.find("wire"))) + 1
    instant = [edge for edge in edges if edge.carries and graph[edge.user].op != "counter"]
    for corner in _corners(edges, lengths):
        strict = [(e, e.ahead.at(corner) * scale + (graph[e.user].op == "wire")) for e in instant]
        if loop := _positive_loop(graph, strict, pinned=[]):
            return loop, sum(edge.ahead.at(corner) for edge in loop) + 1
        inputs = [index for index, _ in graph.find("input")]
        if loop := _positive_loop(graph, [(e, e.ahead.at(corner)) for e in edges], inputs):
            return loop, sum(edge.ahead.at(corner) for edge in loop)
    return None


def _positive_loop(graph: Graph, weights: list[tuple[Edge, int]], pinned: list[int]) -> list[Edge]:
    system = _system(graph, weights)
    for index in pinned:
        system.order(Moment(index + 1), ZERO)
    if (conflict := system.conflict()) is None:
        return []
    by_step = {(edge.source + 1, edge.user + 1, weight): edge for edge, weight in weights}
    first = conflict.cycle.index(min(conflict.cycle))
    cycle = conflict.cycle[first:] + conflict.cycle[:first]
    steps = ((a, b, gap) for (a, gap), (b, _) in itertools.pairwise([*cycle, cycle[0]]))
    return [by_step[step] for step in steps if step in by_step]


def _explain(graph: Graph, loop: list[Edge], total: Affine, lengths: Mapping[str, Length]) -> str:
    notes = [(e.user, "" if e.ahead == NONE else f"offset {e.ahead}") for e in loop]
    lines = listing(graph, notes)
    amount = f"{total}, which can be {total.bounds(lengths)[1]}" if total.terms else str(total)
    if loop[0].source != loop[-1].user:
        return (
            f"The enable of input {graph[loop[-1].user]['label']!r} looks ahead by {amount}:\n"
            f"{lines}\nAn input cannot wait for later tokens to decide whether to take this one. "
            "Compute its enable from this tick and earlier ones."
        )
    if all(edge.ahead == NONE for edge in loop):
        return (
            f"This loop has no offset, so a value would depend on itself:\n{lines}\n"
            "Close it through a negative offset, such as .offset(-1), or an autoloop."
        )
    return (
        f"The offsets round this loop add up to {amount}, so a value would depend on its own "
        f"present or future:\n{lines}\nMake them add up to a negative number."
    )


def _raised(
    graph: Graph,
    edges: list[Edge],
    lags: list[Affine],
    lengths: Mapping[str, Length],
    fixed: bool = False,
) -> list[Affine] | None:
    """The lags, raised by Bellman-Ford until every edge holds. None if they never settle."""
    lags = [lag if lag == NONE else latest_of(lag, NONE, lengths) for lag in lags]
    for _ in range(sum(edge.source >= edge.user for edge in edges) + 2):
        before = list(lags)
        for edge in edges:
            if edge.ahead != NONE or lags[edge.source] != lags[edge.user]:
                needed = lags[edge.source] + edge.ahead
                lags[edge.user] = latest_of(lags[edge.user], needed, lengths, fixed)
        if any(lags[index].bounds(lengths)[1] for index, _ in graph.find("input")):
            return None
        if lags == before:
            return lags
    return None


def _min_storage_lags(
    graph: Graph, edges: list[Edge], earliest: list[Affine], lengths: Mapping[str, Length]
) -> list[Affine]:
    """Lags that store the fewest bits at one value of the lengths, and delay no output."""
    sample = {
        name: min(n.low + _TYPICAL_AUTOLOOP, n.high) if n.auto else n.high
        for name, n in lengths.items()
    }
    static = static_nodes(graph)
    pinned = sorted({index for index, _ in graph.find("input", *SINKS)} | static)
    weights = [(edge, edge.ahead.at(sample)) for edge in edges]
    system = _system(graph, weights)
    system.costs = [1 / len(system.costs)] * len(system.costs)  # of equals, the earliest
    for index in pinned:
        system.fix(Moment(index + 1), earliest[index].at(sample))
    taps: dict[int, list[Moment]] = {}
    for edge, weight in weights:
        if edge.carries and edge.source not in static and graph[edge.user].op != "wire":
            taps.setdefault(behind_wires(graph, edge.source), []).append(
                Moment(edge.user + 1, -weight)
            )
    for source, lasts in taps.items():
        system.charge(Moment(source + 1), lasts, graph[source].format.width)
    values = system.cheapest()[1:]
    tight = [e for e, weight in weights if values[e.user] - values[e.source] == weight]
    known = _spread({index: earliest[index] for index in pinned}, tight)
    return [known.get(index, lag) for index, lag in enumerate(earliest)]


def _spread(known: dict[int, Affine], tight: list[Edge]) -> dict[int, Affine]:
    """Recovers lags in terms of the lengths, along the edges that have no delay on them."""
    neighbours: dict[int, list[Edge]] = {}
    for edge in tight:
        neighbours.setdefault(edge.source, []).append(edge)
        backwards = replace(edge, source=edge.user, user=edge.source, ahead=-edge.ahead)
        neighbours.setdefault(edge.user, []).append(backwards)
    reached = list(known)
    for index in reached:
        for edge in neighbours.get(index, ()):
            if edge.user not in known:
                known[edge.user] = known[index] + edge.ahead
                reached.append(edge.user)
    return known


def behind_wires(graph: Graph, index: int) -> int:
    """The node that a value really comes from, past any wires."""
    while graph[index].op == "wire":
        index = graph[index].args[0]
    return index
