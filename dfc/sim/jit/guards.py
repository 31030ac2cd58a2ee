"""Finds the conditions without which a node's value is not used.

A costly node is then skipped for a vector in which no lane needs it. That changes no result.
"""

import operator
from collections.abc import Callable, Iterable
from functools import reduce

from dfc.ir import Graph
from dfc.sim.jit.code import Value

Guard = frozenset[tuple[int, bool]]  # nodes of conditions, each with the truth that it must have
ALWAYS: Guard = frozenset()


def guards(graph: Graph, wanted: Iterable[int]) -> dict[int, Guard]:
    """For each node that the wanted ones need, the outcomes of `select` on all its paths there."""
    found = dict.fromkeys(wanted, ALWAYS)
    for index, node in reversed(list(enumerate(graph.nodes))):
        for place, arg in enumerate(node.args if index in found else ()):
            guard = found[index]
            if node.op == "select" and place:
                guard |= {(node.args[0], place == 1)}
            found[arg] = found.get(arg, guard) & guard
    return found


def holds(guard: Guard, condition: Callable[[int], Value]) -> Value:
    """Whether a guard, which must not be empty, holds in each lane."""
    parts = (condition(node) if truth else ~condition(node) for node, truth in sorted(guard))
    return reduce(operator.and_, parts)


def any_lane(guard: Guard, condition: Callable[[int], Value]) -> Value:
    return holds(guard, condition).any()
