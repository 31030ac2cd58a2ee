"""What an error in the states does to the things that the tolerance bounds, to first order.

Each *goal* is a weighted sum of the errors along a path, in units of its bound.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.model.step import NEXT, OUTPUT, STATE, STIMULUS
from dfc.cardiac.tuning.paths import ROWS, Path
from dfc.cardiac.tuning.states import MOST_FALL
from dfc.cardiac.tuning.tolerance import LARGEST, RESTING, RMS, SLACK
from dfc.cardiac.tuning.trials import Trials
from dfc.ir.evaluate import evaluate
from dfc.wordlength.curves import Array
from dfc.wordlength.increments import Points

# The goals come in groups, each with a budget of its own. The trials measure all but the last.
SHAPE, SPEED, STRESS, STATES, BACKGROUND = range(5)
GROUPS = 5

WINDOWS = 4  # of time, in each of which a variable's mean error is a goal
APD, UPSTROKE, DELAY, AT_REST = 0, 1, 2, slice(3, 5)
VOLTAGE, WATCHED, UNWATCHED, DRIFT = (slice(i, i + WINDOWS) for i in range(5, 21, WINDOWS))
GROUP_OF = np.repeat(
    [SHAPE, SPEED, SHAPE, STATES, SHAPE, STATES, BACKGROUND],
    [1, 1, 1, 2, 2 * WINDOWS, WINDOWS, WINDOWS],
)

UPSTROKE_SLACK = 5  # an isolated cell's voltage may be this many times further off in its upstroke
_BEAT_WINDOWS = (0.02, 0.35, 0.75, 1.15)  # where they begin, in APDs after the upstroke
_QUIET_WINDOWS = (0, 1 / 64, 1 / 16, 1 / 4, 1)  # their edges, as shares of a path with no beat
_FOOT = 0.01  # of a beat's height: where its upstroke begins


class Goals:
    """The goals on one path. Those of its beats are added up, so the most delicate one prevails.

    * `states` (row, state, goal): the weight of that state's mean error in that stretch of time.
    * `results` (row, goal), by label: the same for an error in the result itself.
    * `jacobians` (row, next state, state): how errors pass from one step to the next.
    """

    def __init__(
        self, trials: Trials, path: Path, jacobians: Array, scales: Mapping[str, float]
    ) -> None:
        self._trials, self._path, self._scales = trials, path, scales
        self._names = list(trials.step.graph.labelled("arg", STATE))
        values = np.array([path.points[STATE + name] for name in self._names]).T
        spacing = np.maximum(np.gradient(path.middles), trials.step.dt)
        self._rates = np.gradient(values, axis=0) / spacing[:, None]
        self._gradients = {name: self._gradient(name) for name in scales}
        self.jacobians = jacobians.copy()
        self.states = np.zeros((ROWS, len(self._names), len(GROUP_OF)))
        self.results: dict[str, Array] = {}
        with np.errstate(all="ignore"):
            if not path.beats:
                edges = path.edges[0] + np.ptp(path.edges) * np.array(_QUIET_WINDOWS)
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
            kept[DELAY] = SLACK / 2
            for weights in (self.states, *self.results.values()):
                weights *= kept / SLACK

    def _means(self, edges: list[float], share: float) -> Array:
        """The weights for every variable's mean error between each two of those times."""
        trials, path = self._trials, self._path
        inside = [(low <= path.middles) & (path.middles < high) for low, high in pairwise(edges)]
        lengths = np.array(inside).T * path.lengths[:, None]
        windows = share * lengths / np.maximum(lengths.sum(axis=0), 1e-300)
        judged = [*(self._names if trials.physiology.kind == "passive" else ()), *watched(trials)]
        # Random signs let many variables share a goal without cancelling in all of the windows.
        signs = np.random.default_rng(0).choice([-1, 1], (len(self._scales), WINDOWS))
        weights = np.zeros_like(self.states)
        for (name, scale), sign in zip(self._scales.items(), signs, strict=True):
            columns = WATCHED if name in judged else UNWATCHED
            columns = VOLTAGE if name == trials.setup.voltage else columns
            bound = trials.tolerance.bound((LARGEST if columns == UNWATCHED else RMS) + name)
            weight = windows * sign / (bound * scale)
            for state, slope in self._gradients[name].items():
                weights[:, state, columns] += weight * slope[:, None]
            if name in trials.setup.outputs:
                self._result(OUTPUT + name)[:, columns] += weight
        return weights

    def _at_rest(self, time: float, share: float) -> Array:
        """The weights for each concentration's error, over its value, at that time."""
        names, row = self._trials.physiology.concentrations, self._path.row(time)
        signs = np.random.default_rng(0).choice([-1, 1], (len(names), 2))
        weights = np.zeros_like(self.states)
        for name, sign in zip(names, signs, strict=True):
            size = abs(self._path.points[STATE + name][row]) + self._scales[name] / MOST_FALL
            allowed = self._trials.tolerance.bound(RESTING + name) * size
            weights[row, self._names.index(name), AT_REST] = share * sign / allowed
        return weights

    def _add_beat(self, beat: Beat, share: float) -> None:
        """Its duration and its shape, both as they are once the upstrokes are aligned."""
        path, bound = self._path, self._trials.tolerance.default / share
        voltage = self._names.index(str(self._trials.setup.voltage))
        edges = [*(beat.activation + part * beat.apd() for part in _BEAT_WINDOWS), beat.t[-1]]
        weights = self._means(edges, share)
        if beat.t[-1] > beat.activation + 1.5 * beat.apd():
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
            edges = path.edges[1 : up + 1][np.diff(path.points[STIMULUS][: up + 1]) != 0]
            wait = beat.activation - np.max(edges, initial=path.edges[0])
            height = UPSTROKE_SLACK * (beat.peak - beat.rest)
            allowed = bound * max(height, wait * abs(self._rates[up, voltage]))
            weights[up, voltage, UPSTROKE] = 1 / allowed
        self.states += weights

    def _add_wave(self, beat: Beat, pace: float, share: float) -> None:
        """The velocity of a front, which follows from its current weighted by V' exp(-pace t)."""
        path, sign = self._path, self._trials.physiology.sign
        name, bound = str(self._trials.setup.voltage), self._trials.tolerance.default / share
        voltage, height = self._names.index(name), beat.peak - beat.rest
        rows = np.arange(path.row(beat.t[0]), path.row(beat.t[beat.voltage.argmax()]) + 1)
        rows = rows[sign * path.points[STATE + name][rows] > beat.rest + _FOOT * height]
        if not rows.size:
            return
        slopes = np.maximum(sign * self._rates[rows, voltage], 0)
        kernel = slopes * np.exp(-pace * (path.middles[rows] - path.middles[rows[0]]))
        kernel *= path.lengths[rows]
        kernel = np.nan_to_num(kernel / (kernel @ slopes * self._trials.step.dt * bound))
        # A premature wave that comes later finds the cells more rested, which moves its APD too.
        goals = np.zeros(len(GROUP_OF))
        goals[UPSTROKE], goals[DELAY] = 1, beat is not path.beats[0]
        self._result(NEXT + name)[rows] += kernel[:, None] * goals
        # In a front it is the neighbours that set the voltage, so an error in it does not last.
        self.jacobians[rows, voltage, voltage] = 0
        self.states[rows] += (kernel[:, None] * self.jacobians[rows, voltage])[:, :, None] * goals
        self.states[max(rows[0] - 1, 0), voltage] += goals / (height * bound)
        self.jacobians[rows, voltage] = 0

    def _result(self, label: str) -> Array:
        return self.results.setdefault(label, np.zeros((ROWS, len(GROUP_OF))))

    def _gradient(self, name: str) -> dict[int, Array]:
        if name in self._names:
            return {self._names.index(name): np.ones(ROWS)}
        points, found = self._path.points, {}
        value = observed(self._trials, points, name)
        for number, state in enumerate(self._names):
            x = points[STATE + state]
            nudge = 1e-8 * (np.abs(x).max() or 1)
            moved = observed(self._trials, {**points, STATE + state: x + nudge}, name)
            found[number] = (moved - value) / nudge
        return found


def watched(trials: Trials) -> list[str]:
    """The variables that are judged besides the voltage."""
    return list(dict.fromkeys([*trials.setup.outputs, *trials.tolerance.variables]))


def observed(trials: Trials, points: Points, name: str) -> Array:
    if name in trials.setup.initial:
        return points[STATE + name]
    observer = trials.setup.observer
    given = {label: points[label] for label in observer.labelled("arg")}
    return evaluate(observer, given, [OUTPUT + name])[0].astype(np.float64)
