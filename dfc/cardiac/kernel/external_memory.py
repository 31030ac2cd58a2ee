"""A tissue's kernel with its state in external memory: temporal blocking by a cascade of sweeps.

A memory pass streams every slot through the cascade, and so takes as many steps as the host orders,
up to the cascade's depth. The kernel keeps nothing from one memory pass to the next, so one token
of the `passes` stream describes each in full. `external_memory_host.py` is the host's side of these
ports.
"""

from dataclasses import replace

from dfc.cardiac.kernel import on_chip
from dfc.cardiac.kernel.counters import position
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.stimulus_table import stimulus_at_levels
from dfc.cardiac.kernel.sweep import sweep
from dfc.cardiac.kernel.wiring import (
    axes_of,
    by_pipe,
    loosened,
    marked,
    raise_flags,
    stored_formats,
)
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.ir import BOOL, Format, Graph
from dfc.ir.formats import integer_format
from dfc.lang.stream.functions import select
from dfc.lang.stream.kernel import Kernel
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector
from dfc.schedule.bursts import Packing

ORDERS, QUEUE = "passes", "tissue"
LEVEL = "level:"


def cascaded(layout: Layout, cell: Graph, pipes: int) -> Layout:
    """The layout that updates `pipes` cells a clock from external memory.

    As many pipes lie side by side as the memory's bandwidth can feed. The remaining factor becomes
    the depth of the cascade.
    """

    def has_bandwidth(width: int) -> bool:
        # One AXI beat each way in every three clocks leaves a real memory time to refresh.
        return _packing(cell, width).tokens >= 3

    fitting = (
        n for n in range(2, min(pipes, layout.row) + 1) if pipes % n == 0 and has_bandwidth(n)
    )
    width = max(fitting, default=1)
    return replace(layout, pipes=width, cascade=pipes // width)


def pass_ticks(cell: Graph, layout: Layout) -> int:
    """The ticks in one memory pass.

    They make whole bursts, and are enough for a burst to be written before the next pass reads it.
    """
    unit = _packing(cell, layout.pipes).unit
    least = max(layout.slots, layout.cascade * layout.reach + 2 * unit)
    return -(-least // unit) * unit


def order_formats(cell: Graph, layout: Layout) -> dict[str, Format]:
    """The names and formats of the values in a token of the `passes` stream."""
    formats: dict[str, Format] = {"steps": integer_format(0, layout.cascade)}
    formats |= dict.fromkeys(("loading", "sampling", "finishing"), BOOL)
    signature, regions = Signature.of(cell), layout.boxes + len(layout.masks)
    for stimulus in signature.of_kind(Kind.STIMULUS).values():
        formats |= {f"{LEVEL}{n}": stimulus.format for n in range(regions)}
    return formats | {x.port.label: x.format for x in signature.inputs.values()}


def field_names(cell: Graph, layout: Layout) -> dict[str, list[str]]:
    """For each of the kernel's streams, the names of the values in one of its tokens."""
    names = on_chip.field_names(cell, layout.pipes)
    orders = [label.replace(":", " ") for label in order_formats(cell, layout)]
    return names | {"load": [*names["load"], "probed"], ORDERS: orders}


def make_external_memory_kernel(
    cell: Graph, layout: Layout, voltage: str | None, name: str
) -> Graph:
    """The kernel that runs a cell block on every cell, with the state in external memory."""
    ticks, signature = pass_ticks(cell, layout), Signature.of(cell, voltage)
    states = signature.states.values()

    def tissue(k: Scope) -> None:
        at = position(k, layout, k.counter(ticks, format=integer_format(0, ticks)))
        formats = order_formats(cell, layout)
        token = k.input(ORDERS, [*formats.values()], enable=at.slot == 0)
        orders = dict(zip(formats, token, strict=True))

        slot = _slot_formats(cell, layout.pipes)
        loaded = k.input("load", slot, enable=orders["loading"] & at.busy)
        queued = k.input(QUEUE, slot, enable=~orders["loading"])
        *values, probed = select(orders["loading"], loaded, queued)
        ports = stored_formats(cell)
        stored = {x: Vector(values[n :: len(ports)]) for n, x in enumerate(ports)}
        sampled = at.busy & orders["sampling"] & probed
        read_back = at.busy & orders["finishing"]
        k.output("states", by_pipe(stored[x.port] for x in states), enable=sampled | read_back)

        external = {
            x.port: Vector([orders[x.port]] * layout.pipes) for x in signature.inputs.values()
        }
        if levels := [orders[x] for x in orders if x.startswith(LEVEL)]:
            port = Port.stimulus()
            external[port] = stimulus_at_levels(k, levels, layout, at).named(port.label)
        axes, flags = axes_of(layout, at), dict[Port, Vector]()
        for depth in range(layout.cascade):
            results = sweep(k, cell, signature.fields, stored | external, axes)
            if depth == 0 and signature.outputs:
                outputs = by_pipe(results[x.port] for x in signature.outputs.values())
                k.output("outputs", outputs, enable=sampled)
            # A sweep that has no step to take hands its states on unchanged.
            stepping = orders["steps"] > depth
            stored |= {
                x.port: select(stepping, results[x.next_port], stored[x.port]) for x in states
            }
            flags = _flags_so_far(flags, results, stepping)
        raise_flags(k, flags, at, at.busy)
        k.output(QUEUE, [*by_pipe(stored.values()), probed], enable=~orders["finishing"])

    kernel = loosened(Kernel(tissue, name).trace())
    return marked(kernel, lambda x: x.op == "input" and x["label"] == QUEUE, queued=ticks)


def _flags_so_far(
    earlier: dict[Port, Vector], results: dict[Port, Vector], stepping: Stream
) -> dict[Port, Vector]:
    """The overflow flags that this sweep of the cascade or an earlier one has raised."""
    raised = {x: flags & stepping for x, flags in results.items() if x.kind is Kind.OVERFLOW}
    return {x: earlier[x] | y for x, y in raised.items()} if earlier else raised


def _slot_formats(cell: Graph, pipes: int) -> list[Format]:
    """The formats of one slot in memory: each pipe's stored values, and whether it is probed.

    That flag travels with the slot, since no table on the chip could hold one for every slot.
    """
    return [*stored_formats(cell).values()] * pipes + [BOOL]


def _packing(cell: Graph, pipes: int) -> Packing:
    return Packing(sum(format.width for format in _slot_formats(cell, pipes)))
