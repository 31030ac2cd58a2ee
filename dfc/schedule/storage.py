"""Memory mapping: which tables, memories and line buffers go in block RAM."""

from collections import Counter

from dfc.ir import Graph, Node
from dfc.ir.analysis.dependence import cone, written_memories
from dfc.ir.device import Device
from dfc.schedule.cost_model import suits_block_ram
from dfc.schedule.pipeline import RAM_DELAY_STAGES, Pipeline


def _suits_bram(node: Node, depth: int, device: Device) -> bool:
    return suits_block_ram(depth, node.format.width, device, rom=node.op == "rom")


def _spare_entries(depth: int, width: int, device: Device) -> int:
    """How many more entries fit in the same number of block RAMs."""
    count = device.brams(depth, width)
    return max(count // -(-width // bits) * rows for rows, bits in device.bram_shapes) - depth


def table_depth(graph: Graph, node: Node) -> int:
    """How many entries a `rom` or a `read` has."""
    return len(node["contents"]) if node.op == "rom" else graph.memories[node["memory"]].depth


def tables_in_ram(graph: Graph, device: Device) -> set[int]:
    """The `rom`s and `read`s that use block RAM."""
    chosen = {
        index
        for index, node in graph.find("rom", "read")
        if _suits_bram(node, table_depth(graph, node), device)
    }

    def spans_at_most_a_tick(node: Node) -> bool:
        return node.op != "delay" or node["by"].bounds(graph.lengths)[1] <= 1

    # Block RAM takes a clock to read, which a read-modify-write loop of one tick cannot spare.
    for memory in written_memories(graph):
        uses = {index for index, node in graph.find("read", "write") if node["memory"] == memory}
        chosen -= uses & cone(
            graph, (arg for i in uses for arg in graph[i].args), spans_at_most_a_tick
        )
    return chosen


def delays_in_ram(graph: Graph, device: Device) -> dict[int, int]:
    """The delays that suit block RAM, each with the extra stages that fit in the same RAMs."""
    chosen = {}
    for index, node in graph.find("delay"):
        least, most = node["by"].bounds(graph.lengths)
        if _suits_bram(node, most, device):
            spare = _spare_entries(most, node.format.width, device)
            chosen[index] = max(spare + 1, RAM_DELAY_STAGES - least)
    return chosen


def kept_delays(pipeline: Pipeline, kernel: Graph, device: Device) -> frozenset[int]:
    """The delays that end the kernel's `kept` offsets, if all can keep their tokens at no cost.

    Each must be in block RAM that has room for a whole period, and be read before it is written.
    """
    graph, kept = pipeline.graph, set()
    widths: Counter[tuple[int, ...]] = Counter()  # of the delays that share a RAM
    for index, node in graph.find("delay"):
        start, ready = pipeline.start[index], pipeline.ready[index]
        if {"kept", "loose"} <= node.attrs.keys() and index in pipeline.in_ram and ready <= start:
            (by, most), period = node["by"].bounds(graph.lengths), node["period"]
            if by == most:
                kept.add(index)
                widths[by, period.bounds(graph.lengths)[1], start, ready] += node.format.width
    asked = sum("kept" in node.attrs for _, node in kernel.find("offset"))
    free = all(
        device.brams(period, width) == device.brams(by, width)
        for (by, period, _, _), width in widths.items()
    )
    return frozenset(kept if free and len(kept) == asked else ())
