"""Writes every update as `state + increment`, and a gate's increment as (x∞ − x) × rate.

The state can then be wide while all that feeds it is narrow, and a gate rests exactly at x∞
however coarse its rate is.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.step import NEXT, STATE, Step
from dfc.ir import REAL, Graph, Origin
from dfc.ir.algebra import Algebra
from dfc.ir.evaluate import ancestors, evaluate
from dfc.wordlength.bases import Bases
from dfc.wordlength.chains import Chain

Points = Mapping[str, NDArray[np.float64]]  # a column of values for each argument, by label
Split = tuple[int, int]  # the nodes a and b of a + b × state

_NESTED_CHOICES = 8
_FAR_LARGER = 2.0**16


def as_increments(step: Step, points: Points, chains: list[Chain]) -> Graph:
    """The same step, in which each next state is `add(state, increment)`."""
    graph = step.graph
    algebra = Algebra(graph.name)
    bases = Bases(algebra.nodes)
    arguments = {index: algebra.rebuild(node, ()) for index, node in graph.find("arg")}
    states = {name: arguments[index] for name, index in graph.labelled("arg", STATE).items()}
    updated: dict[int, list[str]] = {}
    early: dict[int, str] = {}  # the gates' increments, for what reads one besides its update
    for name, ret in graph.labelled("ret", NEXT).items():
        (update,) = graph[ret].args
        if step.history and name in step.gates and graph[update].op == "add":
            early[graph[update].args[1]] = name
        if name not in step.history:
            updated.setdefault(update, []).append(name)
    early = {
        index: name
        for index, name in early.items()
        if sum(index in node.args for node in graph.nodes) > 1 and name not in step.history.values()
    }
    nexts: dict[str, int] = {}
    moved: list[int] = []
    for index, node in enumerate(graph.nodes):
        args = [moved[arg] for arg in node.args]
        value = _without_powers(algebra, algebra.rebuild(node, args))
        value = _without_inner_pole(algebra, bases, value, points)
        if index in early:
            # They read the gate's move instead, so a mean of two values within 0 and 1 results.
            state = states[early[index]]
            change = _relaxation(algebra, bases, value, state, points)
            nexts[NEXT + early[index]] = algebra.add("add", (state, change), REAL)
            value = algebra.add("sub", (nexts[NEXT + early[index]], state), REAL)
        for name in updated.get(index, ()):
            state = states[name]
            if NEXT + name in nexts:
                value = nexts[NEXT + name]
                continue
            change = _increment(algebra, value, state)
            if name in step.gates:
                change = _relaxation(algebra, bases, change, state, points)
            nexts[NEXT + name] = algebra.add("add", (state, change), REAL)
            if node.op not in ("arg", "const"):
                value = nexts[NEXT + name]  # a sequential method reads it
        moved.append(value)
    for keeper, others, _ in chains:
        algebra.origin = Origin(keeper)
        lost = algebra.total(algebra.minus(states[name], nexts[NEXT + name]) for name in others)
        nexts[NEXT + keeper] = algebra.add("add", (states[keeper], lost), REAL)
    for index, node in graph.find("ret"):
        algebra.origin = node.origin
        algebra.ret(node["label"], nexts.get(node["label"], moved[index]))
    return algebra.finish()


def _without_powers(algebra: Algebra, index: int) -> int:
    """A power with a varying exponent is a function of two values; exp and log are not."""
    node = algebra[index]
    if node.op != "pow" or algebra.value(node.args[1]) is not None:
        return index
    return algebra.apply("exp", algebra.times(algebra.apply("log", node.args[0]), node.args[1]))


def _without_inner_pole(algebra: Algebra, bases: Bases, index: int, points: Points) -> int:
    """n / (p / q + r) as n q / (p + r q), if q is a gate or the like that comes close to zero.

    No format holds p / q there, although the whole is small.
    """
    node = algebra[index]
    if node.op != "div" or algebra[node.args[1]].op != "add":
        return index
    if bases[node.args[1]] != node.args[1]:  # a function of one value becomes a table, whole
        return index
    terms = algebra[node.args[1]].args
    for quotient, rest in (terms, terms[::-1]):
        if algebra[quotient].op == "div" and algebra.value(algebra[quotient].args[1]) is None:
            p, q = algebra[quotient].args
            top, divisor, other = np.abs(
                np.broadcast_arrays(*_values(algebra, points, [p, q, rest]))
            )
            dwarfs = np.any(top > _FAR_LARGER * other.max() * divisor)
            if dwarfs and (other * divisor).max() < _FAR_LARGER * top.max():
                below = algebra.plus(p, algebra.times(rest, q))
                return algebra.over(algebra.times(node.args[0], q), below)
    return index


def _values(algebra: Algebra, points: Points, nodes: list[int]) -> list[NDArray[np.float64]]:
    snapshot = algebra.snapshot()
    return evaluate(snapshot, {label: points[label] for label in snapshot.labelled("arg")}, nodes)


def _increment(algebra: Algebra, value: int, state: int, depth: int = _NESTED_CHOICES) -> int:
    node = algebra[value]
    if node.op == "add" and state in node.args:
        return node.args[node.args[0] == state]
    if node.op == "sub" and node.args[0] == state:
        return algebra.apply("neg", node.args[1])
    if node.op == "select" and depth:
        choices = (_increment(algebra, choice, state, depth - 1) for choice in node.args[1:])
        return algebra.select(node.args[0], *choices)
    return algebra.minus(value, state)


def _relaxation(algebra: Algebra, bases: Bases, change: int, state: int, points: Points) -> int:
    """`change` as (x∞ − state) × rate, if both are functions of one other value."""
    split = _split(algebra, change, state)
    if split is None or len({bases[part] for part in split} - {None}) != 1:
        return change
    rate = algebra.apply("neg", split[1])
    if algebra.value(rate) == 0:
        return change
    goal = algebra.over(split[0], rate)
    rates, goals = _values(algebra, points, [rate, goal])
    if not (np.all(rates > 0) and np.all(np.isfinite(goals))):
        return change
    return algebra.times(algebra.minus(goal, state), rate)


def _split(algebra: Algebra, value: int, state: int) -> Split | None:
    """`value` as a + b × state, if it is linear in the state."""
    zero = algebra.number(0)
    splits: dict[int, Split] = {state: (zero, algebra.number(1))}
    for index in ancestors(algebra.nodes, [value]):
        node = algebra[index]
        varying = [arg in splits for arg in node.args]
        if not any(varying):
            continue
        if node.op in ("add", "sub", "neg") or (node.op == "select" and not varying[0]):
            parts = [splits.get(arg, (arg, zero)) for arg in node.args]
            if node.op == "select":
                parts[0] = (node.args[0], node.args[0])
        elif (node.op == "mul" and not all(varying)) or (node.op == "div" and not varying[1]):
            parts = [splits.get(arg, (arg, arg)) for arg in node.args]
        else:
            return None
        a, b = (algebra.apply(node.op, *operands) for operands in zip(*parts, strict=True))
        splits[index] = (a, b)
    return splits.get(value)
