"""The options `pipes`, `interval`, `budget` and `memory`, for a tissue."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from dfc.driver.fitting import WORTH_FILLING, least_sharing, most_pipes, needs, room_in, shortage
from dfc.ir.device import Target
from dfc.util.checks import count, is_whole
from dfc.util.errors import BuildError, DfcError, unknown_name

if TYPE_CHECKING:
    from dfc.driver.tissues import TissueDesign

MAX_PIPES = 1024
MOST_CHAINED = 64  # for pipes="auto": a pass ends at each sample, so few runs would use more
MEMORIES = ("auto", "chip", "external")
SMALLER = "Use fewer cells, max_stimuli=1, a looser tolerance or a larger target."

Maker = Callable[[int, int], "TissueDesign"]  # from the pipes and the interval


def memory_choices(memory: Any, target: Target, *, in_real_time: bool) -> tuple[str, ...]:
    """Where the state may be kept, the better place first."""
    if memory not in MEMORIES:
        raise DfcError(unknown_name("memory", memory, MEMORIES))
    if memory == "external" and in_real_time:
        raise DfcError("In real time a design cannot wait for external memory. Leave out memory.")
    if memory == "external" and not target.external_bytes:
        raise DfcError(
            f"dfc knows no external memory for the target {target.name}. Leave out memory, or "
            "use a target that has some, such as vu9p."
        )
    if memory != "auto":
        return (memory,)
    return ("chip", "external") if target.external_bytes and not in_real_time else ("chip",)


def with_room(
    make: Callable[[str, int, int], "TissueDesign"], memories: tuple[str, ...], pipes: Any
) -> Maker:
    """Keeps the state in the first memory, unless the chip has too little RAM for that."""
    makers = [cache(partial(make, memory)) for memory in memories]
    if len(makers) == 1:
        return makers[0]
    number = pipes if is_whole(pipes) else 1
    on_chip = makers[0](number, 1)
    if needs(on_chip).bram <= on_chip._hardware.target.capacity.bram:
        return makers[0]
    return min(makers, key=lambda maker: needs(maker(number, 1)).bram)


def sizer(
    pipes: Any, interval: Any, budget: Any, target: Target
) -> Callable[[Maker], "TissueDesign"]:
    """Checks the options at once, and gives the function that applies them."""
    room_in(target, budget)
    filling = isinstance(pipes, str) and pipes == "auto"
    if filling or (pipes is None and budget is not None):
        if interval is not None:
            raise DfcError('pipes="auto" chooses the interval too. Leave that out, or give pipes.')
        return lambda make: filled(make, target, budget)
    if budget is not None:
        raise DfcError('A budget is what pipes="auto" fills. Leave out pipes, or the budget.')
    number = count(1 if pipes is None else pipes, 'pipes, unless it is "auto",', MAX_PIPES)
    if interval is not None or number > 1:
        return lambda make: make(number, 1 if interval is None else interval)

    def one_pipe(make: Maker) -> "TissueDesign":
        """One that cannot be made to fit can still be simulated."""
        make = cache(make)
        return _one_pipe(make, target, None) or make(1, 1)

    return one_pipe


def _one_pipe(make: Maker, target: Target, budget: Any) -> "TissueDesign | None":
    """With room to route if it can be had, and else in all of the device."""
    rooms = room_in(target, budget), room_in(target, budget, share=1)
    found = (least_sharing(lambda interval: make(1, interval), room) for room in rooms)
    return next(filter(None, found), None)


def filled(make: Maker, target: Target, budget: Any = None) -> "TissueDesign":
    """The fastest design that fits."""
    make, room = cache(make), room_in(target, budget, share=1)
    one = _one_pipe(make, target, budget)
    if one is None:
        raise BuildError(
            f"Not even one pipe fits, however much it shares. Unshared, it needs "
            f"{shortage(make(1, 1), room=room)} (estimated). {SMALLER}"
        )
    if one._hardware.interval > 1:
        return one
    room = room_in(target, budget, WORTH_FILLING)
    if one._layout.chain:
        return most_pipes(lambda pipes: make(pipes, 1), room, MOST_CHAINED)
    # More pipes than this would wait for the pipeline.
    useful = min(
        -(-one._layout.grid.cells // one._hardware.figures["latency"]) + 1,
        one._layout.row,
        MAX_PIPES,
    )
    most = most_pipes(lambda pipes: make(pipes, 1), room, useful)
    # Rows are padded to whole slots, so fewer pipes may take no more of them.
    row = most._layout.row
    return make(-(-row // -(-row // most.pipes)), 1)
