"""Float64 runs of the calibration's cells, thinned to where something happens."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.bench.bench import Trial, on_step
from dfc.cardiac.model.step import COUPLING, STATE
from dfc.cardiac.sim.result import Result
from dfc.cardiac.tuning.scoring import Judge
from dfc.cardiac.tuning.trials import Trials
from dfc.cardiac.tuning.visits import echo
from dfc.wordlength.curves import Array
from dfc.wordlength.increments import Points

ROWS = 1200
MOST_LANES, LANES_OF_LARGE, LARGE = 8, 4, 600  # a step with more nodes is followed on fewer lanes
MOST_BEATS = 4
OWN_CELLS, FAST_CELLS, HELD_CELLS = 2, 1, 2  # followed in a trial: the most sensitive ones
MOST_GAIN = 4
_RECORDED_VALUES = 1 << 25
_TIME_SHARE = 0.4  # of the rows are spread evenly in time, and the rest by how fast the states move
_MOST_SWINGS = 24  # a path with no beats ends once its states have crossed their ranges so often


@dataclass(frozen=True)
class Path:
    """One cell's run as `ROWS` stretches of time. Spare ones at the end have no length."""

    edges: Array  # the times at which they begin and end
    points: Points  # the step's arguments in the middle of each
    beats: list[Beat]  # those that are judged
    # For each beat of a cell in a cable: the wave's velocity squared over the diffusion, in 1/ms.
    paces: tuple[float, ...] = ()
    # In a stress trial, only the last beat is a goal. Other periods than those tried may be more
    # sensitive, so it counts this many times: as much as the most sensitive that would be judged.
    stress: float = 0.0

    @property
    def lengths(self) -> Array:
        return np.diff(self.edges)

    @property
    def middles(self) -> Array:
        return self.edges[:-1] + self.lengths / 2

    def row(self, time: float) -> int:
        return int(np.searchsorted(self.edges, min(time, self.edges[-1])).clip(1)) - 1


