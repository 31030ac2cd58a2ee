"""The trajectories that the adjoint follows: float64 runs of cells, thinned where they are slow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.bench.runner import Trial, on_step
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tuning import constants
from dfc.cardiac.tuning.accuracy.argument_samples import echo
from dfc.cardiac.tuning.accuracy.scoring import TrialScorer
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.wordlength.spans import Array, Points


@dataclass(frozen=True)
class CellPath:
    """One cell's run as rows of time. Spare rows at the end have no length."""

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


def record_paths(trials: Trials) -> list[CellPath]:
    """A spread of the standard trials' cells, and the most sensitive cells of the others."""
    judges = [judge for judge in trials.calibrators if judge.references]
    standard = [judge for judge in judges if judge.trial.kind == "standard" and judge.trial.lanes]
    large = len(trials.step.graph.nodes) > constants.LARGE_STEP
    most = constants.MOST_CELLS_OF_LARGE if large else constants.MOST_CELLS
    most += min(constants.CELLS_PER_PARAMETER * len(trials.setup.ranges), constants.MOST_CELLS)
    every = -(-sum(len(judge.references) for judge in standard) // most) or 1
    paths: list[CellPath] = []
    for judge in (judge for judge in judges if not judge.trial.grid.weights):
        numbers = list(range(len(judge.references)))
        chosen = numbers[::-every] if judge in standard else _most_sensitive(judge)
        paths += _isolated(trials, judge, chosen) if chosen else ()
    cables = [judge for judge in judges if judge.trial.is_cable]
    stressed = [judge for judge in cables if judge.trial.kind == "stress"]
    stressed = sorted(stressed, key=lambda judge: judge.most_sensitive(1)[0])[:-1]
    return paths + [_in_cable(trials, judge) for judge in cables if judge not in stressed]


def _most_sensitive(judge: TrialScorer) -> list[int]:
    """The numbers of the cells of a trial that a small perturbation moves most."""
    ranked = sorted(range(len(judge.references)), key=lambda n: -judge.most_sensitive(n)[0])
    if judge.trial.kind == "own":
        return ranked[: constants.OWN_CELLS]
    ranked = [number for number in ranked if judge.references[number].scored_beats]
    held = [number for number in ranked if judge.trial.lanes[number].holding]
    return [number for number in ranked if number not in held][: constants.FAST_CELLS] + held[
        : constants.HELD_CELLS
    ]


def _isolated(trials: Trials, judge: TrialScorer, chosen: list[int]) -> Iterator[CellPath]:
    trial = judge.trial
    cells = trial.probes or [(index,) for index, lane in enumerate(trial.lanes) if lane.scored]
    result = _record(trials, trial, [cells[number] or (0,) for number in chosen])
    for column, number in enumerate(chosen):
        yield _path(trials, result, column, judge, number, {})[0]


def _in_cable(trials: Trials, judge: TrialScorer) -> CellPath:
    """The path of a cable's far probe, with the coupling from its neighbours."""
    ((axis, unit),), probe = judge.trial.grid.weights, judge.trial.probes[-1]
    weight = judge.trial.grid.strongest
    cells = [(*probe[:axis], probe[axis] + side, *probe[axis + 1 :]) for side in (-1, 0, 1)]
    result = _record(trials, judge.trial, cells)
    voltages = result[Port.state(str(trials.step.voltage))]
    coupling: Points = {Port.coupling(axis): np.diff(voltages, n=2, axis=1)[:, 0] * (weight / unit)}
    # Even where its velocity cannot be judged, a wave shows how large the coupling gets.
    number = 1 if judge.references[1].until >= judge.references[0].until else 0
    path, skipped = _path(trials, result, 1, judge, number, coupling)
    before, after = (trials.physiology.beats(result.t, voltages[:, side]) for side in (0, 2))
    delays = [(b.activation - a.activation) / 2 for a, b in zip(before, after, strict=False)]
    paces = tuple(1 / (weight * max(delay, result.dt) ** 2) for delay in delays[skipped:])
    return replace(path, paces=paces)


def _record(trials: Trials, trial: Trial, probes: list[tuple[int, ...]]) -> Result:
    """Runs a trial in float64, and records the step's arguments in those cells."""
    labels = [port for port in trials.step.signature.arguments if port.kind is not Kind.COUPLING]
    affordable = trial.options["duration"] * len(labels) * len(probes) / constants.RECORDED_VALUES
    wanted = trials.physiology.upstroke / constants.SAMPLES_PER_UPSTROKE
    sample = on_step(max(min(wanted, constants.LONGEST_SAMPLE_MS), affordable), trials.step.dt)
    return trials.reference.run(
        trial, observer=echo(labels), record=labels, sample=sample, probes=probes
    )


def _path(
    trials: Trials, result: Result, column: int, judge: TrialScorer, number: int, coupling: Points
) -> tuple[CellPath, int]:
    """The path of a judge's watch, and how many beats came before it."""
    step, t, until = trials.step, result.t, judge.references[number].until
    traces: Points = {
        port: coupling.get(port, 0 * t) if port.kind is Kind.COUPLING else result[port][:, column]
        for port in step.signature.arguments
    }
    beats = trials.physiology.beats(t, traces[Port.state(step.voltage)]) if step.voltage else []
    beats = [beat for beat in beats if beat.activation + beat.apd() < until]
    response, when = judge.most_sensitive(number)
    last = constants.MOST_BEATS
    if judge.trial.kind != "standard":
        last = max(sum(beat.activation < when + beat.apd() / 2 for beat in beats), 2)
    skipped = max(min(last, len(beats)) - constants.MOST_BEATS, 0)
    beats = beats[skipped:last]
    first = int(np.searchsorted(t, beats[0].t[0])) if skipped else 0
    count = max(int(np.searchsorted(t, beats[-1].t[-1] if beats else until)) + 1, 3)
    states = [traces[state.port][first:count] for state in step.signature.states.values()]
    edges = first + _edges(states, np.inf if beats else constants.MOST_SWINGS)
    points = {label: x[(edges[:-1] + edges[1:]) // 2] for label, x in traces.items()}
    gain = (
        1 / max(response, 1 / constants.MOST_STRESS_GAIN) if judge.trial.kind == "stress" else 0.0
    )
    return CellPath(t[edges], points, beats, stress=gain), skipped


def _edges(states: list[Array], swings: float) -> NDArray[np.intp]:
    """The samples at which rows begin and end. They are closest where the states move fastest."""
    movement = np.zeros(len(states[0]) - 1)
    for x in states:
        movement += np.abs(np.diff(x)) / (
            max(np.ptp(x), np.abs(x).max() * constants.LEAST_MOVEMENT) or 1
        )
    movement = movement[: max(np.searchsorted(movement.cumsum(), swings * len(states)), 2)]
    weights = constants.TIME_SHARE + (1 - constants.TIME_SHARE) * movement / (movement.mean() or 1)
    total = np.concatenate([[0], weights.cumsum()])
    edges = np.unique(np.searchsorted(total, np.linspace(0, total[-1], constants.ROWS + 1)))
    return np.pad(edges, (0, constants.ROWS + 1 - len(edges)), mode="edge")
