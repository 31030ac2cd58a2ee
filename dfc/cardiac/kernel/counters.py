"""The counters of a tissue's kernel, which say at which step and at which cells each tick is."""

from dataclasses import dataclass

from dfc.cardiac.kernel.layout import Layout
from dfc.ir import Fix
from dfc.ir.formats import address_format
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.state import Counter
from dfc.lang.stream.streams import Stream

# A host cuts a long run into jobs, but a run in real time cannot pause.
STEP_FORMAT, REALTIME_STEP_FORMAT = Fix(24, 0, signed=False), Fix(32, 0, signed=False)


@dataclass(frozen=True)
class Position:
    """The streams that say where a tick is in the run and in the tissue."""

    slot: Counter
    step: Counter
    address: Stream  # the slot, in no more bits than the slots need
    busy: Stream  # false on the idle ticks that pad a sweep
    coordinates: list[Stream]  # of the slot, on each axis
    # For each pipe, whether its cell is the last of a row, and whether it is padding beyond that.
    # None where it never is.
    row_ends: list[Stream | None]
    padding: list[Stream | None]


def position(k: Scope, layout: Layout, slot: Counter) -> Position:
    """Builds the counters and the boundary flags that follow from the counter of slots."""
    step_format = REALTIME_STEP_FORMAT if layout.electrodes else STEP_FORMAT
    step = k.counter(enable=slot.wraps, format=step_format)
    address = slot.cast(address_format(layout.slots))
    pipes = range(layout.pipes)
    if layout.resizable:
        last_slot = k.scalar("last_slot", address.format).cast(slot.format)
        at_end = slot == last_slot
        if layout.pipes == 1:
            return Position(slot, step, address, slot <= last_slot, [address], [at_end], [None])
        last_pipe = k.scalar("last_pipe", address_format(layout.pipes))
        row_ends: list[Stream | None] = [at_end & (last_pipe == pipe) for pipe in pipes]
        padding = [at_end & (last_pipe < pipe) if pipe else None for pipe in pipes]
        return Position(slot, step, address, slot <= last_slot, [address], row_ends, padding)
    busy = slot < layout.slots
    coordinates: list[Stream] = [*k.counters(*layout.slot_shape, enable=busy)]
    at_end = coordinates[-1] == layout.slot_shape[-1] - 1
    row_ends = [at_end if pipe == layout.last_pipe else None for pipe in pipes]
    padding = [at_end if pipe > layout.last_pipe else None for pipe in pipes]
    return Position(slot, step, address, busy, coordinates, row_ends, padding)
