"""Scheduled graphs drawn as SVG, and the set of drawings that a design shows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dfc.ir import Graph
from dfc.ir.drawing.graphs import (
    MAX_ARROWS,
    MAX_BOXES,
    UNSEEN,
    draw_graph,
    draw_network,
    drawn_sources,
    node_box,
    node_kind,
)
from dfc.ir.drawing.svg import Arrow, Bar, TextBox, draw_bars, draw_boxes
from dfc.ir.network import Network
from dfc.schedule.pipeline import Pipeline

MAX_KERNELS_DRAWN = 12
_WIRING = ("slice", "concat")  # mere wiring once scheduled


def kernel_drawings(graph: Graph, pipeline: Pipeline | None) -> dict[str, str]:
    """A kernel before scheduling, and after it if its pipeline is given, by title."""
    drawings = {"Before scheduling": draw_graph(graph)}
    if pipeline:
        drawings["After scheduling"] = draw_pipeline(pipeline)
    return drawings


def network_drawings(
    network: Network, pipelines: Callable[[], Sequence[Pipeline]] | None
) -> dict[str, str]:
    """A network, and each of its kernels unless they are many, by title.

    `pipelines` schedules the kernels. It is called only if they are drawn.
    """
    drawings = {"Kernels and links": draw_network(network)}
    if len(network.kernels) <= MAX_KERNELS_DRAWN:
        for number, graph in enumerate(network.kernels):
            drawings[f"{graph.name}, before scheduling"] = draw_graph(graph)
            if pipelines:
                drawings[f"{graph.name}, after scheduling"] = draw_pipeline(pipelines()[number])
    return drawings


def draw_pipeline(pipeline: Pipeline) -> str:
    """A scheduled graph, stage by stage, as SVG. An arrow says for how many clocks it waits."""
    graph, hidden = pipeline.graph, UNSEEN + _WIRING
    shown = [index for index, node in enumerate(graph.nodes) if node.op not in hidden]
    shown.sort(key=pipeline.start.__getitem__)
    if len(shown) <= MAX_BOXES:
        arrows = list(dict.fromkeys(_timed_arrows(pipeline, shown, hidden)))
        if len(arrows) <= MAX_ARROWS:
            return draw_boxes({index: _timed_box(pipeline, index) for index in shown}, arrows)
    spans: dict[str, tuple[int, int]] = {}
    for index in shown:
        node, start = graph[index], pipeline.start[index]
        part = node_kind(node) if node.op == "call" else node.origin.place or node.op
        first, last = spans.get(part, (start, start))
        spans[part] = first, max(last, _end(pipeline, index))
    bars = [Bar(part, first, last, f"{first} to {last}") for part, (first, last) in spans.items()]
    return draw_bars(f"{len(shown):,} operators, too many to draw: the stages of each part", bars)


def _timed_arrows(pipeline: Pipeline, shown: list[int], hidden: tuple[str, ...]) -> Iterator[Arrow]:
    for index in shown:
        start = pipeline.start[index]
        for arg in pipeline.graph[index].args:
            for source, holder in drawn_sources(pipeline.graph, arg, hidden):
                waits = 0 if holder in pipeline.static else start - pipeline.ready[holder]
                backward = (pipeline.start[source], source) >= (start, index)
                yield Arrow(source, index, str(waits) if waits > 0 else "", backward)


def _end(pipeline: Pipeline, index: int) -> int:
    block = pipeline.blocks.get(index)
    return pipeline.start[index] + block.latency if block else pipeline.ready[index]


def _timed_box(pipeline: Pipeline, index: int) -> TextBox:
    box, start = node_box(pipeline.graph, pipeline.graph[index]), pipeline.start[index]
    end = _end(pipeline, index)
    when = f"stage {start}" if end == start else f"stage {start} → {end}"
    return replace(box, lines=[*box.lines, when + ", in RAM" * (index in pipeline.in_ram)])
