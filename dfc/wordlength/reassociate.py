"""Reassociates sums and products so that functions of one value are large and products are few."""

from collections import Counter
from fractions import Fraction
from itertools import zip_longest

from dfc.ir import BOOL, REAL, Graph, Level, Node, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.wordlength.problem import BlockPorts
from dfc.wordlength.terms import Sum, Terms
from dfc.wordlength.univariate import Bases


@compiler_pass(Level.STEP)
def reassociate(graph: Graph, ports: BlockPorts) -> Graph:
    """An equal block with fewer operators. Each update is, and stays, register ± increment."""
    return _Regrouper(graph).regrouped(ports)


class _Regrouper:
    """Holds each real value as a sum of products, and builds nodes only where they are needed."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._algebra = Algebra(graph.name)
        self._updates: set[int] = set()
        self._bases = Bases(self._algebra.nodes, self._updates)
        self._terms = Terms(self._algebra, self._bases)
        self._sums: dict[int, Sum] = {}
        self._truths: dict[int, int] = {}

    def regrouped(self, ports: BlockPorts) -> Graph:
        graph, algebra = self._graph, self._algebra
        readers = Counter(arg for node in graph.nodes for arg in node.args)
        updated, corrected = ports.updates(graph), ports.corrections(graph)
        for index, node in enumerate(graph.nodes):
            algebra.origin = node.origin
            if node.op == "ret":
                algebra.ret(node["label"], self._node(node.args[0]))
            elif node.format == BOOL:
                operands = [self._node(arg) for arg in node.args]
                self._truths[index] = algebra.rebuild(node, operands)
            elif index in corrected:  # it keeps the register's scale, and so its range
                whole = algebra.add("add", [self._node(arg) for arg in node.args], REAL)
                self._sums[index] = Sum(terms={(algebra.give_name(whole, node.name),): Fraction(1)})
            else:
                value = self._update(node) if index in updated else self._value(node)
                self._sums[index] = self._shared(value) if readers[index] > 1 else value
                self._name(self._sums[index], node.name)
        return algebra.finish()

    def _node(self, index: int) -> int:
        """A node for an old one. Its scale and offset stay outside, as part of a function."""
        if index in self._truths:
            return self._truths[index]
        return self._scaled(self._sums[index])

    def _scaled(self, value: Sum) -> int:
        unit, product = self._terms.factors(value)
        return self._terms.node(self._terms.term(unit, product))

    def _shared(self, value: Sum) -> Sum:
        """Builds a value that has several readers, or each of them would build it again."""
        if len(value.terms) < 2 and all(len(product) == 1 for product in value.terms):
            return value
        return self._terms.term(*self._terms.factors(value, shared=True))

    def _name(self, value: Sum, name: str) -> None:
        if not value.constant and list(value.terms.values()) == [1]:
            (product,) = value.terms
            if len(product) == 1:
                self._algebra.give_name(product[0], name)

    def _update(self, node: Node) -> Sum:
        register, change = self._node(node.args[0]), self._sums[node.args[1]]
        # A relaxation with a constant rate must keep the form (goal − x) × rate.
        relaxes = (register,) in change.terms and len(change.terms) <= 2
        increment = self._scaled(change) if relaxes else self._terms.node(change)
        if self._algebra[increment].op == "neg":
            updated = self._algebra.add("sub", (register, *self._algebra[increment].args), REAL)
        else:
            updated = self._algebra.add("add", (register, increment), REAL)
        self._updates.add(updated)
        return Sum(terms={(updated,): Fraction(1)})

    def _value(self, node: Node) -> Sum:
        terms = self._terms
        values = [self._sums[arg] for arg in node.args if arg in self._sums]
        match node.op:
            case "add":
                return terms.add(values)
            case "sub":
                return terms.add([values[0], values[1].scaled(Fraction(-1))])
            case "neg":
                return values[0].scaled(Fraction(-1))
            case "mul":
                return terms.multiply(*values)
            case "div" if values[1] != Sum():
                unit, product = terms.factors(values[1])
                inverses = (self._algebra.over(self._algebra.number(1), f) for f in product)
                return terms.multiply(values[0], terms.term(1 / unit, inverses))
            case "select":
                return self._choice(self._truths[node.args[0]], *values)
        operands = [self._node(arg) for arg in node.args]
        return terms.of(self._algebra.rebuild(node, operands))

    def _choice(self, condition: int, yes: Sum, no: Sum) -> Sum:
        """A choice between products as a product of choices, so that they share multipliers."""
        terms, algebra = self._terms, self._algebra
        (c, left), (d, right) = terms.factors(yes), terms.factors(no)
        local = {
            factor for factor in (*left, *right) if self._bases[factor] == self._bases[condition]
        }
        if c and d:
            common = [factor for factor in left if factor in right]
        else:  # the zero goes into a function of the condition's base, or stands alone
            common = [factor for factor in (*left, *right) if factor not in local]
        first, second = (
            sorted(set(side) - set(common), key=lambda factor: (factor not in local, factor))
            for side in (left, right)
        )
        unit = c or d or Fraction(1)
        if min(len(first), len(second)) < 2:
            choices = (terms.term(c / unit, first), terms.term(d / unit, second))
            chosen = [algebra.select(condition, *map(terms.node, choices))]
        else:
            second[0] = algebra.scale(d / unit, second[0])
            pairs = zip_longest(first, second, fillvalue=algebra.number(1))
            chosen = [algebra.select(condition, *pair) for pair in pairs]
        return terms.term(unit, [*common, *chosen])
