"""What a pipeline and its shell will cost, without running synthesis.

Each target's `Areas` were fitted to Yosys; benchmarks/estimates.py shows how well they do.
"""

from collections import Counter
from collections.abc import Hashable

from dfc.ir import Affine, Node
from dfc.ir.device import Target
from dfc.ir.resources import Resources
from dfc.schedule.area import logic_of
from dfc.schedule.bursts import BEAT_BITS, BUFFER_BEATS, Packing
from dfc.schedule.lines import bank_cost, registers_cost, stretches
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.sharing import unit_formats, unit_operands
from dfc.schedule.signals import HIGH, LOW, Known, Signals
from dfc.schedule.storage import block_ram_cost, pointer_cost, ram_logic, table_depth

__all__ = ["Resources", "estimate", "queue_estimate", "ram_tables"]

_SHELL_FLIP_FLOPS = 240
_PORT = Resources(logic=14, ff=6)  # the handshake of one stream
_BURSTS = Resources(logic=300, ff=250)

_Seen = dict[tuple[Pipeline, tuple[Known, ...]], Resources]


def estimate(pipeline: Pipeline, target: Target) -> Resources:
    """The resources of a kernel's core, or of a block alone."""
    total = _datapath(pipeline, target, (), {})
    if pipeline.intakes:
        total += Resources(target.areas.shell, _SHELL_FLIP_FLOPS)
        total += _ports(pipeline) + _delays(pipeline, target) + _memories(pipeline, target)
        total += _external_queue(pipeline, target)
    return total + Resources(bram=-_saved_by_twins(pipeline, target))


def ram_tables(pipeline: Pipeline) -> dict[int, int]:
    """The depth of each `rom` that is in block RAM."""
    return {
        index: 1 << (table_depth(pipeline.graph, node) - 1).bit_length()
        for index, node in pipeline.graph.find("rom")
        if pipeline.ready[index] > pipeline.start[index] and index not in pipeline.static
    }


def _saved_by_twins(pipeline: Pipeline, target: Target) -> int:
    saved = 0
    for (block, tables), pairs in Counter(
        (pipeline.blocks[twins.first], twins.tables) for twins in pipeline.twins
    ).items():
        depths, widths = ram_tables(block), Signals(block.graph, ()).made
        for size in ((depths[index], widths[index]) for index in tables):
            saved += pairs * (2 * target.brams(*size) - target.brams(*size, two_ports=True))
    return saved


def queue_estimate(entries: int, width: int, target: Target) -> Resources:
    """A manager's link: a block RAM, two pointers and a count."""
    return _PORT + Resources(bram=target.brams(entries, width)) + pointer_cost(entries) * 3


def _external_queue(pipeline: Pipeline, target: Target) -> Resources:
    """A buffer each way, what packs and unpacks tokens, and the manager of the bursts."""
    for _, node in pipeline.graph.find("input"):
        if "queued" in node.attrs:
            packing = Packing(sum(format.width for format in node["formats"]))
            word = packing.tokens * packing.bits
            buffer = queue_estimate(BUFFER_BEATS, min(word, BEAT_BITS), target)
            return buffer * 2 + _BURSTS + Resources(round(word * target.areas.select), word)
    return Resources()


def _datapath(
    pipeline: Pipeline, target: Target, arguments: tuple[Known, ...], seen: _Seen
) -> Resources:
    if (pipeline, arguments) not in seen:
        graph = pipeline.graph
        signals = Signals(graph, arguments)
        hosts = {members[0]: members for members in pipeline.units}
        guests = {index for members in pipeline.units for index in members[1:]}
        products = {
            (pipeline.start[index], _product_key(node, signals))
            for index, node in graph.find("mul")
            if index in hosts or (index not in guests and signals.made[index])
        }
        total = _lines(pipeline, signals, target) + _units(pipeline, signals, target)
        total += Resources(
            logic=round(logic_of(pipeline, signals, target)),
            dsp=len(products),
        )
        for index, depth in ram_tables(pipeline).items():
            total += Resources(bram=target.brams(depth, signals.made[index]))
        for index, block in pipeline.blocks.items():
            if index not in guests:
                known = signals.arguments(hosts.get(index, [index]))
                total += _datapath(block, target, known, seen)
        seen[pipeline, arguments] = total
    return seen[pipeline, arguments]


