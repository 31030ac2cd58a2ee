"""Translates a graph's nodes to MaxJ statements. `kernels.py` adds the operations with state."""

from collections import Counter, defaultdict

from dfc.backends.maxj.java_classes import THIS, Statement, class_text, reference
from dfc.backends.maxj.literals import java_constant, java_type
from dfc.backends.maxj.names import RESERVED, JavaNames
from dfc.backends.maxj.operators import expression, own_function
from dfc.backends.maxj.shared_classes import SharedClasses
from dfc.ir import BOOL, Float, Graph, Node, Origin
from dfc.util.errors import DfcError

LONGEST_INLINE = 48  # characters: a longer expression gets a variable
MAX_MANTISSA = 64
TRUE = java_constant(1, BOOL, THIS)


def result_names(block: Graph) -> list[str]:
    """The fields in which a block's class leaves its results."""
    names = JavaNames(RESERVED)
    return [names.fresh(node["label"]) for _, node in block.find("ret")]


def block_text(block: Graph, library: SharedClasses) -> str:
    """The source of a block's Java class."""
    name, fields = library.block(block), result_names(block)
    body = StatementWriter(block, library, [name, *fields])
    body.write()
    values = (body.terms[node.args[0]] for _, node in block.find("ret"))
    results = [Statement(value, field) for value, field in zip(values, fields, strict=True)]
    return class_text(name, f"Block {block.name}. Written by dfc.", body.statements, results)


class StatementWriter:
    """Writes the statements of one graph.

    A value with a name or several readers gets a variable, and the others are inlined.
    """

    def __init__(self, graph: Graph, library: SharedClasses, reserved: list[str]) -> None:
        self.graph, self.library = graph, library
        self.statements: list[Statement] = []
        self.terms: dict[int, str] = {}  # by node, the text that stands for it
        self.names = JavaNames([*RESERVED, *reserved])
        self.origin = Origin()
        self._pipelining = 1.0
        self._readers: dict[int, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for arg in node.args:
                self._readers[arg].append(node)
        self._arguments = {index: place for place, (index, _) in enumerate(graph.find("arg"))}
        self._results: dict[int, list[str]] = {}  # of each call
        self._temporaries: Counter[str] = Counter()

    def write(self) -> None:
        """Translates every node, in order."""
        for index, node in enumerate(self.graph.nodes):
            self.origin = node.origin
            _check_format(node)
            self.add(index, node)
        self.origin = Origin()
        self._set_pipelining()

    def add(self, index: int, node: Node) -> None:
        """Translates one node."""
        args = [self.terms[arg] for arg in node.args]
        match node.op:
            case "ret":
                pass
            case "arg":
                place = f"arguments[{self._arguments[index]}]"
                self.terms[index] = self.declare(node.name or node["label"], place)
            case "const":
                self.define(index, java_constant(node["value"], node.format, THIS))
            case "and" if TRUE in args and self.graph.operand_formats(node) == [node.format] * 2:
                self.define(index, args[args[0] == TRUE])
            case "call":
                self.terms[index], self._results[index] = "", self._call(node, args)
            case "pick":
                self.define(index, self._results[node.args[0]][node["index"]])
            case "rom":
                hint = node.name or self._subject()
                table = self.library.table(node["contents"], node.format, hint)
                self.define(index, f"Rom.read({args[0]}, {java_type(node.format)}, {table})")
            case _:
                self.define(index, expression(node, args, self.graph.operand_formats(node)))

    def define(self, index: int, text: str) -> None:
        """Makes an expression a node's value, either inline or through a variable."""
        node, readers = self.graph[index], self._readers[index]
        nearby = len(readers) == 1 and readers[0].origin == node.origin and readers[0].op != "wire"
        free = node.op == "const" or "(" not in text
        if not node.name and (free or (nearby and len(text) <= LONGEST_INLINE)):
            self.terms[index] = text
        else:
            self.terms[index] = self.declare(node.name or self._temporary(node), text)

    def declare(self, name: str, text: str, type: str = "DFEVar") -> str:
        """Adds a statement that declares a variable, and returns a reference to it."""
        variable = self.names.fresh(name)
        self._append(Statement(text, variable, type, str(self.origin)))
        return reference(variable)

    def do(self, text: str) -> None:
        """Adds a statement that has no result."""
        self._append(Statement(text, remark=str(self.origin)))

    def _append(self, statement: Statement) -> None:
        self._set_pipelining()
        self.statements.append(statement)

    def _set_pipelining(self) -> None:
        """Pushes or pops MaxCompiler's pipelining factor, which is at most its default of 1."""
        factor, remark = min(self.origin.pipelining, 1.0), str(self.origin)
        calls = ["popPipeliningFactor()"] * (self._pipelining < 1)
        calls += [f"pushPipeliningFactor({factor})"] * (factor < 1)
        if factor != self._pipelining:
            self.statements += [Statement(f"optimization.{x}", remark=remark) for x in calls]
            self._pipelining = factor

    def _call(self, node: Node, args: list[str]) -> list[str]:
        if own := own_function(node, args):
            return [own]
        block, name = node["block"], self.library.block(node["block"])
        separator = ", " if len(args) < 4 else ",\n    "
        made = f"new {name}({separator.join([THIS, *args])})"
        instance = self.declare(node.attrs.get("function", block.name), made, name)
        return [f"{instance}.{field}" for field in result_names(block)]

    def _subject(self) -> str:
        """The variable whose equation this is part of, if it is not a line of a kernel."""
        return self.origin.place if self.origin.place and not self.origin.source else "rom"

    def _temporary(self, node: Node) -> str:
        word = {"pick": "result", "offset_by": "offset"}.get(node.op, node.op)
        self._temporaries[word] += 1
        return f"{word}{self._temporaries[word]}"


def _check_format(node: Node) -> None:
    if isinstance(node.format, Float) and node.format.mantissa > MAX_MANTISSA:
        raise DfcError(
            f"A function of very wide fixed point goes through {node.format}, and MaxCompiler's "
            f"floats have at most {MAX_MANTISSA} mantissa bits. For the target max5c, cast to "
            f"{MAX_MANTISSA - 2} bits or fewer before taking exp, log, tanh, sin, cos or a power."
        )
