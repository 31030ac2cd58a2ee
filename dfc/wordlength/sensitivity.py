"""How much an error in each value, on each step, adds to each goal.

One pass backwards in time, the adjoint of the step, answers that for every value at once. So the
effect of any format can be predicted without running it.
"""

from collections.abc import Iterator

import numpy as np

from dfc.cardiac.model.step import NEXT, STATE
from dfc.cardiac.tuning import goals
from dfc.cardiac.tuning.paths import ROWS, Path
from dfc.cardiac.tuning.trials import Trials
from dfc.wordlength.circuit import Circuit
from dfc.wordlength.curves import Array
from dfc.wordlength.effects import Effects, Layout
from dfc.wordlength.slopes import Slopes

LONG_RUN = 600  # beats, over which slow states must not drift
DRIFT_OF_APD, DRIFT_OF_STATE = 2.5, 0.5  # how far they may in that time, in tolerances
SLOW = 0.1  # a slow state moves by less than this share of itself
MOST_STRESS = 3  # times the weight of the most sensitive ordinary beat
_HALVINGS = 4  # of a stretch of time, before one implicit step crosses it
_MOST_GROWTH = 3.0  # e-foldings of an error within one stretch
_GROWN = 100  # the square of a growth that comes near that
_CHAOTIC = 300  # the trials stop judging a run once it has magnified an error in its start so much


class Sensitivity:
    """Arrays over time have the rows of all paths, one path after another."""

    def __init__(self, circuit: Circuit, trials: Trials, paths: list[Path]) -> None:
        self._circuit, self._trials, self._paths = circuit, trials, paths
        self._points = {k: np.concatenate([p.points[k] for p in paths]) for k in paths[0].points}
        self.slopes = Slopes(circuit, circuit.clock.extended(self._points))
        names = list(trials.step.graph.labelled("arg", STATE))
        self._states = [circuit.graph.labelled("arg")[STATE + name] for name in names]
        self._results = results = circuit.graph.labelled("ret")
        self._nexts = [results[NEXT + name] for name in names]
        self._scales = self._ranges()
        seeds = [self._seeds(number) for number in range(len(paths))]
        self._limit_stress(seeds)
        joined = {index: np.hstack([each[index] for each in seeds]) for index in seeds[0]}
        used = np.any([weights.any(axis=1) for weights in joined.values()], axis=0)
        self._joined = {index: weights[used] for index, weights in joined.items()}
        groups = np.array([np.where(p.stress, goals.STRESS, goals.GROUP_OF[used]) for p in paths])
        steps = np.array([path.lengths for path in paths]) / trials.step.dt
        self._layout = Layout(groups, steps)

    def effects(self) -> Iterator[tuple[int, Effects]]:
        """Each node from the last, with what an error in it does."""
        for index, weights in self.slopes.backwards(self._joined):
            yield index, Effects(weights, self._layout)

    def _limit_stress(self, seeds: list[dict[int, Array]]) -> None:
        """How sensitive a stressed beat is depends on luck, and the size should not."""
        if not any(path.stress for path in self._paths):
            return
        voltage = self._results[NEXT + str(self._trials.setup.voltage)]
        sizes = [np.abs(each[voltage][goals.APD]).sum() for each in seeds]
        pairs = list(zip(self._paths, sizes, strict=True))
        most = MOST_STRESS * max((size for path, size in pairs if not path.stress), default=0)
        for (path, size), each in zip(pairs, seeds, strict=True):
            if path.stress and size > most > 0:
                each |= {index: weights * (most / size) for index, weights in each.items()}

    def _ranges(self) -> dict[str, float]:
        """What each variable's error is measured against."""
        trials, cell, scales = self._trials, self._trials.physiology, {}
        for name in (*cell.ranges, *goals.watched(trials)):
            x = np.nan_to_num(goals.observed(trials, self._points, name))
            moves = float(np.ptp(x)) / 2
            if cell.kind != "passive" and name not in goals.watched(trials):
                moves = cell.ranges[name]
            scales[name] = max(moves, np.abs(x).max() / 1000) or 1.0
        if voltage := trials.setup.voltage:
            x = self._points[STATE + voltage]
            passive = max(np.ptp(x) / 2, np.abs(x).max() / 1000) or 1.0
            scales[voltage] = passive if cell.kind == "passive" else cell.span
        return scales

    def _seeds(self, number: int) -> dict[int, Array]:
        """The (goal, row) weights of an error in each result, on every step of a path's rows."""
        path, rows = self._paths[number], slice(number * ROWS, (number + 1) * ROWS)
        states = np.array([self.slopes.values[index][rows] for index in self._states]).T
        jacobians = self.slopes.jacobian(self._nexts, self._states, rows)
        aims = goals.Goals(self._trials, path, jacobians, self._scales)
        steps = path.lengths / self._trials.step.dt
        with np.errstate(all="ignore"):
            carried, added = _stretches(aims.jacobians, steps, aims.states)
            adjoint = _backwards(carried, added)
            if number == self._slowest():
                added[path.row(path.beats[1].t[0]), :, goals.DRIFT] = self._drift(
                    path, states, carried, adjoint
                )
                adjoint = _backwards(carried, added)
            start = np.abs(adjoint[0]).T @ np.abs(states[0]) * self._trials.tolerance.default
            tamed = np.where(np.arange(len(start)) < goals.DRIFT.start, _CHAOTIC / start, 1)
            means = (adjoint[:-1] + adjoint[1:]) * (steps / 2)[:, None, None] * np.fmin(tamed, 1)
        means = np.nan_to_num(means, posinf=0, neginf=0)
        seeds = {index: means[:, state].T for state, index in enumerate(self._nexts)}
        for label, weights in aims.results.items():
            seeds[self._results[label]] = seeds.get(self._results[label], 0) + weights.T
        return seeds

    def _slowest(self) -> int | None:
        """The path with the longest time between two paced beats."""
        waits = {
            number: path.beats[1].activation - path.beats[0].activation
            for number, path in enumerate(self._paths)
            if path.beats[1:] and not (path.paces or path.stress)
            if self._trials.physiology.kind == "paced"
        }
        return max(waits, key=waits.__getitem__, default=None)

    def _drift(self, path: Path, states: Array, carried: Array, adjoint: Array) -> Array:
        """(state, goal): what one beat's errors come to, if every beat of a long run has them."""
        first, second = (path.row(beat.t[0]) for beat in path.beats[:2])
        beat = np.eye(states.shape[1])
        for row in range(first, second):
            beat = beat @ carried[row]
        if not np.isfinite(beat).all():
            return np.zeros((len(beat), goals.WINDOWS))
        beat /= max(1, np.abs(np.linalg.eigvals(beat)).max())
        sizes = np.abs(states).max(axis=0)
        slow = (np.ptp(states, axis=0) < SLOW * sizes) & (np.diag(beat) > 0.5)
        signs = np.random.default_rng(0).choice([-1, 1], (len(beat), goals.WINDOWS))
        bound = DRIFT_OF_STATE * self._trials.tolerance.default
        term = signs * np.where(slow, 1 / (bound * sizes), 0)[:, None]
        term[:, 0] = adjoint[second, :, goals.APD] / DRIFT_OF_APD
        total = np.zeros_like(term)
        for _ in range(LONG_RUN):
            total, term = total + term, beat @ term
        return total


