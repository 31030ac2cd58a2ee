"""Compares a trial's run with the same in float64, as far as any precision could follow it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.bench.bench import Bench, Trial, on_step
from dfc.cardiac.bench.physiology import CLEARANCE, Physiology
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim.result import Result
from dfc.cardiac.tuning.states import CLOCKS
from dfc.cardiac.tuning.tolerance import (
    APD,
    RMS,
    TIMING,
    VELOCITY,
    Errors,
    Row,
    Tolerance,
    state_of,
)
from dfc.cardiac.tuning.watches import LOST, Score, StateTraces, Traces, Watch, velocities

# A run is judged only until a change this small in its start has grown past the limit: beyond that
# it is chaotic, or on the edge of a threshold, and no precision would follow it.
NUDGE, NUDGE_LIMIT = 1e-6, 3e-4
# In a stress trial the pulses' times and strengths change by these shares of the tolerance, and the
# limit is that share of the bound.
STRESS_TIMES, STRESS_STRENGTHS, STRESS_LIMIT = 0.1, 0.5, 0.4
STRESS_NUDGES = 4  # since any one of them may happen to leave a sensitive beat where it was
SUSPECT = 0.4  # of a bound: a smaller error passes without asking whether the run can be followed


class Judge:
    """Holds a trial's float64 run, and scores others against it."""

    def __init__(self, bench: Bench, trial: Trial, cell: Physiology, tolerance: Tolerance) -> None:
        setup = bench.setup
        self.trial, self._reference, self._cell, self._tolerance = trial, bench, cell, tolerance
        self._stress = trial.kind == "stress"
        self._shapes = trial.kind == "own" or not (self._stress or trial.is_cable)
        self._names = [str(setup.voltage)]
        if cell.kind == "passive":
            self._names = [name for name in setup.initial if name not in CLOCKS]
        if not self._stress:
            self._names = list(dict.fromkeys([*self._names, *setup.outputs, *tolerance.variables]))
        self._states = list(cell.ranges) if self._shapes else []
        self._options: dict[str, Any] = {"sample": None}
        self._nudges: list[int] = []
        self._may_graze = trial.kind == "standard" and cell.kind == "paced"
        self.watches: list[Watch] = []
        self._responses: list[list[Score]] = []  # the errors that nudging has caused
        lanes = {index: lane for index, lane in enumerate(trial.lanes) if lane.scored}
        if not lanes and not trial.probes:
            return
        fine = cell.upstroke / (16 if trial.is_cable and not self._stress else 3)
        self._options = {
            "sample": on_step(min(0.1, fine), setup.dt),
            "probes": (trial.probes or list(lanes)) if trial.grid.shape else None,
            "record": [*self._names, *self._states],
        }
        expected = bench.run(trial, **self._options)
        cells = [(lane.name, lane.stimuli) for lane in lanes.values()]
        cells += [(trial.name, as_stimuli(trial.options["stimuli"]))] * len(trial.probes)
        self.watches = [self._watch(expected, column, *each) for column, each in enumerate(cells)]
        self._responses = [[] for _ in self.watches]
        self._nudges = list(range(STRESS_NUDGES if self._stress else 2))

    @property
    def judges_something(self) -> bool:
        return any(
            watch.judged_beats if watch.has_whole_beats else watch.until > watch.t[0]
            for watch in self.watches
        )

    def most_sensitive(self, number: int) -> tuple[float, float]:
        """Of a watch's judged beats, the one whose APD a nudge moves most: its share of the limit
        on that, and its activation time."""
        watch = self.watches[number]
        moved = {s.begin: s.error for s in self._responses[number] if s.measure == APD}
        shares = ((moved.get(beat.t[0], 0.0), beat.activation) for beat in watch.judged_beats)
        error, when = max(shares, default=(0.0, 0.0))
        return error / self._limit(watch, APD), when

    def nudge(self) -> None:
        """Cuts each watch short where a nudged run has left it."""
        # The first is made for nearly every trial, so it goes without the states.
        number = self._nudges.pop(0)
        options = self._options | self._nudged(number)
        options["record"] = self._options["record"] if number else self._names
        found = self._scores(self._reference.run(self.trial, **options))
        for number, (watch, scores) in enumerate(zip(self.watches, found, strict=True)):
            left = (s.begin for s in scores if s.error > self._limit(watch, s.measure))
            self.watches[number] = replace(watch, until=min([watch.until, *left]))
            self._responses[number] += scores

    def errors(self, bench: Bench) -> Errors:
        result = bench.run(self.trial, **self._options)
        rows = self._rows(result)
        while self._nudges and Errors(rows).excess > SUSPECT:
            self.nudge()
            rows = self._rows(result)
        states = Errors(tuple(row for row in rows if state_of(row.measure)))
        if self._may_graze and states.excess > STRESS_LIMIT:
            self._leave_out_grazes()
            rows = self._rows(result)
        return Errors(rows, result.saturated)

    def _leave_out_grazes(self) -> None:
        """A pulse that dfc timed may happen to take a state to the very edge of a threshold."""
        self._may_graze = False
        run = self._reference.run(self.trial, **self._options, **self._repaced(0))
        for number, scores in enumerate(self._scores(run)):
            left = (
                begin
                for begin, measure, error in scores
                if state_of(measure) and error > STRESS_LIMIT * self._tolerance.bound(measure)
            )
            watch = self.watches[number]
            self.watches[number] = replace(watch, states_until=min(left, default=np.inf))

    def _rows(self, result: Result) -> tuple[Row, ...]:
        worst: dict[tuple[str, str], float] = {}
        for watch, scores in zip(self.watches, self._scores(result), strict=True):
            for _, measure, error in scores:
                worst[watch.name, measure] = max(error, worst.get((watch.name, measure), 0.0))
        return tuple(
            Row(name, measure, error, self._tolerance.bound(measure, self._stress), self._stress)
            for (name, measure), error in worst.items()
        )

    def _watch(self, run: Result, column: int, name: str, stimuli: Sequence[Stimulus]) -> Watch:
        cell, t, traces = self._cell, run.t, _column(run, column)
        bounded = {name: np.array(traces[name]) for name in self._names}
        # A variable that hardly moves here is held to a share of what it does in the other cells.
        scales = {
            name: max(np.ptp(x), np.ptp(run[name]) / 4, np.abs(x).max() / 1000) or 1.0
            for name, x in bounded.items()
        }
        if cell.kind != "passive":
            scales[str(run.voltage_name)] = max(scales[str(run.voltage_name)], cell.span / 2)
        states = {name: traces[name] for name in self._states}
        beats = self._beats(run, bounded)
        onsets = np.sort(
            [time for each in stimuli for time in _onsets(each, t[0] - CLEARANCE, t[-1])]
        )
        # A threshold that is crossed one step later is no error of precision.
        waits = [CLEARANCE, 3 * run.dt / self._tolerance.bound(TIMING, self._stress)]
        if beats and onsets.size and onsets[0] < beats[0].activation:
            waits.append(beats[0].activation - max(onsets[0], t[0]))  # a wave's time on its way
        return Watch(
            name,
            t,
            cell,
            run.voltage_name,
            bounded,
            scales,
            StateTraces(t, states, cell) if states else None,
            beats,
            onsets,
            self._clear_until(beats, onsets, float(t[-1])),
            max(waits),
            self._tolerance.default / 2,
        )

    def _beats(self, run: Result, traces: Traces) -> list[Beat]:
        return self._cell.beats(run.t, traces[run.voltage_name]) if run.voltage_name else []

    def _clear_until(self, beats: Sequence[Beat], onsets: np.ndarray, end: float) -> float:
        """In a standard trial, the first pulse that comes close to block. Else the end."""
        for onset in onsets if self.trial.kind == "standard" and self.trial.lanes else ():
            earlier = [beat for beat in beats if beat.activation < onset]
            if earlier:
                waited = onset - earlier[-1].activation - earlier[-1].apd()
                if not waited >= self._cell.recovery + CLEARANCE - 2:
                    return onset
        return end

    def _scores(self, run: Result) -> list[list[Score]]:
        """For each watch. A cable's velocity goes with its far probe."""
        scores, pairs = [], []
        for column, watch in enumerate(self.watches):
            traces = _column(run, column)
            beats = self._beats(run, traces)
            pairs.append(list(watch.pairs(beats)))
            scores.append(list(watch.scores(traces, beats, pairs[-1], self._shapes)))
            if not watch.has_whole_beats and (self._shapes or self._cell.kind == "passive"):
                scores[-1] += watch.scores_without_beats(traces)
        if self.trial.is_cable and not self._stress:
            scores[-1] += velocities(*pairs, shortest=4 * run.dt)
        return [[s._replace(error=float(np.fmin(s.error, LOST))) for s in each] for each in scores]

    def _limit(self, watch: Watch, measure: str) -> float:
        bound = self._tolerance.bound(measure, self._stress)
        if self._stress:
            return max(STRESS_LIMIT * bound, NUDGE_LIMIT)
        if (state := state_of(measure)) and watch.states:
            return NUDGE_LIMIT * watch.states.size(state)
        if measure in (VELOCITY, TIMING):
            # A switch that comes one step sooner moves a wave by part of a step: that is not chaos.
            return max(NUDGE_LIMIT, bound / 2)
        if measure == APD:
            return NUDGE_LIMIT
        # A variable that moves little beside its size shows even the nudge itself as a large error.
        name = measure.removeprefix(RMS)
        return NUDGE_LIMIT * max(np.abs(watch.traces[name]).max() / watch.scales[name], 1)

    def _repaced(self, number: int) -> dict[str, Any]:
        """The first two make the pacing slower and faster. Others move each pulse on its own."""
        sign, options = (-1) ** number, self.trial.options
        stronger = 1 - sign * STRESS_STRENGTHS * self._tolerance.default
        share = STRESS_TIMES * self._tolerance.default
        now = options["resume"].snapshot.time if options.get("resume") else 0.0
        draws, moved = np.random.default_rng(number), []
        for stimulus in as_stimuli(options["stimuli"]):
            onsets = np.array(_onsets(stimulus, now, now + options["duration"]))
            waits = np.diff(onsets, prepend=now).clip(min=0)
            signs = sign if number < 2 else draws.choice([-1, 1], len(onsets))
            if onsets.size:
                starts = onsets + np.cumsum(signs * share * waits)
                amplitude = stronger * stimulus.amplitude
                moved.append(
                    replace(stimulus, amplitude=amplitude, start=starts, period=None, count=None)
                )
        return {"stimuli": moved}

    def _nudged(self, number: int) -> dict[str, Any]:
        if self._stress:
            return self._repaced(number)
        stimuli = as_stimuli(self.trial.options["stimuli"])
        start = self._reference.run(self.trial, duration=0, sample=None, **self._first_inputs())
        factor = 1 - (-1) ** number * NUDGE
        return {
            "initial": {n: x * (1 if n in CLOCKS else factor) for n, x in start.final.items()},
            "stimuli": [replace(x, amplitude=factor * x.amplitude) for x in stimuli],
        }

    def _first_inputs(self) -> dict[str, Any]:
        inputs = self.trial.options.get("inputs") or {}
        return {"inputs": {name: np.ravel(values)[0] for name, values in inputs.items()}}


def _column(run: Result, column: int) -> Traces:
    return {name: x.reshape(len(run.t), -1)[:, column] for name, x in run.traces.items()}


def _onsets(stimulus: Stimulus, begin: float, end: float) -> list[float]:
    """Of the pulses that are on at some time between those two."""
    onsets: list[float] = []
    for start in stimulus.start:
        period = stimulus.period or end + 1
        over = max(math.floor((begin - stimulus.duration - start) / period) + 1, 0)
        count = min(stimulus.count or math.inf, math.ceil((end - start) / period))
        onsets += (start + period * number for number in range(over, int(count)))
    return sorted(onsets)
