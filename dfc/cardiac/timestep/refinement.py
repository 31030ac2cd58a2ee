"""Step refinement: shortens the dt of each method until its estimated error is within bounds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.integrators.ode_system import Ranges
from dfc.cardiac.model.model import Model
from dfc.cardiac.timestep import constants
from dfc.cardiac.timestep.error_estimate import Couplings, ErrorEstimator
from dfc.cardiac.timestep.representative_cells import CellGroup
from dfc.cardiac.timestep.trial_runs import GroupRunner, Stepping, group_runner
from dfc.sim.jit.reals import cost
from dfc.util.errors import DfcError, DivergenceError
from dfc.util.progress import progress

FIRST_ORDER, SECOND_ORDER = "rush-larsen", "rush-larsen-2"

Candidates = tuple[tuple[str, tuple[float, ...]], ...]  # methods, each with the steps it may take


class _Unconverged(DfcError):
    """No step is accurate, though some are stable."""


@cached_per_model
def cheapest_stepping(
    model: Model,
    ranges: Ranges,
    groups: tuple[CellGroup, ...],
    couplings: Couplings,
    rounds: tuple[Candidates, ...],
    earlier: Stepping | None,
    trusted: float,
) -> Stepping:
    """The accurate stepping that takes the least work, from the first of `rounds` that has one.

    `earlier` is kept if it is accurate. No step longer than `trusted` serves to judge another.
    """
    runner, failures = group_runner(model, ranges), []
    with progress(f"Choosing dt for {model.name}") as advance:
        for candidates in rounds:
            search = _StepSearch(runner, couplings, dict(candidates), earlier, trusted, advance)
            try:
                return search.over(groups)
            except (DivergenceError, _Unconverged) as error:
                failures.append(error)
    if unconverged := [x for x in failures if isinstance(x, _Unconverged)]:
        raise DfcError(str(unconverged[0]))
    methods = dict.fromkeys(method for candidates in rounds for method, _ in candidates)
    raise DivergenceError(
        f"No dt down to {constants.STEPS[-2]:g} ms is stable for {model.name} with "
        f"{' or '.join(methods)}. Check its equations, or give dt and method. {failures[0]}"
    )


@dataclass(frozen=True)
class _StepSearch:
    """The search over one round of methods."""

    runner: GroupRunner
    couplings: Couplings
    candidates: Mapping[str, Sequence[float]]
    earlier: Stepping | None
    trusted: float
    advance: Callable[[float], None]

    def over(self, groups: Sequence[CellGroup]) -> Stepping:
        """The cheapest accurate stepping, on shorter trials if no step gets to their end."""
        try:
            return self._whole(groups)
        except DivergenceError as error:
            shorter = [_before_divergence(error, group) for group in groups]
            if shorter == list(groups):
                raise
            return self._whole(shorter)

    def _whole(self, groups: Sequence[CellGroup]) -> Stepping:
        """Searches on the first piece of each run, and then again with later pieces if any."""
        estimator = ErrorEstimator(self.runner, groups, self.couplings)
        found = self._cheapest(estimator, math.inf)
        return self._cheapest(estimator, found.dt) if estimator.add_later_pieces(found) else found

    def _cheapest(self, estimator: ErrorEstimator, longest: float) -> Stepping:
        """The longest accurate step, or a first-order one that is accurate and takes less work."""
        candidates = {
            x: [dt for dt in steps if dt <= longest] for x, steps in self.candidates.items()
        }
        # The first-order method is judged by the second-order one, whose trials converge sooner.
        has_judge = len(candidates.get(SECOND_ORDER, ())) > 1
        rivals = candidates.pop(FIRST_ORDER, []) if has_judge else []
        found, coarse, fine = self._longest(estimator, candidates)
        best = found
        shortest = constants.RIVAL_STEP * found.dt
        for rival in (Stepping(dt, FIRST_ORDER) for dt in sorted(rivals) if dt >= shortest):
            dearer = self._cost(rival, found.dt) > self._cost(best, found.dt)
            if best == self.earlier or (dearer and rival != self.earlier):
                continue
            self.advance(1)
            excess = estimator.excess(rival, coarse, fine)
            shorter = [dt for dt in candidates[found.method] if dt < fine.dt]
            if excess and excess.share < 1 and shorter:  # only the doubt about `fine` is against it
                coarse, fine = fine, Stepping(shorter[0], fine.method)
                excess = estimator.excess(rival, coarse, fine)
            if excess:
                break
            best = rival
        return best

    def _longest(
        self, estimator: ErrorEstimator, candidates: Mapping[str, Sequence[float]]
    ) -> tuple[Stepping, Stepping, Stepping]:
        """The longest accurate step, and the two steps by which it was judged."""
        stable: dict[str, list[Stepping]] = {method: [] for method in candidates}
        failure, excess = None, None
        phase_until = 0.0  # the step at which the pursuit of the phase ends
        every = (
            Stepping(dt, x) for dt in constants.STEPS for x in candidates if dt in candidates[x]
        )
        for fine in every:
            self.advance(1)
            before = stable[fine.method]
            try:
                estimator.check_stable(fine)
            except DivergenceError as error:
                failure = error
                before.clear()
                continue
            # Those that had no trusted step to be judged by get their turn late.
            first = 0 if before[1:] and before[-2].dt > self.trusted else -2
            pending = before[first:] if fine.dt <= self.trusted else []
            # Two steps can agree on an afterdepolarisation by chance. Three hardly do.
            if pending and estimator.has_afterdepolarisation(fine):
                pending = pending[:-1]
            for tried in pending:
                phase = tried.dt > phase_until and fine.dt > constants.STEPS[-1]
                if not (excess := estimator.excess(tried, before[-1], fine, phase=phase)):
                    return tried, before[-1], fine
                if not phase_until and not estimator.excess(tried, before[-1], fine, phase=False):
                    phase_until = tried.dt / constants.PHASE_EFFORT
            before.append(fine)
        if excess is None:
            raise failure or _Unconverged("The times of this run leave no dt to try. Give dt.")
        raise _Unconverged(
            f"No dt down to {constants.STEPS[-2]:g} ms is accurate for {self.runner.model.name}: "
            f"the {excess.measure} still changes as dt shrinks. Check that its equations are in "
            "ms, or give a dt, and see its error with dfc.check."
        )

    def _cost(self, stepping: Stepping, dt: float) -> float:
        """The operations for each ms, counted in the step at `dt`. It stands for area as well."""
        model, ranges = self.runner.model, dict(self.runner.ranges)
        step = make_step(model, dt=dt, method=stepping.method, runtime=ranges)
        states = len(step.signature.states)
        if self.couplings and stepping.method == SECOND_ORDER:
            states += 2  # the history of diffusion
        return (cost(step.graph) + constants.STATE_WORK * states) / stepping.dt


def _before_divergence(failure: DivergenceError, group: CellGroup) -> CellGroup:
    """The part of a group's run before a divergence that no step mends, if that is enough.

    A solution may also grow past every bound, as eᵗ does. An unstable method blows up within a few
    steps, and a stimulus or a NaN comes without warning.
    """
    result = failure.result
    if result is None or len(result.t) < constants.UNBOUNDED_SAMPLES:
        return group
    t = result.t - group.start
    sizes = np.max([np.abs(x).max(axis=1) for x in result.traces.values()], axis=0)
    grown = np.flatnonzero(sizes > constants.UNBOUNDED_GROWTH * max(sizes[0], 1))
    if grown.size > 1:
        duration = min(group.duration, math.floor(constants.BEFORE_OVERFLOW * t[-1]))
        return replace(group, horizon=round(float(t[max(grown[0], 2)]), 6), duration=duration)
    return replace(group, horizon=0) if 0 < group.duration < t[-1] else group
