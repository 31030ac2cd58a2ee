"""Graphs drawn as SVG, before and after scheduling."""

from typing import Any

from dfc.backends.drawing.graphs import draw_graph, draw_network, draw_pipeline

__all__ = ["draw_design", "draw_graph", "draw_network", "draw_pipeline"]

MAX_KERNELS_DRAWN = 12


def draw_design(hardware: Any) -> dict[str, str]:
    """Every drawing of a design's hardware, by title."""
    if not hasattr(hardware, "network"):
        drawings = {"Before scheduling": draw_graph(hardware.graph)}
        if hardware.has_target:
            drawings["After scheduling"] = draw_pipeline(hardware.pipeline)
        return drawings
    drawings = {"Kernels and links": draw_network(hardware.network)}
    if len(hardware.network.kernels) <= MAX_KERNELS_DRAWN:
        for number, graph in enumerate(hardware.network.kernels):
            drawings[f"{graph.name}, before scheduling"] = draw_graph(graph)
            if hardware.has_target:
                pipeline = hardware.pipelines[number]
                drawings[f"{graph.name}, after scheduling"] = draw_pipeline(pipeline)
    return drawings
