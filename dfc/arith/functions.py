"""The pass that replaces each elementary function by a call to the block that computes it."""

from functools import cache
from weakref import WeakKeyDictionary

from dfc.ir import BOOL, Builder, Fix, Float, Graph, Level, Node, compiler_pass, rewrite
from dfc.ir.operator_table import FUNCTIONS
from dfc.ir.values import as_fix
from dfc.util.errors import FormatError

MAX_FIX_WIDTH = 128

# A block that several graphs call must stay one block.
_expanded: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()


@compiler_pass(Level.EXPANDED)
def expand_functions(graph: Graph) -> Graph:
    """The Kernel-level graph with a `call` for each function, in its blocks too."""
    for part in (*graph.blocks(), graph):
        calls_one = any(node["block"] in _expanded for _, node in part.find("call"))
        if part not in _expanded and (calls_one or any(part.find(*FUNCTIONS))):
            _expanded[part] = rewrite(part, _expand)
    return _expanded.get(graph, graph)


def _expand(builder: Builder, node: Node, args: list[int]) -> int | None:
    if node.op == "call" and node["block"] in _expanded:
        attrs = {**node.attrs, "block": _expanded[node["block"]]}
        return builder.add("call", args, node.format, **attrs)
    if node.op not in FUNCTIONS:
        return None
    return builder.call(_block(builder, node, args), args, function=node.op)[0]


def _block(builder: Builder, node: Node, args: list[int]) -> Graph:
    if isinstance(node.format, Float):
        return float_block(node.op, node.format)
    operands, result = tuple(as_fix(builder[arg].format) for arg in args), as_fix(node.format)
    for format in (*operands, result):
        if format.width > MAX_FIX_WIDTH:
            place = f" at {node.origin}" if node.origin.place else ""
            raise FormatError(
                f"{node.op} takes fixed point of up to {MAX_FIX_WIDTH} bits, not {format}{place}. "
                "Cast to a narrower format first."
            )
    return fix_block(node.op, operands, result)


def float_block(function: str, format: Float) -> Graph:
    """The block that computes a function in a floating-point format."""
    return FUNCTIONS[function].circuit(format)


@cache
def fix_block(function: str, operands: tuple[Fix, ...], format: Fix) -> Graph:
    """The block that computes a function in fixed point.

    It goes through a float that holds the operands exactly, and the result with two guard bits.
    """
    formats = (*operands, format)
    builder = Builder("_".join([function, *map(_short_name, formats)]))
    reach = max(abs(count) for fix in formats for count in (fix.integer, fix.fraction))
    mantissa = max(4, format.width + 2, *(operand.width for operand in operands))
    through = Float(max(5, (reach + 3).bit_length() + 1), mantissa)
    args = [builder.add("arg", (), f, label=x) for x, f in zip("xy", operands, strict=False)]
    floats = [builder.add("cast", [arg], through) for arg in args]
    result = builder.add("cast", builder.inline(float_block(function, through), floats), format)
    if function == "log" and operands[0].signed:
        negative = builder.add("slice", args, BOOL, low=operands[0].width - 1)
        least = builder.constant(format.min_int * format.ulp, format)
        result = builder.add("select", [negative, least, result], format)
    builder.ret("result", result)
    return builder.finish()


def _short_name(format: Fix) -> str:
    return f"{'s' if format.signed else 'u'}{format.integer}_{format.fraction}".replace("-", "m")
