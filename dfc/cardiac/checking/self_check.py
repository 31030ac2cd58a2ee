"""A design's run that lies outside what was validated checks its precision on a reduced copy."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.bench.constants import FIRST_PULSE_MS
from dfc.cardiac.bench.runner import TIME_STATES, RunOptions, on_step, stimuli_of
from dfc.cardiac.checking.precision_error import Comparison, precision_findings, with_model_states
from dfc.cardiac.checking.reduced_run import reduced_run
from dfc.cardiac.checking.remedies import calibration_run, how_to_compile
from dfc.cardiac.checking.report import missed
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import times
from dfc.cardiac.tuning.accuracy.coverage import is_fast
from dfc.util.checks import round_down
from dfc.util.errors import DfcError, DfcWarning

LEAST_WORK = 3e9  # the copy is followed for this many operations
WORK_SHARE = 0.05  # or for this share of the run's own work, if that is more
MOST_PARTS = 64  # how many parts of a long run are looked at for fast pacing


def self_check_warning(comparison: Comparison, given: RunOptions, options: RunOptions) -> str:
    """A warning with the errors and the remedy if the copy misses its bounds, or else "".

    `options` are those that the user has `given`, with what the run takes over from one it resumes.
    """
    whole, options = comparison.setup, with_model_states(options)
    setup, run = reduced_run(whole, options)
    least = LEAST_WORK * whole.dt / len(comparison.steps.whole.nodes)
    affordable = max(least, WORK_SHARE * whole.grid.cells * run["duration"])  # in cells times ms
    longest = max(affordable / setup.grid.cells, 2 * comparison.physiology.apd)
    try:
        with warnings.catch_warnings(action="ignore", category=DfcWarning):  # the run gave them
            run, part = _hardest_part(comparison, setup, run, longest)
            scorer = comparison.scorer(setup, run, comparison.tolerance, strict=False)
            errors = comparison.errors(setup, scorer)
    except DfcError:  # the run itself went well, so this is the copy's trouble
        return ""
    if errors.overflows or not (figures := missed(precision_findings(errors))):
        return ""
    copy = "" if setup is whole else f"a copy of {setup.grid.cells} cells"
    where = f" in {' on '.join(filter(None, [part, copy]))}" if part or copy else ""
    return (
        f"This run lies outside what the design {whole.name} was validated for, and misses float64"
        f"{where}: {figures}. {how_to_compile(calibration_run(whole, given, options), tuned=True)} "
        "dfc.check gives every error of the whole run."
    )


def _hardest_part(
    comparison: Comparison, setup: Setup, run: dict[str, Any], longest: float
) -> tuple[dict[str, Any], str]:
    """The hardest part of the run that is affordable, and its name. It has the first state."""
    if run["duration"] <= longest:
        return run, ""
    duration = on_step(round_down(longest), setup.dt)

    def inputs(skipped: int, steps: int) -> dict[str, Any]:
        given = (run.get("inputs") or {}).items()
        return {name: x[skipped:][: steps + 1] if np.ndim(x) else x for name, x in given}

    steps = round(duration / setup.dt)
    first = {**run, "duration": duration, "inputs": inputs(0, steps)}
    # Equations that read the time would not be at the time of a later part's stimuli.
    if not setup.initial.keys().isdisjoint(TIME_STATES):
        return first, f"its first {duration:g} ms"
    start = comparison.start(setup, {**run, "inputs": inputs(0, 0)})
    held, last = start.snapshot, round(run["duration"] / setup.dt) - steps

    def later(skipped: int) -> dict[str, Any]:
        time = float(times(round(held.time / setup.dt) + skipped, setup.dt))
        resume = replace(start, snapshot=replace(held, time=time))
        return with_model_states({**first, "inputs": inputs(skipped, steps), "resume": resume})

    # Where pacing first gets fast or, if it never does, where the last stimulus sets in.
    half, cell = steps // 2, comparison.physiology
    every = range(0, last + steps - half, max(half, last // MOST_PARTS))
    fast = (x for x in every if is_fast(setup, later(x) | {"duration": duration / 2}, cell))
    stimuli = stimuli_of(setup, run)
    onsets = (round((x.start[0] - held.time - FIRST_PULSE_MS) / setup.dt) for x in stimuli)
    skipped = min(next(fast, max([0, *(x for x in onsets if half < x < last + steps)])), last)
    if not skipped:
        return first, f"its first {duration:g} ms"
    part = later(skipped)
    return part, f"the {duration:g} ms from {part['resume'].snapshot.time:g} ms"
