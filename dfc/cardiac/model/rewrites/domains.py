"""Gates that rounding takes just out of [0, 1], ahead of a logarithm, a root or a power."""

from fractions import Fraction

import numpy as np

from dfc.cardiac.model.linear import relaxation
from dfc.cardiac.model.probing import POINTS, Probes
from dfc.cardiac.model.step import RATE, STATE
from dfc.ir import Graph
from dfc.ir.algebra import Algebra
from dfc.ir.calculus import Sources
from dfc.ir.evaluate import ancestors, evaluate
from dfc.ir.intervals import ANY, Interval, bounds, point, whole_line

_SLIP = 1e-9
_GREATEST_SLIP = Fraction(1, 256)  # a gate that is further out was not put there by rounding

End = tuple[int, int]  # a state's node, and 0 or 1


def within_domains(graph: Graph, probes: Probes) -> Graph:
    """The same block, in which such a function sees the gate reflected back into its range.

    The gate is proved never to leave that range, so no value of the exact solution changes. Any
    other negative operand still gives NaN, and so an error.
    """
    slips = _slips(graph, probes)
    kept = _kept_ends(graph, probes, {x for ends in slips.values() for x, _ in ends})
    slips = {index: ends & kept for index, ends in slips.items() if ends & kept}
    if not slips:
        return graph
    a = Algebra(graph.name)
    moved: list[int] = []
    for index, node in enumerate(graph.nodes):
        args = [moved[arg] for arg in node.args]
        if index in slips:
            a.origin = node.origin
            inside: dict[int, int] = {}
            for x, end in sorted(slips[index]):
                inside[moved[x]] = _reflected(a, inside.get(moved[x], moved[x]), end)
            (args[0],) = a.replay(a.nodes, inside, args[:1])
        moved.append(a.carry_over(node, args))
    return a.finish()


def _reflected(a: Algebra, x: int, end: int) -> int:
    low, high = (1, 1 + _GREATEST_SLIP) if end else (-_GREATEST_SLIP, 0)
    slipped = a.apply("and", a.apply("lt", a.number(low), x), a.apply("lt", x, a.number(high)))
    return a.select(slipped, a.minus(a.number(2 * end), x), x)


def _slips(graph: Graph, probes: Probes) -> dict[int, set[End]]:
    """By function, the ends past which a slip of a gate is seen to make its operand negative."""
    sources, points = Sources(graph.nodes), probes.near(graph)
    operands = {index: node.args[0] for index, node in graph.find("log", "sqrt", "pow")}
    used = frozenset().union(*(sources[operand] for operand in operands.values()))
    gates = [x for x in _fractions(graph, probes) if x in used and _is_linear(graph, x)]
    random = np.random.default_rng(0)
    for x in gates:
        points[x] = random.choice([0, 0.5, 1], POINTS)
    found: dict[int, set[End]] = {}
    for x in gates:
        own = {index: operand for index, operand in operands.items() if x in sources[operand]}
        tried = points | {x: np.array([[0], [1], [-_SLIP], [1 + _SLIP]])}
        for index, values in zip(own, evaluate(graph, tried, own.values()), strict=True):
            slipping = (values[:2] >= 0) & (values[2:] < 0)
            ends = ((x, end) for end in (0, 1) if slipping[end].any())
            found.setdefault(index, set()).update(ends)
    return found


def _fractions(graph: Graph, probes: Probes) -> list[int]:
    """The states that start in [0, 1]."""
    states = {STATE + name: x for name, x in graph.labelled("arg", STATE).items()}
    states.pop(probes.voltage or "", None)
    return [x for label, x in states.items() if -1e-6 <= probes.typical[label] <= 1 + 1e-6]


def _rate(graph: Graph, x: int) -> int:
    label = RATE + graph[x]["label"].removeprefix(STATE)
    return graph[graph.labelled("ret")[label]].args[0]


def _is_linear(graph: Graph, x: int) -> bool:
    a = Algebra(graph.name)
    return relaxation(a, *a.replay(graph.nodes, {}, [_rate(graph, x), x])) is not None


def _kept_ends(graph: Graph, probes: Probes, gates: set[int]) -> set[End]:
    """Ends that no state can be the first to cross, since its rate there never points outwards."""
    if not gates:
        return set()
    rates = {x: _rate(graph, x) for x in _fractions(graph, probes)}
    needed, wider = set[int](), gates
    while wider != needed:
        needed = wider
        wider = needed | rates.keys() & set(ancestors(graph.nodes, [rates[x] for x in needed]))
    voltage = (
        {} if probes.voltage is None else {graph.labelled("arg")[probes.voltage]: whole_line()}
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
