"""Measures a finished cell block, to give the evidence in its report."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.constants import FIRST_PULSE_MS, LAST_BEAT_APDS
from dfc.cardiac.bench.physiology import Physiology, unexamined
from dfc.cardiac.bench.runner import LANES, Lane, Trial, idle_inputs, isolated_cells, on_step
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.argument_samples import Visited, survey
from dfc.cardiac.tuning.accuracy.cell_trials import brought_forward, moving_inputs
from dfc.cardiac.tuning.accuracy.coverage import judged_runs
from dfc.cardiac.tuning.accuracy.scoring import TrialScorer
from dfc.cardiac.tuning.accuracy.tolerance import VELOCITY
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.evidence import Evidence, Example, ValueFormat
from dfc.ir import BOOL, REAL, VOID, Format, Graph
from dfc.ir.reals.evaluate import evaluate
from dfc.util.errors import DivergenceError, FormatError
from dfc.util.progress import progress


def tuned_evidence(trials: Trials, cell: Graph, precision: str) -> Evidence:
    """The evidence for a cell block that was tuned on these trials."""
    errors = trials.validate(cell)
    values = _value_formats(cell, trials.step.graph, trials.visited)
    example = _example(trials, cell, one_beat(trials, trials.physiology, LANES))
    evidence = Evidence(
        precision,
        True,
        values,
        errors.condensed,
        errors.overflows,
        example,
        own_errors=trials.on_own_runs(cell).condensed,
        tolerance=trials.tolerance,
        physiology=trials.physiology,
        judged=judged_runs(trials.setup, trials.calibration),
    )
    conducts = any(cable.refractory for cable in trials.cables)
    if conducts and all(row.measure != VELOCITY for row in errors.rows):
        note = (
            f"The tolerance does not bound the conduction velocity of {trials.setup.name}: even in "
            "float64, the slightest change moves it by about as much. A smaller dt steadies it."
        )
        return replace(evidence, note=note)
    return evidence


def untuned_evidence(trials: Trials, cell: Graph, precision: str) -> Evidence:
    """The evidence for a format that the user chose: one beat of one cell, with no bounds."""
    step, dt = trials.step.graph, trials.step.dt
    evidence = Evidence(precision, False, _value_formats(cell, step, None))
    affordable = dt * constants.UNTUNED_WORK / len(step.nodes)
    physiology = unexamined(trials.setup)
    try:
        with progress(f"Trying {precision}"):
            if affordable >= constants.UNTUNED_HORIZONS * physiology.horizon:
                physiology = trials.physiology
            else:
                physiology = replace(physiology, horizon=affordable)
                evidence = replace(evidence, note=f"Only {affordable:.3g} ms were compared.")
            trial = one_beat(trials, physiology, 1)
            rows = constants.UNTUNED_ROWS
            visited = survey(trials.reference, step, physiology, trial, rows, strict=True)
            evidence = replace(evidence, values=_value_formats(cell, step, visited))
            scorer = TrialScorer(trials.reference, trial, physiology, trials.tolerance)
            errors = scorer.errors(trials.bench(cell))
            example = _example(trials, cell, trial)
    except DivergenceError as error:
        return replace(evidence, note=f"There is no float64 run to compare with. {error}")
    except FormatError as error:
        return replace(evidence, note=str(error))
    return replace(evidence, errors=errors.condensed, overflows=errors.overflows, example=example)


def one_beat(trials: Trials, cell: Physiology, width: int) -> Trial:
    """A trial of one beat. A `width` of 1 is quickest, unless the code for `LANES` is compiled."""
    setup = trials.setup
    inputs = idle_inputs(setup)
    if cell.kind == "paced":
        lane = Lane("one beat", (cell.pulses(FIRST_PULSE_MS),), cell.rest)
        duration = LAST_BEAT_APDS * cell.apd + FIRST_PULSE_MS
    elif cell.kind == "spontaneous":
        lane, duration = Lane("two beats", (), cell.rest), 2 * cell.refractory
    else:
        own = trials.own[0] if trials.own else setup.stimuli[:1]
        lane, duration = Lane("from the initial state", brought_forward(own)), cell.horizon
        inputs = moving_inputs(setup, duration, seed=1)
    return isolated_cells(setup, [lane], duration, inputs, width=width)


def _example(trials: Trials, cell: Graph, trial: Trial) -> Example:
    setup = trials.setup
    name = setup.voltage or next(iter(setup.initial))
    samples = constants.EXAMPLE_OVERSAMPLING * constants.EXAMPLE_POINTS
    sample = on_step(trial.options["duration"] / samples, setup.dt)
    expected, actual = (
        bench.run(trial, sample=sample, probes=[0], record=[name])
        for bench in (trials.reference, trials.bench(cell))
    )
    kept = _by_arc_length(expected[name][:, 0])
    series = (
        tuple(x if math.isfinite(x) else None for x in result[name][kept, 0].tolist())
        for result in (expected, actual)
    )
    return Example(name, tuple(expected.t[kept].tolist()), *series)


def _by_arc_length(trace: NDArray[np.float64]) -> NDArray[np.intp]:
    """Samples evenly spaced along the curve as it is drawn, so that an upstroke keeps its shape."""
    moves = np.abs(np.diff(np.nan_to_num(trace, posinf=0, neginf=0), prepend=trace[0]))
    length = np.cumsum(1 + moves / (moves.mean() or 1))
    marks = np.searchsorted(length, np.linspace(length[0], length[-1], constants.EXAMPLE_POINTS))
    return np.union1d(marks, trace.argmax())


def _value_formats(cell: Graph, step: Graph, visited: Visited | None) -> tuple[ValueFormat, ...]:
    """The format of each named value of a cell block, with its range at the visited points."""
    formats: dict[str, Format] = {}
    for node in cell.nodes:
        name = node.name or (node["label"] if node.op == "arg" else "")
        if name and node.op not in ("const", "ret") and node.format not in (BOOL, VOID):
            formats.setdefault(name, node.format)
    sources = {
        node.name or node.attrs.get("label"): index
        for index, node in reversed(list(enumerate(step.nodes)))
        if node.format == REAL
    }
    names = [name for name in formats if name in sources]
    ranges = {}
    if visited is not None:
        found = evaluate(step, visited.points, [sources[name] for name in names])
        for name, values in zip(names, found, strict=True):
            if (finite := values[np.isfinite(values)]).size:
                ranges[name] = float(finite.min()), float(finite.max())
    return tuple(
        ValueFormat(name, repr(format), format.width, *ranges.get(name, (None, None)))
        for name, format in formats.items()
    )
