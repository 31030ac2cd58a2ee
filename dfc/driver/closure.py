"""`dfc build`: tries seeds, deeper pipelines and slower clocks until timing is met."""

import math
import warnings
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial

from dfc.driver.base import BITSTREAM, Design
from dfc.driver.fitting import check_fit, shortage
from dfc.fpga.flow.board import Board
from dfc.fpga.flow.family import Clock
from dfc.fpga.flow.routing import Routed, pack, route, synthesise_netlist
from dfc.fpga.flow.synthesis import synthesise
from dfc.fpga.transport.wrapper import wrapper_name, wrapper_verilog
from dfc.ir.device import Target
from dfc.ir.resources import Resources
from dfc.util.errors import BuildError, DfcWarning, warn
from dfc.util.pool import Failure, Pool
from dfc.util.progress import progress

SEED_SPREAD = 0.06  # a miss larger than this is more than another seed is likely to win back
DEEPER = 1.1  # the least by which a second pipeline aims above the first


@dataclass(frozen=True)
class _Attempt:
    design: Design
    clock: Clock
    synthesised: Resources
    routed: Routed
    seed: int

    @property
    def cycles(self) -> int:
        return int(self.design.report["cycles_per_step"])


def build(design: Design, *, attempts: int, fastest: bool, pool: Pool) -> Design:
    """The design, perhaps with a deeper pipeline, with its figures and its board's files."""
    hardware = design._hardware
    hardware.check_tools()
    board = hardware.target.board
    check_fit(design)
    if not isinstance(board, Board):
        used = synthesise(hardware.verilog, hardware.top, hardware.target)
        check_fit(design, used)
        return design._built({"synthesised": asdict(used)}, {})

    wanted = board.clock(hardware.clock_mhz)
    ceiling = math.inf if fastest else float(wanted.mhz)
    first = hardware.figures.get("seed", 1)  # the one that won before
    tried = _search(design, wanted, range(first, first + attempts), fastest, pool)
    # A deeper pipeline may take more clocks for a step, so speed decides and not the clock.
    best = max(tried, key=lambda x: min(x.routed.fmax_mhz, ceiling) / x.cycles)
    sound = list(filter(_passes, tried))
    try:
        sound.insert(0, _reclocked(best, ceiling, pool))
    except BuildError as error:
        if not sound:
            raise
        warn(f"A faster clock is left out. {error}")
    best = max(sound, key=lambda x: x.clock.mhz / x.cycles)
    clock = best.clock
    assert _passes(best)
    best.design._check_clock(float(clock.mhz))
    if best.design is not design:
        warn(
            "To meet timing the pipeline is now deeper, so the Verilog is new. It gives the same "
            "bits, which `dfc cosim` checks."
        )
    if clock.mhz < wanted.mhz:
        warn(
            f"The design does not close timing at {float(wanted.mhz):g} MHz. Its bitstream runs at "
            f"{float(clock.mhz):.4g} MHz, which passes."
        )
    fmax = math.floor(best.routed.fmax_mhz * 1000) / 1000
    placed = {"clock_mhz": math.floor(clock.mhz * 1000) / 1000, "fmax_mhz": fmax}
    figures = {
        "synthesised": asdict(best.synthesised),
        "placed": asdict(best.routed.used) | placed,
        "seed": best.seed,
        "critical_path": list(best.routed.critical_path),
    }
    files = {name: text.encode() for name, text in board_files(best.design, clock).items()}
    return best.design._built(figures, {BITSTREAM: pack(best.routed.layout, board.family), **files})


