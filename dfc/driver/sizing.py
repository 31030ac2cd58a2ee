"""The search for a tissue's size in hardware: its memory, its pipes and its initiation interval."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import NamedTuple

from dfc.driver.engines.engine import TissueParts
from dfc.driver.fitting import room_in, shortage
from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.util.checks import count
from dfc.util.errors import BuildError, DfcError, unknown_name
from dfc.util.progress import progress

MAX_PIPES = 1024
MOST_CASCADED = 64  # for pipes="auto": a memory pass ends at each sample, so few runs use more
INTERVALS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64)
MEMORIES = ("auto", "chip", "external")
SMALLER = "Use fewer cells, max_stimuli=1, a looser tolerance or a larger target."


class Size(NamedTuple):
    """One point of the search."""

    memory: str  # that holds the states: "chip" or "external"
    pipes: int  # side by side on the chip, or in a cascade with external memory
    interval: int


Maker = Callable[[int, int], TissueParts]  # compiles for some pipes and an initiation interval


class Sizing:
    """The options `pipes`, `interval`, `budget` and `memory`, which are checked at once."""

    def __init__(
        self,
        device: Device,
        *,
        pipes: object,
        interval: int | None,
        budget: object,
        memory: str,
        in_real_time: bool,
    ) -> None:
        room_in(device, budget)
        self._device, self._interval, self._budget = device, interval, budget
        automatic = isinstance(pipes, str) and pipes == "auto"
        self._fills = automatic or (pipes is None and budget is not None)
        if self._fills and interval is not None:
            raise DfcError('pipes="auto" chooses the interval too. Leave that out, or give pipes.')
        if not self._fills and budget is not None:
            raise DfcError('A budget is what pipes="auto" fills. Leave out pipes, or the budget.')
        given = 1 if self._fills or pipes is None else pipes
        self._pipes = count(given, 'pipes, unless it is "auto",', MAX_PIPES)
        self._memories = _memory_choices(memory, device, in_real_time)

    def choose(self, make: Callable[[Size], TissueParts]) -> TissueParts:
        """The tissue at the size that the options ask for, or at the best that they allow."""
        sized = self._in_best_memory(make)
        if self._fills:
            return fill_device(sized, self._device, self._budget)
        if self._interval is not None or self._pipes > 1:
            return sized(self._pipes, 1 if self._interval is None else self._interval)
        # One pipe that cannot be made to fit can still be simulated.
        return _one_pipe(sized, self._device, None) or sized(1, 1)

    def _in_best_memory(self, make: Callable[[Size], TissueParts]) -> Maker:
        """Keeps the state in the first memory, unless the chip has too little RAM for that."""
        makers: list[Maker] = [at_memory(make, memory) for memory in self._memories]

        def ram_share(maker: Maker) -> float:
            return self._device.ram_share(_area(maker(self._pipes, 1)))

        if len(makers) == 1 or ram_share(makers[0]) <= 1:
            return makers[0]
        return min(makers, key=ram_share)


def at_memory(make: Callable[[Size], TissueParts], memory: str) -> Maker:
    """The function that compiles with the states in that memory, once for each size."""
    return cache(lambda pipes, interval: make(Size(memory, pipes, interval)))


def fill_device(make: Maker, device: Device, budget: object = None) -> TissueParts:
    """The fastest design that fits the device, or the budget."""
    one = _one_pipe(make, device, budget)
    if one is None:
        short = shortage(_area(make(1, 1)), room_in(device, budget, share=1))
        raise BuildError(
            f"Not even one pipe fits, however much it shares. Unshared, it needs {short} "
            f"(estimated). {SMALLER}"
        )
    if one.hardware.interval > 1:
        return one
    room, layout = room_in(device, budget, device.worth_filling), one.layout
    if layout.cascade:
        return make(_most_pipes(make, room, MOST_CASCADED), 1)
    # More pipes than this would wait for the pipeline.
    busy = -(-layout.grid.cells // one.hardware.figures["latency"]) + 1
    most = _most_pipes(make, room, min(busy, layout.row, MAX_PIPES))
    # Rows are padded to whole slots, so fewer pipes may take no more of them.
    slots = -(-layout.row // most)
    return make(-(-layout.row // slots), 1)


def _memory_choices(memory: str, device: Device, in_real_time: bool) -> tuple[str, ...]:
    """Where the state may be kept, the better place first."""
    if memory not in MEMORIES:
        raise DfcError(unknown_name("memory", memory, MEMORIES))
    if memory == "external" and in_real_time:
        raise DfcError("In real time a design cannot wait for external memory. Leave out memory.")
    if memory == "external" and not device.external_bytes:
        raise DfcError(
            f"dfc knows no external memory for the target {device.name}. Leave out memory, or "
            "use a target that has some, such as vu9p."
        )
    if memory != "auto":
        return (memory,)
    return ("chip", "external") if device.external_bytes and not in_real_time else ("chip",)


def _one_pipe(make: Maker, device: Device, budget: object) -> TissueParts | None:
    """One pipe that fits with room to route if it can, and else in the whole device."""
    rooms = room_in(device, budget), room_in(device, budget, share=1)
    return next(filter(None, (_least_interval(make, room) for room in rooms)), None)


def _least_interval(make: Maker, room: Resources) -> TissueParts | None:
    """One pipe at the shortest initiation interval at which it fits."""
    if _area(first := make(1, 1)).fits(room):
        return first
    with progress("Finding the least sharing that fits"):
        if not _area(make(1, INTERVALS[-1])).fits(room):
            return None
        designs = (make(1, interval) for interval in INTERVALS[1:])
        return next(design for design in designs if _area(design).fits(room))


def _most_pipes(make: Maker, room: Resources, useful: int) -> int:
    """The most pipes that fit, given that one does.

    Area is nearly linear in their number, so this is an interpolation search.
    """
    fitting, too_many = 1, useful + 1
    with progress("Filling the device") as advance:
        while too_many - fitting > 1:
            guess = 2
            if fitting > 1:
                one, now = asdict(_area(make(1, 1))), asdict(_area(make(fitting, 1)))
                slopes = {x: (now[x] - one[x]) / (fitting - 1) for x in now if now[x] > one[x]}
                spare = [(getattr(room, x) - now[x]) / slope for x, slope in slopes.items()]
                guess = fitting + int(min(spare, default=useful))
            # A guess that has proved too high says no more than bisection does.
            halfway = (fitting + too_many) // 2 if too_many <= useful else useful
            pipes = max(guess if guess < too_many else halfway, fitting + 1)
            if _area(make(pipes, 1)).fits(room):
                fitting = pipes
            else:
                too_many = pipes
            advance(0)
    return fitting


def _area(parts: TissueParts) -> Resources:
    return parts.hardware.total_area