def _stretches(jacobians: Array, steps: Array, weights: Array) -> tuple[Array, Array]:
    """For each row, how the adjoint is carried from its end to its start, and what it gains."""
    size = jacobians.shape[1]
    changes = (jacobians - np.eye(size)).transpose(0, 2, 1)
    carried, added = _crossed(changes, steps, weights)
    # A row may catch a runaway, such as calcium release, that ends long before its stretch does.
    # Eigenvalues are dear, so they are found only where an error grew, or outran the implicit step.
    signs, _ = np.linalg.slogdet(np.eye(size) - changes * (steps / 2**_HALVINGS)[:, None, None])
    rows = ~(np.abs(np.einsum("rij,rji->r", carried, carried)) < size + _GROWN) | (signs <= 0)
    growth = np.linalg.eigvals(np.nan_to_num(changes[rows], posinf=0, neginf=0)).real
    shorter = np.minimum(steps[rows], _MOST_GROWTH / growth.max(axis=1).clip(min=1e-300))
    carried[rows], added[rows] = _crossed(changes[rows], shorter, weights[rows])
    return carried, added


def _crossed(changes: Array, steps: Array, weights: Array) -> tuple[Array, Array]:
    identity = np.eye(changes.shape[1])
    carried = np.linalg.inv(identity - changes * (steps / 2**_HALVINGS)[:, None, None])
    added = carried @ weights / 2**_HALVINGS
    for _ in range(_HALVINGS):
        carried, added = carried @ carried, added + carried @ added
    return carried, added


def _backwards(carried: Array, added: Array) -> Array:
    adjoint = np.zeros((len(added) + 1, *added.shape[1:]))
    for row in reversed(range(len(added))):
        adjoint[row] = carried[row] @ adjoint[row + 1] + added[row]
    return adjoint
