"""The tolerance as linear goals for the adjoint.

A goal is a measure that the tolerance bounds, such as APD90, to first order in the rounding errors
along one float64 trajectory.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.model.signature import Port
from dfc.cardiac.tuning import constants
from dfc.cardiac.tuning.accuracy.constants import MOST_FALL
from dfc.cardiac.tuning.accuracy.tolerance import LARGEST, RESTING, RMS, SLACK
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.paths import CellPath
from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength.adjoint import Adjoint
from dfc.wordlength.measure import BACKGROUND, Goals, Group
from dfc.wordlength.spans import Array, Points

SHAPE, SPEED, STATES = Group("shape"), Group("speed"), Group("states")
STRESS = Group("stress", erratic=True)  # in sustained pacing the worst beat is a matter of luck

# The numbers of the goals. Each of the last four kinds has one for each window of time.
WINDOWS = 4
APD, UPSTROKE, DELAY, AT_REST = 0, 1, 2, slice(3, 5)
VOLTAGE, WATCHED, UNWATCHED, DRIFT = (slice(i, i + WINDOWS) for i in range(5, 21, WINDOWS))
GROUP_OF = [SHAPE, SPEED, SHAPE, STATES, STATES]
GROUP_OF += [group for group in (SHAPE, SHAPE, STATES, BACKGROUND) for _ in range(WINDOWS)]


def first_budgets() -> dict[Group, float]:
    """The groups that the trials measure, each with the budget to try first."""
    return {
        SHAPE: constants.SHAPE_BUDGET,
        SPEED: constants.SPEED_BUDGET,
        STRESS: constants.STRESS_BUDGET,
        STATES: constants.STATES_BUDGET,
    }


def error_scales(trials: Trials, paths: Sequence[CellPath]) -> dict[str, float]:
    """For each variable, the size that its error is relative to."""
    cell, voltage, scales = trials.physiology, trials.setup.voltage, {}
    points = {x: np.concatenate([path.points[x] for path in paths]) for x in paths[0].points}
    for name in (*cell.ranges, *_watched(trials)):
        x = np.nan_to_num(_observed(trials, points, name))
        moves = float(np.ptp(x)) / 2
        if cell.kind != "passive" and name not in _watched(trials):
            moves = cell.ranges[name]
        scales[name] = max(moves, np.abs(x).max() * constants.LEAST_SCALE) or 1.0
    if voltage:
        x = points[Port.state(voltage)]
        passive = max(np.ptp(x) / 2, np.abs(x).max() * constants.LEAST_SCALE) or 1.0
        scales[voltage] = passive if cell.kind == "passive" else cell.span
    return scales


def on_path(trials: Trials, path: CellPath, jacobians: Array, scales: Mapping[str, float]) -> Goals:
    """The goals on one path. Those of its beats are added up, so the most sensitive prevails."""
    found = _PathWeights(trials, path, jacobians, scales)
    groups = [STRESS] * len(GROUP_OF) if path.stress else GROUP_OF
    return Goals(groups, found.results, found.states, found.jacobians)


def slowest_paced(trials: Trials, paths: Sequence[CellPath]) -> CellPath | None:
    """The path of an isolated, paced cell that has the longest time between its first two beats."""
    plain = (path for path in paths if path.beats[1:] and not (path.paces or path.stress))
    slowest = max(plain, key=lambda x: x.beats[1].activation - x.beats[0].activation, default=None)
    return slowest if trials.physiology.kind == "paced" else None


def add_drift(trials: Trials, path: CellPath, adjoint: Adjoint) -> None:
    """Adds the goals for a long run in which every beat has the errors of the path's first.

    They are the APD and the slow states, with errors carried on by a beat's monodromy matrix.
    """
    first, second = (path.row(beat.t[0]) for beat in path.beats[:2])
    beat, states = adjoint.transition(first, second), _states(trials, path)
    if not np.isfinite(beat).all():
        return
    beat /= max(1, np.abs(np.linalg.eigvals(beat)).max())
    sizes = np.abs(states).max(axis=0)
    slow = np.ptp(states, axis=0) < constants.SLOW_MOVEMENT * sizes
    slow &= np.diag(beat) > constants.SLOW_RETENTION
    bound = constants.DRIFT_OF_STATE * trials.tolerance.default
    term = _signs(len(beat), WINDOWS) * np.where(slow, 1 / (bound * sizes), 0)[:, None]
    term[:, 0] = adjoint.values[second, :, APD] / constants.DRIFT_OF_APD
    total = np.zeros_like(term)
    for _ in range(constants.DRIFT_BEATS):
        total, term = total + term, beat @ term
    adjoint.set_weights(second, DRIFT, total)


def discount_chaos(trials: Trials, path: CellPath, adjoint: Adjoint) -> None:
    """Scales down the goals that magnify an error so much that the trials would not judge them."""
    start = np.abs(_states(trials, path)[0])
    gains = np.abs(adjoint.values[0]).T @ start * trials.tolerance.default
    adjoint.scales[: DRIFT.start] = np.fmin(constants.CHAOTIC_GAIN / gains, 1)[: DRIFT.start]


def stress_discounts(
    trials: Trials, paths: Sequence[CellPath], weights: Sequence[Mapping[str, Array]]
) -> list[float]:
    """A factor for each path, which caps the weight of a stress trial's beats.

    Close to conduction block, a beat's sensitivity varies wildly with its exact timing.
    """
    if not (trials.setup.voltage and any(path.stress for path in paths)):
        return [1.0] * len(paths)
    sizes = [np.abs(each[Port.next(trials.setup.voltage)][APD]).sum() for each in weights]
    pairs = list(zip(paths, sizes, strict=True))
    most = constants.MOST_STRESS_WEIGHT * max(
        (x for path, x in pairs if not path.stress), default=0
    )
    return [most / size if path.stress and size > most > 0 else 1.0 for path, size in pairs]


class _PathWeights:
    """Builds the weights that define the goals on one path.

    * `states` (row, state, goal): the weight of that state's mean error in that row.
    * `results` (row, goal), by label: the weight of an error in the result itself.
    * `jacobians` (row, next state, state): how errors pass from one step to the next.
    """

    def __init__(
        self, trials: Trials, path: CellPath, jacobians: Array, scales: Mapping[str, float]
    ) -> None:
        self._trials, self._path, self._scales = trials, path, scales
        self._names = list(trials.step.signature.states)
        spacing = np.maximum(np.gradient(path.middles), trials.step.dt)
        self._rates = np.gradient(_states(trials, path), axis=0) / spacing[:, None]
        self._gradients = {name: self._gradient(name) for name in scales}
        self.jacobians = jacobians.copy()
        self.states = np.zeros((constants.ROWS, len(self._names), len(GROUP_OF)))
        self.results: dict[str, Array] = {}
        with np.errstate(all="ignore"):
            if not path.beats:
                edges = path.edges[0] + np.ptp(path.edges) * np.array(constants.QUIET_WINDOWS)
                self.states += self._means(list(edges), 1) + self._at_rest(edges[-1], 1)
            share = 1 if path.stress else max(len(path.beats), 1) ** -0.5
            for number, beat in enumerate(path.beats):
                if not path.stress or beat is path.beats[-1]:
                    self._add_beat(beat, share)
                if number < len(path.paces):
                    self._add_wave(beat, path.paces[number], share)
        self.states = np.nan_to_num(self.states, posinf=0, neginf=0)
        if path.stress:
            kept = np.zeros(len(GROUP_OF))
            kept[APD], kept[UPSTROKE] = path.stress, trials.physiology.kind != "paced"
            kept[DELAY] = SLACK * constants.STRESS_DELAY_WEIGHT
            for weights in (self.states, *self.results.values()):
                weights *= kept / SLACK

    def _means(self, edges: list[float], share: float) -> Array:
        """The weights for every variable's mean error between each two of those times."""
        trials, path = self._trials, self._path
        inside = [(low <= path.middles) & (path.middles < high) for low, high in pairwise(edges)]
        lengths = np.array(inside).T * path.lengths[:, None]
        windows = share * lengths / np.maximum(lengths.sum(axis=0), 1e-300)
        judged = [*(self._names if trials.physiology.kind == "passive" else ()), *_watched(trials)]
        signs = _signs(len(self._scales), WINDOWS)
        weights = np.zeros_like(self.states)
        for (name, scale), sign in zip(self._scales.items(), signs, strict=True):
            columns = WATCHED if name in judged else UNWATCHED
            columns = VOLTAGE if name == trials.setup.voltage else columns
            bound = trials.tolerance.bound((LARGEST if columns == UNWATCHED else RMS) + name)
            weight = windows * sign / (bound * scale)
            for state, slope in self._gradients[name].items():
                weights[:, state, columns] += weight * slope[:, None]
            if name in trials.setup.outputs:
                self._result(Port.output(name))[:, columns] += weight
        return weights

    def _at_rest(self, time: float, share: float) -> Array:
        """The weights for each concentration's error, over its value, at that time."""
        names, row = self._trials.physiology.concentrations, self._path.row(time)
        signs = _signs(len(names), 2)
        weights = np.zeros_like(self.states)
        for name, sign in zip(names, signs, strict=True):
            size = abs(self._path.points[Port.state(name)][row]) + self._scales[name] / MOST_FALL
            allowed = self._trials.tolerance.bound(RESTING + name) * size
            weights[row, self._names.index(name), AT_REST] = share * sign / allowed
        return weights

    def _add_beat(self, beat: Beat, share: float) -> None:
        """Adds a beat's duration and shape, with the upstrokes aligned, and its activation time."""
        path, bound = self._path, self._trials.tolerance.default / share
        voltage = self._names.index(str(self._trials.setup.voltage))
        edges = [
            *(beat.activation + part * beat.apd() for part in constants.BEAT_WINDOWS),
            beat.t[-1],
        ]
        weights = self._means(edges, share)
        if beat.t[-1] > beat.activation + constants.REST_AFTER * beat.apd():
            weights += self._at_rest(beat.t[-1], share)
        up, down = path.row(beat.activation), path.row(beat.repolarisation())
        weights[down, voltage, APD] = late = -1 / (self._rates[down, voltage] * beat.apd() * bound)
        # The level of APD90 moves with the peak and with the rest.
        for time, part in ((beat.t[beat.voltage.argmax()], 0.1), (beat.t[0], 0.9)):
            weights[path.row(time), voltage, APD] -= part * late
        if not path.paces:
            shift = np.einsum("rsg,rs->g", weights, self._rates)
            weights[up, voltage] -= shift / self._rates[up, voltage]
            # Its time counts against the wait since the last pulse, which a pacemaker never has.
            edges = path.edges[1 : up + 1][np.diff(path.points[Port.stimulus()][: up + 1]) != 0]
            wait = beat.activation - np.max(edges, initial=path.edges[0])
            height = constants.UPSTROKE_SLACK * (beat.peak - beat.rest)
            allowed = bound * max(height, wait * abs(self._rates[up, voltage]))
            weights[up, voltage, UPSTROKE] = 1 / allowed
        self.states += weights

    def _add_wave(self, beat: Beat, pace: float, share: float) -> None:
        """Adds a front's velocity. Its adjoint, as a travelling wave, is V' exp(-pace t)."""
        path, sign = self._path, self._trials.physiology.sign
        name, bound = str(self._trials.setup.voltage), self._trials.tolerance.default / share
        voltage, height = self._names.index(name), beat.peak - beat.rest
        rows = np.arange(path.row(beat.t[0]), path.row(beat.t[beat.voltage.argmax()]) + 1)
        rows = rows[
            sign * path.points[Port.state(name)][rows] > beat.rest + constants.FRONT_FOOT * height
        ]
        if not rows.size:
            return
        slopes = np.maximum(sign * self._rates[rows, voltage], 0)
        kernel = slopes * np.exp(-pace * (path.middles[rows] - path.middles[rows[0]]))
        kernel *= path.lengths[rows]
        kernel = np.nan_to_num(kernel / (kernel @ slopes * self._trials.step.dt * bound))
        # A premature wave that comes later finds the cells more rested, which moves its APD too.
        goals = np.zeros(len(GROUP_OF))
        goals[UPSTROKE], goals[DELAY] = 1, beat is not path.beats[0]
        self._result(Port.next(name))[rows] += kernel[:, None] * goals
        # In a front it is the neighbours that set the voltage, so an error in it does not last.
        self.jacobians[rows, voltage, voltage] = 0
        self.states[rows] += (kernel[:, None] * self.jacobians[rows, voltage])[:, :, None] * goals
        self.states[max(rows[0] - 1, 0), voltage] += goals / (height * bound)
        self.jacobians[rows, voltage] = 0

    def _result(self, label: str) -> Array:
        return self.results.setdefault(label, np.zeros((constants.ROWS, len(GROUP_OF))))

    def _gradient(self, name: str) -> dict[int, Array]:
        """A variable's derivative by each state, by finite differences."""
        if name in self._names:
            return {self._names.index(name): np.ones(constants.ROWS)}
        points, found = self._path.points, {}
        value = _observed(self._trials, points, name)
        for number, state in enumerate(self._names):
            x = points[Port.state(state)]
            delta = 1e-8 * (np.abs(x).max() or 1)
            moved = _observed(self._trials, {**points, Port.state(state): x + delta}, name)
            found[number] = (moved - value) / delta
        return found


def _states(trials: Trials, path: CellPath) -> Array:
    """The (row, state) values along a path."""
    return np.array([path.points[state.port] for state in trials.step.signature.states.values()]).T


def _signs(variables: int, goals: int) -> Array:
    """Random signs, which let many variables share a few goals without cancelling in them all."""
    return np.random.default_rng(0).choice([-1.0, 1.0], (variables, goals))


def _watched(trials: Trials) -> list[str]:
    """The variables that are judged besides the voltage."""
    return list(dict.fromkeys([*trials.setup.outputs, *trials.tolerance.variables]))


def _observed(trials: Trials, points: Points, name: str) -> Array:
    """The values of a state or of a recorded variable at the points."""
    if name in trials.setup.initial:
        return points[Port.state(name)]
    observer = trials.setup.observer
    given = {label: points[label] for label in observer.labelled("arg")}
    return evaluate(observer, given, [Port.output(name)])[0].astype(np.float64)
