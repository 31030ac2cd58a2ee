"""A tissue's kernel with its state on the chip: a sweep whose results feed back through a delay.

A run of n steps makes n + 1 sweeps. The first takes its states from the host, and the last hands
them back. `host.py` is the host's side of these ports.

A kernel for a board can leave its states in its delay from one run to the next. With the scalar
`resuming`, the first sweep takes only the parameters from the host. With `withholding`, the last
hands nothing back. The scalar `mark` comes back as a status, so a host can tell whose run was last.
"""

from dfc.cardiac.kernel.counters import Position, position
from dfc.cardiac.kernel.electrodes import pace_pins, paced, sense
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.stimulus_table import LOOKUP_TICKS, stimulus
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
from dfc.ir import BOOL, Fix, Graph
from dfc.lang.stream.functions import select
from dfc.lang.stream.kernel import Kernel
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector

PASS = "pass"  # the name of the autoloop, whose length is the ticks in one sweep
MAX_LATENCY = 8000  # of the cell block, in clocks; it only sizes the counter of slots
STEPS, RESUMING, WITHHOLDING, MARK = "steps", "resuming", "withholding", "mark"  # scalars
MARK_FORMAT = Fix(32, 0, signed=False)
FEWEST_KEPT_SLOTS = 128  # fewer are seldom in block RAM, and are quick to send


def field_names(cell: Graph, pipes: int) -> dict[str, list[str]]:
    """For each of the kernel's streams, the names of the values in one of its tokens."""
    signature = Signature.of(cell)

    def in_each_pipe(names: list[str]) -> list[str]:
        return names if pipes == 1 else [f"{x}, pipe {n}" for n in range(pipes) for x in names]

    return {
        "load": in_each_pipe([port.name for port in stored_formats(cell)]),
        "inputs": [*signature.inputs],
        "states": in_each_pipe([*signature.states]),
        "outputs": in_each_pipe([*signature.outputs]),
    }


def make_on_chip_kernel(
    cell: Graph, layout: Layout, voltage: str | None, name: str, *, keep: bool = False
) -> Graph:
    """The kernel that runs a cell block on every cell of a layout, with the state on the chip.

    With `keep` it asks for the states to outlast a run, unless they are few or in real time.
    """
    signature = Signature.of(cell, voltage)
    keep = keep and layout.slots >= FEWEST_KEPT_SLOTS and not layout.electrodes
    earlier_state = "earlier_state"  # the name that finds those offsets in the traced kernel

    def tissue(k: Scope) -> None:
        # In real time, a step must not wait for the next one's ticks to push out its last cells.
        spare = layout.reach + 1 if layout.electrodes else 0
        shortest = max(layout.slots + spare, LOOKUP_TICKS + 1)
        # A cell waits for its neighbours ahead, which adds to the loop's latency.
        longest = max(shortest, layout.reach + MAX_LATENCY)
        ticks = k.autoloop(PASS, minimum=shortest, maximum=longest)
        at = position(k, layout, k.counter(ticks))
        step, busy = at.step, at.busy
        loading = step == 0
        finishing = step == k.scalar(STEPS, at.step.format)
        loading_states, handing_back = loading, finishing
        if keep:
            loading_states &= ~k.scalar(RESUMING, BOOL)
            handing_back &= ~k.scalar(WITHHOLDING, BOOL)
            k.scalar_output(MARK, k.scalar(MARK, MARK_FORMAT))

        formats = stored_formats(cell)
        loaded = k.input("load", [*formats.values()] * layout.pipes, enable=loading & busy)
        edges, stored = {}, {}
        for number, (port, format) in enumerate(formats.items()):
            edges[port] = [k.feedback(format) for _ in range(layout.pipes)]
            earlier = Vector(edges[port]).offset(-ticks)
            is_kept = keep and port.kind is Kind.STATE
            if is_kept:
                for each in earlier:
                    each.named(earlier_state)
            fresh = loading_states if is_kept else loading
            stored[port] = select(fresh, loaded[number :: len(formats)], earlier)
            stored[port].named(port.name)

        arguments = stored | _external_arguments(k, signature, layout, at)
        if layout.electrodes:
            pins = pace_pins(k, layout.electrodes, at)
            arguments[Port.stimulus()] = paced(k, arguments[Port.stimulus()], pins, layout, at)
        results = sweep(k, cell, signature.fields, arguments, axes_of(layout, at))
        if layout.electrodes:
            sense(k, stored | results, str(voltage), pins, layout, at)
        after = stored | {x.port: results[x.next_port] for x in signature.states.values()}
        for port, feedbacks in edges.items():
            following = after[port]
            for feedback, value in zip(feedbacks, following, strict=True):
                feedback.connect(value)

        sampling = _sampling(k, layout, at)
        states = by_pipe(stored[x.port] for x in signature.states.values())
        k.output("states", states, enable=busy & (sampling | handing_back))
        if outputs := by_pipe(results[x.port] for x in signature.outputs.values()):
            k.output("outputs", outputs, enable=busy & sampling)
        raise_flags(k, results, at, busy & ~finishing)

    kernel = loosened(Kernel(tissue, name).trace())
    if keep:
        kernel = marked(kernel, lambda x: x.op == "offset" and x.name == earlier_state, kept=STEPS)
    return kernel if layout.electrodes or layout.slots == 1 else _with_lean_ports(kernel)


def _with_lean_ports(kernel: Graph) -> Graph:
    """Marks the ports of the states as lean: they are as wide as all pipes, and mostly idle."""
    ports = (("input", "load"), ("output", "states"))
    return marked(kernel, lambda x: (x.op, x.attrs.get("label")) in ports, lean=True)


def _external_arguments(
    k: Scope, signature: Signature, layout: Layout, at: Position
) -> dict[Port, Vector]:
    """The cell's arguments that come from outside the tissue: inputs and the stimulus."""
    arguments = {}
    if inputs := signature.inputs.values():
        token = k.input("inputs", [x.format for x in inputs], enable=at.slot == 0)
        for terminal, value in zip(inputs, token, strict=True):
            arguments[terminal.port] = Vector([value] * layout.pipes)
    for field in signature.fields:
        if field.stimulus:
            port = field.stimulus.port
            arguments[port] = stimulus(k, field.stimulus.format, layout, at).named(port.label)
    return arguments


def _sampling(k: Scope, layout: Layout, at: Position) -> Stream:
    """Whether this tick's slot is recorded: a sample is due, and the slot holds a probe."""
    started = at.step >= k.scalar("sample_from", at.step.format)
    phase = k.counter(k.scalar("sample_every", at.step.format), enable=started & at.slot.wraps)
    due = started & (phase == 0)
    if layout.slots == 1:
        return due
    probed = k.host_rom("probed", BOOL, layout.slots)[at.address]
    return due & (probed | ~k.scalar("probing", BOOL))
