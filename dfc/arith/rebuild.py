"""Walking a graph to make it again from exact integers."""

from collections.abc import Callable
from dataclasses import replace

from dfc.arith.circuit import IntegerCircuit, as_integer
from dfc.arith.integers import Int, look_up, select
from dfc.ir import Fix, Graph, Node
from dfc.ir.values import as_fix, to_int

# Gets a node's index and its new operands. Gives its value, or None to keep the operation.
Rule = Callable[[IntegerCircuit, int, list[Int]], Int | None]


def rebuild(graph: Graph, rule: Rule, *, short_adders: bool = True) -> Graph:
    """Rebuilds a graph as `rewrite` does, but a value may take any format that holds it."""
    circuit = IntegerCircuit(graph.name, short_adders=short_adders)
    circuit.lengths.update(graph.lengths)
    for label, memory in graph.memories.items():
        circuit.memories[label] = replace(memory, format=as_integer(memory.format))
    values: list[Int] = []
    for index, node in enumerate(graph.nodes):
        circuit.origin = node.origin
        if node.op == "wire":
            value: Int | None = Int(circuit, circuit.wire(as_integer(node.format)))
        else:
            operands = [values[arg] for arg in node.args]
            value = rule(circuit, index, operands)
        values.append(keep(circuit, graph, node, operands) if value is None else value)
        circuit.give_name(values[-1].index, node.name)
    for index, node in graph.find("wire"):
        circuit.origin = node.origin
        source = circuit.fit(values[node.args[0]].index, integer_of(node))
        circuit.connect(values[index].index, source)
    return circuit.finish()


def integer_of(node: Node) -> Fix:
    """The integer format that has a node's patterns."""
    return as_fix(as_integer(node.format))


def keep(circuit: IntegerCircuit, graph: Graph, node: Node, operands: list[Int]) -> Int:
    """Copies a node unchanged, with operands and a result as wide as they were."""
    if node.op == "const":
        return Int(circuit, circuit.literal(to_int(node["value"], node.format)))
    args = [
        circuit.fit(value.index, integer_of(graph[arg])) if graph[arg].format.width else value.index
        for value, arg in zip(operands, node.args, strict=True)
    ]
    return Int(circuit, circuit.add(node.op, args, as_integer(node.format), **node.attrs))


def primitive(
    circuit: IntegerCircuit, graph: Graph, node: Node, operands: list[Int], format: Fix
) -> Int:
    """A primitive's result, wrapped to a format."""
    match node.op, operands:
        case "const", []:
            exact = keep(circuit, graph, node, operands)
        case "add", [a, b]:
            exact = a + b
        case "add", [a, b, carry]:
            exact = a.plus(b, carry=carry)
        case "sub", [a, b]:
            exact = a - b
        case "mul", [a, b]:
            exact = a * b
        case "eq", [a, b]:
            exact = a.equals(b)
        case "lt", [a, b]:
            exact = a < b
        case "and", [a, b]:
            exact = a & b
        case "or", [a, b]:
            exact = a | b
        case "xor", [a, b]:
            exact = a ^ b
        case "not", [a]:
            exact = a.wrap(format) ^ (-1 if format.signed else format.max_int)
        case "shl", [a, amount]:
            exact = a.shifted_left(amount, format)
        case "shr", [a, amount]:
            exact = a >> amount
        case "slice", [a]:
            exact = a >> node["low"]
        case "select", [condition, a, b]:
            exact = select(condition, a.wrap(format), b.wrap(format))
        case "rom", [address]:
            size = 1 << format.width
            exact = look_up(address, [to_int(p % size, format) for p in node["contents"]])
        case "concat", _:
            exact = _concat(operands, [f.width for f in graph.operand_formats(node)], format)
        case _:
            raise ValueError(f"{node.op} is not an integer primitive.")
    return exact.wrap(format)


def _concat(parts: list[Int], widths: list[int], format: Fix) -> Int:
    signed = format.signed and sum(widths) >= format.width
    top = parts[-1].wrap(Fix(widths[-1], 0, signed))
    return top.above(*reversed(list(zip(parts[:-1], widths, strict=False))))
