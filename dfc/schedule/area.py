"""The look-up tables that a graph's operators become."""

from collections import Counter
from collections.abc import Iterator

from dfc.ir.device import Target
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.signals import HIGH, LOW, Signals
from dfc.schedule.storage import table_depth, table_logic


def logic_of(pipeline: Pipeline, signals: Signals, target: Target) -> float:
    graph = pipeline.graph
    tables = sum(
        table_logic(table_depth(graph, node), signals.made[index], target)
        for index, node in graph.find("rom")
        if pipeline.ready[index] == pipeline.start[index]
    )
    counts = operator_bits(signals)
    return tables + sum(getattr(target.areas, kind) * bits for kind, bits in counts.items())


def operator_bits(signals: Signals) -> Counter[str]:
    """How many bits a graph has of each kind in `Areas`."""
    counts: Counter[str] = Counter()
    for index, made in enumerate(signals.made):
        for kind, bits in _operator(signals, index) if made else ():
            counts[kind] += bits
    return counts


def _operator(signals: Signals, index: int) -> Iterator[tuple[str, int]]:
    graph, made = signals.graph, signals.made[index]
    node, (low, high) = graph[index], signals.spans[index]
    widths = [format.width for format in graph.operand_formats(node)]
    match node.op:
        case "add" | "sub":
            chain = high - len(signals.bypassed(node)) + len(node.args) - 2
            yield "add" if node.op == "add" else "subtract", chain
        case "lt":
            constant = any(signals.constant(arg) is not None for arg in node.args)
            yield "threshold" if constant else "compare", max(widths)
        case "eq":
            yield "equality", sum(map(signals.varying, node.args))
        case "shl" | "shr":
            yield "shift", made * min(widths[1], widths[0].bit_length())
        case "counter":
            yield "add", node.format.width
            if graph[node.args[1]].op != "const":
                yield "compare", node.format.width
        case "select":
            choices = (signals.bits[arg][low:high] for arg in node.args[1:])
            full = {pair for pair in zip(*choices, strict=True) if not {LOW, HIGH} & {*pair}}
            both = min(sum(a != b for a, b in full), made)
            yield "select", both
            yield "gate", made - both
        case "and" | "or" | "xor" | "not":
            yield "gate", made
