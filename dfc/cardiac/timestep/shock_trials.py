"""Shortens a chosen dt until the cells at a shock's electrodes reach the right peak.

No isolated cell shows how far a shock drives them, since their neighbours drain them. So the tissue
itself is run, from rest, for little more than the shock.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.constants import MILLIVOLT_HEIGHT, SAMPLE_MS, SCALED_HEIGHT
from dfc.cardiac.bench.runner import Probe, RunOptions, first_inputs, probes_at
from dfc.cardiac.bench.traces import is_in_millivolts
from dfc.cardiac.bidomain.potential import Potential
from dfc.cardiac.bidomain.stand_ins import shocks_of
from dfc.cardiac.model.stimulus import Shock
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.timestep import constants
from dfc.cardiac.timestep.convergence import order_of
from dfc.cardiac.timestep.trial_runs import Stepping
from dfc.cardiac.tissue.tissue import Tissue
from dfc.util.errors import DfcError, DfcWarning, DivergenceError
from dfc.util.progress import progress

Runner = Callable[[Stepping], Callable[..., Result]]  # gives a function that runs the tissue


def under_shocks(
    tissue: Tissue, runs: Iterable[RunOptions], stepping: Stepping, runner: Runner
) -> Stepping:
    """The stepping, with its dt halved as often as the shocks of the runs need."""
    if not tissue.extracellular:
        return stepping
    runner = cache(runner)
    for run in runs:
        own = {"inputs": first_inputs(run)}
        own |= {"parameters": run["parameters"]} if run.get("parameters") else {}
        for shocks in dict.fromkeys(_episodes(tissue, run)):
            end = max(shock.start[0] + shock.duration for shock in shocks)
            trial = {"stimuli": shocks, "duration": math.ceil(end) + constants.AFTER_A_SHOCK_MS}
            trial |= {"probes": _driven_cells(tissue, shocks), "sample": SAMPLE_MS}
            with progress("Choosing dt for a shock") as advance:
                stepping = _accurate(stepping, runner, own | trial, advance)
    return stepping


def _episodes(tissue: Tissue, run: RunOptions) -> Iterator[tuple[Shock, ...]]:
    """Each shock that falls in the run, moved to time 0, with those that begin while it lasts."""
    resume = run.get("resume")
    begin = resume.snapshot.time if isinstance(resume, Result) else 0
    end, longest = begin + run.get("duration", math.inf), constants.LONGEST_SHOCK_MS
    shocks = [
        replace(x, start=x.start[0], duration=min(x.duration, longest), period=None, count=None)
        for x in shocks_of(tissue, run)
        if x.start[0] < end and (x.period or x.start[-1] + x.duration > begin)
    ]
    for first in shocks:
        delays = ((round(x.start[0] - first.start[0], 9), x) for x in shocks)
        yield tuple(replace(x, start=delay) for delay, x in delays if 0 <= delay <= first.duration)


def _driven_cells(tissue: Tissue, shocks: Iterable[Shock]) -> list[Probe]:
    """The cells round those that each shock drives hardest, upwards and downwards."""
    assert tissue.extracellular
    potential, places = Potential(tissue.extracellular), np.indices(tissue.shape, sparse=True)
    near = np.zeros(tissue.shape, bool)
    for shock in shocks:
        rates = potential.diffusion(potential.of_shock(shock.unit))
        for cell in probes_at((int(rates.argmax()), int(rates.argmin())), tissue.grid):
            steps = sum(np.abs(axis - at) for axis, at in zip(places, cell, strict=True))
            near |= steps <= constants.SHOCK_REACH
    return probes_at(np.flatnonzero(near & tissue.grid.inside).tolist(), tissue.grid)


def _accurate(
    stepping: Stepping, runner: Runner, trial: RunOptions, advance: Callable[[float], None]
) -> Stepping:
    """The first stepping, by halving, whose error in the trial is within the bound on a peak."""

    @cache
    def voltage(tried: Stepping) -> NDArray[np.float64]:
        advance(1)
        with warnings.catch_warnings(action="ignore", category=DfcWarning):  # the real run warns
            return runner(tried)(**trial).voltage

    while True:
        fine, fault = stepping._replace(dt=stepping.dt / 2), "its peak still changes as dt shrinks"
        try:
            share = _share_of_bound(voltage(stepping), voltage(fine))
            if share <= 1 - 0.5 ** order_of(stepping.method):  # the rest is the error of `fine`
                return stepping
        except DivergenceError:
            fault = "the cells diverge"
        if fine.dt < constants.STEPS[-2]:
            raise DfcError(
                f"No dt down to {stepping.dt:g} ms is accurate at the electrodes of a shock of "
                f"{trial['stimuli'][0].amplitude:g}: {fault}. Use a weaker shock, or give a dt, "
                "and see its error with dfc.check."
            )
        stepping = fine


def _share_of_bound(coarse: NDArray[np.float64], fine: NDArray[np.float64]) -> float:
    """The greatest difference in a cell's highest or lowest voltage, over the bound on a peak."""
    least = MILLIVOLT_HEIGHT if is_in_millivolts(fine[0]) else SCALED_HEIGHT
    bound = min(constants.PEAK_BOUND * max(float(np.ptp(fine)), least), constants.PEAK_BOUND_MV)
    errors = []
    for one, other in ((coarse, fine), (-coarse, -fine)):
        peaked = np.maximum(one.argmax(axis=0), other.argmax(axis=0)) < len(fine) - 1
        errors.append(np.abs(one.max(axis=0) - other.max(axis=0))[peaked].max(initial=0))
    return float(max(errors)) / bound
