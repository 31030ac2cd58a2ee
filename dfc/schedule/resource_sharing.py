"""Resource sharing by modulo scheduling, for an initiation interval above 1.

Ticks come `interval` clocks apart, so that many nodes can use one functional unit if they start in
different slots (stages modulo the interval). Only a kernel's own nodes share. A block counts as one
fully pipelined operator, which takes operands on every clock.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence

from dfc.ir import Fix, Graph
from dfc.ir.analysis.dependence import enable_cone
from dfc.ir.device import Device
from dfc.ir.formats import integer_format
from dfc.ir.values import as_fix
from dfc.util.difference_constraints import DifferenceSystem

MAX_INTERVAL = 64
PRODUCT_STAGES = 2  # a register after the multiplexers, and one after the multiplier


def sharing_classes(
    graph: Graph, static: Collection[int], device: Device, interval: int
) -> list[list[int]]:
    """The pools of nodes that can share a unit: products by signedness, and calls by block."""
    if interval == 1:
        return []
    early = enable_cone(graph)  # ticks are spaced out only at the last input stage
    calls: dict[Graph, list[int]] = {}
    signed: list[int] = []
    unsigned: list[int] = []
    for index, node in graph.find("mul", "call"):
        if index in static or index in early:
            continue
        if node.op == "call":
            calls.setdefault(node["block"], []).append(index)
        else:
            (signed if _fits_signed(graph, index, device) else unsigned).append(index)
    either = [i for i in signed if not any(format.signed for format in unit_formats(graph, [i]))]
    for index in either[: -len(unsigned) % interval]:
        signed.remove(index)
        unsigned.append(index)
    return [pool for pool in (signed, unsigned, *calls.values()) if len(pool) > 1]


def _signed_width(graph: Graph, index: int) -> int:
    format = as_fix(graph[index].format)
    return format.width + (not format.signed)


def _fits_signed(graph: Graph, index: int, device: Device) -> bool:
    widths = (_signed_width(graph, arg) for arg in unit_operands(graph, index))
    return all(width <= most for width, most in zip(widths, device.dsp_shape, strict=True))


def unit_operands(graph: Graph, index: int) -> list[int]:
    """A node's operands in the order of a shared unit's ports, a product's wider one first."""
    node = graph[index]
    if node.op == "mul":
        return sorted(node.args, key=lambda arg: -_signed_width(graph, arg))
    return list(node.args)


def unit_formats(graph: Graph, members: Sequence[int]) -> list[Fix]:
    """For each port of a shared unit, the format that holds all its operands."""
    ports = zip(*(unit_operands(graph, index) for index in members), strict=True)
    formats = ([as_fix(graph[arg].format) for arg in port] for port in ports)
    return [
        integer_format(min(f.min_int for f in port), max(f.max_int for f in port))
        for port in formats
    ]


def modulo_schedule(
    system: DifferenceSystem, values: Sequence[int], pools: Sequence[Sequence[int]], interval: int
) -> list[int]:
    """Raises a solution until each pool of variables is spread evenly over the slots.

    In order of time, each variable takes the first free slot of its pool's modulo reservation
    table. This ends if the system would still have a solution with every one waiting `interval -
    1`.
    """
    following: list[list[tuple[int, int]]] = [[] for _ in values]
    for (earlier, later), gap in system.gaps.items():
        following[earlier].append((later, gap))
    free: dict[int, list[int]] = {}  # for each variable, its pool's idle units in each slot
    for pool in pools:
        free |= dict.fromkeys(pool, [-(-len(pool) // interval)] * interval)
    slots: dict[int, int] = {}
    raised = list(values)
    pending = sorted((raised[variable], variable) for variable in free)
    while pending:
        time, variable = heapq.heappop(pending)
        if time < raised[variable]:
            continue
        if variable in free and variable not in slots:
            candidates = ((time + wait) % interval for wait in range(interval))
            slots[variable] = next(slot for slot in candidates if free[variable][slot])
            free[variable][slots[variable]] -= 1
        raised[variable] = time = time + (slots.get(variable, time) - time) % interval
        for later, gap in following[variable]:
            if time + gap > raised[later]:
                raised[later] = time + gap
                heapq.heappush(pending, (time + gap, later))
    return raised


def bind_units(
    graph: Graph, pool: Sequence[int], start: Sequence[int], interval: int
) -> list[tuple[int, ...]]:
    """Binds a scheduled pool to units, by operand width, which keeps the multiplexers narrow."""
    units: dict[int, list[int]] = {}
    dealt: Counter[int] = Counter()
    for index in sorted(pool, key=lambda i: [-f.width for f in unit_formats(graph, [i])[::-1]]):
        slot = start[index] % interval
        units.setdefault(dealt[slot], []).append(index)
        dealt[slot] += 1
    return [tuple(sorted(members)) for members in units.values()]
