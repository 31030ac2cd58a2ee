"""Resource estimation: the area of a pipeline and its AXI shell, without running synthesis.

Each device's `Areas` were fitted to Yosys; benchmarks/estimates.py shows how well they do.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from dfc.ir import Affine, Node
from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.schedule.area import operator_logic
from dfc.schedule.bursts import BEAT_BITS, BUFFER_BEATS, Packing
from dfc.schedule.cost_model import (
    block_ram_cost,
    pointer_cost,
    ram_logic,
    rom_block_depth,
    ultra_ram_cost,
)
from dfc.schedule.delay_lines import delay_segments, ram_shift_register_cost, registers_cost
from dfc.schedule.known_bits import HIGH, LOW, ArgumentBits, KnownBits
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.resource_sharing import unit_formats, unit_operands
from dfc.schedule.storage import table_depth

__all__ = ["Resources", "estimate", "line_buffer_groups", "queue_estimate", "ram_tables"]

_SHELL_FLIP_FLOPS = 240
_PORT = Resources(logic=14, ff=6)  # the handshake of one stream
_PERIOD_COUNTER = Resources(logic=54, ff=27)  # that stops the writes to a kept line buffer
_BURSTS = Resources(logic=300, ff=250)

_Seen = dict[tuple[Pipeline, tuple[ArgumentBits, ...]], Resources]


def estimate(pipeline: Pipeline, device: Device) -> Resources:
    """The resources of a kernel's core, or of a block alone."""
    total = _datapath(pipeline, device, (), {})
    if pipeline.input_stages:
        total += Resources(device.areas.shell, _SHELL_FLIP_FLOPS)
        total += _ports(pipeline) + _line_buffers(pipeline, device) + _memories(pipeline, device)
        total += _external_fifo(pipeline, device)
    return total + Resources(bram=-_saved_by_rom_pairs(pipeline, device))


def ram_tables(pipeline: Pipeline) -> dict[int, int]:
    """The depth of each `rom` that is in block RAM."""
    return {
        index: rom_block_depth(table_depth(pipeline.graph, node))
        for index, node in pipeline.graph.find("rom")
        if pipeline.ready[index] > pipeline.start[index] and index not in pipeline.static
    }


def _saved_by_rom_pairs(pipeline: Pipeline, device: Device) -> int:
    saved = 0
    for (block, tables), pairs in Counter(
        (pipeline.blocks[pair.first], pair.tables) for pair in pipeline.rom_pairs
    ).items():
        depths, widths = ram_tables(block), KnownBits(block.graph, ()).computed
        for size in ((depths[index], widths[index]) for index in tables):
            saved += pairs * (2 * device.brams(*size) - device.brams(*size, two_ports=True))
    return saved


def queue_estimate(entries: int, width: int, device: Device) -> Resources:
    """The resources of a FIFO between kernels: a block RAM, two pointers and a count."""
    return _PORT + Resources(bram=device.brams(entries, width)) + pointer_cost(entries) * 3


def _external_fifo(pipeline: Pipeline, device: Device) -> Resources:
    """The resources of a FIFO in external memory: two buffers, packing, and the AXI manager."""
    for _, node in pipeline.graph.find("input"):
        if "queued" in node.attrs:
            packing = Packing(sum(format.width for format in node["formats"]))
            word = packing.tokens * packing.bits
            buffer = queue_estimate(BUFFER_BEATS, min(word, BEAT_BITS), device)
            return buffer * 2 + _BURSTS + Resources(round(word * device.areas.select), word)
    return Resources()


def _datapath(
    pipeline: Pipeline, device: Device, arguments: tuple[ArgumentBits, ...], seen: _Seen
) -> Resources:
    """The resources of a pipeline and its blocks, given what is known of its arguments."""
    if (pipeline, arguments) not in seen:
        graph = pipeline.graph
        known = KnownBits(graph, arguments)
        units = {members[0]: members for members in pipeline.units}
        served_elsewhere = {index for members in pipeline.units for index in members[1:]}
        products = {
            (pipeline.start[index], _product_key(node, known))
            for index, node in graph.find("mul")
            if index in units or (index not in served_elsewhere and known.computed[index])
        }
        total = _delay_lines(pipeline, known, device) + _shared_units(pipeline, known, device)
        total += Resources(
            logic=round(operator_logic(pipeline, known, device)),
            dsp=len(products),
        )
        for index, depth in ram_tables(pipeline).items():
            total += Resources(bram=device.brams(depth, known.computed[index]))
        for index, block in pipeline.blocks.items():
            if index not in served_elsewhere:
                arguments_known = known.arguments(units.get(index, [index]))
                total += _datapath(block, device, arguments_known, seen)
        seen[pipeline, arguments] = total
    return seen[pipeline, arguments]


def _product_key(node: Node, known: KnownBits) -> Hashable:
    """A key that is equal for products that synthesis merges, as in a square.

    Synthesis swaps the operands only if they have one width.
    """
    a, b = (tuple(known.bits[arg]) for arg in node.args)
    return frozenset((a, b)) if len(a) == len(b) else (a, b)


