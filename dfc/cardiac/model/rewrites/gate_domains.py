"""Protects logarithms, roots and powers from a gate that rounding takes just out of [0, 1]."""

from fractions import Fraction

import numpy as np

from dfc.cardiac.model.relaxation import relaxation
from dfc.cardiac.model.sample_points import POINTS, SamplePoints
from dfc.cardiac.model.signature import Port, Signature
from dfc.ir import Graph, Level, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.bounds import ANY, Interval, bounds, point, whole_line
from dfc.ir.reals.calculus import Sources
from dfc.ir.reals.evaluate import ancestors, evaluate

_EXCURSION = 1e-9
_GREATEST_EXCURSION = Fraction(1, 256)  # a gate that is further out was not put there by rounding

End = tuple[int, int]  # a state's node, and 0 or 1


@compiler_pass(Level.STEP)
def within_domains(graph: Graph, samples: SamplePoints) -> Graph:
    """The block, in which each such function sees the gate reflected back into its range.

    The gate is proved never to leave that range, so no value of the exact solution changes. Any
    other negative operand still gives NaN, and so an error.
    """
    excursions = _excursions(graph, samples)
    kept = _invariant_ends(graph, samples, {x for ends in excursions.values() for x, _ in ends})
    excursions = {index: ends & kept for index, ends in excursions.items() if ends & kept}
    if not excursions:
        return graph
    a = Algebra(graph.name)
    moved: list[int] = []
    for index, node in enumerate(graph.nodes):
        args = [moved[arg] for arg in node.args]
        if index in excursions:
            a.origin = node.origin
            inside: dict[int, int] = {}
            for x, end in sorted(excursions[index]):
                inside[moved[x]] = _reflected(a, inside.get(moved[x], moved[x]), end)
            (args[0],) = a.replay(a.nodes, inside, args[:1])
        moved.append(a.carry_over(node, args))
    return a.finish()


def _reflected(a: Algebra, x: int, end: int) -> int:
    low, high = (1, 1 + _GREATEST_EXCURSION) if end else (-_GREATEST_EXCURSION, 0)
    outside = a.apply("and", a.apply("lt", a.number(low), x), a.apply("lt", x, a.number(high)))
    return a.select(outside, a.minus(a.number(2 * end), x), x)


def _excursions(graph: Graph, samples: SamplePoints) -> dict[int, set[End]]:
    """For each function, the ends of gates just past which its operand is seen to be negative."""
    sources, points = Sources(graph.nodes), samples.near(graph)
    operands = {index: node.args[0] for index, node in graph.find("log", "sqrt", "pow")}
    used = frozenset().union(*(sources[operand] for operand in operands.values()))
    gates = [x for x in _fractions(graph, samples) if x in used and _is_linear(graph, x)]
    random = np.random.default_rng(0)
    for x in gates:
        points[x] = random.choice([0, 0.5, 1], POINTS)
    found: dict[int, set[End]] = {}
    for x in gates:
        own = {index: operand for index, operand in operands.items() if x in sources[operand]}
        tried = points | {x: np.array([[0], [1], [-_EXCURSION], [1 + _EXCURSION]])}
        for index, values in zip(own, evaluate(graph, tried, own.values()), strict=True):
            turns_negative = (values[:2] >= 0) & (values[2:] < 0)
            ends = ((x, end) for end in (0, 1) if turns_negative[end].any())
            found.setdefault(index, set()).update(ends)
    return found


def _fractions(graph: Graph, samples: SamplePoints) -> list[int]:
    """The states that start in [0, 1]."""
    states = (x for x in Signature.of(graph).states.values() if x.port != samples.voltage)
    return [x.node for x in states if -1e-6 <= samples.typical[x.port] <= 1 + 1e-6]


def _rate(graph: Graph, x: int) -> int:
    return Signature.of(graph).rates[Port(graph[x]["label"]).name].value


def _is_linear(graph: Graph, x: int) -> bool:
    a = Algebra(graph.name)
    return relaxation(a, *a.replay(graph.nodes, {}, [_rate(graph, x), x])) is not None


def _invariant_ends(graph: Graph, samples: SamplePoints, gates: set[int]) -> set[End]:
    """The ends of [0, 1] that no state can be the first to cross: its rate never points out."""
    if not gates:
        return set()
    rates = {x: _rate(graph, x) for x in _fractions(graph, samples)}
    needed, wider = set[int](), gates
    while wider != needed:
        needed = wider
        wider = needed | rates.keys() & set(ancestors(graph.nodes, [rates[x] for x in needed]))
    voltage = (
        {} if samples.voltage is None else {Signature.of(graph)[samples.voltage].node: whole_line()}
    )
    kept = {(x, end) for x in needed for end in (0, 1)}

    def holds(x: int, end: int) -> bool:
        given = {
            y: Interval(0.0 if (y, 0) in kept else ANY.low, 1.0 if (y, 1) in kept else ANY.high)
            for y in needed
        }
        (rate,) = bounds(graph.nodes, given | voltage | {x: point(float(end))}, [rates[x]])
        return bool(np.all(rate.high <= 0 if end else rate.low >= 0))

    while crossed := {end for end in kept if not holds(*end)}:
        kept -= crossed
    return kept
