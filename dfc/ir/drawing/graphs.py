"""What goes in a drawing: a box for each operator or block, and an arrow for each stream."""

from collections import Counter
from collections.abc import Iterator

import mpmath

from dfc.ir import VOID, Graph, Node
from dfc.ir.drawing.svg import Arrow, Bar, TextBox, draw_bars, draw_boxes
from dfc.ir.network import Network
from dfc.ir.values import decode_number, is_whole

# Past either, a drawing is no longer read or laid out quickly, and a summary takes its place.
MAX_BOXES = 200
MAX_ARROWS = 400

_PORT, _STATE, _BLOCK, _PLAIN = "#d5ecd4", "#fde7c2", "#d6e6f7", "#f4f4f4"
_COLOURS = {
    **dict.fromkeys(("input", "output", "send", "arg", "ret", "scalar", "status", "length"), _PORT),
    **dict.fromkeys(("offset", "offset_by", "delay", "delay_by"), _STATE),
    **dict.fromkeys(("read", "write", "rom", "counter"), _STATE),
    "call": _BLOCK,
}
_SIGNS = {"add": "+", "sub": "−", "mul": "×", "div": "÷", "eq": "=", "lt": "<", "le": "≤"}
UNSEEN = ("const", "pick", "wire")  # written in their user's box, or part of an arrow

_ENABLE = ("enable",)
_ROLES = {
    **dict.fromkeys(("input", "output", "status"), _ENABLE),
    **dict.fromkeys(("sub", "div", "lt", "le", "pow", "shl", "shr"), ("left", "right")),
    "send": ("enable", "last"),
    "select": ("if", "then", "else"),
    "counter": ("enable", "wrap"),
    "write": ("enable", "address"),
    "offset_by": ("", "by"),
    "delay_by": ("", "by"),
}


def draw_graph(graph: Graph) -> str:
    """A kernel or a block, as SVG. Red arrows close loops."""
    shown = [index for index, node in enumerate(graph.nodes) if node.op not in UNSEEN]
    if len(shown) <= MAX_BOXES:
        arrows = [
            Arrow(source, index, _role(graph[index], operand), source >= index)
            for index in shown
            for operand, arg in enumerate(graph[index].args)
            for source, _ in drawn_sources(graph, arg, UNSEEN)
        ]
        if len(arrows) <= MAX_ARROWS:
            return draw_boxes({index: node_box(graph, graph[index]) for index in shown}, arrows)
    counts = Counter(node_kind(graph[index]) for index in shown)
    bars = [Bar(kind, 0, count, f"{count:,}") for kind, count in counts.most_common()]
    return draw_bars(f"{len(shown):,} operators, too many to draw: how many of each kind", bars)


def draw_network(network: Network) -> str:
    """A manager's kernels and links, as SVG."""
    boxes = {n: TextBox([graph.name], _BLOCK) for n, graph in enumerate(network.kernels)}
    arrows = [
        Arrow(link.source, link.sink, f"depth {link.depth}", link.source >= link.sink)
        for link in network.links.values()
    ]
    for number, graph in enumerate(network.kernels):
        for _, node in graph.find("input", "output", "status"):
            if node["label"] not in network.links:
                ends = (len(boxes), number) if node.op == "input" else (number, len(boxes))
                arrows.append(Arrow(*ends))
                boxes[len(boxes)] = TextBox([node["label"]], _PORT)
    if len(boxes) <= MAX_BOXES and len(arrows) <= MAX_ARROWS:
        return draw_boxes(boxes, arrows)
    bars = [Bar(g.name, 0, len(g.nodes), f"{len(g.nodes):,}") for g in network.kernels]
    return draw_bars("Too many kernels and links to draw: the nodes of each kernel", bars)


def drawn_sources(graph: Graph, index: int, hidden: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """The drawn nodes behind a value, each with the node that holds its result."""
    pending, seen = [(index, index)], {index}
    while pending:
        index, holder = pending.pop()
        node = graph[index]
        if node.op not in hidden:
            yield index, holder
            continue
        fresh = [arg for arg in dict.fromkeys(node.args) if arg not in seen]
        seen.update(fresh)
        pending += [(arg, index if node.op == "pick" else arg) for arg in fresh]


def node_kind(node: Node) -> str:
    """What to call a node: its operator, or for a call its function or block."""
    return node.attrs.get("function") or node["block"].name if node.op == "call" else node.op


def _role(node: Node, operand: int) -> str:
    roles = _ROLES.get(node.op, ())
    return roles[operand] if operand < len(roles) else ""


def node_box(graph: Graph, node: Node) -> TextBox:
    """The box that shows a node, with its constant operands and its name."""
    title = _SIGNS.get(node.op, node_kind(node))
    for key in ("label", "memory", "by", "of"):
        title += f" {node[key]}" if key in node.attrs else ""
    if node.op == "cast":
        title += f" to {node.format}"
    constants = [
        f"{_role(node, operand)} {_number(graph[arg])}".strip()
        for operand, arg in enumerate(node.args)
        if graph[arg].op == "const"
    ]
    title += " " + ", ".join(text for text in constants if text != "enable 1")
    name = "" if node.attrs.get("label", "").endswith(node.name) else node.name
    tip = f"{node.origin}" if node.format == VOID else f"{node.format} {node.origin}"
    return TextBox([title.strip(), name], _COLOURS.get(node.op, _PLAIN), tip.strip())


def _number(constant: Node) -> str:
    if constant.format.width == 0:  # a real number
        return f"{float(constant['value']):.6g}"
    value = decode_number(constant["value"], constant.format)
    return str(value) if is_whole(constant.format) else mpmath.nstr(mpmath.mpmathify(value), 6)
