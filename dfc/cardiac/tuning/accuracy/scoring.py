"""Scores a cell block's run of one trial against the float64 run.

Chaos and the edge of block magnify any error. They are found by perturbing the float64 run: each
cell is scored only up to the first beat that the perturbation has moved too far. Perturbed runs
take time, so they are made only when an error is large enough to matter.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.bench.constants import CLEARANCE_MS, REFRACTORY_RESOLUTION_MS, SAMPLE_MS
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import TIME_STATES, Bench, Trial, first_inputs, on_step, scaled_state
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.cell_trials import pulse_onsets
from dfc.cardiac.tuning.accuracy.measures import (
    LOST,
    ReferenceTrace,
    Score,
    StateTraces,
    Traces,
    velocities,
)
from dfc.cardiac.tuning.accuracy.tolerance import (
    APD,
    RMS,
    TIMING,
    VELOCITY,
    Errors,
    Row,
    Tolerance,
    state_of,
)


class TrialScorer:
    """Holds a trial's float64 run, and scores other runs of the trial against it.

    `references` has the float64 run of each scored cell.
    """

    def __init__(self, bench: Bench, trial: Trial, cell: Physiology, tolerance: Tolerance) -> None:
        setup = bench.setup
        self.trial, self._float64, self._cell, self._tolerance = trial, bench, cell, tolerance
        self._stress = trial.kind == "stress"
        # Whether RMS errors and states are scored, besides the times of the beats.
        self._shapes = trial.kind == "own" or not (self._stress or trial.is_cable)
        self._names = [str(setup.voltage)]  # the variables whose RMS error is bounded
        if cell.kind == "passive":
            self._names = [name for name in setup.initial if name not in TIME_STATES]
        if not self._stress:
            self._names = list(dict.fromkeys([*self._names, *setup.outputs, *tolerance.variables]))
        self._states = list(cell.ranges) if self._shapes else []
        self._options: dict[str, Any] = {"sample": None}
        self._perturbations: list[int] = []  # the numbers of the perturbed runs still to make
        self._may_graze = trial.kind == "standard" and cell.kind == "paced"
        self.references: list[ReferenceTrace] = []
        self._responses: list[list[Score]] = []  # the errors that perturbations have caused
        lanes = {index: lane for index, lane in enumerate(trial.lanes) if lane.scored}
        if not lanes and not trial.probes:
            return
        samples = constants.UPSTROKE_SAMPLES
        if trial.is_cable and not self._stress:
            samples = constants.VELOCITY_UPSTROKE_SAMPLES
        self._options = {
            "sample": on_step(min(SAMPLE_MS, cell.upstroke / samples), setup.dt),
            "probes": (trial.probes or list(lanes)) if trial.grid.shape else None,
            "record": [*self._names, *self._states],
        }
        expected = bench.run(trial, **self._options)
        cells = [(lane.name, lane.stimuli) for lane in lanes.values()]
        cells += [(trial.name, as_stimuli(trial.options["stimuli"]))] * len(trial.probes)
        self.references = [
            self._reference_trace(expected, column, *each) for column, each in enumerate(cells)
        ]
        self._responses = [[] for _ in self.references]
        count = constants.STRESS_PERTURBATIONS if self._stress else constants.PERTURBATIONS
        self._perturbations = list(range(count))

    @property
    def scores_something(self) -> bool:
        """Whether any beat or any stretch of time is left to score."""
        return any(
            reference.scored_beats
            if reference.has_whole_beats
            else reference.until > reference.t[0]
            for reference in self.references
        )

    def most_sensitive(self, number: int) -> tuple[float, float]:
        """The scored beat of one cell whose APD a perturbation moves most.

        Gives that move as a share of its limit, and the beat's activation time.
        """
        reference = self.references[number]
        moved = {s.begin: s.error for s in self._responses[number] if s.measure == APD}
        shares = ((moved.get(beat.t[0], 0.0), beat.activation) for beat in reference.scored_beats)
        error, when = max(shares, default=(0.0, 0.0))
        return error / self._limit(reference, APD), when

    def perturb(self) -> None:
        """Makes the next perturbed run, and ends the scoring of each cell where that strays."""
        # The first is made for nearly every trial, so it goes without the states.
        number = self._perturbations.pop(0)
        options = self._options | self._perturbed(number)
        options["record"] = self._options["record"] if number else self._names
        found = self._scores(self._float64.run(self.trial, **options))
        for number, (reference, scores) in enumerate(zip(self.references, found, strict=True)):
            left = (s.begin for s in scores if s.error > self._limit(reference, s.measure))
            self.references[number] = replace(reference, until=min([reference.until, *left]))
            self._responses[number] += scores

    def errors(self, bench: Bench) -> Errors:
        """Runs the trial on another bench, and gives its errors."""
        result = bench.run(self.trial, **self._options)
        rows = self._rows(result)
        while self._perturbations and Errors(rows).excess > constants.SUSPECT_SHARE:
            self.perturb()
            rows = self._rows(result)
        states = Errors(tuple(row for row in rows if state_of(row.measure)))
        if self._may_graze and states.excess > constants.GRAZING_SHARE:
            self._leave_out_grazes()
            rows = self._rows(result)
        return Errors(rows, result.saturated)

    def _leave_out_grazes(self) -> None:
        """Stops scoring states where a standard pulse happens to take one to a threshold's edge."""
        self._may_graze = False
        run = self._float64.run(self.trial, **self._options, **self._perturbed_pacing(0))
        share = constants.STRESS_LIMIT
        for number, scores in enumerate(self._scores(run)):
            left = (
                begin
                for begin, measure, error in scores
                if state_of(measure) and error > share * self._tolerance.bound(measure)
            )
            reference = self.references[number]
            self.references[number] = replace(reference, states_until=min(left, default=np.inf))

    def _rows(self, result: Result) -> tuple[Row, ...]:
        worst: dict[tuple[str, str], float] = {}
        for reference, scores in zip(self.references, self._scores(result), strict=True):
            for _, measure, error in scores:
                worst[reference.name, measure] = max(
                    error, worst.get((reference.name, measure), 0.0)
                )
        return tuple(
            Row(name, measure, error, self._tolerance.bound(measure, self._stress), self._stress)
            for (name, measure), error in worst.items()
        )

    def _reference_trace(
        self, run: Result, column: int, name: str, stimuli: Sequence[Stimulus]
    ) -> ReferenceTrace:
        cell, t, traces = self._cell, run.t, _column(run, column)
        bounded = {name: np.array(traces[name]) for name in self._names}
        # A variable that hardly moves here is held to a share of what it does in the other cells.
        scales = {}
        for variable, x in bounded.items():
            elsewhere = constants.OTHER_CELLS_SCALE * np.ptp(run[variable])
            least = np.abs(x).max() / constants.SIZE_OVER_SCALE
            scales[variable] = max(np.ptp(x), elsewhere, least) or 1.0
        if cell.kind != "passive":
            voltage = str(run.voltage_name)
            scales[voltage] = max(scales[voltage], constants.VOLTAGE_SCALE * cell.span)
        states = {name: traces[name] for name in self._states}
        beats = self._beats(run, bounded)
        begin = t[0] - CLEARANCE_MS
        onsets = np.sort(
            [time for x in stimuli for time in pulse_onsets(x, begin - x.duration, t[-1])]
        )
        # A threshold that is crossed one step later is no error of precision.
        bound = self._tolerance.bound(TIMING, self._stress)
        waits = [CLEARANCE_MS, constants.FREE_STEPS * run.dt / bound]
        if beats and onsets.size and onsets[0] < beats[0].activation:
            waits.append(beats[0].activation - max(onsets[0], t[0]))  # a wave's time on its way
        return ReferenceTrace(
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
            constants.STATE_SLIP * self._tolerance.default,
        )

    def _beats(self, run: Result, traces: Traces) -> list[Beat]:
        return self._cell.beats(run.t, traces[run.voltage_name]) if run.voltage_name else []

    def _clear_until(self, beats: Sequence[Beat], onsets: np.ndarray, end: float) -> float:
        """The time of a standard lane's first pulse that comes close to block, or else the end."""
        for onset in onsets if self.trial.kind == "standard" and self.trial.lanes else ():
            earlier = [beat for beat in beats if beat.activation < onset]
            if earlier:
                waited = onset - earlier[-1].activation - earlier[-1].apd()
                if not waited >= self._cell.recovery + CLEARANCE_MS - REFRACTORY_RESOLUTION_MS:
                    return onset
        return end

    def _scores(self, run: Result) -> list[list[Score]]:
        """The scores of each cell in a run. A cable's velocity goes with its far probe."""
        scores, pairs = [], []
        for column, reference in enumerate(self.references):
            traces = _column(run, column)
            beats = self._beats(run, traces)
            pairs.append(list(reference.pairs(beats)))
            scores.append(list(reference.scores(traces, beats, pairs[-1], self._shapes)))
            if not reference.has_whole_beats and (self._shapes or self._cell.kind == "passive"):
                scores[-1] += reference.scores_without_beats(traces)
        if self.trial.is_cable and not self._stress:
            scores[-1] += velocities(*pairs, shortest=constants.SHORTEST_TRANSIT_STEPS * run.dt)
        return [[s._replace(error=float(np.fmin(s.error, LOST))) for s in each] for each in scores]

    def _limit(self, reference: ReferenceTrace, measure: str) -> float:
        """The error that a perturbation may cause by a measure before the scoring ends."""
        bound, limit = self._tolerance.bound(measure, self._stress), constants.PERTURBATION_LIMIT
        if self._stress:
            return max(constants.STRESS_LIMIT * bound, limit)
        if (state := state_of(measure)) and reference.states:
            return limit * reference.states.size(state)
        if measure in (VELOCITY, TIMING):
            # A switch that comes one step sooner moves a wave by part of a step: that is not chaos.
            return max(limit, constants.TIMING_LIMIT * bound)
        if measure == APD:
            return limit
        # A variable that moves little beside its size shows the perturbation itself as an error.
        name = measure.removeprefix(RMS)
        return limit * max(np.abs(reference.traces[name]).max() / reference.scales[name], 1)

    def _perturbed_pacing(self, number: int) -> dict[str, Any]:
        """Perturbed stimuli. Number 0 is slower, 1 is faster, and others jitter each pulse."""
        sign, options = (-1) ** number, self.trial.options
        stronger = 1 - sign * constants.STRESS_STRENGTH_CHANGE * self._tolerance.default
        share = constants.STRESS_TIME_CHANGE * self._tolerance.default
        now = options["resume"].snapshot.time if options.get("resume") else 0.0
        draws, moved = np.random.default_rng(number), []
        for stimulus in as_stimuli(options["stimuli"]):
            after, before = now - stimulus.duration, now + options["duration"]
            onsets = np.array(pulse_onsets(stimulus, after, before))
            waits = np.diff(onsets, prepend=now).clip(min=0)
            signs = sign if number < 2 else draws.choice([-1, 1], len(onsets))
            if onsets.size:
                starts = onsets + np.cumsum(signs * share * waits)
                amplitude = stronger * stimulus.amplitude
                moved.append(
                    replace(stimulus, amplitude=amplitude, start=starts, period=None, count=None)
                )
        return {"stimuli": moved}

    def _perturbed(self, number: int) -> dict[str, Any]:
        """The options that make the perturbed run of that number."""
        if self._stress:
            return self._perturbed_pacing(number)
        stimuli = as_stimuli(self.trial.options["stimuli"])
        inputs = first_inputs(self.trial.options)
        start = self._float64.run(self.trial, duration=0, sample=None, inputs=inputs)
        factor = 1 - (-1) ** number * constants.PERTURBATION
        return {
            "initial": scaled_state(start.final, factor),
            "stimuli": [replace(x, amplitude=factor * x.amplitude) for x in stimuli],
        }


def _column(run: Result, column: int) -> Traces:
    return {name: x.reshape(len(run.t), -1)[:, column] for name, x in run.traces.items()}
