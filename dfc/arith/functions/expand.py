"""The pass that replaces elementary functions by calls."""

from weakref import WeakKeyDictionary

from dfc.arith.functions.blocks import MAX_FIX_WIDTH, fix_block, float_block
from dfc.ir import Builder, Float, Graph, Node, rewrite
from dfc.ir.ops import FUNCTIONS
from dfc.ir.values import as_fix
from dfc.util.errors import FormatError

# A block that several graphs call must stay one block.
_expanded: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()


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
