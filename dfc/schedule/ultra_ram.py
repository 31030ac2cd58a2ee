"""Memory mapping for a device with UltraRAM: moves large RAMs there when block RAM is short.

UltraRAM has no contents at power-up, and one clock for both ports. So it takes only line buffers
and blank memories, which are written before they are read. Their schedule stays as it is.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.schedule.cost_model import block_ram_cost, ultra_ram_cost
from dfc.schedule.estimate import estimate, line_buffer_groups
from dfc.schedule.pipeline import Pipeline, is_blank_ram
from dfc.schedule.storage import table_depth

# Up to this share of the block RAM a design keeps to it, since it is the quicker of the two.
BRAM_PREFERRED = 0.5


class _Candidate(NamedTuple):
    """A RAM that could be either kind."""

    nodes: list[int]
    brams: int
    urams: int


def with_ultra_ram(pipeline: Pipeline, device: Device) -> Pipeline:
    """The pipeline with RAMs in UltraRAM, those that fill it best first, while that makes room."""
    if not device.capacity.uram or not (candidates := list(_candidates(pipeline, device))):
        return pipeline
    used, chosen = estimate(pipeline, device), set()
    for ram in sorted(candidates, key=lambda x: x.urams / x.brams):
        if used.bram <= BRAM_PREFERRED * device.capacity.bram:
            break
        moved = used + Resources(bram=-ram.brams, uram=ram.urams)
        if device.ram_share(moved) < device.ram_share(used):
            used = moved
            chosen.update(ram.nodes)
    return replace(pipeline, in_ultra_ram=frozenset(chosen))


def _candidates(pipeline: Pipeline, device: Device) -> Iterator[_Candidate]:
    """The RAMs that would take a smaller share of the UltraRAM than they do of the block RAM."""
    graph = pipeline.graph
    rams = [(x.nodes, x.ram_depth, x.width) for x in line_buffer_groups(pipeline) if x.in_ram]
    for index, node in graph.find("read"):
        if pipeline.ready[index] > pipeline.start[index] and is_blank_ram(graph, node["memory"]):
            rams.append(([index], table_depth(graph, node), node.format.width))
    for nodes, depth, width in rams:
        block, ultra = block_ram_cost(depth, width, device), ultra_ram_cost(depth, width, device)
        if device.ram_share(ultra) < device.ram_share(block):
            yield _Candidate(nodes, block.bram, ultra.uram)
