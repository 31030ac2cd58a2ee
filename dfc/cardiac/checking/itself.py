"""A design's run that lies outside what was validated checks itself, on a small copy."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.bench.bench import on_step
from dfc.cardiac.checking.copies import small_copy
from dfc.cardiac.checking.precision import Comparison, of_the_model, precision_findings
from dfc.cardiac.checking.remedies import calibration_run, how_to_compile
from dfc.cardiac.checking.report import missed
from dfc.cardiac.sim.derived import own_pacing
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.timing import times
from dfc.cardiac.tuning.coverage import Options, is_fast
from dfc.cardiac.tuning.protocols import ONSET
from dfc.cardiac.tuning.states import CLOCKS
from dfc.util.checks import round_down
from dfc.util.errors import DfcError, DfcWarning

# The copy is followed for so many operations, or for that share of the run's if this is more.
LEAST_WORK, SHARE = 3e9, 0.05
MOST_PARTS = 64  # of a long run, that are looked at for fast pacing


def miss(comparison: Comparison, given: Options, options: Options) -> str:
    """What the copy misses by, and the remedy; or nothing. `options` are the `given`, filled in."""
    whole, options = comparison.setup, of_the_model(options)
    setup, run = small_copy(whole, options)
    least = LEAST_WORK * whole.dt / len(comparison.steps.whole.nodes)
    affordable = max(least, SHARE * whole.grid.cells * run["duration"])  # in cells times ms
    longest = max(affordable / setup.grid.cells, 2 * comparison.physiology.apd)
    try:
        with warnings.catch_warnings(action="ignore", category=DfcWarning):  # the run gave them
            run, part = _telling_part(comparison, setup, run, longest)
            judge = comparison.judge(setup, run, comparison.tolerance, strict=False)
            errors = comparison.errors(setup, judge)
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


def _telling_part(
    comparison: Comparison, setup: Setup, run: dict[str, Any], longest: float
) -> tuple[dict[str, Any], str]:
    """As much of the run as is affordable, and its name. A later part has the run's first state."""
    if run["duration"] <= longest:
        return run, ""
    duration = on_step(round_down(longest), setup.dt)

    def inputs(skipped: int, steps: int) -> dict[str, Any]:
        given = (run.get("inputs") or {}).items()
        return {name: x[skipped:][: steps + 1] if np.ndim(x) else x for name, x in given}

    steps = round(duration / setup.dt)
    first = {**run, "duration": duration, "inputs": inputs(0, steps)}
    if not setup.initial.keys().isdisjoint(
        CLOCKS
    ):  # its equations would not be at the time of the stimuli
        return first, f"its first {duration:g} ms"
    start = comparison.start(setup, {**run, "inputs": inputs(0, 0)})
    held, last = start.snapshot, round(run["duration"] / setup.dt) - steps

    def later(skipped: int) -> dict[str, Any]:
        time = float(times(round(held.time / setup.dt) + skipped, setup.dt))
        resume = replace(start, snapshot=replace(held, time=time))
        return of_the_model({**first, "inputs": inputs(skipped, steps), "resume": resume})

    # Where pacing first gets fast or, if it never does, where the last stimulus sets in.
    half, cell = steps // 2, comparison.physiology
    every = range(0, last + steps - half, max(half, last // MOST_PARTS))
    fast = (x for x in every if is_fast(setup, later(x) | {"duration": duration / 2}, cell))
    given = run.get("stimuli")
    stimuli = own_pacing(setup, run.get("parameters")) if given is None else given
    onsets = (round((x.start[0] - held.time - ONSET) / setup.dt) for x in stimuli)
    skipped = min(next(fast, max([0, *(x for x in onsets if half < x < last + steps)])), last)
    if not skipped:
        return first, f"its first {duration:g} ms"
    part = later(skipped)
    return part, f"the {duration:g} ms from {part['resume'].snapshot.time:g} ms"
