"""Function tabulation: decides which functions of one value become tables, and on what axis."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from dfc.ir import BOOL, REAL, Level, Node, verify
from dfc.ir.operator_table import FUNCTIONS
from dfc.ir.reals.algebra import Algebra
from dfc.wordlength import constants, curves
from dfc.wordlength.circuit import RealCircuit
from dfc.wordlength.curves import UnaryFunction
from dfc.wordlength.derivatives import sizes
from dfc.wordlength.names import names_in
from dfc.wordlength.problem import Problem
from dfc.wordlength.ranges import Ranges
from dfc.wordlength.restructure import Restructured, spans_on
from dfc.wordlength.spans import Span
from dfc.wordlength.tables import FunctionTable, TableAxis, choose_axis
from dfc.wordlength.univariate import Line


def tabulate(problem: Problem, restructured: Restructured, ranges: Ranges) -> RealCircuit:
    """The circuit of tables and arithmetic that computes the block, with each value's size."""
    rebuilt = _Tabulator(restructured, ranges.domains)
    rebuilt.rebuild(problem.ports.updates(restructured.graph))
    graph = verify(rebuilt.algebra.snapshot(), Level.STEP, after="tabulate")
    circuit = RealCircuit(graph, problem.ports, rebuilt.tables, rebuilt.domains, ranges.widenings)
    return replace(
        circuit,
        usual=sizes(circuit, restructured.usual, constants.USUAL_ERROR),
        wide=sizes(circuit, ranges.perturbed, constants.WORST_ERROR),
        names=names_in(circuit, problem.block, ranges.perturbed),
    )


class _Tabulator:
    """Copies the block, with thresholds on bare values and each function in its cheapest form."""

    def __init__(self, restructured: Restructured, domains: Mapping[int, Span]) -> None:
        self._graph = graph = restructured.graph
        self._bases, self._functions = restructured.bases, restructured.functions
        self._domains, self._usual = domains, spans_on(graph, restructured.usual, self._functions)
        self.algebra = Algebra(graph.name)
        self.tables: dict[int, tuple[int, FunctionTable]] = {}
        self.domains: dict[int, Span] = {}
        self._moved: list[int] = []
        self._pieces: dict[int, tuple[list[float], list[Line]]] = {}
        self._planned: dict[int, FunctionTable] = {}
        self._clamped: dict[int, Span] = {}  # the tables that cover only a part of their base

    def rebuild(self, updated: Mapping[int, str]) -> None:
        for base, functions in self._functions.items():
            self._plan(functions, self._domains[base], self._usual[base])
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

    def _plan(self, functions: list[UnaryFunction], span: Span, usual: Span) -> None:
        """Chooses comparisons, straight pieces, a table or a divider for a base's functions."""
        curved: list[UnaryFunction] = []
        all_breaks: set[float] = set()
        for curve in functions:
            if self._graph[curve.node].format == BOOL:
                breaks = curves.changes(curve, span)
                first = int(curve(curves.abscissae(span)[0]))
                truths = [Fraction((first + i) % 2) for i in range(len(breaks) + 1)]
                self._pieces[curve.node] = (breaks, [(Fraction(0), truth) for truth in truths])
                continue
            breaks = curves.breaks(curve, self._bases, span)
            lines = curves.lines(curve, breaks, span)
            if (
                lines is not None
                and len({slope for slope, _ in lines} - {0}) <= constants.MOST_SLOPES
            ):
                self._pieces[curve.node] = (breaks, lines)
            elif not breaks and (part := curves.narrow_part(curve, span)):
                room = part.length * constants.NARROW_PART_MARGIN
                axis = TableAxis(Span(part.low - room, part.high + room))
                self._planned[curve.node] = FunctionTable(curve, axis, part)
                self._clamped[curve.node] = part
            elif curves.is_bounded(curve, span) or not self._is_arithmetic(curve.node):
                curved.append(curve)
                all_breaks.update(breaks)
        if curved:
            axis = choose_axis(curved, span, sorted(all_breaks), usual)
            self._planned |= {curve.node: FunctionTable(curve, axis, usual) for curve in curved}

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

    def _piecewise(self, base: int, breaks: list[float], lines: list[Line], truth: bool) -> int:
        algebra = self.algebra
        pieces = [
            algebra.truth(bool(b))
            if truth
            else algebra.plus(algebra.scale(a, base), algebra.number(b))
            for a, b in lines
        ]
        result = pieces[0]
        for jump, piece in zip(breaks, pieces[1:], strict=True):
            result = algebra.select(self._reached(base, jump), piece, result)
        return result

    def _table(self, base: int, node: int, table: FunctionTable) -> int:
        """A new table, unless it is a multiple of one that is there already."""
        x = curves.abscissae(table.axis.span, constants.COMPARED_ABSCISSAE)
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
