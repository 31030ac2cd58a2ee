"""Decides which functions of one value become tables, and over what range."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from dfc.cardiac.model.step import INPUT, PARAMETER, STATE, Step, history_owner
from dfc.cardiac.tuning.clock import Clock
from dfc.cardiac.tuning.trials import Trials
from dfc.ir import BOOL, REAL, Builder, Graph, Node, rewrite
from dfc.ir.algebra import Algebra
from dfc.ir.ops import FUNCTIONS
from dfc.wordlength import curves, ranges
from dfc.wordlength.bases import Bases, Line, extrapolations, updates
from dfc.wordlength.chains import closed_chains
from dfc.wordlength.circuit import Circuit, variable_of
from dfc.wordlength.curves import Curve
from dfc.wordlength.increments import Points, as_increments
from dfc.wordlength.names import names_in
from dfc.wordlength.ranges import Span, spans_on, widened, with_margin
from dfc.wordlength.reassociate import reassociate
from dfc.wordlength.slopes import sizes
from dfc.wordlength.tables import Axis, Table, choose_axis

TABLE_PRODUCTS = 3  # a polynomial with this many multipliers is worth a table of its own
USUAL_ERROR, WORST_ERROR = 2.0**-10, 2.0**-5  # relative, of any value once it is rounded
MOST_SLOPES = 2  # straight pieces are cheaper as arithmetic, up to this many multiples


def make_circuit(step: Step, trials: Trials, widenings: Mapping[str, int]) -> Circuit:
    """`widenings` counts the overflows of each variable in earlier attempts."""
    clock, setup = Clock(step.graph), trials.setup
    step = replace(step, graph=clock.rest)
    visited = replace(trials.visited, points=clock.extended(trials.visited.points))
    seen = ranges.sample(visited.points, np.ones_like(visited.scored))
    usual = ranges.sample(visited.points, visited.scored)
    stated = {
        prefix + name: Span(*ends)
        for prefix, given in ((INPUT, setup.inputs), (PARAMETER, setup.ranges))
        for name, ends in given.items()
        if ends
    }
    stated |= {label: Span(*ends) for label, ends in clock.ranges(visited.points).items()}
    chains = closed_chains(step, seen)
    spans = ranges.argument_spans(step, seen, usual, stated | ranges.chain_spans(chains, seen))
    graph = _with_positive_bases(reassociate(as_increments(step, seen, chains)), seen)
    bases = Bases(graph.nodes, updates(graph))
    functions = _candidates(graph, bases)
    domains, wide = _domains(graph, functions, spans, seen, widenings)
    rebuilt = _Rebuilder(graph, bases, functions, domains, spans_on(graph, usual, functions))
    rebuilt.rebuild()
    graph = rebuilt.algebra.snapshot()
    circuit = Circuit(
        graph, rebuilt.tables, rebuilt.domains, step.voltage, clock, widenings, trials.stimulus_step
    )
    names = names_in(circuit, step.graph, wide)
    typical, most = sizes(circuit, usual, USUAL_ERROR), sizes(circuit, wide, WORST_ERROR)
    return replace(circuit, usual=typical, wide=most, names=names)


def _with_positive_bases(graph: Graph, seen: Points) -> Graph:
    """Turns round each base that is never positive, so that its segments can grow from zero."""
    updated = updates(graph)
    spans = spans_on(graph, seen, _candidates(graph, Bases(graph.nodes, updated)))
    negative = {id(graph[i]) for i, span in spans.items() if span.high <= 0 and i not in updated}

    def rule(builder: Builder, node: Node, args: list[int]) -> int | None:
        if id(node) not in negative or node.op not in ("add", "sub", "mul"):
            return None
        a, b = args
        operands = (b, a) if node.op == "sub" else (builder.add("neg", [a], REAL), b)
        turned = builder.add("mul" if node.op == "mul" else "sub", operands, REAL)
        return builder.add("neg", [turned], REAL)

    return rewrite(graph, rule)


def _domains(
    graph: Graph,
    functions: Mapping[int, list[Curve]],
    spans: Mapping[str, Span],
    seen: Points,
    widenings: Mapping[str, int],
) -> tuple[dict[int, Span], Points]:
    """The range of each argument and base, short of where a function of it would blow up."""
    domains = {index: spans[label] for label, index in graph.labelled("arg").items()}
    seen_spans = spans_on(graph, seen, [*functions, *domains])
    extrapolated = extrapolations(graph)
    for update, name in updates(graph).items():
        # A first overflow is more likely in the state's equation than in the state itself.
        state, times = graph[update].args[0], max(widenings.get(name, 0) - 1, 0)
        alike = [state, update, *(index for index, x in extrapolated.items() if x == state)]
        theirs = [curve for index in alike for curve in functions.get(index, ())]
        span = curves.safe_span(theirs, seen_spans[state], domains[state].widened(times), times)
        domains |= dict.fromkeys(alike, span)
    for name, index in graph.labelled("arg", STATE).items():
        if owner := history_owner(name):
            domains[index] = domains[index].widened(widenings.get(owner, 0))
    wide = widened(seen, {node["label"]: domains[index] for index, node in graph.find("arg")})
    for base, span in spans_on(graph, wide, sorted(functions.keys() - domains.keys())).items():
        times = widenings.get(variable_of(graph, base), 0)
        wanted = with_margin(span).widened(times).rounded()
        domains[base] = curves.safe_span(functions[base], seen_spans[base], wanted, times)
    return domains, wide


def _candidates(graph: Graph, bases: Bases) -> dict[int, list[Curve]]:
    """By base, the largest functions that may be worth a table."""
    largest: dict[int, set[int]] = {}
    for index, node in enumerate(graph.nodes):
        for arg in node.args if bases[index] == index else ():
            if (base := bases[arg]) not in (None, arg):
                largest.setdefault(base, set()).add(arg)
    found = {}
    for base, nodes in largest.items():
        # Once a value has an address, another table of it costs less than a multiplier.
        enough = 1 if any(map(bases.is_hard, nodes)) else TABLE_PRODUCTS
        worthy = [n for n in sorted(nodes) if bases.is_hard(n) or bases.products(n) >= enough]
        if worthy:
            found[base] = [Curve(graph, base, node) for node in worthy]
    return found


class _Rebuilder:
    """Copies the step, with thresholds on bare values and each function in its cheapest form."""

    def __init__(
        self,
        graph: Graph,
        bases: Bases,
        functions: Mapping[int, list[Curve]],
        domains: Mapping[int, Span],
        usual: Mapping[int, Span],
    ) -> None:
        self._graph, self._bases, self._functions = graph, bases, functions
        self._domains, self._usual = domains, usual
        self.algebra = Algebra(graph.name)
        self.tables: dict[int, tuple[int, Table]] = {}
        self.domains: dict[int, Span] = {}
        self._moved: list[int] = []
        self._pieces: dict[int, tuple[list[float], list[Line]]] = {}
        self._planned: dict[int, Table] = {}
        self._clamped: dict[int, Span] = {}  # the tables that cover only a part of their base

    def rebuild(self) -> None:
        for base, functions in self._functions.items():
            self._plan(functions, self._domains[base], self._usual[base])
        updated = updates(self._graph)
        for index, node in enumerate(self._graph.nodes):
            self.algebra.origin = node.origin
            args = [self._moved[arg] for arg in node.args]
            if index in updated and self.algebra[args[1]].op == "neg":
                opposite = "sub" if node.op == "add" else "add"
                new = self.algebra.add(opposite, (args[0], *self.algebra[args[1]].args), REAL)
            elif index in updated or node.op == "ret":
                new = self.algebra.copy(node, args)
            else:
                new = self._node(index, node, args)
            self._moved.append(self.algebra.give_name(new, node.name))
            if node.op == "arg":
                self.domains[new] = self._domains[index]

    def _plan(self, functions: list[Curve], span: Span, usual: Span) -> None:
        curved: list[Curve] = []
        all_steps: set[float] = set()
        for curve in functions:
            if self._graph[curve.node].format == BOOL:
                steps = curves.changes(curve, span)
                first = int(curve(curves.scan(span)[0]))
                truths = [Fraction((first + i) % 2) for i in range(len(steps) + 1)]
                self._pieces[curve.node] = (steps, [(Fraction(0), truth) for truth in truths])
                continue
            steps = curves.breaks(curve, self._bases, span)
            lines = curves.lines(curve, steps, span)
            if lines is not None and len({slope for slope, _ in lines} - {0}) <= MOST_SLOPES:
                self._pieces[curve.node] = (steps, lines)
            elif not steps and (part := curves.narrow_part(curve, span)):
                room = part.length / 16  # so that the clamped value never leaves the axis
                axis = Axis(Span(part.low - room, part.high + room))
                self._planned[curve.node] = Table(curve, axis, part)
                self._clamped[curve.node] = part
            elif curves.is_tame(curve, span) or not self._is_arithmetic(curve.node):
                curved.append(curve)
                all_steps.update(steps)
        if curved:
            axis = choose_axis(curved, span, sorted(all_steps), usual)
            self._planned |= {curve.node: Table(curve, axis, usual) for curve in curved}

    def _is_arithmetic(self, index: int) -> bool:
        """Whether a divider could compute it, where a table cannot because of a pole."""
        ops = {self._graph[node].op for node in self._bases.body(index)}
        return ops.isdisjoint([*FUNCTIONS, "sqrt"])

    def _node(self, index: int, node: Node, args: list[int]) -> int:
        algebra, old_base = self.algebra, self._bases[index]
        if old_base is not None and old_base != index:
            base = self._moved[old_base]
            if index in self._pieces or index in self._planned:
                self.domains[base] = self._domains[old_base]
            if index in self._pieces:
                return self._piecewise(base, *self._pieces[index], truth=node.format == BOOL)
            if index in self._clamped:
                base = self._clamp(base, self._clamped[index])
                self.domains[base] = self._planned[index].axis.span
            if index in self._planned:
                return self._table(base, algebra.copy(node, args), self._planned[index])
            if node.op in ("lt", "le") and (
                t := curves.threshold(self._bases, node.op, *node.args)
            ):
                reached = self._reached(base, t[0])
                return reached if t[1] else algebra.apply("not", reached)
        if node.op == "div" and algebra.value(args[1]):
            return algebra.scale(1 / algebra.value(args[1]), args[0])
        return algebra.rebuild(node, args)

    def _reached(self, base: int, threshold: float) -> int:
        return self.algebra.apply("le", self.algebra.constant(Fraction(threshold), REAL), base)

    def _clamp(self, base: int, part: Span) -> int:
        algebra = self.algebra
        low, high = (algebra.constant(Fraction(end), REAL) for end in part)
        above = algebra.select(self._reached(base, part.high), high, base)
        return algebra.select(self._reached(base, part.low), above, low)

    def _piecewise(self, base: int, steps: list[float], lines: list[Line], truth: bool) -> int:
        algebra = self.algebra
        pieces = [
            algebra.truth(bool(b))
            if truth
            else algebra.plus(algebra.scale(a, base), algebra.number(b))
            for a, b in lines
        ]
        result = pieces[0]
        for step, piece in zip(steps, pieces[1:], strict=True):
            result = algebra.select(self._reached(base, step), piece, result)
        return result

    def _table(self, base: int, node: int, table: Table) -> int:
        """A new table, unless it is a multiple of one that is there already."""
        x = curves.scan(table.axis.span, 61)
        y = table.values(x)
        if y.max() <= 0 > y.min():  # a sign bit would be wasted on it
            opposite = self.algebra.add("mul", (node, self.algebra.number(-1)), REAL)
            turned = replace(table, curve=replace(table.curve, sign=-1))
            return self.algebra.add("neg", [self._table(base, opposite, turned)], REAL)
        for other, (argument, known) in self.tables.items():
            if argument == base:
                z = known.values(x)
                ratio = float(y @ z / (z @ z or math.inf))
                if np.allclose(y, ratio * z, rtol=1e-9, atol=0):
                    return self.algebra.scale(Fraction(ratio), other)
        self.tables[node] = (base, table)
        # Later folding must not look inside it, and leaves named nodes alone.
        return self.algebra.give_name(node, f"{self.algebra.origin.place}.table")
