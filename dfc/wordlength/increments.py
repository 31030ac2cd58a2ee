"""Writes every update as `register + increment`, and a relaxation's increment as (goal − x) × rate.

A register can then be wide while all that feeds it is narrow, and a relaxation rests exactly at its
goal however coarse its rate is.
"""

import numpy as np

from dfc.ir import REAL, Graph, Level, Origin, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import ancestors, evaluate
from dfc.wordlength import constants
from dfc.wordlength.conservation import ConservedSum
from dfc.wordlength.problem import BlockPorts, Update
from dfc.wordlength.spans import Array, Points
from dfc.wordlength.univariate import Bases

Split = tuple[int, int]  # the nodes a and b of a + b × register


@compiler_pass(Level.STEP)
def as_increments(
    graph: Graph, ports: BlockPorts, points: Points, conserved: list[ConservedSum]
) -> Graph:
    """An equal block in which each update is `add(register, increment)`."""
    algebra = Algebra(graph.name)
    bases = Bases(algebra.nodes)
    arguments = {node["label"]: algebra.rebuild(node, ()) for _, node in graph.find("arg")}
    updated: dict[int, list[str]] = {}  # by node, the registers whose next value it is
    for _, node in graph.find("ret"):
        label = ports.fed_back.get(node["label"])
        if label and ports.registers[label].update is not Update.REPLACEMENT:
            updated.setdefault(node.args[0], []).append(label)
    relaxing, shared = ports.updated_by(Update.RELAXATION), _shared_increments(graph, ports)
    nexts: dict[str, int] = {}  # by the register's label
    moved: list[int] = []
    for index, node in enumerate(graph.nodes):
        args = [moved[arg] for arg in node.args]
        value = _without_powers(algebra, algebra.rebuild(node, args))
        value = _without_inner_pole(algebra, bases, value, points)
        if index in shared:
            # Its other readers take the register's actual move, so that a mean of the present and
            # the next value stays within the register's range.
            register = arguments[shared[index]]
            change = _relaxation(algebra, bases, value, register, points)
            nexts[shared[index]] = algebra.add("add", (register, change), REAL)
            value = algebra.add("sub", (nexts[shared[index]], register), REAL)
        for label in updated.get(index, ()):
            if label in nexts:
                value = nexts[label]
                continue
            change = _increment(algebra, value, arguments[label])
            if label in relaxing:
                change = _relaxation(algebra, bases, change, arguments[label], points)
            nexts[label] = algebra.add("add", (arguments[label], change), REAL)
            if node.op not in ("arg", "const"):
                value = nexts[label]  # other updates may read it
        moved.append(value)
    for balance, others, _ in conserved:
        algebra.origin = Origin(ports.registers[balance].variable)
        lost = algebra.total(algebra.minus(arguments[label], nexts[label]) for label in others)
        nexts[balance] = algebra.add("add", (arguments[balance], lost), REAL)
    results = {ports.registers[label].result: value for label, value in nexts.items()}
    for index, node in graph.find("ret"):
        algebra.origin = node.origin
        algebra.ret(node["label"], results.get(node["label"], moved[index]))
    return algebra.finish()


def _shared_increments(graph: Graph, ports: BlockPorts) -> dict[int, str]:
    """In a multistep method, the increments of relaxations that more than their updates read."""
    corrected = {port.corrects for port in ports.registers.values() if port.corrects}
    results, shared = graph.labelled("ret"), {}
    for label in ports.updated_by(Update.RELAXATION) if corrected else ():
        update = graph[graph[results[ports.registers[label].result]].args[0]]
        if update.op != "add" or label in corrected:
            continue
        if sum(update.args[1] in node.args for node in graph.nodes) > 1:
            shared[update.args[1]] = label
    return shared


def _without_powers(algebra: Algebra, index: int) -> int:
    """A power with a varying exponent as exp and log, which are functions of one value."""
    node = algebra[index]
    if node.op != "pow" or algebra.value(node.args[1]) is not None:
        return index
    return algebra.apply("exp", algebra.times(algebra.apply("log", node.args[0]), node.args[1]))


def _without_inner_pole(algebra: Algebra, bases: Bases, index: int, points: Points) -> int:
    """n / (p / q + r) as n q / (p + r q), if q comes close to zero.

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
            dwarfs = np.any(top > constants.INNER_POLE_RATIO * other.max() * divisor)
            if dwarfs and (other * divisor).max() < constants.INNER_POLE_RATIO * top.max():
                below = algebra.plus(p, algebra.times(rest, q))
                return algebra.over(algebra.times(node.args[0], q), below)
    return index


def _values(algebra: Algebra, points: Points, nodes: list[int]) -> list[Array]:
    snapshot = algebra.snapshot()
    return evaluate(snapshot, {label: points[label] for label in snapshot.labelled("arg")}, nodes)


def _increment(algebra: Algebra, value: int, register: int) -> int:
    """`value` minus the register, which cancels if it is a term of the value."""
    node = algebra[value]
    if node.op == "add" and register in node.args:
        return node.args[node.args[0] == register]
    if node.op == "sub" and node.args[0] == register:
        return algebra.apply("neg", node.args[1])
    return algebra.minus(value, register)


def _relaxation(algebra: Algebra, bases: Bases, change: int, register: int, points: Points) -> int:
    """`change` as (goal − register) × rate, if both are functions of one other value."""
    split = _split(algebra, change, register)
    if split is None or len({bases[part] for part in split} - {None}) != 1:
        return change
    rate = algebra.apply("neg", split[1])
    if algebra.value(rate) == 0:
        return change
    goal = algebra.over(split[0], rate)
    rates, goals = _values(algebra, points, [rate, goal])
    if not (np.all(rates > 0) and np.all(np.isfinite(goals))):
        return change
    return algebra.times(algebra.minus(goal, register), rate)


def _split(algebra: Algebra, value: int, register: int) -> Split | None:
    """`value` as a + b × register, if it is linear in the register."""
    zero = algebra.number(0)
    splits: dict[int, Split] = {register: (zero, algebra.number(1))}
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
