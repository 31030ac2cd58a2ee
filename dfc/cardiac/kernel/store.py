"""The whole tissue as a kernel: the sweep, with a store that closes its loop on the chip.

A pass takes every slot through one step. A run of n steps has n + 1 passes: the first takes its
states from the host, and the last hands them back. `hosting.py` is the host's side of these ports.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace

from dfc.cardiac.kernel.electrodes import pace_pins, paced, sense
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.position import Position, position
from dfc.cardiac.kernel.stencil import Axis
from dfc.cardiac.kernel.stimulation import LOOKUP_TICKS, stimulus
from dfc.cardiac.kernel.sweep import port_formats, sweep
from dfc.cardiac.model.step import INPUT, NEXT, OUTPUT, OVERFLOW, PARAMETER, STATE, STIMULUS
from dfc.ir import BOOL, Format, Graph, Node
from dfc.lang.stream.functions import select
from dfc.lang.stream.kernel import Kernel
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector, tree

PASS = "pass"  # the autoloop: ticks in one pass
MAX_LATENCY = 8000  # of one cell; it only sizes the counter of slots


def stored_formats(cell: Graph) -> dict[str, Format]:
    """What the store keeps for each cell, in the order of the fields that load it."""
    return port_formats(cell, "arg", STATE) | port_formats(cell, "arg", PARAMETER)


def field_names(cell: Graph, pipes: int) -> dict[str, list[str]]:
    """What each field of each of the kernel's streams holds."""

    def in_each_pipe(labels: Iterable[str]) -> list[str]:
        names = [label.partition(":")[2] for label in labels]
        return names if pipes == 1 else [f"{x}, pipe {n}" for n in range(pipes) for x in names]

    return {
        "load": in_each_pipe(stored_formats(cell)),
        "inputs": list(cell.labelled("arg", INPUT)),
        "states": in_each_pipe(port_formats(cell, "arg", STATE)),
        "outputs": in_each_pipe(port_formats(cell, "ret", OUTPUT)),
    }


def make_store(cell: Graph, layout: Layout, voltage: str | None, name: str) -> Graph:
    def tissue(k: Scope) -> None:
        # In real time, a step must not wait for the next one's ticks to push out its last cells.
        spare = layout.reach + 1 if layout.electrodes else 0
        shortest = max(layout.slots + spare, LOOKUP_TICKS + 1)
        # Neighbours ahead are waited for, which adds to the loop's latency.
        longest = max(shortest, layout.reach + MAX_LATENCY)
        ticks = k.autoloop(PASS, minimum=shortest, maximum=longest)
        at = position(k, layout, k.counter(ticks))
        step, busy = at.step, at.busy
        loading = step == 0
        finishing = step == k.scalar("steps", at.step.format)

        formats = stored_formats(cell)
        loaded = k.input("load", [*formats.values()] * layout.pipes, enable=loading & busy)
        edges, stored = {}, {}
        for field, (label, format) in enumerate(formats.items()):
            edges[label] = [k.feedback(format) for _ in range(layout.pipes)]
            earlier = Vector(edges[label]).offset(-ticks)
            stored[label] = select(loading, loaded[field :: len(formats)], earlier)
            stored[label].named(label.partition(":")[2])

        arguments = stored | _drives(k, cell, layout, at)
        if layout.electrodes:
            pins = pace_pins(k, layout.electrodes, at)
            arguments[STIMULUS] = paced(k, arguments[STIMULUS], pins, layout, at)
        results = sweep(k, cell, voltage, arguments, axes_of(layout, at))
        if layout.electrodes:
            sense(k, stored | results, str(voltage), pins, layout, at)
        for label, feedbacks in edges.items():
            following = results.get(NEXT + label.removeprefix(STATE), stored[label])
            for feedback, value in zip(feedbacks, following, strict=True):
                feedback.connect(value)

        sampling = _sampling(k, layout, at)
        k.output("states", by_pipe(stored, STATE), enable=busy & (sampling | finishing))
        if outputs := by_pipe(results, OUTPUT):
            k.output("outputs", outputs, enable=busy & sampling)
        raise_flags(k, results, at, busy & ~finishing)

    kernel = loosened(Kernel(tissue, name).trace())
    return kernel if layout.electrodes or layout.slots == 1 else _with_lean_ports(kernel)


def _with_lean_ports(kernel: Graph) -> Graph:
    """The ports of the states are as wide as all the pipes, and idle on most steps."""
    ports = (("input", "load"), ("output", "states"))
    return marked(kernel, lambda x: (x.op, x.attrs.get("label")) in ports, lean=True)


def loosened(kernel: Graph) -> Graph:
    """Loading and the walls hide every value from outside the run, so none needs to be zeroed."""
    return marked(kernel, lambda x: x.op == "offset" and x.format != BOOL, loose=True)


def marked(kernel: Graph, chosen: Callable[[Node], bool], **attrs: object) -> Graph:
    """Gives some nodes attributes that the stream language does not offer."""
    nodes = (replace(x, attrs={**x.attrs, **attrs}) if chosen(x) else x for x in kernel.nodes)
    return replace(kernel, nodes=tuple(nodes))


def by_pipe(vectors: dict[str, Vector], prefix: str) -> list[Stream]:
    chosen = (vector for label, vector in vectors.items() if label.startswith(prefix))
    return [stream for pipe in zip(*chosen, strict=True) for stream in pipe]


def axes_of(layout: Layout, at: Position) -> dict[int, Axis]:
    axes = {}
    for axis in layout.grid.axes:
        first, stride = at.coordinates[axis] == 0, layout.stride(axis)
        wrap = stride * layout.grid.wrap(axis)
        if axis == len(layout.slot_shape) - 1:
            axes[axis] = Axis(1, [first, *[None] * (layout.pipes - 1)], at.row_ends, wrap)
        else:
            last = at.coordinates[axis] == layout.slot_shape[axis] - 1
            axes[axis] = Axis(stride, [first] * layout.pipes, [last] * layout.pipes, wrap)
    return axes


def _drives(k: Scope, cell: Graph, layout: Layout, at: Position) -> dict[str, Vector]:
    """The cell's arguments that come from outside the tissue: inputs and the stimulus."""
    drives = {}
    if inputs := port_formats(cell, "arg", INPUT):
        token = k.input("inputs", list(inputs.values()), enable=at.slot == 0)
        for label, field in zip(inputs, token, strict=True):
            drives[label] = Vector([field] * layout.pipes)
    for label, format in port_formats(cell, "arg", STIMULUS).items():
        drives[label] = stimulus(k, format, layout, at).named(label)
    return drives


def _sampling(k: Scope, layout: Layout, at: Position) -> Stream:
    started = at.step >= k.scalar("sample_from", at.step.format)
    phase = k.counter(k.scalar("sample_every", at.step.format), enable=started & at.slot.wraps)
    due = started & (phase == 0)
    if layout.slots == 1:
        return due
    probed = k.host_rom("probed", BOOL, layout.slots)[at.address]
    return due & (probed | ~k.scalar("probing", BOOL))


def raise_flags(k: Scope, results: dict[str, Vector], at: Position, stepping: Stream) -> None:
    for label, flags in results.items():
        if label.startswith(OVERFLOW):
            pairs = zip(flags, at.padding, strict=True)
            real = (flag if padding is None else flag & ~padding for flag, padding in pairs)
            k.scalar_output(label, tree(operator.or_, real), enable=stepping, sticky=True)
