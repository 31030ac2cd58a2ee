"""Dual-port ROM sharing: pairs of calls of one block read their tables from the same block RAMs."""

from bisect import bisect_left
from dataclasses import replace

from dfc.ir.device import Device
from dfc.schedule.estimate import estimate, ram_tables
from dfc.schedule.pipeline import Pipeline, SharedRomPair

# The share of the device's block RAMs above which ROMs are shared. Sharing ties two pipes to one
# place on the chip, which is bad for routing.
BRAM_PRESSURE = 0.9


def with_shared_roms(pipeline: Pipeline, device: Device) -> Pipeline:
    """The pipeline with its calls paired, if it is short of block RAM."""
    if not device.two_port_width:
        return pipeline
    alike: dict[tuple[Pipeline, int], list[int]] = {}
    shared = {index for members in pipeline.units for index in members}
    for index, block in sorted(pipeline.blocks.items()):
        if index not in shared and index not in pipeline.static:
            enable = bisect_left(pipeline.stall_boundaries, pipeline.start[index] + block.latency)
            alike.setdefault((block, enable), []).append(index)
    rom_pairs = tuple(
        SharedRomPair(first, second, tables)
        for (block, _), calls in alike.items()
        if (tables := _worth_sharing(block, device))
        for first, second in zip(calls[::2], calls[1::2], strict=False)
    )
    if rom_pairs and estimate(pipeline, device).bram > BRAM_PRESSURE * device.capacity.bram:
        return replace(pipeline, rom_pairs=rom_pairs)
    return pipeline


def _worth_sharing(block: Pipeline, device: Device) -> frozenset[int]:
    """The block's ROMs that are smaller as one dual-port ROM than as two copies.

    A block RAM's widest shape uses the pins of both ports, so a wide, shallow table gains nothing.
    """
    sizes = {i: (depth, block.graph[i].format.width) for i, depth in ram_tables(block).items()}
    return frozenset(
        index
        for index, size in sizes.items()
        if device.brams(*size, two_ports=True) < 2 * device.brams(*size)
    )
