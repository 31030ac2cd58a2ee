"""Rewrites a real block into an equal one that is cheaper in fixed point."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfc.ir import REAL, Builder, Graph, Level, Node, compiler_pass, rewrite
from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength import constants
from dfc.wordlength.conservation import ConservedSum, conserved_sums
from dfc.wordlength.curves import UnaryFunction
from dfc.wordlength.increments import as_increments
from dfc.wordlength.problem import BlockPorts, Problem
from dfc.wordlength.reassociate import reassociate
from dfc.wordlength.spans import Points, Span
from dfc.wordlength.univariate import Bases


@dataclass(frozen=True)
class Restructured:
    """The rewritten block, and what was found on the way."""

    graph: Graph
    bases: Bases
    functions: Mapping[int, list[UnaryFunction]]  # by base, the largest that may be worth a table
    conserved: list[ConservedSum]
    seen: Points  # a subset of all the samples
    usual: Points  # a subset of those at which accuracy counts


def restructure(problem: Problem) -> Restructured:
    """The block with its updates as increments, and its sums and products reassociated."""
    ports, samples = problem.ports, problem.samples
    seen = _subset(samples.points, np.ones_like(samples.usual))
    conserved = conserved_sums(problem.block, ports, seen)
    graph = reassociate(as_increments(problem.block, ports, seen, conserved), ports)
    graph = _with_positive_bases(graph, ports, seen)
    bases = Bases(graph.nodes, ports.updates(graph))
    usual = _subset(samples.points, samples.usual)
    return Restructured(graph, bases, _functions(graph, bases), conserved, seen, usual)


def spans_on(graph: Graph, points: Points, nodes: Iterable[int]) -> dict[int, Span]:
    """The range of each of those nodes over the points."""
    nodes = list(nodes)
    given = {label: points[label] for label in graph.labelled("arg")}
    return dict(zip(nodes, map(Span.of, evaluate(graph, given, nodes)), strict=True))


def _subset(points: Points, rows: NDArray[np.bool_]) -> Points:
    """Enough of those rows to judge ranges by, with each argument's extremes among them."""
    allowed, random = np.flatnonzero(rows), np.random.default_rng(constants.SAMPLE_SEED)
    kept = [random.permutation(allowed)[: constants.SAMPLE_ROWS]]
    kept += [allowed[[x[allowed].argmin(), x[allowed].argmax()]] for x in points.values()]
    chosen = np.unique(np.concatenate(kept))
    return {label: values[chosen] for label, values in points.items()}


@compiler_pass(Level.STEP)
def _with_positive_bases(graph: Graph, ports: BlockPorts, seen: Points) -> Graph:
    """Negates each base that is never positive, so that its segments can grow from zero."""
    updated = ports.updates(graph)
    spans = spans_on(graph, seen, _functions(graph, Bases(graph.nodes, updated)))
    negative = {id(graph[i]) for i, span in spans.items() if span.high <= 0 and i not in updated}

    def rule(builder: Builder, node: Node, args: list[int]) -> int | None:
        if id(node) not in negative or node.op not in ("add", "sub", "mul"):
            return None
        a, b = args
        operands = (b, a) if node.op == "sub" else (builder.add("neg", [a], REAL), b)
        turned = builder.add("mul" if node.op == "mul" else "sub", operands, REAL)
        return builder.add("neg", [turned], REAL)

    return rewrite(graph, rule)


def _functions(graph: Graph, bases: Bases) -> dict[int, list[UnaryFunction]]:
    """By base, the largest functions of it that may be worth a table."""
    largest: dict[int, set[int]] = {}
    for index, node in enumerate(graph.nodes):
        for arg in node.args if bases[index] == index else ():
            if (base := bases[arg]) not in (None, arg):
                largest.setdefault(base, set()).add(arg)
    found = {}
    for base, nodes in largest.items():
        # Once a value has an address, another table of it costs less than a multiplier.
        enough = 1 if any(map(bases.is_hard, nodes)) else constants.TABLE_PRODUCTS
        worthy = [n for n in sorted(nodes) if bases.is_hard(n) or bases.products(n) >= enough]
        if worthy:
            found[base] = [UnaryFunction(graph, base, node) for node in worthy]
    return found
