"""The lowering pass, from the Expanded level to the Bits level."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from weakref import WeakKeyDictionary

from dfc.arith import fixed, floats, operator_blocks
from dfc.arith.circuit import IntegerCircuit, as_integer
from dfc.arith.fixed import Fixed, Quantiser
from dfc.arith.float_packing import FloatBits
from dfc.arith.integers import Int
from dfc.arith.rebuild import integer_of, keep, primitive, rebuild
from dfc.arith.simplify import simplify
from dfc.ir import Fix, Float, Format, Graph, Level, Node, compiler_pass
from dfc.ir.operator_table import ARITHMETIC, BITWISE, CHOICES, COMPARISONS, FUNCTIONS
from dfc.ir.values import as_fix, decode_number, encode_number

# A float factor with so few ones in its fraction gets a block of its own, made of adders.
SPARSE_FACTOR_ONES = 2

_lowered: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()
_lowered_plainly: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()


@compiler_pass(Level.BITS)
def lower(graph: Graph) -> Graph:
    """A kernel or block, whose functions are already calls, as integer primitives.

    Ports, memories and stream operations keep their labels and their bit patterns.
    """
    if graph not in _lowered:
        _lowered[graph] = simplify(rebuild(graph, partial(_node, lower, graph)))
    return _lowered[graph]


@compiler_pass(Level.BITS)
def lower_plainly(graph: Graph) -> Graph:
    """Lowers as `lower` does, but for a processor: no shortened adders, and no `simplify`.

    There shifts cost time, and a shorter adder saves none.
    """
    if graph not in _lowered_plainly:
        rule = partial(_node, lower_plainly, graph)
        _lowered_plainly[graph] = rebuild(graph, rule, short_adders=False)
    return _lowered_plainly[graph]


def _node(
    lower_block: Callable[[Graph], Graph],
    graph: Graph,
    circuit: IntegerCircuit,
    index: int,
    operands: list[Int],
) -> Int | None:
    node = graph[index]
    formats = graph.operand_formats(node)
    if node.op in FUNCTIONS:
        raise ValueError(f"{graph.name}: {node.op} must be expanded before it is lowered.")
    if node.op in BITWISE or node.op in CHOICES:
        return primitive(circuit, graph, node, operands, integer_of(node))
    if node.op in ARITHMETIC or node.op in COMPARISONS:
        if isinstance(formats[0], Float):
            return _float(node, [FloatBits(x, formats[0]) for x in operands])
        return _fixed(node, operands, formats)
    if node.op == "call":
        node = replace(node, attrs={**node.attrs, "block": lower_block(node["block"])})
    elif node.op == "input":
        node = replace(node, attrs={**node.attrs, "formats": (*map(as_integer, node["formats"]),)})
    return keep(circuit, graph, node, operands)


def _fixed(node: Node, operands: list[Int], formats: list[Format]) -> Int:
    if isinstance(node.format, Float):
        return _call(operator_blocks.cast_block(formats[0], node.format), operands)[0]
    fixes = tuple(map(as_fix, formats))
    numbers = [Fixed(x, fix.fraction) for x, fix in zip(operands, fixes, strict=True)]
    nearest = node.attrs.get("rounding") != "floor"
    if node.op == "overflows":
        return fixed.outside(Quantiser(node["to"], nearest).round(numbers[0]), node["to"])
    if node.op in COMPARISONS:
        return fixed.compare(node.op, *numbers)
    result = Quantiser(as_fix(node.format), nearest, node.attrs.get("overflow") == "saturate")
    if node.op == "div" and operands[1].constant is not None:
        return fixed.divide(numbers[0], numbers[1], result)
    if node.op in ("div", "sqrt"):
        return _call(operator_blocks.fixed_block(node.op, fixes, result), operands)[0]
    return result.of(fixed.exact(node.op, numbers))


def _float(node: Node, operands: list[FloatBits]) -> Int:
    x, bits = operands[0], [operand.bits for operand in operands]
    match node.op:
        case "neg":
            return floats.negate(x)
        case "abs":
            return x.magnitude
        case "eq" | "lt" | "le":
            return floats.compare(node.op, *operands)
        case "cast":
            return _call(operator_blocks.cast_block(x.format, node.format), bits)[0]
        case "overflows":
            return _call(operator_blocks.cast_block(x.format, node["to"]), bits)[1]
        case "mul" | "div" if scaling := _scaling(node.op, *operands):
            return _call(operator_blocks.scaling_block(x.format, scaling[1]), [scaling[0]])[0]
    return _call(operator_blocks.float_block(node.op, x.format), bits)[0]


def _scaling(op: str, x: FloatBits, y: FloatBits) -> tuple[Int, int] | None:
    """The operation as a value and the pattern of a sparse constant factor, if it is exactly so."""
    if op == "mul" and x.bits.constant is not None:
        x, y = y, x
    pattern, format = y.bits.constant, y.format
    if pattern is None or y.fraction.low.bit_count() > SPARSE_FACTOR_ONES:
        return None
    if op == "mul":
        return x.bits, pattern
    divisor = decode_number(pattern, format)
    if not isinstance(divisor, Fraction):
        return None
    pattern = encode_number(1 / divisor, format)
    return (x.bits, pattern) if decode_number(pattern, format) == 1 / divisor else None


def _call(block: Graph, operands: list[Int]) -> list[Int]:
    circuit = operands[0].circuit
    formats: list[Fix] = [integer_of(arg) for _, arg in block.find("arg")]
    args = [circuit.fit(x.index, format) for x, format in zip(operands, formats, strict=True)]
    return [Int(circuit, result) for result in circuit.call(block, args)]
