"""Which runs of a tuned design lie within what its trials validated.

The options of a run here include those that it takes over from a run that it resumes.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dfc.cardiac.bench.constants import CLEARANCE_MS, LONGEST_PULSE_MS
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import RunOptions, Trial, idle_inputs, stimuli_of
from dfc.cardiac.model.step import TIMERS
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim.encoding import from_engine
from dfc.cardiac.sim.provenance import as_text, plain
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.cell_trials import pulse_onsets
from dfc.util.hashing import sha256
from dfc.util.names import by_full_name


def judged_runs(setup: Setup, trials: Iterable[Trial]) -> dict[str, float]:
    """For how long each `calibrate=` run and the tissue's plain run were scored, by their keys."""
    plain_run = _key(setup, {"inputs": idle_inputs(setup)})
    judged: dict[str, float] = {}
    for trial in (trial for trial in trials if trial.kind == "own"):
        key = _key(setup, trial.options) if trial.from_calibrate else plain_run
        judged[key] = max(float(trial.options["duration"]), judged.get(key, 0))
    return judged


def was_judged(setup: Setup, run: RunOptions, judged: Mapping[str, float]) -> bool:
    """Whether tuning held this very run to the full tolerance."""
    return bool(run["duration"] <= judged.get(_key(setup, run), -1))


def is_like_the_trials(setup: Setup, run: RunOptions, cell: Physiology) -> bool:
    """Whether a run is a few slow beats from the model's own start, at any parameter values."""
    given = by_full_name(run.get("inputs"), setup.inputs, "input", "inputs")
    idle = idle_inputs(setup)
    if run.get("initial") or run.get("resume") or run["duration"] > cell.horizon:
        return False
    if any(np.any(np.not_equal(values, idle[name])) for name, values in given.items()):
        return False
    usual = {(pulse.amplitude, pulse.duration) for pulse in setup.stimuli}

    def is_usual(pulse: Stimulus) -> bool:
        if cell.kind != "paced" or cell.pulse is None or pulse.duration > LONGEST_PULSE_MS:
            return False
        strength = pulse.amplitude * pulse.duration / (cell.pulse.amplitude * cell.pulse.duration)
        tried = constants.WEAK_GAIN <= strength <= constants.STRONGEST_GAIN
        return tried or (pulse.amplitude, pulse.duration) in usual

    return all(map(is_usual, stimuli_of(setup, run))) and not is_fast(setup, run, cell)


def is_fast(setup: Setup, run: RunOptions, cell: Physiology) -> bool:
    """Whether a pulse follows another so soon that its beat comes close to block."""
    start = run["resume"].snapshot.time if run.get("resume") else 0.0
    onsets: list[float] = []
    for pulse in (x for x in stimuli_of(setup, run) if x.duration <= LONGEST_PULSE_MS):
        after = start - (pulse.period or pulse.duration)  # the pulse before the run counts too
        onsets += pulse_onsets(pulse, after, start + run["duration"], constants.MOST_PULSES)
    limit = cell.apd
    if cell.kind == "paced":
        limit = cell.refractory + constants.COVERED_CLEARANCES * CLEARANCE_MS
    gaps = np.diff(np.unique(onsets))
    return bool(((gaps > constants.SAME_BEAT_PULSE_APDS * cell.apd) & (gaps < limit)).any())


def _key(setup: Setup, run: RunOptions) -> str:
    """A digest of a run that ignores its duration and what it records."""
    known = {"initial": [*setup.initial, *TIMERS], "parameters": setup.parameters}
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
    return sha256(as_text(plain(parts)))
