"""Whether a design fits its device, and the most pipes or least sharing with which it does."""

import numbers
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cache
from typing import Any, TypeVar

from dfc.driver.base import Design
from dfc.driver.summary import RESOURCES
from dfc.fpga.flow.board import Board
from dfc.fpga.transport.protocol import field_bytes
from dfc.ir.device import Target
from dfc.ir.resources import Resources
from dfc.util.checks import positive
from dfc.util.errors import BuildError, DfcError, unknown_name
from dfc.util.progress import progress

# Shares of the logic and the flip-flops. A fuller device than the first may not route at all, and
# beyond the second routing takes far longer, and another pipe costs much of the clock.
ROUTABLE, WORTH_FILLING = 0.85, 0.52
LINK = Resources(logic=800, ff=550, bram=3)  # before its streams
INTERVALS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64)

D = TypeVar("D", bound=Design)


def needs(design: Design) -> Resources:
    """The estimate, with the link on a board."""
    hardware = design._hardware
    core, board = Resources(**hardware.figures["estimate"]), hardware.target.board
    if not isinstance(board, Board):
        return core
    ports = hardware.ports
    taken, given = (
        8 * sum(len(field_bytes(field)) for stream in streams.values() for field in stream.fields)
        for streams in (ports.inputs, ports.outputs)
    )
    queues = Resources(logic=150, ff=130, bram=1) * len(ports.inputs)
    whole = core + LINK + queues + Resources(logic=given, ff=taken + given // 8)
    return whole + Resources(logic=int(board.family.lone_flip_flops * whole.ff))


def room_in(target: Target, budget: Any = None, share: float = ROUTABLE) -> Resources:
    """What a design may fill: the option `budget=` is a share of the device, or some counts."""
    whole = target.capacity
    room = replace(whole, logic=int(share * whole.logic), ff=int(share * whole.ff))
    if budget is None:
        return room
    if isinstance(budget, numbers.Real) and 0 < float(budget) <= 1:
        budget = {kind: float(budget) * count for kind, count in asdict(whole).items()}
    if not isinstance(budget, Mapping):
        raise DfcError(
            'budget must be a share of the device, such as 0.5, or counts, such as {"dsp": 40}, '
            f"not {budget!r}."
        )
    for kind, count in budget.items():
        if kind not in RESOURCES:
            raise DfcError(unknown_name("resource", kind, RESOURCES))
        allowed = 0 if count == 0 else int(positive(count, f"The budget for {kind}"))
        room = replace(room, **{kind: min(allowed, getattr(room, kind))})
    return room


def shortage(design: Design, used: Resources | None = None, room: Resources | None = None) -> str:
    """What the design needs more of than there is, in words, or nothing."""
    wanted, has = asdict(used or needs(design)), asdict(room or design._hardware.target.capacity)
    short = (kind for kind in RESOURCES if wanted[kind] > has[kind])
    return " and ".join(f"{wanted[x]:,} {RESOURCES[x]} where there are {has[x]:,}" for x in short)


def check_fit(design: Design, synthesised: Resources | None = None) -> None:
    queue, has = design._hardware.ports.queue, design._hardware.target.external_bytes
    if queue and queue.size > has:
        raise BuildError(
            f"{design.name} needs {queue.size:,} bytes of external memory, where there are "
            f"{has:,}. Use fewer cells."
        )
    if short := shortage(design, synthesised):
        source = "synthesised" if synthesised else "estimated"
        raise BuildError(
            f"{design.name} does not fit {design._hardware.target_name}: it needs {short} "
            f"({source}). {design._what_would_fit()}"
        )


def least_sharing(make: Callable[[int], D], room: Resources) -> D | None:
    """`make` gives one pipe at an interval."""
    if needs(first := make(1)).fits(room):
        return first
    with progress("Finding the least sharing that fits"):
        if not needs(make(INTERVALS[-1])).fits(room):
            return None
        return next(design for design in map(make, INTERVALS[1:]) if needs(design).fits(room))


def most_pipes(make: Callable[[int], D], room: Resources, useful: int) -> D:
    """`make` gives so many pipes, of which one fits. Size is nearly linear in their number."""
    sized = cache(make)
    fitting, too_many = 1, useful + 1
    with progress("Filling the device") as advance:
        while too_many - fitting > 1:
            guess = 2
            if fitting > 1:
                one, now = asdict(needs(sized(1))), asdict(needs(sized(fitting)))
                slopes = {x: (now[x] - one[x]) / (fitting - 1) for x in now if now[x] > one[x]}
                spare = [(getattr(room, x) - now[x]) / slope for x, slope in slopes.items()]
                guess = fitting + int(min(spare, default=useful))
            # A guess that has proved too high says no more than halving does.
            halfway = (fitting + too_many) // 2 if too_many <= useful else useful
            pipes = max(guess if guess < too_many else halfway, fitting + 1)
            if needs(sized(pipes)).fits(room):
                fitting = pipes
            else:
                too_many = pipes
            advance(0)
    return sized(fitting)
