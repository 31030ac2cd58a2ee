"""The error of a run's step, from the same run at half the step."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dfc.cardiac.analysis.beats import beats
from dfc.cardiac.bench.bench import on_step
from dfc.cardiac.bench.trial_cells import SAMPLE
from dfc.cardiac.checking.report import Finding, findings
from dfc.cardiac.sim.result import Result
from dfc.cardiac.timestep.convergence import (
    TIMING,
    TIMING_MS,
    VELOCITY,
    Difference,
    differences,
    height,
    least_height,
    order_of,
    predictable,
)
from dfc.cardiac.tuning.coverage import Options
from dfc.cardiac.tuning.states import CLOCKS
from dfc.cardiac.tuning.tolerance import APD
from dfc.cardiac.tuning.tolerance import VELOCITY as CONDUCTION
from dfc.cardiac.tuning.watches import LOST

Runner = Callable[..., Result]  # takes a run's options

DISTURBANCE = 1e-6  # of each initial state: it matters only to a run that is chaotic
SHORTEST_TRANSIT = 1.0  # ms; cells that fire closer together than this show no wave


def step_findings(
    whole: Runner, half: Runner, options: Options, dt: float
) -> tuple[dict[str, Finding], list[str]]:
    """By measure, and notes on what could not be judged. `options` has the probes."""
    sample = options.get("sample")
    finest = SAMPLE if isinstance(sample, str | None) else min(sample, SAMPLE)
    options = {**options, "sample": on_step(finest, dt), "on_overflow": "raise"}
    result = whole(**options)
    options["inputs"] = _twice_as_often(options, dt)
    reference = half(**options)
    # Half the step still has its own share of the error.
    seen = 1 - 2.0 ** -order_of(result.method)
    found, notes = _differences(result, reference), []
    if any(x.share > seen for x in found):
        disturbed = half(**{**options, "initial": _disturbed(half, options)})
        kept = predictable(found, _differences(disturbed, reference))
        if lost := {*found} - {*kept}:
            notes.append(
                f"From {min(x.time for x in lost):.4g} ms on, the slightest change alters this "
                "run, so no step would follow it. The step is judged up to there."
            )
        found = kept
    elif reference.voltage_name and all(x.measure != APD for x in found):
        notes.append("No cell that was judged has a whole beat in this run.")
    return findings((x.measure, _finding(x, seen, reference)) for x in found), notes


def _finding(difference: Difference, seen: float, run: Result) -> Finding:
    if difference.measure == "beats":
        return Finding(float(difference.error), 0.0, "beats")
    error = difference.error / seen if math.isfinite(difference.share) else LOST
    unit = difference.unit
    if unit == "voltage":
        unit = "mV" if np.abs(run.voltage).max() > 10 else "units"
    return Finding(float(error), float(difference.bound), unit)


def _differences(result: Result, reference: Result) -> list[Difference]:
    found = differences(result, reference)
    if not (reference.grid and reference.grid.weights and reference.voltage_name):
        return found
    # A wave may be as late as its velocity allows, and so may also miss the end of the run.
    start, end = reference.t[[0, -1]]
    closing = end - VELOCITY * (end - start) - TIMING_MS
    kept = [*_of_the_first_wave(result, reference)]
    for x in found:
        if x.measure == "upstroke time":
            later = (VELOCITY - TIMING) * (x.time - start)
            kept.append(Difference(x.measure, x.error, x.bound + later, x.time, x.unit, x.cell))
        elif x.measure != "beats" or x.time < closing or not x.error:
            kept.append(x)
    return kept


def _of_the_first_wave(result: Result, reference: Result) -> Iterator[Difference]:
    """From the second probe that it reaches, since the first may be stimulated, to the last."""
    ours, theirs = (_arrivals(run) for run in (result, reference))
    reached = np.flatnonzero(np.isfinite(ours + theirs))
    order = reached[np.argsort(theirs[reached])]
    if len(order) > 1:
        near, far = order[int(len(order) > 2)], order[-1]
        transit, right = ours[far] - ours[near], theirs[far] - theirs[near]
        if min(transit, right) > SHORTEST_TRANSIT:
            error = abs(right / transit - 1)
            yield Difference(CONDUCTION, error, VELOCITY, float(theirs[far]), cell=int(far))


def _arrivals(run: Result) -> np.ndarray:
    times = []
    for voltage in run.voltage.reshape(len(run.t), -1).T:
        fires = np.ptp(voltage) > least_height(voltage)
        found = beats(run.t, np.sign(height(voltage)) * voltage) if fires else []
        times.append(found[0].activation if found else math.nan)
    return np.array(times)


def _twice_as_often(options: Options, dt: float) -> dict[str, Any]:
    """The inputs, with each value of a series held for two steps."""
    steps = 2 * round(options["duration"] / dt)
    inputs = (options.get("inputs") or {}).items()
    return {name: np.repeat(x, 2)[: steps + 1] if np.ndim(x) else x for name, x in inputs}


def _disturbed(runner: Runner, options: Options) -> dict[str, Any]:
    inputs = {name: np.ravel(values)[0] for name, values in options["inputs"].items()}
    start = runner(**{**options, "duration": 0, "sample": None, "inputs": inputs})
    return {x: y if x in CLOCKS else y * (1 - DISTURBANCE) for x, y in start.final.items()}
