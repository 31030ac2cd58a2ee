"""Shortens the step of each method until its trials agree with those at shorter steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.bench.trial_cells import STEPS, Trial
from dfc.cardiac.bench.trial_runs import Bench, Stepping, bench_of
from dfc.cardiac.model.caching import remembered
from dfc.cardiac.model.integrators.integrate import make_step
from dfc.cardiac.model.integrators.system import Ranges
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.step import STATE
from dfc.cardiac.timestep.judging import Couplings, Judge
from dfc.sim.jit.reals import cost
from dfc.util.errors import DfcError, DivergenceError
from dfc.util.progress import progress

FIRST_ORDER, SECOND_ORDER = "rush-larsen", "rush-larsen-2"
STATE_WORK = 10  # operations that are worth as much as keeping a state
PHASE_EFFORT = 10  # how many times shorter a step may get for the phase of many cycles alone
GROWTH, GROWTH_SAMPLES = 1e6, 10  # a solution that grows so much, and lasts so long, is unbounded

Ladders = tuple[tuple[str, tuple[float, ...]], ...]  # methods, each with the steps it may take


class _Unconverged(DfcError):
    """No step is accurate, though some are stable."""


@remembered
def cheapest(
    model: Model,
    ranges: Ranges,
    trials: tuple[Trial, ...],
    couplings: Couplings,
    rounds: tuple[Ladders, ...],
    earlier: Stepping | None,
    trusted: float,
) -> Stepping:
    """From the first of `rounds` that has an accurate stepping. `earlier` is kept if it is one.

    No step longer than `trusted` serves to judge another.
    """
    bench, failures = bench_of(model, ranges), []
    with progress(f"Choosing dt for {model.name}") as advance:
        for ladders in rounds:
            search = _Search(bench, couplings, dict(ladders), earlier, trusted, advance)
            try:
                return search.over(trials)
            except (DivergenceError, _Unconverged) as error:
                failures.append(error)
    if unconverged := [x for x in failures if isinstance(x, _Unconverged)]:
        raise DfcError(str(unconverged[0]))
    methods = dict.fromkeys(method for ladders in rounds for method, _ in ladders)
    raise DivergenceError(
        f"No dt down to {STEPS[-2]:g} ms is stable for {model.name} with "
        f"{' or '.join(methods)}. Check its equations, or give dt and method. {failures[0]}"
    )


@dataclass(frozen=True)
class _Search:
    bench: Bench
    couplings: Couplings
    ladders: Mapping[str, Sequence[float]]
    earlier: Stepping | None
    trusted: float
    advance: Callable[[float], None]

    def over(self, trials: Sequence[Trial]) -> Stepping:
        try:
            return self._whole(trials)
        except DivergenceError as error:
            shorter = [_before(error, trial) for trial in trials]
            if shorter == list(trials):
                raise
            return self._whole(shorter)

    def _whole(self, trials: Sequence[Trial]) -> Stepping:
        judge = Judge(self.bench, trials, self.couplings)
        found = self._cheapest(judge, math.inf)
        return self._cheapest(judge, found.dt) if judge.add_later_pieces(found) else found

    def _cheapest(self, judge: Judge, longest: float) -> Stepping:
        ladders = {x: [dt for dt in steps if dt <= longest] for x, steps in self.ladders.items()}
        # The first-order method is judged by the second-order one, whose trials converge sooner.
        rivals = ladders.pop(FIRST_ORDER, []) if len(ladders.get(SECOND_ORDER, ())) > 1 else []
        found, coarse, fine = self._longest(judge, ladders)
        best = found
        for rival in (Stepping(dt, FIRST_ORDER) for dt in sorted(rivals) if dt >= found.dt / 2):
            dearer = self._cost(rival, found.dt) > self._cost(best, found.dt)
            if best == self.earlier or (dearer and rival != self.earlier):
                continue
            self.advance(1)
            miss = judge.miss(rival, coarse, fine)
            shorter = [dt for dt in ladders[found.method] if dt < fine.dt]
            if miss and miss.share < 1 and shorter:  # only the doubt about `fine` is against it
                coarse, fine = fine, Stepping(shorter[0], fine.method)
                miss = judge.miss(rival, coarse, fine)
            if miss:
                break
            best = rival
        return best

    def _longest(
        self, judge: Judge, ladders: Mapping[str, Sequence[float]]
    ) -> tuple[Stepping, Stepping, Stepping]:
        """The longest accurate step, and the two steps by which it was judged."""
        stable: dict[str, list[Stepping]] = {method: [] for method in ladders}
        failure, miss = None, None
        phase_until = 0.0  # the step at which the pursuit of the phase ends
        for fine in (Stepping(dt, x) for dt in STEPS for x in ladders if dt in ladders[x]):
            self.advance(1)
            before = stable[fine.method]
            try:
                judge.try_out(fine)
            except DivergenceError as error:
                failure = error
                before.clear()
                continue
            # Those that had no trusted step to be judged by get their turn late.
            first = 0 if before[1:] and before[-2].dt > self.trusted else -2
            candidates = before[first:] if fine.dt <= self.trusted else []
            # Two steps can agree on an afterdepolarisation by chance. Three hardly do.
            for tried in candidates[:-1] if candidates and judge.is_sensitive(fine) else candidates:
                phase = tried.dt > phase_until and fine.dt > STEPS[-1]
                if not (miss := judge.miss(tried, before[-1], fine, phase=phase)):
                    return tried, before[-1], fine
                if not phase_until and not judge.miss(tried, before[-1], fine, phase=False):
                    phase_until = tried.dt / PHASE_EFFORT
            before.append(fine)
        if miss is None:
            raise failure or _Unconverged("The times of this run leave no dt to try. Give dt.")
        raise _Unconverged(
            f"No dt down to {STEPS[-2]:g} ms is accurate for {self.bench.model.name}: the "
            f"{miss.measure} still changes as dt shrinks. Check that its equations are in ms, or "
            "give a dt, and see its error with dfc.check."
        )

    def _cost(self, stepping: Stepping, dt: float) -> float:
        """Work for each ms, from the step at `dt`. Operators and states make up hardware too."""
        model, ranges = self.bench.model, dict(self.bench.ranges)
        graph = make_step(model, dt=dt, method=stepping.method, runtime=ranges).graph
        states = len(graph.labelled("arg", STATE))
        if self.couplings and stepping.method == SECOND_ORDER:
            states += 2  # the history of diffusion
        return (cost(graph) + STATE_WORK * states) / stepping.dt


def _before(failure: DivergenceError, trial: Trial) -> Trial:
    """As much of a trial as precedes a divergence that no step mends, if the run needs no more.

    A solution may also grow past every bound, as eᵗ does. An unstable method blows up within a few
    steps, and a stimulus or a NaN comes without warning.
    """
    result = failure.result
    if result is None or len(result.t) < GROWTH_SAMPLES:
        return trial
    t = result.t - trial.start
    sizes = np.max([np.abs(x).max(axis=1) for x in result.traces.values()], axis=0)
    grown = np.flatnonzero(sizes > GROWTH * max(sizes[0], 1))
    if grown.size > 1:
        duration = min(trial.duration, math.floor(0.9 * t[-1]))
        return replace(trial, horizon=round(float(t[max(grown[0], 2)]), 6), duration=duration)
    return replace(trial, horizon=0) if 0 < trial.duration < t[-1] else trial