def _product_key(node: Node, signals: Signals) -> Hashable:
    """Synthesis merges equal products, as in a square. It swaps only operands of one width."""
    a, b = (tuple(signals.bits[arg]) for arg in node.args)
    return frozenset((a, b)) if len(a) == len(b) else (a, b)


def _lines(pipeline: Pipeline, signals: Signals, target: Target) -> Resources:
    """Synthesis merges the registers that hold one signal at one stage."""
    graph, total = pipeline.graph, Resources()
    for bank in pipeline.banks:
        width = sum(graph[stretch.node].format.width for stretch in bank.stretches)
        total += bank_cost(bank.stretches[0].length, width, bank.in_block_ram, target)
    banked = {stretch for bank in pipeline.banks for stretch in bank.stretches}
    held: dict[tuple[int, int | None], int] = {}  # for each signal, the stages that hold it
    for stretch in set(stretches(pipeline)) - banked:
        first = stretch.first // (1 if stretch.turn is None else pipeline.interval)
        mask = (1 << stretch.length) - 1 << first
        for signal in signals.stored(stretch.node):
            held[signal, stretch.turn] = held.get((signal, stretch.turn), 0) | mask
    runs = Counter(len(run) for mask in held.values() for run in f"{mask:b}".split("0") if run)
    for length, count in runs.items():
        total += registers_cost(length, target) * count
    settling = (index for index in pipeline.static if pipeline.ready[index] > pipeline.start[index])
    return total + Resources(ff=sum(signals.made[index] for index in settling))


def _units(pipeline: Pipeline, signals: Signals, target: Target) -> Resources:
    """The multiplexers and registers round the shared operators."""
    graph, choices, registers = pipeline.graph, 0, 0
    for members in pipeline.units:
        for port, format in enumerate(unit_formats(graph, members)):
            operands = (unit_operands(graph, index)[port] for index in members)
            columns = set(zip(*(signals.extended(x, format.width) for x in operands), strict=True))
            choices += sum(len({*bits} - {LOW, HIGH}) - (min(bits) > HIGH) for bits in columns)
            registers += len(columns)
        if graph[members[0]].op == "mul":
            registers += max(len(signals.stored(index)) for index in members)
    return Resources(logic=round(choices * target.areas.select), ff=registers)


def _ports(pipeline: Pipeline) -> Resources:
    graph = pipeline.graph
    total = Resources(ff=pipeline.latency)
    for _, node in graph.find("input"):
        width = sum(format.width for format in node["formats"])
        total += _PORT + Resources(ff=width if "lean" in node.attrs else 2 * width)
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


def _delays(pipeline: Pipeline, target: Target) -> Resources:
    """Delays of one distance between the same stages share a RAM and its two pointers."""
    graph, total = pipeline.graph, Resources()
    widths: Counter[tuple[Affine, int, int, bool]] = Counter()
    for index, node in graph.find("delay"):
        key = (node["by"], pipeline.start[index], pipeline.ready[index], index in pipeline.in_ram)
        widths[key] += node.format.width
    for (by, start, ready, in_ram), width in widths.items():
        least, most = by.bounds(graph.lengths)
        if in_ram:
            total += block_ram_cost(most + max(ready - start - 1, 0), width, target)
            total += Resources(ff=width) + pointer_cost(most) * 2
        elif least == most and (most == 1 or ready == start or start <= pipeline.intakes[0]):
            total += Resources(ff=width * max(most - start + ready, 1))
        else:
            total += _queue(most, width, target)
    for _, node in graph.find("delay_by"):
        total += _queue(1 << (node["high"] - 1).bit_length(), node.format.width, target)
    return total


def _queue(depth: int, width: int, target: Target) -> Resources:
    """It gives zeros until it has filled."""
    return _small_ram(depth, width, target) + Resources(logic=width) + pointer_cost(depth) * 2


def _small_ram(depth: int, width: int, target: Target) -> Resources:
    return Resources(ram_logic(depth, width, target), ff=0 if target.lutram else depth * width)


def _memories(pipeline: Pipeline, target: Target) -> Resources:
    """Each read has a copy of its own."""
    total = Resources()
    for index, node in pipeline.graph.find("read"):
        depth, width = table_depth(pipeline.graph, node), node.format.width
        if pipeline.ready[index] > pipeline.start[index]:
            total += Resources(logic=4) + block_ram_cost(depth, width, target)
        else:
            total += _small_ram(depth, width, target)
    return total
