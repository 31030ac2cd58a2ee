"""Delay lines: the balancing registers that carry each value to the stages that use it.

Each value has one tapped line. Its segments are flip-flops, or shift registers in RAM.
"""

from bisect import bisect_left
from itertools import pairwise

from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.schedule.cost_model import pointer_cost, ram_logic, weighted_area
from dfc.schedule.known_bits import KnownBits
from dfc.schedule.pipeline import DelaySegment, Pipeline, RamShiftRegister

_SHORTEST_IN_RAM = 4
SHORTEST_SHIFT_REGISTER = 3  # from here on, synthesis infers a LUT shift register (SRL) if it can


def _spaced_from(pipeline: Pipeline, index: int) -> int:
    """The first stage at which a value's ticks are `interval` apart."""
    return max(pipeline.ready[index], pipeline.input_stages[-1] + 1 if pipeline.input_stages else 0)


def tap_stage(pipeline: Pipeline, index: int, stage: int) -> int:
    """The last stage served by the register that holds a value at `stage`."""
    first = _spaced_from(pipeline, index)
    return stage if stage <= first else stage + (first - stage) % pipeline.interval


def delay_segments(pipeline: Pipeline) -> list[DelaySegment]:
    """Every delay line, cut at its taps and at the stall boundaries."""
    taps: dict[int, set[int]] = {}
    for index, node in enumerate(pipeline.graph.nodes):
        for arg in node.args:
            if arg not in pipeline.static:
                stages = taps.setdefault(arg, {pipeline.ready[arg]})
                stages.add(tap_stage(pipeline, arg, pipeline.start[index]))
    found = []
    for index, stages in taps.items():
        spaced = _spaced_from(pipeline, index)
        cuts = (
            [*pipeline.input_stages, spaced] if pipeline.interval > 1 else pipeline.stall_boundaries
        )
        stages.update([cut for cut in cuts if min(stages) < cut < max(stages)])
        for first, last in pairwise(sorted(stages)):
            if pipeline.interval > 1 and first >= spaced:
                length, slot = (last - first) // pipeline.interval, first % pipeline.interval
                found.append(DelaySegment(index, first, last, length, slot))
            else:
                found.append(DelaySegment(index, first, last, last - first, None))
    return found


def plan_ram_shift_registers(
    pipeline: Pipeline, known: KnownBits, device: Device
) -> tuple[RamShiftRegister, ...]:
    """Packs segments of one length and one enable side by side in RAM, where that is smaller."""
    alike: dict[tuple[int, int, int | None], list[DelaySegment]] = {}
    for segment in delay_segments(pipeline):
        # Synthesis drops a register that nothing reads, but not such a column of a RAM.
        dense = 2 * len(known.stored(segment.node)) > pipeline.graph[segment.node].format.width
        if segment.length >= _SHORTEST_IN_RAM and dense:
            domain = bisect_left(pipeline.stall_boundaries, segment.last)
            alike.setdefault((segment.length, domain, segment.slot), []).append(segment)
    chosen = []
    for (length, _, _), members in alike.items():
        width = sum(pipeline.graph[segment.node].format.width for segment in members)
        areas = {
            block: weighted_area(ram_shift_register_cost(length, width, block, device), device)
            for block in (0, 1)
        }
        block = min(areas, key=areas.__getitem__)
        if areas[block] < weighted_area(registers_cost(length, device) * width, device):
            chosen.append(RamShiftRegister(tuple(members), in_block_ram=bool(block)))
    return tuple(chosen)


def registers_cost(length: int, device: Device) -> Resources:
    """The resources for one bit of a delay line in flip-flops or a LUT shift register."""
    if device.shift_register and length >= SHORTEST_SHIFT_REGISTER:
        return Resources(logic=-(-length // device.shift_register))
    return Resources(ff=length)


def ram_shift_register_cost(
    length: int, width: int, in_block_ram: int, device: Device
) -> Resources:
    """The resources for a circular buffer of `length - 1` entries and its output register."""
    depth = length - 1
    if in_block_ram:
        ring = Resources(ff=depth.bit_length(), bram=device.brams(depth, width))
    else:
        ring = Resources(logic=ram_logic(depth, width, device))
    return ring + pointer_cost(depth) + Resources(ff=width)
