"""The LUTs that a graph's combinational operators and small ROMs become."""

from collections import Counter
from collections.abc import Iterator

from dfc.ir.device import Device
from dfc.schedule.cost_model import rom_logic
from dfc.schedule.known_bits import HIGH, LOW, KnownBits
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.storage import table_depth


def operator_logic(pipeline: Pipeline, known: KnownBits, device: Device) -> float:
    """The estimated LUTs of a pipeline's own operators, without its blocks and its storage."""
    graph = pipeline.graph
    tables = sum(
        rom_logic(table_depth(graph, node), known.computed[index], device)
        for index, node in graph.find("rom")
        if pipeline.ready[index] == pipeline.start[index]
    )
    counts = operator_bits(known)
    return tables + sum(getattr(device.areas, kind) * bits for kind, bits in counts.items())


def operator_bits(known: KnownBits) -> Counter[str]:
    """How many bits of each kind of operator a graph has. The kinds are the fields of `Areas`."""
    counts: Counter[str] = Counter()
    for index, computed in enumerate(known.computed):
        for kind, bits in _operator(known, index) if computed else ():
            counts[kind] += bits
    return counts


def _operator(known: KnownBits, index: int) -> Iterator[tuple[str, int]]:
    graph, computed = known.graph, known.computed[index]
    node, (low, high) = graph[index], known.demanded[index]
    widths = [format.width for format in graph.operand_formats(node)]
    match node.op:
        case "add" | "sub":
            chain = high - len(known.bypassed(node)) + len(node.args) - 2
            yield "add" if node.op == "add" else "subtract", chain
        case "lt":
            constant = any(known.constant(arg) is not None for arg in node.args)
            yield "threshold" if constant else "compare", max(widths)
        case "eq":
            yield "equality", sum(map(known.varying, node.args))
        case "shl" | "shr":
            yield "shift", computed * min(widths[1], widths[0].bit_length())
        case "counter":
            yield "add", node.format.width
            if graph[node.args[1]].op != "const":
                yield "compare", node.format.width
        case "select":
            choices = (known.bits[arg][low:high] for arg in node.args[1:])
            full = {pair for pair in zip(*choices, strict=True) if not {LOW, HIGH} & {*pair}}
            both = min(sum(a != b for a, b in full), computed)
            yield "select", both
            yield "gate", computed - both
        case "and" | "or" | "xor" | "not":
            yield "gate", computed
