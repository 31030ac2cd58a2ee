"""The integer primitives as Amaranth expressions. Assigning one to its result wraps it."""

import operator
from collections.abc import Callable

from amaranth.hdl import Cat, Mux, Value

from dfc.backends.verilog.builder import resize, shape_of
from dfc.ir import Node

_DIRECT: dict[str, Callable[..., Value]] = {
    "sub": operator.sub,
    "mul": operator.mul,
    "eq": operator.eq,
    "lt": operator.lt,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shr": operator.rshift,
    "select": Mux,
    "concat": Cat,
    "wire": lambda x: x,
}


def primitive(node: Node, operands: list[Value]) -> Value:
    """The expression for a primitive node, at its full width."""
    match node.op, operands:
        case "add", [a, b]:
            return a + b
        case "add", [a, b, carry]:
            # A bit below both operands brings the carry in, so that there is one adder, not two.
            return (_above(1, a) + _above(carry, b)).shift_right(1)
        case "not", [x]:
            return ~resize(x, shape_of(node.format))
        case "slice", [x]:
            return x.shift_right(node["low"])
        case "shl", [x, n]:
            # Amaranth widens the result by 2**len(n), so leave out the bits that can only clear it.
            useful = (node.format.width - 1).bit_length()
            return x << n if len(n) <= useful else Mux(n[useful:].any(), 0, x << n[:useful])
    return _DIRECT[node.op](*operands)


def _above(bit: Value | int, x: Value) -> Value:
    joined = Cat(Value.cast(bit), x)
    return joined.as_signed() if x.shape().signed else joined
