"""Electrodes: what the real-time pins mean for a tissue, and how its kernel serves them.

A trigger pin paces a region. A channel is a sensed cell, whose value is its voltage, and whose
level says whether that is above the threshold.
"""

from collections.abc import Mapping
from fractions import Fraction

from dfc.backends.verilog.ports import CorePorts
from dfc.cardiac.kernel.counters import Position
from dfc.cardiac.kernel.layout import Electrodes, Layout
from dfc.cardiac.kernel.stimulus_table import inside
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.fpga.realtime.plan import SENSED, RealtimePlan, SensedToken
from dfc.ir import BOOL, Graph
from dfc.lang.stream.functions import select
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector

PACE, SENSE = "pace", "sense"  # the names of the pins. PACE is also an input of the kernel.


def realtime_plan(electrodes: Electrodes, cell: Graph, ports: CorePorts, dt: float) -> RealtimePlan:
    """The pins of a tissue's core, which has those ports, that cell block and that step in ms."""
    signature = Signature.of(cell)
    return RealtimePlan(
        ports=ports,
        step_seconds=Fraction(str(dt)) / 1000,
        trigger_name=PACE,
        triggers=len(electrodes.regions),
        level_name=SENSE,
        channels=len(electrodes.cells),
        inputs=tuple(signature.inputs),
        outputs=tuple(signature.outputs),
    )


def pace_pins(k: Scope, electrodes: Electrodes, at: Position) -> list[Stream]:
    """Reads the pace pins at the start of each step.

    Waiting for their token is what holds a step back, so there is a token even with no pins.
    """
    pins = k.input(PACE, [BOOL] * max(len(electrodes.regions), 1), enable=at.slot == 0)
    return list(pins)[: len(electrodes.regions)]


def paced(k: Scope, stimulus: Vector, pins: list[Stream], layout: Layout, at: Position) -> Vector:
    """The stimulus, with each pin's amplitude added in its region while the pin is high."""
    assert layout.electrodes
    electrodes = zip(pins, layout.electrodes.regions, layout.electrodes.amplitudes, strict=True)
    for pin, region, amplitude in electrodes:
        level = k.constant(amplitude, stimulus[0].format)
        stimulus += select(inside(k, region, layout, at) & pin, level, 0)
    return stimulus


def sense(
    k: Scope,
    values: Mapping[Port, Vector],
    voltage: str,
    pins: list[Stream],
    layout: Layout,
    at: Position,
) -> None:
    """Outputs a sensed token in each step, as soon as the last sensed cell has been through it."""
    assert layout.electrodes
    places = [divmod(int(x), layout.pipes) for x in layout.places()[[*layout.electrodes.cells]]]
    last = max(slot for slot, _ in places)

    def held(value: Stream, slot: int) -> Stream:
        if slot == last:
            return value
        kept = k.feedback(value.format)
        kept.connect(select(at.slot == slot, value, kept.offset(-1)))
        return kept

    def sensed(port: Port) -> list[Stream]:
        return [held(values[port][pipe], slot) for slot, pipe in places]

    phase = k.counter(k.scalar("sense_every", at.step.format), enable=at.slot.wraps)
    threshold, updated = layout.electrodes.threshold, Port.next(voltage)
    token = SensedToken(
        due=(phase == 0) & k.scalar("sensing", BOOL),
        step=at.step,
        triggers=pins,
        levels=[held(values[updated][pipe] > threshold, slot) for slot, pipe in places],
        values=sensed(Port.state(voltage)),
        outputs=[sensed(port) for port in values if port.kind is Kind.OUTPUT],
    )
    k.output(SENSED, token.fields(), enable=at.slot == last)
