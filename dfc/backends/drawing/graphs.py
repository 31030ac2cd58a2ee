"""What goes in a drawing: a box for each operator or block, and an arrow for each stream."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import mpmath

from dfc.backends.drawing.svg import Arrow, Bar, Box, draw_bars, draw_boxes
from dfc.ir import VOID, Graph, Node
from dfc.ir.network import Network
from dfc.ir.values import decode_number, is_whole
from dfc.schedule.pipeline import Pipeline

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
_UNSEEN = ("const", "pick", "wire")  # written in their user's box, or part of an arrow
_BRIEF = ("slice", "concat")  # mere wiring once scheduled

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
    shown = [index for index, node in enumerate(graph.nodes) if node.op not in _UNSEEN]
    if len(shown) <= MAX_BOXES:
        arrows = [
            Arrow(source, index, _role(graph[index], operand), source >= index)
            for index in shown
            for operand, arg in enumerate(graph[index].args)
            for source, _ in _sources(graph, arg, _UNSEEN)
        ]
        if len(arrows) <= MAX_ARROWS:
            return draw_boxes({index: _box(graph, graph[index]) for index in shown}, arrows)
    counts = Counter(_kind(graph[index]) for index in shown)
    bars = [Bar(kind, 0, count, f"{count:,}") for kind, count in counts.most_common()]
    return draw_bars(f"{len(shown):,} operators, too many to draw: how many of each kind", bars)


def draw_pipeline(pipeline: Pipeline) -> str:
    """A scheduled graph, stage by stage, as SVG. An arrow says for how many clocks it waits."""
    graph, hidden = pipeline.graph, _UNSEEN + _BRIEF
    shown = [index for index, node in enumerate(graph.nodes) if node.op not in hidden]
    shown.sort(key=pipeline.start.__getitem__)
    if len(shown) <= MAX_BOXES:
        arrows = list(dict.fromkeys(_timed_arrows(pipeline, shown, hidden)))
        if len(arrows) <= MAX_ARROWS:
            return draw_boxes({index: _timed_box(pipeline, index) for index in shown}, arrows)
    spans: dict[str, tuple[int, int]] = {}
    for index in shown:
        node, start = graph[index], pipeline.start[index]
        part = _kind(node) if node.op == "call" else node.origin.place or node.op
        first, last = spans.get(part, (start, start))
        spans[part] = first, max(last, _end(pipeline, index))
    bars = [Bar(part, first, last, f"{first} to {last}") for part, (first, last) in spans.items()]
    return draw_bars(f"{len(shown):,} operators, too many to draw: the stages of each part", bars)


def draw_network(network: Network) -> str:
    """A manager's kernels and links, as SVG."""
    boxes = {n: Box([graph.name], _BLOCK) for n, graph in enumerate(network.kernels)}
    arrows = [
        Arrow(link.source, link.sink, f"depth {link.depth}", link.source >= link.sink)
        for link in network.links.values()
    ]
    for number, graph in enumerate(network.kernels):
        for _, node in graph.find("input", "output", "status"):
            if node["label"] not in network.links:
                ends = (len(boxes), number) if node.op == "input" else (number, len(boxes))
                arrows.append(Arrow(*ends))
                boxes[len(boxes)] = Box([node["label"]], _PORT)
    if len(boxes) <= MAX_BOXES and len(arrows) <= MAX_ARROWS:
        return draw_boxes(boxes, arrows)
    bars = [Bar(g.name, 0, len(g.nodes), f"{len(g.nodes):,}") for g in network.kernels]
    return draw_bars("Too many kernels and links to draw: the nodes of each kernel", bars)


def _sources(graph: Graph, index: int, hidden: tuple[str, ...]) -> Iterator[tuple[int, int]]:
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


def _timed_arrows(pipeline: Pipeline, shown: list[int], hidden: tuple[str, ...]) -> Iterator[Arrow]:
    for index in shown:
        start = pipeline.start[index]
        for arg in pipeline.graph[index].args:
            for source, holder in _sources(pipeline.graph, arg, hidden):
                waits = 0 if holder in pipeline.static else start - pipeline.ready[holder]
                backward = (pipeline.start[source], source) >= (start, index)
                yield Arrow(source, index, str(waits) if waits > 0 else "", backward)


def _end(pipeline: Pipeline, index: int) -> int:
    block = pipeline.blocks.get(index)
    return pipeline.start[index] + block.latency if block else pipeline.ready[index]


def _timed_box(pipeline: Pipeline, index: int) -> Box:
    box, start = _box(pipeline.graph, pipeline.graph[index]), pipeline.start[index]
    end = _end(pipeline, index)
    when = f"stage {start}" if end == start else f"stage {start} → {end}"
    return replace(box, lines=[*box.lines, when + ", in RAM" * (index in pipeline.in_ram)])


def _kind(node: Node) -> str:
    return node.attrs.get("function") or node["block"].name if node.op == "call" else node.op


def _role(node: Node, operand: int) -> str:
    roles = _ROLES.get(node.op, ())
    return roles[operand] if operand < len(roles) else ""


def _box(graph: Graph, node: Node) -> Box:
    title = _SIGNS.get(node.op, _kind(node))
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
    return Box([title.strip(), name], _COLOURS.get(node.op, _PLAIN), tip.strip())


def _number(constant: Node) -> str:
    if constant.format.width == 0:  # a real number
        return f"{float(constant['value']):.6g}"
    value = decode_number(constant["value"], constant.format)
    return str(value) if is_whole(constant.format) else mpmath.nstr(mpmath.mpmathify(value), 6)
