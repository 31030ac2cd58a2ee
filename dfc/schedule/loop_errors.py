"""The error for a recurrence that cannot meet the initiation interval.

A feedback loop is infeasible when its latency exceeds its dependence distance (the sum of its
offsets) times the interval. The SDC solver reports that as a cycle of conflicting constraints.
"""

import itertools
from collections import deque

from dfc.ir import Affine, Graph
from dfc.ir.analysis.loops import counted, listing
from dfc.schedule.sdc import SdcProblem
from dfc.schedule.timing import TimingModel
from dfc.util.difference_constraints import Conflict
from dfc.util.errors import KernelError


def loop_delays(problem: SdcProblem, conflict: Conflict) -> list[int]:
    """The delays that a conflict's loop passes through."""
    return [
        index for index, _ in _loop_nodes(problem, conflict) if problem.graph[index].op == "delay"
    ]


def short_loop_error(
    graph: Graph, problem: SdcProblem, conflict: Conflict, clock: TimingModel
) -> KernelError:
    """The error that lists a loop with its clocks, and the offset that would be long enough.

    `graph` is as the user wrote it. In the graph of `problem`, a delay may have been lengthened.
    """
    loop_nodes = _loop_nodes(problem, conflict)
    offsets = {index: _distance(graph, index) for index, _ in loop_nodes}
    tried = {index: _distance(problem.graph, index) for index in offsets}
    per_tick = {i: problem.stages_per_tick(i) if graph[i].op == "delay" else 1 for i in offsets}
    # The scheduler's gap through a delay is its own clocks less its distance.
    clocks = [gap + tried[index] * per_tick[index] for index, gap in loop_nodes]
    notes = [(i, f"offset -{offsets[i]}" if offsets[i] else "") for i, _ in loop_nodes]
    has, needs = sum(offsets.values()), sum(clocks)
    enough = sum(tried.values()) - (-conflict.excess // max(per_tick.values()))
    of_clocks = f" of {problem.interval} clocks" if max(per_tick.values()) > 1 else ""
    lines = [
        f"This loop takes {counted(needs, 'clock')} at {clock.mhz:g} MHz on {clock.device.name}, "
        f"but comes round in {counted(has, 'tick')}{of_clocks}:",
        listing(graph, notes, clocks),
        f"It needs offsets that add up to -{enough} or beyond.",
        *_hints(graph, [index for index, _ in loop_nodes]),
        "Use an autoloop, which takes the shortest length that works, or a longer offset. Or "
        "shorten the loop: a slower clock, fewer registers under k.pipelining(0), or a cheaper "
        "format such as an integer.",
    ]
    return KernelError("\n".join(lines))


def _distance(graph: Graph, index: int) -> int:
    """A node's least dependence distance: how many ticks back its value comes from."""
    node = graph[index]
    if node.op == "delay":
        return node["by"].bounds(graph.lengths)[0]
    return int(node.op in ("counter", "write"))


def _hints(graph: Graph, loop: list[int]) -> list[str]:
    """Advice that applies only to loops with a named length, a memory or an input."""
    nodes = [graph[index] for index in loop]
    total = sum((node["by"] for node in nodes if node.op == "delay"), Affine())
    notes = [
        f"The autoloop {name!r} is at its maximum, {graph.lengths[name].high}: raise that."
        if graph.lengths[name].auto
        else f"The offset {name!r} can be as low as {graph.lengths[name].low}: raise its minimum."
        for name, coefficient in total.terms
        if coefficient > 0
    ]
    writes = any(node.op == "write" for node in nodes)
    if writes:
        notes.append("A memory's reads and writes share a clock, so give the write a delay.")
    if any(node.op == "input" for node in nodes):
        notes.append(
            "Taking a token costs a clock, and memories are written only after that."
            if writes
            else "An input's enable is in this loop, and taking a token costs a clock."
        )
    return notes


def _loop_nodes(problem: SdcProblem, conflict: Conflict) -> list[tuple[int, int]]:
    """The conflict's loop as (node, gap) pairs, starting at its earliest node."""
    graph = problem.graph
    owned: list[tuple[int, int]] = []
    unowned = 0
    for variable, gap in conflict.cycle:
        owner = problem.owners.get(variable)
        if owner is None:
            unowned += gap
        elif owned and owned[-1][0] == owner:
            owned[-1] = (owner, owned[-1][1] + gap)
        else:
            owned.append((owner, gap))
    if len(owned) > 1 and owned[0][0] == owned[-1][0]:
        unowned += owned.pop(0)[1]
    owned[-1] = (owned[-1][0], owned[-1][1] + unowned)
    loop_nodes = []
    for (index, gap), (following, _) in itertools.pairwise([*owned, owned[0]]):
        loop_nodes += [
            (index, gap),
            *((between, 0) for between in _between(graph, index, following)),
        ]
    first = loop_nodes.index(min(loop_nodes))
    return loop_nodes[first:] + loop_nodes[:first]


def _between(graph: Graph, source: int, user: int) -> list[int]:
    """The nodes on a path within one tick, which a clock period constraint skips over."""
    onward: dict[int, int] = {}
    pending = deque([user])
    while pending and source not in onward:
        index = pending.popleft()
        node = graph[index]
        if index == user or not _distance(graph, index) or node.op == "write":
            for arg in (*node.args, *_writes(graph, index)):
                if arg not in onward:
                    onward[arg] = index
                    pending.append(arg)
    path, index = [], onward.get(source, user)
    while index != user:
        path.append(index)
        index = onward[index]
    return path


def _writes(graph: Graph, index: int) -> list[int]:
    """The writes that a read can see."""
    if graph[index].op != "read":
        return []
    return [i for i, node in graph.find("write") if node["memory"] == graph[index]["memory"]]
