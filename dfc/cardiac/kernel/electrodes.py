"""The part of a tissue's kernel that serves the real-time pins."""

from dfc.cardiac.kernel.layout import Electrodes, Layout
from dfc.cardiac.kernel.position import Position
from dfc.cardiac.kernel.stimulation import inside
from dfc.cardiac.model.step import NEXT, OUTPUT, STATE
from dfc.fpga.transport.pins import PACE, SENSED, Sensed
from dfc.ir import BOOL
from dfc.lang.stream.functions import select
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector


def pace_pins(k: Scope, electrodes: Electrodes, at: Position) -> list[Stream]:
    """Waiting for this token is what holds a step back, so it is there even with no pins."""
    pins = k.input(PACE, [BOOL] * max(len(electrodes.regions), 1), enable=at.slot == 0)
    return list(pins)[: len(electrodes.regions)]


def paced(k: Scope, stimulus: Vector, pins: list[Stream], layout: Layout, at: Position) -> Vector:
    assert layout.electrodes
    electrodes = zip(pins, layout.electrodes.regions, layout.electrodes.amplitudes, strict=True)
    for pin, region, amplitude in electrodes:
        level = k.constant(amplitude, stimulus[0].format)
        stimulus += select(inside(k, region, layout, at) & pin, level, 0)
    return stimulus


def sense(
    k: Scope,
    values: dict[str, Vector],
    voltage: str,
    pins: list[Stream],
    layout: Layout,
    at: Position,
) -> None:
    """Gives one token in each step, as soon as the last sensed cell has been through it."""
    assert layout.electrodes
    places = [divmod(int(x), layout.pipes) for x in layout.places()[[*layout.electrodes.cells]]]
    last = max(slot for slot, _ in places)

    def held(value: Stream, slot: int) -> Stream:
        if slot == last:
            return value
        kept = k.feedback(value.format)
        kept.connect(select(at.slot == slot, value, kept.offset(-1)))
        return kept

    def sensed(label: str) -> list[Stream]:
        return [held(values[label][pipe], slot) for slot, pipe in places]

    phase = k.counter(k.scalar("sense_every", at.step.format), enable=at.slot.wraps)
    threshold = layout.electrodes.threshold
    token = Sensed(
        due=(phase == 0) & k.scalar("sensing", BOOL),
        step=at.step,
        paced=pins,
        active=[held(values[NEXT + voltage][pipe] > threshold, slot) for slot, pipe in places],
        voltages=sensed(STATE + voltage),
        outputs=[sensed(label) for label in values if label.startswith(OUTPUT)],
    )
    k.output(SENSED, token.fields(), enable=at.slot == last)
