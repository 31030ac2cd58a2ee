"""The error of a run's step, by Richardson extrapolation from the same run at half the step."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dfc.cardiac.bench.constants import SAMPLE_MS
from dfc.cardiac.bench.runner import RunOptions, first_inputs, on_step, scaled_state
from dfc.cardiac.bench.traces import action_potentials, is_in_millivolts
from dfc.cardiac.checking.report import Finding, findings
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.timestep.constants import TIMING_BOUND, TIMING_BOUND_MS, VELOCITY_BOUND
from dfc.cardiac.timestep.convergence import (
    APD,
    BEATS,
    CONDUCTION,
    UPSTROKE,
    Difference,
    differences,
    order_of,
    predictable,
)
from dfc.cardiac.tuning.accuracy.measures import LOST

Runner = Callable[..., Result]  # takes a run's options

PERTURBATION = 1e-6  # a relative change of the initial state that only a chaotic run shows
SHORTEST_TRANSIT_MS = 1.0  # cells that fire closer together than this show no wave


def step_findings(
    whole: Runner, half: Runner, options: RunOptions, dt: float
) -> tuple[dict[str, Finding], list[str]]:
    """The step's errors by measure at the probes in `options`, and notes on what was not judged."""
    sample = options.get("sample")
    finest = SAMPLE_MS if isinstance(sample, str | None) else min(sample, SAMPLE_MS)
    options = {**options, "sample": on_step(finest, dt), "on_overflow": "raise"}
    result = whole(**options)
    options["inputs"] = _twice_as_often(options, dt)
    reference = half(**options)
    # Half the step still has its own share of the error.
    seen = 1 - 2.0 ** -order_of(result.method)
    found, notes = _differences(result, reference), []
    if any(x.share > seen for x in found):
        perturbed = half(**{**options, "initial": _perturbed_start(half, options)})
        kept = predictable(found, _differences(perturbed, reference))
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
    if difference.measure == BEATS:
        return Finding(float(difference.error), 0.0, "beats")
    error = difference.error / seen if math.isfinite(difference.share) else LOST
    unit = difference.unit
    if unit == "voltage":
        unit = "mV" if is_in_millivolts(run.voltage) else "units"
    return Finding(float(error), float(difference.bound), unit)


def _differences(result: Result, reference: Result) -> list[Difference]:
    """The differences between two runs, with the velocity and its allowances in coupled tissue."""
    found = differences(result, reference)
    if not (reference.grid and reference.grid.weights and reference.voltage_name):
        return found
    # A wave may be as late as its velocity allows, and so may also miss the end of the run.
    start, end = reference.t[[0, -1]]
    closing = end - VELOCITY_BOUND * (end - start) - TIMING_BOUND_MS
    kept = [*_of_the_first_wave(result, reference)]
    for x in found:
        if x.measure == UPSTROKE:
            later = (VELOCITY_BOUND - TIMING_BOUND) * (x.time - start)
            kept.append(Difference(x.measure, x.error, x.bound + later, x.time, x.unit, x.cell))
        elif x.measure != BEATS or x.time < closing or not x.error:
            kept.append(x)
    return kept


def _of_the_first_wave(result: Result, reference: Result) -> Iterator[Difference]:
    """The first wave's velocity, from the second probe that it reaches: the first may be paced."""
    ours, theirs = (_arrivals(run) for run in (result, reference))
    reached = np.flatnonzero(np.isfinite(ours + theirs))
    order = reached[np.argsort(theirs[reached])]
    if len(order) > 1:
        near, far = order[int(len(order) > 2)], order[-1]
        transit, right = ours[far] - ours[near], theirs[far] - theirs[near]
        if min(transit, right) > SHORTEST_TRANSIT_MS:
            error = abs(right / transit - 1)
            yield Difference(CONDUCTION, error, VELOCITY_BOUND, float(theirs[far]), cell=int(far))


def _arrivals(run: Result) -> np.ndarray:
    """The time of the first beat at each probe, or NaN."""
    found = (action_potentials(run.t, trace) for trace in run.voltage.reshape(len(run.t), -1).T)
    return np.array([beats[0].activation if beats else math.nan for beats in found])


def _twice_as_often(options: RunOptions, dt: float) -> dict[str, Any]:
    """The inputs, with each value of a series held for two steps."""
    steps = 2 * round(options["duration"] / dt)
    inputs = (options.get("inputs") or {}).items()
    return {name: np.repeat(x, 2)[: steps + 1] if np.ndim(x) else x for name, x in inputs}


def _perturbed_start(runner: Runner, options: RunOptions) -> dict[str, Any]:
    start = runner(**{**options, "duration": 0, "sample": None, "inputs": first_inputs(options)})
    return scaled_state(start.final, 1 - PERTURBATION)