def _delay_lines(pipeline: Pipeline, known: KnownBits, device: Device) -> Resources:
    """The resources of the delay lines. Synthesis merges registers of one signal at one stage."""
    graph, total = pipeline.graph, Resources()
    for ram in pipeline.ram_shift_registers:
        width = sum(graph[segment.node].format.width for segment in ram.segments)
        total += ram_shift_register_cost(ram.segments[0].length, width, ram.in_block_ram, device)
    in_ram = {segment for ram in pipeline.ram_shift_registers for segment in ram.segments}
    held: dict[tuple[int, int | None], int] = {}  # for each signal, the stages that hold it
    for segment in set(delay_segments(pipeline)) - in_ram:
        first = segment.first // (1 if segment.slot is None else pipeline.interval)
        mask = (1 << segment.length) - 1 << first
        for signal in known.stored(segment.node):
            held[signal, segment.slot] = held.get((signal, segment.slot), 0) | mask
    runs = Counter(len(run) for mask in held.values() for run in f"{mask:b}".split("0") if run)
    for length, count in runs.items():
        total += registers_cost(length, device) * count
    settling = (index for index in pipeline.static if pipeline.ready[index] > pipeline.start[index])
    return total + Resources(ff=sum(known.computed[index] for index in settling))


def _shared_units(pipeline: Pipeline, known: KnownBits, device: Device) -> Resources:
    """The resources of the multiplexers and registers round the shared units."""
    graph, choices, registers = pipeline.graph, 0, 0
    for members in pipeline.units:
        for port, format in enumerate(unit_formats(graph, members)):
            operands = (unit_operands(graph, index)[port] for index in members)
            columns = set(zip(*(known.extended(x, format.width) for x in operands), strict=True))
            choices += sum(len({*bits} - {LOW, HIGH}) - (min(bits) > HIGH) for bits in columns)
            registers += len(columns)
        if graph[members[0]].op == "mul":
            registers += max(len(known.stored(index)) for index in members)
    return Resources(logic=round(choices * device.areas.select), ff=registers)


def _ports(pipeline: Pipeline) -> Resources:
    """The resources of the valid bits, stream ports, host registers and counters."""
    graph = pipeline.graph
    total = Resources(ff=pipeline.latency)
    for _, node in graph.find("input"):
        width = sum(format.width for format in node["formats"])
        total += _PORT + Resources(ff=0 if "lean" in node.attrs else 2 * width)
    for _, node in graph.find("send"):
        width = sum(format.width for format in graph.operand_formats(node)[2:])
        spare = Resources() if "lean" in node.attrs else Resources(logic=width, ff=width)
        total += _PORT + Resources(ff=width) + spare
    for _, node in graph.find("status"):
        width = graph[node.args[1]].format.width
        total += Resources(logic=width + 2, ff=width)
    for _, node in graph.find("scalar"):
        total += Resources(logic=2, ff=node.format.width)
    for _, node in graph.find("counter"):
        total += Resources(ff=node.format.width * (1 if graph[node.args[1]].op == "const" else 2))
    return total


class LineBufferGroup(NamedTuple):
    """Delays of one distance and the same stages, which share a RAM if they are in one."""

    nodes: list[int]
    least: int  # of the distance
    most: int
    start: int
    ready: int
    width: int  # of all together
    in_ram: bool

    @property
    def ram_depth(self) -> int:
        return self.most + max(self.ready - self.start - 1, 0)


def line_buffer_groups(pipeline: Pipeline) -> Iterator[LineBufferGroup]:
    """The pipeline's delays, as they are built."""
    graph = pipeline.graph
    alike: dict[tuple[Affine, int, int, bool], list[int]] = {}
    for index, node in graph.find("delay"):
        key = (node["by"], pipeline.start[index], pipeline.ready[index], index in pipeline.in_ram)
        alike.setdefault(key, []).append(index)
    for (by, start, ready, in_ram), nodes in alike.items():
        width = sum(graph[index].format.width for index in nodes)
        yield LineBufferGroup(nodes, *by.bounds(graph.lengths), start, ready, width, in_ram)


def _ram_cost(pipeline: Pipeline, index: int, depth: int, width: int, device: Device) -> Resources:
    """The resources of a node's RAM, in block RAM or in UltraRAM."""
    cost = ultra_ram_cost if index in pipeline.in_ultra_ram else block_ram_cost
    return cost(depth, width, device)


def _line_buffers(pipeline: Pipeline, device: Device) -> Resources:
    """The resources of the delays."""
    graph, total = pipeline.graph, Resources()
    for group in line_buffer_groups(pipeline):
        nodes, least, most, start, ready, width, in_ram = group
        if in_ram:
            total += _ram_cost(pipeline, nodes[0], group.ram_depth, width, device)
            total += Resources(ff=width) + pointer_cost(most) * 2
        elif least == most and (most == 1 or ready == start or start <= pipeline.input_stages[0]):
            total += Resources(ff=width * max(most - start + ready, 1))
        else:
            total += _circular_buffer(most, width, device)
    kept = {(graph[index]["by"], pipeline.start[index]) for index in pipeline.kept}
    total += _PERIOD_COUNTER * len(kept)
    for _, node in graph.find("delay_by"):
        total += _circular_buffer(1 << (node["high"] - 1).bit_length(), node.format.width, device)
    return total


def _circular_buffer(depth: int, width: int, device: Device) -> Resources:
    """The resources of a line buffer in distributed RAM, which gives zeros until it has filled."""
    return _small_ram(depth, width, device) + Resources(logic=width) + pointer_cost(depth) * 2


def _small_ram(depth: int, width: int, device: Device) -> Resources:
    return Resources(ram_logic(depth, width, device), ff=0 if device.lutram else depth * width)


def _memories(pipeline: Pipeline, device: Device) -> Resources:
    """The resources of the kernel's memories, which are replicated for each read port."""
    total = Resources()
    for index, node in pipeline.graph.find("read"):
        depth, width = table_depth(pipeline.graph, node), node.format.width
        if pipeline.ready[index] > pipeline.start[index]:
            total += Resources(logic=4) + _ram_cost(pipeline, index, depth, width, device)
        else:
            total += _small_ram(depth, width, device)
    return total