def _search(
    design: Design, clock: Clock, seeds: range, fastest: bool, pool: Pool
) -> list[_Attempt]:
    """Routes seeds side by side but judges them in order, so the pool never changes the outcome."""
    tried: list[_Attempt] = []
    while seeds:
        # Most designs pass at once, so the first seed goes alone.
        with closing(
            _attempts(design, clock, seeds if tried or fastest else seeds[:1], pool)
        ) as made:
            for attempt in made:
                seeds = seeds[1:]
                if isinstance(attempt, Failure):
                    if not tried and not (fastest and seeds):
                        raise BuildError(attempt.message)
                    warn(f"One seed is left out. {attempt.message}")
                    continue
                tried.append(attempt)
                if not seeds or (_passes(attempt) and not fastest):
                    return tried
                if (design := _next_design(attempt)) is not attempt.design:
                    break
    return tried


def _passes(attempt: _Attempt) -> bool:
    return attempt.clock.mhz <= attempt.routed.fmax_mhz


def _reclocked(attempt: _Attempt, ceiling: float, pool: Pool) -> _Attempt:
    """The attempt at the fastest clock that it passes, routed again where the family needs that."""
    board = attempt.design._hardware.board
    while (clock := board.clock(min(ceiling, attempt.routed.fmax_mhz))) != attempt.clock:
        if layout := board.family.retuned(attempt.routed.layout, clock):
            return replace(attempt, clock=clock, routed=replace(attempt.routed, layout=layout))
        [attempt] = _search(
            attempt.design, clock, range(attempt.seed, attempt.seed + 1), False, pool
        )
        ceiling = float(clock.mhz)
    return attempt


def _next_design(latest: _Attempt) -> Design:
    """A deeper pipeline if the miss was wide, and one fits and gives the same bits."""
    miss = float(latest.clock.mhz) / latest.routed.fmax_mhz
    with warnings.catch_warnings(action="ignore", category=DfcWarning):  # of a clock not asked for
        deeper = latest.design._deepened(max(miss, DEEPER)) if miss > 1 + SEED_SPREAD else None
    if deeper is None or shortage(deeper):
        return latest.design
    verilog, top, target, _ = _sources(deeper, latest.clock)
    used = synthesise_netlist(verilog, top, target).used
    return latest.design if shortage(deeper, used) else deeper


def _attempts(
    design: Design, clock: Clock, seeds: range, pool: Pool
) -> Generator[_Attempt | Failure, None, None]:
    verilog, top, target, constraints = _sources(design, clock)
    netlist = synthesise_netlist(verilog, top, target)
    check_fit(design, netlist.used)
    work = partial(_routed, verilog, top, target, constraints)
    pool = replace(pool, workers=min(pool.workers, len(seeds)))
    with (
        progress("Placing and routing", len(seeds)) as advance,
        closing(pool.in_order(work, seeds)) as outcomes,
    ):
        for index, routed in outcomes:
            advance(1)
            failed = isinstance(routed, Failure)
            yield routed if failed else _Attempt(design, clock, netlist.used, routed, seeds[index])


def _sources(design: Design, clock: Clock) -> tuple[str, str, Target, str]:
    """The whole board's Verilog, its top module, the target and the constraints."""
    link, top, constraints = board_files(design, clock).values()
    verilog = "\n".join([design._hardware.verilog, link, top])
    return verilog, _board_name(design), design._hardware.target, constraints


def _routed(verilog: str, top: str, target: Target, constraints: str, seed: int) -> Routed:
    """The netlist is in the cache, unless this is a worker on another machine."""
    return route(synthesise_netlist(verilog, top, target), constraints, target.board, seed)


def _board_name(design: Design) -> str:
    return f"{design._hardware.top}__board"


def board_files(design: Design, clock: Clock) -> dict[str, str]:
    hardware, plan = design._hardware, design._plan()
    board: Board = hardware.target.board
    pins, wrapper = plan.pins if plan else [], wrapper_name(hardware.top)
    return {
        "board/link.v": wrapper_verilog(hardware.top, hardware.ports, board.timed_link, plan),
        "board/top.v": board.top_verilog(_board_name(design), wrapper, clock, pins),
        f"board/pins.{board.family.constraints_option}": board.constraints(pins),
    }
