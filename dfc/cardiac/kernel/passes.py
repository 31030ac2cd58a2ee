"""A tissue larger than the chip, as a kernel: several sweeps in a chain, fed from external memory.

A pass takes every slot through as many steps as the host orders, up to the chain's length. The
kernel remembers nothing from one pass to the next, so one token of `passes` says all about each.
`pass_hosting.py` is the host's side of these ports.
"""

from dataclasses import replace

from dfc.cardiac.kernel import store
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.position import position
from dfc.cardiac.kernel.stimulation import stimulus_at_levels
from dfc.cardiac.kernel.sweep import port_formats, sweep
from dfc.cardiac.model.step import INPUT, NEXT, OUTPUT, OVERFLOW, STATE, STIMULUS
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


def chained(layout: Layout, cell: Graph, pipes: int) -> Layout:
    """So many cells a clock: as many side by side as the memory can feed, the rest in a chain."""

    def is_fed(lanes: int) -> bool:
        # A beat each way in every three clocks leaves a real memory some time of its own.
        return _packing(cell, lanes).tokens >= 3

    fitting = (n for n in range(2, min(pipes, layout.row) + 1) if pipes % n == 0 and is_fed(n))
    lanes = max(fitting, default=1)
    return replace(layout, pipes=lanes, chain=pipes // lanes)


def pass_ticks(cell: Graph, layout: Layout) -> int:
    """Whole bursts, and enough that a burst is written before the next pass has to read it."""
    unit = _packing(cell, layout.pipes).unit
    least = max(layout.slots, layout.chain * layout.reach + 2 * unit)
    return -(-least // unit) * unit


def order_formats(cell: Graph, layout: Layout) -> dict[str, Format]:
    """The fields of a token of `passes`."""
    formats: dict[str, Format] = {"steps": integer_format(0, layout.chain)}
    formats |= dict.fromkeys(("loading", "sampling", "finishing"), BOOL)
    for format in port_formats(cell, "arg", STIMULUS).values():
        formats |= {f"{LEVEL}{n}": format for n in range(layout.boxes + len(layout.masks))}
    return formats | port_formats(cell, "arg", INPUT)


def field_names(cell: Graph, layout: Layout) -> dict[str, list[str]]:
    names = store.field_names(cell, layout.pipes)
    orders = [label.replace(":", " ") for label in order_formats(cell, layout)]
    return names | {"load": [*names["load"], "probed"], ORDERS: orders}


def make_passes(cell: Graph, layout: Layout, voltage: str | None, name: str) -> Graph:
    ticks = pass_ticks(cell, layout)

    def tissue(k: Scope) -> None:
        at = position(k, layout, k.counter(ticks, format=integer_format(0, ticks)))
        formats = order_formats(cell, layout)
        token = k.input(ORDERS, [*formats.values()], enable=at.slot == 0)
        orders = dict(zip(formats, token, strict=True))

        slot = _slot_formats(cell, layout.pipes)
        loaded = k.input("load", slot, enable=orders["loading"] & at.busy)
        queued = k.input(QUEUE, slot, enable=~orders["loading"])
        *fields, probed = select(orders["loading"], loaded, queued)
        labels = store.stored_formats(cell)
        stored = {x: Vector(fields[n :: len(labels)]) for n, x in enumerate(labels)}
        sampled = at.busy & orders["sampling"] & probed
        read_back = at.busy & orders["finishing"]
        k.output("states", store.by_pipe(stored, STATE), enable=sampled | read_back)

        drives = {x: Vector([orders[x]] * layout.pipes) for x in orders if x.startswith(INPUT)}
        if levels := [orders[x] for x in orders if x.startswith(LEVEL)]:
            drives[STIMULUS] = stimulus_at_levels(k, levels, layout, at).named(STIMULUS)
        axes, flags = store.axes_of(layout, at), dict[str, Vector]()
        for link in range(layout.chain):
            results = sweep(k, cell, voltage, stored | drives, axes)
            if link == 0 and (outputs := store.by_pipe(results, OUTPUT)):
                k.output("outputs", outputs, enable=sampled)
            stepping = orders["steps"] > link
            stored = _advanced(stored, results, stepping)
            flags = _flags_so_far(flags, results, stepping)
        store.raise_flags(k, flags, at, at.busy)
        k.output(QUEUE, [*store.by_pipe(stored, ""), probed], enable=~orders["finishing"])

    kernel = store.loosened(Kernel(tissue, name).trace())
    return store.marked(kernel, lambda x: x.op == "input" and x["label"] == QUEUE, queued=ticks)


def _advanced(
    stored: dict[str, Vector], results: dict[str, Vector], stepping: Stream
) -> dict[str, Vector]:
    """A link that has no step to take passes its states on as they are."""
    states = {label: NEXT + label.removeprefix(STATE) for label in stored}
    return stored | {
        label: select(stepping, results[following], stored[label])
        for label, following in states.items()
        if following in results
    }


def _flags_so_far(
    earlier: dict[str, Vector], results: dict[str, Vector], stepping: Stream
) -> dict[str, Vector]:
    raised = {x: flags & stepping for x, flags in results.items() if x.startswith(OVERFLOW)}
    return {x: earlier[x] | y for x, y in raised.items()} if earlier else raised


def _slot_formats(cell: Graph, lanes: int) -> list[Format]:
    """A slot's mark as a probe travels with it, since no table on the chip could hold them all."""
    return [*store.stored_formats(cell).values()] * lanes + [BOOL]


def _packing(cell: Graph, lanes: int) -> Packing:
    return Packing(sum(format.width for format in _slot_formats(cell, lanes)))
