"""The verifier, which checks a graph against the operator table, and does so after every pass.

A failure is a fault in dfc, or a damaged file.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec
from weakref import WeakKeyDictionary

from dfc.ir.affine import Affine
from dfc.ir.formats import BOOL, REAL, VOID, Fix, Format
from dfc.ir.nodes import Graph, Node
from dfc.ir.operator import Level, Operator
from dfc.ir.operator_table import OPERATORS
from dfc.ir.text import node_text

Arguments = ParamSpec("Arguments")

# Graphs never change, so each is verified once for each level.
_verified: WeakKeyDictionary[Graph, set[Level | None]] = WeakKeyDictionary()


class MalformedGraph(Exception):
    """A graph that breaks a rule of the operator table."""


class UnknownOperator(MalformedGraph):
    """A graph with an operator that is not in the table, such as one saved by another dfc."""


def verify(graph: Graph, level: Level | None = None, *, after: str = "") -> Graph:
    """Gives the graph back if it and its blocks are well formed, and legal at `level` if given.

    `after` names the pass that made the graph, for the error.
    """
    if level in _verified.get(graph, ()):
        return graph
    for index, node in enumerate(graph.nodes):
        if fault := _fault(graph, index, node, level):
            blame = f"The pass {after} made a malformed graph. " if after else ""
            error = MalformedGraph if node.op in OPERATORS else UnknownOperator
            raise error(f"{blame}{graph.name}: {node_text(index, node)}: {fault}")
        if node.op == "call":  # a block has no streams, so causality asks nothing more of it
            verify(node["block"], Level.BITS if level is Level.CAUSAL else level, after=after)
    _verified.setdefault(graph, {None}).add(level)
    return graph


def compiler_pass(
    level: Level,
) -> Callable[[Callable[Arguments, Graph]], Callable[Arguments, Graph]]:
    """Marks a function that gives a graph of that level. Each graph that it gives is verified.

    A pass that gives more than a graph calls `verify(graph, level, after=its_name)` itself.
    """

    def decorate(function: Callable[Arguments, Graph]) -> Callable[Arguments, Graph]:
        @wraps(function)
        def verified(*args: Arguments.args, **options: Arguments.kwargs) -> Graph:
            return verify(function(*args, **options), level, after=function.__name__)

        return verified

    return decorate


def _fault(graph: Graph, index: int, node: Node, level: Level | None) -> str | None:
    """The first thing that is wrong with a node."""
    operator, nodes = OPERATORS.get(node.op), graph.nodes
    if operator is None:
        return f"there is no operator {node.op!r}"
    if level and level not in operator.levels:
        return f"this operator does not belong at the {level.name.title()} level"
    if not operator.least <= len(node.args) <= operator.most:
        return "wrong number of operands"
    if (node.attrs or operator.attrs) and (fault := _attribute_fault(graph, node, operator, level)):
        return fault
    end = len(nodes) if node.op == "wire" else index
    for arg in node.args:
        if not 0 <= arg < end:
            return "an operand is not an earlier node"
    if node.format.width < 1 and node.format not in (REAL, VOID):
        return "its format has no bits"
    if level and not _is_legal(node.format, level):
        return f"its format does not belong at the {level.name.title()} level"
    operands = [nodes[arg].format for arg in node.args]
    if not operator.type_rule(graph, node, operands):
        return f"it cannot take operands {operands}"
    if node.op in ("const", "rom") and not _holds_patterns(node):
        return "it holds something other than patterns of its format"
    return None


def _attribute_fault(
    graph: Graph, node: Node, operator: Operator, level: Level | None
) -> str | None:
    for name, value in node.attrs.items():
        attribute = operator.attrs.get(name)
        if attribute is None:
            return f"it has no attribute {name!r}, only {list(operator.attrs)}"
        if not attribute.accepts(value):
            return f"its attribute {name} must be {attribute.expected}, not {value!r:.80}"
        if level and level not in attribute.levels:
            return f"its attribute {name} does not belong at the {level.name.title()} level"
        if type(value) is Affine and any(term not in graph.lengths for term, _ in value.terms):
            return f"its attribute {name} names a length that the graph does not have"
    for name, attribute in operator.attrs.items():
        if attribute.required and name not in node.attrs:
            return f"it needs the attribute {name}"
    return None


def _is_legal(format: Format, level: Level) -> bool:
    if level is Level.BITS or level is Level.CAUSAL:
        return format.fraction == 0 if isinstance(format, Fix) else format == VOID
    return format in (REAL, BOOL) if level is Level.STEP else format != REAL


def _holds_patterns(node: Node) -> bool:
    """Whether a constant or a table holds patterns of its format, or numbers if that is real."""
    held = node["contents"] if node.op == "rom" else (node["value"],)
    if node.format == REAL:
        return node.op == "const" or all(isinstance(x, int | float) for x in held)
    if not set(map(type, held)) <= {int}:
        return False
    return not held or (min(held) >= 0 and max(held) >> node.format.width == 0)