def record_paths(trials: Trials) -> list[Path]:
    """A spread of the standard trials' cells, and the most sensitive cells of the others."""
    judges = [judge for judge in trials.calibrators if judge.watches]
    standard = [judge for judge in judges if judge.trial.kind == "standard" and judge.trial.lanes]
    most = LANES_OF_LARGE if len(trials.step.graph.nodes) > LARGE else MOST_LANES
    most += min(2 * len(trials.setup.ranges), MOST_LANES)
    every = -(-sum(len(judge.watches) for judge in standard) // most) or 1
    paths: list[Path] = []
    for judge in (judge for judge in judges if not judge.trial.grid.weights):
        numbers = list(range(len(judge.watches)))
        chosen = numbers[::-every] if judge in standard else _most_sensitive(judge)
        paths += _isolated(trials, judge, chosen) if chosen else ()
    cables = [judge for judge in judges if judge.trial.is_cable]
    stressed = [judge for judge in cables if judge.trial.kind == "stress"]
    stressed = sorted(stressed, key=lambda judge: judge.most_sensitive(1)[0])[:-1]
    return paths + [_in_cable(trials, judge) for judge in cables if judge not in stressed]


def _most_sensitive(judge: Judge) -> list[int]:
    ranked = sorted(range(len(judge.watches)), key=lambda n: -judge.most_sensitive(n)[0])
    if judge.trial.kind == "own":
        return ranked[:OWN_CELLS]
    lanes, end = judge.trial.lanes, judge.trial.options["duration"]
    ranked = [number for number in ranked if judge.watches[number].judged_beats]
    held = [number for number in ranked if lanes[number].stimuli[0].duration > end]
    return [number for number in ranked if number not in held][:FAST_CELLS] + held[:HELD_CELLS]


def _isolated(trials: Trials, judge: Judge, chosen: list[int]) -> Iterator[Path]:
    trial = judge.trial
    cells = trial.probes or [(index,) for index, lane in enumerate(trial.lanes) if lane.scored]
    result = _record(trials, trial, [cells[number] or (0,) for number in chosen])
    for column, number in enumerate(chosen):
        yield _path(trials, result, column, judge, number, {})[0]


def _in_cable(trials: Trials, judge: Judge) -> Path:
    ((axis, unit),), probe = judge.trial.grid.weights, judge.trial.probes[-1]
    weight = judge.trial.grid.strongest
    cells = [(*probe[:axis], probe[axis] + side, *probe[axis + 1 :]) for side in (-1, 0, 1)]
    result = _record(trials, judge.trial, cells)
    voltages = result[f"{STATE}{trials.step.voltage}"]
    coupling = {f"{COUPLING}{axis}": np.diff(voltages, n=2, axis=1)[:, 0] * (weight / unit)}
    # Even where its velocity cannot be judged, a wave shows how large the coupling gets.
    number = 1 if judge.watches[1].until >= judge.watches[0].until else 0
    path, skipped = _path(trials, result, 1, judge, number, coupling)
    before, after = (trials.physiology.beats(result.t, voltages[:, side]) for side in (0, 2))
    delays = [(b.activation - a.activation) / 2 for a, b in zip(before, after, strict=False)]
    paces = tuple(1 / (weight * max(delay, result.dt) ** 2) for delay in delays[skipped:])
    return replace(path, paces=paces)


def _record(trials: Trials, trial: Trial, probes: list[tuple[int, ...]]) -> Result:
    labels = [
        label for label in trials.step.graph.labelled("arg") if not label.startswith(COUPLING)
    ]
    affordable = trial.options["duration"] * len(labels) * len(probes) / _RECORDED_VALUES
    sample = on_step(max(min(trials.physiology.upstroke / 10, 0.1), affordable), trials.step.dt)
    return trials.reference.run(
        trial, observer=echo(labels), record=labels, sample=sample, probes=probes
    )


def _path(
    trials: Trials, result: Result, column: int, judge: Judge, number: int, coupling: Points
) -> tuple[Path, int]:
    """The path of a judge's watch, and how many beats came before it."""
    step, t, until = trials.step, result.t, judge.watches[number].until
    traces = {
        label: coupling.get(label, 0 * t)
        if label.startswith(COUPLING)
        else result[label][:, column]
        for label in step.graph.labelled("arg")
    }
    beats = trials.physiology.beats(t, traces[STATE + step.voltage]) if step.voltage else []
    beats = [beat for beat in beats if beat.activation + beat.apd() < until]
    response, when = judge.most_sensitive(number)
    last = MOST_BEATS
    if judge.trial.kind != "standard":
        last = max(sum(beat.activation < when + beat.apd() / 2 for beat in beats), 2)
    skipped = max(min(last, len(beats)) - MOST_BEATS, 0)
    beats = beats[skipped:last]
    first = int(np.searchsorted(t, beats[0].t[0])) if skipped else 0
    count = max(int(np.searchsorted(t, beats[-1].t[-1] if beats else until)) + 1, 3)
    states = [x[first:count] for label, x in traces.items() if label.startswith(STATE)]
    edges = first + _edges(states, np.inf if beats else _MOST_SWINGS)
    points = {label: x[(edges[:-1] + edges[1:]) // 2] for label, x in traces.items()}
    gain = 1 / max(response, 1 / MOST_GAIN) if judge.trial.kind == "stress" else 0.0
    return Path(t[edges], points, beats, stress=gain), skipped


def _edges(states: list[Array], swings: float) -> NDArray[np.intp]:
    movement = np.zeros(len(states[0]) - 1)
    for x in states:
        movement += np.abs(np.diff(x)) / (max(np.ptp(x), np.abs(x).max() / 100) or 1)
    movement = movement[: max(np.searchsorted(movement.cumsum(), swings * len(states)), 2)]
    weights = _TIME_SHARE + (1 - _TIME_SHARE) * movement / (movement.mean() or 1)
    total = np.concatenate([[0], weights.cumsum()])
    edges = np.unique(np.searchsorted(total, np.linspace(0, total[-1], ROWS + 1)))
    return np.pad(edges, (0, ROWS + 1 - len(edges)), mode="edge")
