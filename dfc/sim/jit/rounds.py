"""Orders a real block's nodes in rounds, each of which ends with calls that can be made at once."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from dfc.ir import Graph, Node
from dfc.sim.jit.guards import Guard, guards

CALLS_A_ROUND = 8  # of one function, if they are interleaved with other work


@dataclass
class Round:
    """Plain nodes in order, and then calls, by their function and their guard."""

    plain: list[int] = field(default_factory=list)
    calls: dict[tuple[str, Guard], list[int]] = field(default_factory=dict)


def rounds(
    graph: Graph, wanted: set[int], is_call: Callable[[Node], bool], *, interleaved: bool
) -> list[Round]:
    """The rounds that compute the wanted nodes. A call joins the first that it can.

    If `interleaved`, rounds are short and a call's result is used at once, so that the divider
    works while the next calls keep the multipliers busy. Calls then have guards too. Otherwise
    rounds are as few as can be, and a plain node waits until it is needed.
    """
    guarded = guards(graph, wanted)
    earliest: dict[int, int] = {}
    taken: Counter[tuple[str, int]] = Counter()
    for index in sorted(guarded):
        node = graph[index]
        number = max((earliest[arg] + is_call(graph[arg]) for arg in node.args), default=0)
        while interleaved and is_call(node) and taken[node.op, number] == CALLS_A_ROUND:
            number += 1
        earliest[index] = number
        taken[node.op, number] += 1
    # A guard can use only the conditions that are known by its call's round.
    known = {
        index: frozenset(x for x in guard if interleaved and earliest[x[0]] <= earliest[index])
        for index, guard in guarded.items()
        if is_call(graph[index])
    }
    due = dict.fromkeys(earliest, len(graph.nodes))
    for index, guard in known.items():
        due.update((node, min(earliest[index], due[node])) for node, _ in guard)
    for index in reversed(earliest):
        if index in known or (interleaved and earliest[index]):
            due[index] = earliest[index]
        due.update((arg, min(due[index], due[arg])) for arg in graph[index].args)
    found: dict[int, Round] = defaultdict(Round)
    for index, number in due.items():
        if index in known:
            found[number].calls.setdefault((graph[index].op, known[index]), []).append(index)
        else:
            found[number].plain.append(index)
    return [found[number] for number in sorted(found)]
