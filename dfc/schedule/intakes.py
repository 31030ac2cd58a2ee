"""Which inputs are read together, and which nodes have to come before each intake."""

from dataclasses import dataclass

from dfc.ir import Graph, Node
from dfc.ir.dependence import cone, enable_cone


@dataclass(frozen=True)
class Intakes:
    count: int
    of_input: dict[int, int]  # each input's intake, counted from 0
    early: set[int]  # what enables depend on
    before: dict[int, int]  # the intake that an early call must wholly precede, if any


def plan_intakes(graph: Graph) -> Intakes:
    def is_instant(node: Node) -> bool:
        remembers = node.op == "delay" and node["by"].bounds(graph.lengths)[0] > 0
        return not remembers and node.op not in ("counter", "input")

    enables = {index: node.args[0] for index, node in graph.find("input")}
    ever = {index: cone(graph, [enable]) for index, enable in enables.items()}
    now = {index: cone(graph, [enable], is_instant) for index, enable in enables.items()}
    # An input follows those that it depends on. Where two depend on each other's earlier tokens,
    # neither can be first.
    follows = {
        index: [a for a in ever[index] & enables.keys() if a in now[index] or index not in ever[a]]
        for index in enables
    }
    levels = dict.fromkeys(enables, 0)
    for _ in range(sum(map(bool, follows.values()))):
        levels = {i: max((levels[a] + 1 for a in follows[i]), default=0) for i in enables}

    early = enable_cone(graph)
    before = dict.fromkeys(early - _fed_by_inputs(graph, early), 0)
    for index in sorted(enables, key=lambda index: -levels[index]):
        before.update(dict.fromkeys(now[index], levels[index]))
    return Intakes(max(levels.values(), default=0) + 1, levels, early, before)


def _fed_by_inputs(graph: Graph, nodes: set[int]) -> set[int]:
    users: dict[int, list[int]] = {}
    for index in nodes:
        for arg in graph[index].args:
            users.setdefault(arg, []).append(index)
    pending = [index for index in nodes if graph[index].op in ("input", "alive", "final")]
    fed = set(pending)
    while pending:
        fresh = set(users.get(pending.pop(), ())) - fed
        fed |= fresh
        pending += fresh
    return fed
