"""Timing closure: tries placer seeds, deeper pipelines and slower clocks until timing is met."""

import math
import warnings
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

from dfc.fpga.board.board import Board, board_top_name
from dfc.fpga.board.family import PllSetting
from dfc.fpga.flow.base import B, Buildable, BuildOptions, Built
from dfc.fpga.flow.nextpnr import Nextpnr, Routed
from dfc.fpga.flow.yosys import Synthesis
from dfc.ir.resources import Resources
from dfc.util.errors import BuildError, DfcWarning, warn
from dfc.util.pool import FailedItem, Pool
from dfc.util.progress import progress

SEED_SPREAD = 0.06  # a miss larger than this is more than another seed is likely to win back
DEEPER = 1.1  # the least by which a second pipeline aims above the first


@dataclass(frozen=True)
class RoutingAttempt(Generic[B]):
    """One design, placed and routed for one clock with one seed."""

    design: B
    clock: PllSetting
    synthesised: Resources
    routed: Routed
    seed: int

    @property
    def passes(self) -> bool:
        return self.clock.mhz <= self.routed.fmax_mhz

    @property
    def cycles(self) -> int:
        return int(self.design.cycles_per_step)


@dataclass(frozen=True)
class TimingClosure:
    """The search for a bitstream that meets timing on a board."""

    synthesis: Synthesis
    nextpnr: Nextpnr
    board: Board
    pool: Pool

    def run(self, design: B, options: BuildOptions) -> Built[B]:
        """Builds the design, or a deeper one, at the fastest clock up to its own that passes."""
        wanted = self.board.clock(design.hardware.clock_mhz)
        self.nextpnr.part(self.board)  # a wrong board is refused before hours are spent
        ceiling = math.inf if options.fastest else float(wanted.mhz)
        likely = self._likely_to_pass(design, wanted, options.seeds[0])
        tried = self.search(likely, wanted, options.seeds, options.fastest)
        # A deeper pipeline may take more clocks for a step, so speed decides and not the clock.
        best = max(tried, key=lambda x: min(x.routed.fmax_mhz, ceiling) / x.cycles)
        passing = [attempt for attempt in tried if attempt.passes]
        try:
            passing.insert(0, self._reclocked(best, ceiling))
        except BuildError as error:
            if not passing:
                raise
            warn(f"A faster clock is left out. {error}")
        best = max(passing, key=lambda x: x.clock.mhz / x.cycles)
        assert best.passes
        best.design.check_clock(float(best.clock.mhz))
        if best.design is not design:
            warn(
                "To meet timing the pipeline is now deeper, so the Verilog is new. It gives the "
                "same bits, which `dfc cosim` checks."
            )
        if best.clock.mhz < wanted.mhz:
            warn(
                f"The design does not close timing at {float(wanted.mhz):g} MHz. Its bitstream "
                f"runs at {float(best.clock.mhz):.4g} MHz, which passes."
            )
        return self._packed(best)

    def _likely_to_pass(self, design: B, clock: PllSetting, seed: int) -> B:
        """The design, or a deeper one if placement alone predicts a miss and a gain from that.

        Placement takes a small part of routing's time, and the first attempt then reuses it.
        """
        predicted = self._predicted_mhz(design, clock, seed)
        if predicted is None or predicted >= clock.mhz:
            return design
        deeper = self._deepened(design, clock, float(clock.mhz) / predicted)
        if deeper is design:
            return design
        try:
            reached = min(self._predicted_mhz(deeper, clock, seed) or 0, clock.mhz)
        except BuildError:  # it is too full to place, and the design that was asked for is not
            return design
        gains = reached / deeper.cycles_per_step > predicted / design.cycles_per_step
        return deeper if gains else design

    def _predicted_mhz(self, design: B, clock: PllSetting, seed: int) -> float | None:
        verilog, top, constraints = self._sources(design, clock)
        netlist = self.synthesis.netlist(verilog, top)
        design.check_fit(netlist.used)
        return self.nextpnr.predicted_mhz(netlist, constraints, self.board, seed)

    def search(
        self, design: B, clock: PllSetting, seeds: range, use_all: bool
    ) -> list[RoutingAttempt[B]]:
        """Tries seeds until one passes, or all of them, and deepens the design after a wide miss.

        Seeds are routed side by side but judged in order, so the pool never changes the outcome.
        """
        tried: list[RoutingAttempt[B]] = []
        while seeds:
            # Most designs pass at once, so the first seed goes alone.
            batch = seeds if tried or use_all else seeds[:1]
            with closing(self._attempts(design, clock, batch)) as made:
                for attempt in made:
                    seeds = seeds[1:]
                    if isinstance(attempt, FailedItem):
                        if not tried and not (use_all and seeds):
                            raise BuildError(attempt.message)
                        warn(f"One seed is left out. {attempt.message}")
                        continue
                    tried.append(attempt)
                    if not seeds or (attempt.passes and not use_all):
                        return tried
                    if (design := self._next_design(attempt)) is not attempt.design:
                        break
        return tried

    def _attempts(
        self, design: B, clock: PllSetting, seeds: range
    ) -> Generator[RoutingAttempt[B] | FailedItem, None, None]:
        verilog, top, constraints = self._sources(design, clock)
        used = self.synthesis.netlist(verilog, top).used
        design.check_fit(used)
        work = partial(self._route, verilog, top, constraints)
        pool = replace(self.pool, workers=min(self.pool.workers, len(seeds)))
        with (
            progress("Placing and routing", len(seeds)) as advance,
            closing(pool.in_order(work, seeds)) as outcomes,
        ):
            for index, routed in outcomes:
                advance(1)
                failed = isinstance(routed, FailedItem)
                yield (
                    routed if failed else RoutingAttempt(design, clock, used, routed, seeds[index])
                )

    def _route(self, verilog: str, top: str, constraints: str, seed: int) -> Routed:
        # The netlist is in the cache, unless this is a worker on another machine.
        netlist = self.synthesis.netlist(verilog, top)
        return self.nextpnr.route(netlist, constraints, self.board, seed)

    def _next_design(self, latest: RoutingAttempt[B]) -> B:
        """A deeper design if the miss was wide and such a design fits, or else the same one."""
        miss = float(latest.clock.mhz) / latest.routed.fmax_mhz
        if miss <= 1 + SEED_SPREAD:
            return latest.design
        return self._deepened(latest.design, latest.clock, miss)

    def _deepened(self, design: B, clock: PllSetting, miss: float) -> B:
        """The design pipelined to make up a miss by that factor, or itself if that does not fit."""
        # Its warnings would be of a clock that the user did not ask for.
        with warnings.catch_warnings(action="ignore", category=DfcWarning):
            deeper = design.deepened(max(miss, DEEPER))
        if deeper is None or not deeper.fits():
            return design
        verilog, top, _ = self._sources(deeper, clock)
        return deeper if deeper.fits(self.synthesis.netlist(verilog, top).used) else design

    def _reclocked(self, attempt: RoutingAttempt[B], ceiling: float) -> RoutingAttempt[B]:
        """The attempt at the fastest clock that it passes, routed again if the family needs it."""
        while (clock := self.board.clock(min(ceiling, attempt.routed.fmax_mhz))) != attempt.clock:
            if layout := self.nextpnr.retuned(attempt.routed.layout, clock):
                return replace(attempt, clock=clock, routed=replace(attempt.routed, layout=layout))
            same_seed = range(attempt.seed, attempt.seed + 1)
            [attempt] = self.search(attempt.design, clock, same_seed, use_all=False)
            ceiling = float(clock.mhz)
        return attempt

    def _sources(self, design: Buildable, clock: PllSetting) -> tuple[str, str, str]:
        """The whole board's Verilog, the name of its top module, and its constraints."""
        core = design.hardware
        wrapper, top, constraints = self.board.files(core, clock).values()
        return "\n".join([core.verilog, wrapper, top]), board_top_name(core), constraints

    def _packed(self, attempt: RoutingAttempt[B]) -> Built[B]:
        routed = attempt.routed
        clocks = {
            "clock_mhz": math.floor(attempt.clock.mhz * 1000) / 1000,
            "fmax_mhz": math.floor(routed.fmax_mhz * 1000) / 1000,
        }
        figures: dict[str, object] = {
            "synthesised": attempt.synthesised.counts(),
            "placed": routed.used.counts() | clocks,
            "seed": attempt.seed,
            "critical_path": list(routed.critical_path),
        }
        if routed.predicted_mhz:
            figures["predicted_mhz"] = round(routed.predicted_mhz, 1)
        files = self.board.files(attempt.design.hardware, attempt.clock)
        return Built(attempt.design, figures, files, self.nextpnr.pack(routed.layout))
