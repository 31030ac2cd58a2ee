"""Which runs of a tuned design lie within what its trials validated."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dfc.cardiac.bench.bench import Trial
from dfc.cardiac.bench.physiology import CLEARANCE, Physiology, idle_inputs
from dfc.cardiac.model.step import TIMER
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim.coding import from_engine
from dfc.cardiac.sim.derived import own_pacing
from dfc.cardiac.sim.provenance import as_text, digest, plain
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.protocols import STRONGEST
from dfc.util.names import by_full_name

Options = Mapping[str, Any]  # of a run, filled in from any that it resumes
Judged = Mapping[str, float]  # for how long each run was judged, by its key

CLOSE_TO_BLOCK = 2.5 * CLEARANCE  # ms past the refractory period: the fastest standard pacing
WEAKEST = 0.7  # of the trials' planned pulse
LONGEST_PULSE = 5.0  # ms; a longer stimulus is a holding current
MOST_PULSES = 1000  # of a train, that are looked at


def judged_runs(setup: Setup, trials: Iterable[Trial]) -> dict[str, float]:
    """Of the trials, the user's own: each `calibrate=` run, and the tissue's plain run."""
    plain_run = _key(setup, {"inputs": idle_inputs(setup)})
    judged: dict[str, float] = {}
    for trial in (trial for trial in trials if trial.kind == "own"):
        key = _key(setup, trial.options) if trial.name.startswith("calibrate") else plain_run
        judged[key] = max(float(trial.options["duration"]), judged.get(key, 0))
    return judged


def was_judged(setup: Setup, run: Options, judged: Judged) -> bool:
    """Whether tuning held this very run to the full tolerance."""
    return bool(run["duration"] <= judged.get(_key(setup, run), -1))


def is_like_the_trials(setup: Setup, run: Options, cell: Physiology) -> bool:
    """A few unhurried beats from the model's own start, at any values of the parameters."""
    given, idle = (
        by_full_name(run.get("inputs"), setup.inputs, "input", "inputs"),
        idle_inputs(setup),
    )
    if run.get("initial") or run.get("resume") or run["duration"] > cell.horizon:
        return False
    if any(np.any(np.not_equal(values, idle[name])) for name, values in given.items()):
        return False
    usual = {(pulse.amplitude, pulse.duration) for pulse in setup.stimuli}

    def is_usual(pulse: Stimulus) -> bool:
        if cell.kind != "paced" or cell.pulse is None or pulse.duration > LONGEST_PULSE:
            return False
        strength = pulse.amplitude * pulse.duration / (cell.pulse.amplitude * cell.pulse.duration)
        return WEAKEST <= strength <= STRONGEST or (pulse.amplitude, pulse.duration) in usual

    return all(map(is_usual, _stimuli(setup, run))) and not is_fast(setup, run, cell)


def is_fast(setup: Setup, run: Options, cell: Physiology) -> bool:
    """Whether a pulse follows another so soon that its beat comes close to block."""
    start = run["resume"].snapshot.time if run.get("resume") else 0.0
    pulses = (x for x in _stimuli(setup, run) if x.duration <= LONGEST_PULSE)
    onsets = np.unique(
        [time for x in pulses for time in _onsets(x, start, start + run["duration"])]
    )
    limit = cell.refractory + CLOSE_TO_BLOCK if cell.kind == "paced" else cell.apd
    gaps = np.diff(onsets)
    return bool(((gaps > cell.apd / 4) & (gaps < limit)).any())  # closer ones start the same beat


def _stimuli(setup: Setup, run: Options) -> Sequence[Stimulus]:
    given = run.get("stimuli")
    return own_pacing(setup, run.get("parameters")) if given is None else as_stimuli(given)


def _onsets(pulse: Stimulus, start: float, end: float) -> list[float]:
    if pulse.period is None:
        return [time for time in pulse.start if start <= time < end]
    onsets = []
    for first in pulse.start:
        over = max(math.floor((start - first) / pulse.period), 0)
        numbers = range(over, min(over + MOST_PULSES, pulse.count or over + MOST_PULSES))
        onsets += [first + number * pulse.period for number in numbers]
    return [time for time in onsets if time < end]


def _key(setup: Setup, run: Options) -> str:
    """The same for runs that differ only in their duration, or in what they record."""
    known = {"initial": [*setup.initial, TIMER], "parameters": setup.parameters}
    parts: dict[str, Any] = {}
    for option, names in (known | {"inputs": setup.inputs}).items():
        given = by_full_name(run.get(option), names, "name", option).items()
        parts[option] = {name: np.asarray(values, np.float64) for name, values in given}
    stimuli = setup.stimuli if run.get("stimuli") is None else as_stimuli(run["stimuli"])
    parts["stimuli"] = None if stimuli == setup.stimuli else stimuli
    if earlier := run.get("resume"):
        held = earlier.snapshot
        state = {name: from_engine(x, held.formats[name]) for name, x in held.values.items()}
        parts["resume"] = [held.time, state]
    return digest(as_text(plain(parts)))
