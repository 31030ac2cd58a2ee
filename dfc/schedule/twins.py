"""Pairs the calls of one block, so that each pair reads its tables from the same block RAMs."""

from bisect import bisect_left
from dataclasses import replace

from dfc.ir.device import Target
from dfc.schedule.estimate import estimate, ram_tables
from dfc.schedule.pipeline import Pipeline, Twins

# Of the block RAMs. A shared table ties two pipes to one place, so it is not shared for nothing.
CROWDED = 0.75


def with_twins(pipeline: Pipeline, target: Target) -> Pipeline:
    """The pipeline with its tables shared, if it is short of block RAM."""
    if not target.two_port_width:
        return pipeline
    alike: dict[tuple[Pipeline, int], list[int]] = {}
    shared = {index for members in pipeline.units for index in members}
    for index, block in sorted(pipeline.blocks.items()):
        if index not in shared and index not in pipeline.static:
            enable = bisect_left(pipeline.cuts, pipeline.start[index] + block.latency)
            alike.setdefault((block, enable), []).append(index)
    twins = tuple(
        Twins(first, second, tables)
        for (block, _), calls in alike.items()
        if (tables := _worth_sharing(block, target))
        for first, second in zip(calls[::2], calls[1::2], strict=False)
    )
    if twins and estimate(pipeline, target).bram > CROWDED * target.capacity.bram:
        return replace(pipeline, twins=twins)
    return pipeline


def _worth_sharing(block: Pipeline, target: Target) -> frozenset[int]:
    """A RAM's widest shape uses the pins of both ports, so a wide, shallow table gains nothing."""
    sizes = {i: (depth, block.graph[i].format.width) for i, depth in ram_tables(block).items()}
    return frozenset(
        index
        for index, size in sizes.items()
        if target.brams(*size, two_ports=True) < 2 * target.brams(*size)
    )
