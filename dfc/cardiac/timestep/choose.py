"""Chooses `dt` and `method` where the user left them out: the cheapest that meet the bounds."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dfc.cardiac.bench.runner import RunOptions
from dfc.cardiac.bidomain.stand_ins import shocks_of, with_stand_ins, without_shocks
from dfc.cardiac.model.integrators.methods import has_gates, known_method
from dfc.cardiac.model.integrators.time_scales import time_scales
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.step import DIFFUSION
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import in_steps
from dfc.cardiac.timestep import constants
from dfc.cardiac.timestep.error_estimate import Couplings
from dfc.cardiac.timestep.newton_check import require_settled
from dfc.cardiac.timestep.refinement import FIRST_ORDER, SECOND_ORDER, Candidates, cheapest_stepping
from dfc.cardiac.timestep.representative_cells import (
    CellGroup,
    InputSeries,
    cell_groups,
    runs_at_range_ends,
)
from dfc.cardiac.timestep.trial_runs import GroupRunner, Stepping, group_runner
from dfc.cardiac.tissue.settable_diffusion import with_settable_diffusion
from dfc.cardiac.tissue.tissue import Tissue
from dfc.util.checks import round_down
from dfc.util.errors import DfcError, DivergenceError
from dfc.util.names import by_full_name

IMPLICIT = "backward-euler"


def choose_stepping(
    tissue: Tissue,
    dt: float | None,
    method: str | None,
    *,
    runs: Iterable[RunOptions] = (),
    runtime: Any = None,
    earlier: Stepping | None = None,
) -> Stepping:
    """Checks the dt and the method that the user gave, and chooses any that is None.

    They suit the options of each of `runs`, and the ends of a design's `runtime` ranges. After an
    `earlier` stepping, dt is no longer than that, and its method is kept if dt is.
    """
    method = None if method is None else known_method(method)
    runs = list(runs) or [{}]
    settings = runs[0].get("parameters") if runtime is None else runtime
    tissue, most_diffusive = with_settable_diffusion(tissue, settings)
    model = tissue.model
    if dt is not None:
        dt = most_diffusive.check_dt(dt)
        if method == SECOND_ORDER:
            _check_second_order(most_diffusive, dt)
        if method not in (None, IMPLICIT) or (method is None and model.voltage is not None):
            return Stepping(dt, method or FIRST_ORDER)

    if tissue.extracellular:  # the trials are monodomain, but the limit of stability is its own
        if dt is None and any(shocks_of(tissue, run) for run in runs):
            # A shock would be taken for the height of a wave, so it may only shorten the step.
            calm = [without_shocks(tissue, run) for run in runs]
            earlier = choose_stepping(tissue, None, method, runs=calm, earlier=earlier)
            method = earlier.method
        runs = [with_stand_ins(tissue, run) for run in runs]
        tissue = tissue.monodomain().with_settable(settings)
    named = by_full_name(
        settings or None,
        model.parameters,
        "parameter",
        "parameters" if runtime is None else "runtime",
    )
    short = min(constants.STEPS[0], tissue.stable_dt / 2)
    setup = Setup.of(tissue, short, IMPLICIT, dict.fromkeys(named) if runtime is None else runtime)
    ranges = parameter_ranges(setup, (run.get("parameters") for run in runs))
    if runtime is not None:
        runs = [*runs, *runs_at_range_ends(setup, named)]
    groups = cell_groups(setup, [{**run, "dt": dt} for run in runs])
    diffusions = ranges.pop(DIFFUSION, None)
    own = tuple(ranges.items())
    if dt is not None:
        return Stepping(dt, _method_at(group_runner(model, own), groups, dt, method))

    scales = time_scales(model, tuple(cell.parameters for x in groups for cell in x.cells))
    longest = min(earlier.dt if earlier else math.inf, scales.shortest / constants.STEPS_IN_A_PULSE)
    steps = _dividing_steps(groups, runs, longest)
    trusted = max([constants.STEPS[-2], *filter(scales.are_resolved_by, steps)])
    if model.voltage is None:  # no beat would show the error of a brief stretch in a long trial
        steps = [dt for dt in steps if dt <= trusted]

    def candidates(methods: Sequence[str]) -> Candidates:
        limits = {x: constants.DIFFUSION_MARGIN * _stable_dt(most_diffusive, x) for x in methods}
        return tuple((x, tuple(step for step in steps if step <= limits[x])) for x in methods)

    rounds = [(method,)] if method else _rounds(model)
    if all(len(dts) < 2 for _, dts in candidates(rounds[0])):
        method = method or (FIRST_ORDER if model.voltage else rounds[0][0])
        longest = min(longest, constants.DIFFUSION_MARGIN * _stable_dt(most_diffusive, method))
        return Stepping(constants.STEPS[0] / math.ceil(constants.STEPS[0] / longest), method)
    couplings = _couplings(tissue, most_diffusive, diffusions)
    try:
        return cheapest_stepping(
            model, own, groups, couplings, tuple(map(candidates, rounds)), earlier, trusted
        )
    except KeyboardInterrupt:
        raise KeyboardInterrupt from None  # the result that it carries is a trial's


def parameter_ranges(setup: Setup, given: Iterable[Any]) -> dict[str, tuple[float, float] | None]:
    """The ends of each run-time parameter: those declared, or else of the values that runs give."""
    known, ranges = [*setup.parameters, *setup.constants], dict(setup.ranges)
    runs = [by_full_name(each, known, "parameter", "parameters") for each in given]
    for name in (name for name, ends in setup.ranges.items() if ends is None):
        values = [np.asarray(run.get(name, setup.parameters[name])) for run in runs]
        # The run itself refuses what is no number.
        if all(x.size and x.dtype.kind in "biuf" and np.isfinite(x).all() for x in values):
            ranges[name] = float(min(map(np.min, values))), float(max(map(np.max, values)))
    return ranges


def _rounds(model: Model) -> list[tuple[str, ...]]:
    """The methods to try, in rounds. A later round is tried only if the earlier ones fail."""
    if model.voltage is None and not has_gates(model):
        return [("rk4", IMPLICIT), (SECOND_ORDER,)]
    return [(SECOND_ORDER, FIRST_ORDER), (IMPLICIT,)]  # the last takes several times the area


def _stable_dt(tissue: Tissue, method: str) -> float:
    """The longest stable dt for diffusion. Extrapolating it to second order halves that."""
    return tissue.stable_dt / (2 if method == SECOND_ORDER else 1)


def _check_second_order(tissue: Tissue, dt: float) -> None:
    try:
        tissue.check_dt(2 * dt)
    except DfcError:
        raise DfcError(
            f"With {SECOND_ORDER}, dt = {dt:g} ms is unstable for diffusion "
            f"{tissue.most_diffusion:g} at dx = {tissue.dx:g}. Use dt = "
            f'{round_down(_stable_dt(tissue, SECOND_ORDER)):g} or less, or method="{FIRST_ORDER}".'
        ) from None


def _dividing_steps(
    groups: Sequence[CellGroup], runs: Sequence[RunOptions], longest: float
) -> list[float]:
    """The steps that divide all the times of the runs."""
    times = [x for group in groups for x in (group.duration, group.sample)]
    times += [x.interval for group in groups for _, x in group.inputs if isinstance(x, InputSeries)]
    samples = (run.get("sample") for run in runs)
    times += [x for x in samples if not isinstance(x, str | None)]
    periods = (x.period for group in groups for cell in group.cells for x in cell.stimuli)
    longest = min([longest, *filter(None, periods)])
    times = [x for x in times if in_steps(x, constants.FINEST_TIME_MS).denominator == 1]
    times += [group.start for group in groups]
    fitting = (dt for dt in constants.STEPS if all(in_steps(x, dt).denominator == 1 for x in times))
    return [dt for dt in fitting if dt <= longest]


def _couplings(
    tissue: Tissue, most_diffusive: Tissue, diffusions: tuple[float, float] | None
) -> Couplings:
    """The greatest D / dx² that a wave meets, and the least if that is far from it."""
    grid = tissue.grid
    if not grid.weights:
        return ()
    low, high = (x / tissue.most_diffusion for x in diffusions) if diffusions else (1, 1)
    strongest = (high or 1) * grid.strongest
    weakest = low * (grid.medium.weakest if grid.medium else min(dict(grid.weights).values()))
    found = [(strongest, constants.VELOCITY_BOUND)]
    if 0 < weakest < constants.WEAK_COUPLING * strongest:
        found.append((weakest, constants.VELOCITY_BOUND))
    # This cable is as near to being unstable as a sheet or a slab is.
    if (total := 1 / (2 * most_diffusive.stable_dt)) > constants.TOTAL_COUPLING * strongest:
        found.append((total, constants.STABILITY_VELOCITY_BOUND))
    return tuple(found)


def _method_at(
    runner: GroupRunner, groups: Sequence[CellGroup], dt: float, method: str | None
) -> str:
    """The first of the usual methods that is stable at a dt of the user's."""

    def is_stable(method: str) -> bool:
        try:
            for group in groups:
                steps = min(math.ceil(group.length / dt), constants.MOST_STABILITY_STEPS)
                runner.run(group, Stepping(dt, method), duration=dt * steps, sample=None)
        except DivergenceError:
            return False
        return True

    if method is None:
        usual = (SECOND_ORDER if has_gates(runner.model) else "rk4", IMPLICIT)
        method = next(filter(is_stable, usual), usual[0])
    if method == IMPLICIT:
        for group in groups:
            require_settled(runner, group, dt)
    return method
