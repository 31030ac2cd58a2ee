"""The calibration set and the held-out validation set on which a cell block is tuned."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dfc.cardiac.bench.physiology import Physiology, examine
from dfc.cardiac.bench.runner import Bench, Trial, idle_inputs
from dfc.cardiac.model.step import Step
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.tissue import Tissue
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.argument_samples import Visited, at_the_ends, survey
from dfc.cardiac.tuning.accuracy.cable_trials import (
    ExaminedCable,
    find_cables,
    patch_trials,
    wave_trials,
)
from dfc.cardiac.tuning.accuracy.cell_trials import (
    calibration_lanes,
    isolated_trials,
    validation_lanes,
)
from dfc.cardiac.tuning.accuracy.scoring import TrialScorer
from dfc.cardiac.tuning.accuracy.state_scales import with_state_scales
from dfc.cardiac.tuning.accuracy.stress_trials import stressed_cables, stressed_cells
from dfc.cardiac.tuning.accuracy.tolerance import Errors, Tolerance
from dfc.cardiac.tuning.accuracy.user_trials import (
    calibration_runs,
    own_stimulus_trials,
    stimuli_of_cells,
)
from dfc.cardiac.tuning.exact_time import ExactTime
from dfc.ir import Graph
from dfc.util.errors import ToleranceError
from dfc.util.progress import progress


class Trials:
    """Calibration trials to search with, and held-out ones to validate with.

    Making one only checks the options. Each float64 run is done when first needed, and once.
    """

    def __init__(
        self,
        tissue: Tissue,
        step: Step,
        *,
        tolerance: Any = None,
        calibrate: Any = (),
        runtime: Any = None,
    ) -> None:
        setup = Setup.of(tissue, step.dt, step.method, runtime)
        self.tolerance = Tolerance.of(tolerance, setup)
        self.setup = replace(setup, grid=setup.grid.within(self.tolerance.default))
        self.step = step
        self.reference = Bench(self.setup, step.graph)
        self.own = stimuli_of_cells(tissue)  # the sets of stimuli that isolated cells get
        self._users = calibration_runs(self.setup, calibrate)
        self._latest = (step.graph, self.reference)
        self._errors: dict[tuple[Graph, TrialScorer], Errors] = {}
        self._draw = 1  # the seed of the validation. The calibration's is 0.
        self._validators: list[TrialScorer] = []

    @cached_property
    def physiology(self) -> Physiology:
        """What one cell of the model does in float64."""
        with progress(f"Examining {self.setup.name}"):
            cell = examine(self.reference, [*self._own_stimuli, *self.setup.stimuli])
            return with_state_scales(self.reference, self.step, cell)

    @cached_property
    def cables(self) -> list[ExaminedCable]:
        """A cable for each different coupling of the tissue."""
        return find_cables(self.reference, self.physiology, self.tolerance.default)

    @cached_property
    def calibration(self) -> list[Trial]:
        """The trials that steer the search from its start."""
        setup, cell = self.setup, self.physiology
        lanes = list(calibration_lanes(setup, cell, self._own_stimuli))
        lanes += ExactTime(self.step.graph).late_lanes(cell)
        return [
            *isolated_trials(self.reference, cell, lanes, seed=0),
            *wave_trials(setup, cell, self.cables, constants.WAVE_CLEARANCES, constants.WAVE_GAIN),
            *self._stress(np.random.default_rng(0)),
            *own_stimulus_trials(self.reference, cell, self.own, self.cables),
            *self._users,
        ]

    @property
    def validation(self) -> list[Trial]:
        """The current draw of trials that have steered nothing."""
        return [scorer.trial for scorer in self._held_out()]

    @cached_property
    def calibrators(self) -> list[TrialScorer]:
        """A scorer for each calibration trial, and for each validation trial that has failed."""
        scorers = []
        with progress("Running the trials", len(self.calibration)) as advance:
            for trial in self.calibration:
                scorers.append(self._scorer(trial))
                # The adjoint needs to know how far its runs can be followed. Others ask later.
                if scorers[-1].references and (trial.is_cable or not trial.grid.weights):
                    scorers[-1].perturb()
                advance(1)
        if not any(scorer.scores_something for scorer in scorers):
            raise ToleranceError(
                f"No tolerance can be checked for {self.setup.name}: even in float64 its runs blow "
                "up, or part at once after the slightest change. Try a smaller dt, or choose a "
                "format yourself with precision=dfc.dfeFloat(8, 24)."
            )
        return scorers

    @cached_property
    def visited(self) -> Visited:
        """The values of the step's arguments in the calibration and in a patch of the tissue."""
        patches = list(patch_trials(self.setup, self.physiology))
        # The first stressed cable, which is paced ever faster, goes wherever the others do.
        left_out = [x for x in self.calibration if x.is_cable and x.kind == "stress"][1:]
        trials = [x for x in self.calibration if not any(x is other for other in left_out)]
        shares = np.repeat(constants.PATCH_ROW_WEIGHTS, [len(trials), len(patches)])
        counts = constants.VISITED_ROWS * shares // shares.sum()
        trials += patches
        pulses = [s for trial in trials for s in as_stimuli(trial.options["stimuli"])]
        sizes = [abs(stimulus.amplitude) for stimulus in pulses]
        sizes += [constants.STRONGEST_GAIN * abs(s.amplitude) for s in self.setup.stimuli]
        graph, inputs = self.step.graph, idle_inputs(self.setup)
        parts: list[Visited | None] = [
            at_the_ends(self.setup, graph, inputs, max(sizes, default=0))
        ]
        with progress("Recording ranges", len(trials)) as advance:
            for trial, rows in zip(trials, counts, strict=True):
                parts.append(self._survey(trial, rows))
                advance(1)
        return Visited.join([part for part in parts if part])

    @cached_property
    def stimulus_step(self) -> float:
        """The coarsest resolution of the stimulus that still resolves every calibration pulse."""
        levels = constants.STIMULUS_LEVELS
        return min(
            (
                abs(s.amplitude) * min(s.duration / self.step.dt, 1) / levels[trial.kind]
                for trial in self.calibration
                for s in as_stimuli(trial.options["stimuli"])
                if s.amplitude
            ),
            default=math.inf,
        )

    def calibrate(self, graph: Graph) -> Errors:
        """The errors on the calibration of a cell block, or of a real block with those ports."""
        return self._joined(graph, self.calibrators)

    def on_own_runs(self, graph: Graph) -> Errors:
        """The errors on the part of the calibration that is the user's stimuli and runs."""
        return self._joined(graph, [x for x in self.calibrators if x.trial.kind == "own"])

    def screen(self, graph: Graph) -> Errors:
        """The errors on the calibration, up to the first trial that fails."""
        found = Errors(())
        for scorer in self.calibrators:
            if found.passed:
                found = Errors.join([found, self._joined(graph, [scorer])])
        return found

    def validate(self, graph: Graph) -> Errors:
        """The errors on trials that have steered nothing. A failure calls for `learn_from`."""
        return self._joined(graph, self._held_out())

    def learn_from(self, graph: Graph) -> bool:
        """Moves the validation trials that a block fails to the calibration, and draws anew.

        Tells whether that has added to the points that were visited.
        """
        known = ((x, self._errors.get((graph, x))) for x in self._validators)
        failed = {scorer: errors for scorer, errors in known if errors and not errors.passed}
        overflowed = (scorer.trial for scorer, errors in failed.items() if errors.overflows)
        further = [self._survey(trial, constants.FAILED_TRIAL_ROWS) for trial in overflowed]
        self.visited = Visited.join([self.visited, *filter(None, further)])
        self.calibrators.extend(failed)
        self._draw, self._validators = self._draw + 1, []
        self._errors = {key: x for key, x in self._errors.items() if key[1] in self.calibrators}
        return any(further)

    def bench(self, graph: Graph) -> Bench:
        """The bench for a graph. The latest one is kept, with its compiled code."""
        if self._latest[0] is not graph:
            self._latest = (graph, Bench(self.setup, graph))
        return self._latest[1]

    @property
    def _own_stimuli(self) -> list[Stimulus]:
        return [stimulus for stimuli in self.own for stimulus in stimuli]

    def _held_out(self) -> list[TrialScorer]:
        if self.calibrators and not self._validators:
            setup, cell, draws = self.setup, self.physiology, np.random.default_rng(self._draw)
            lanes = list(validation_lanes(setup, cell, self._own_stimuli, draws))
            waits = draws.uniform(*constants.VALIDATION_WAVE_CLEARANCES)
            gain = draws.uniform(*constants.VALIDATION_WAVE_GAINS)
            trials = [
                *isolated_trials(self.reference, cell, lanes, seed=self._draw),
                *wave_trials(setup, cell, self.cables, list(waits), gain),
                *self._stress(draws),
            ]
            self._validators = [self._scorer(trial) for trial in trials]
        return self._validators

    def _stress(self, draws: np.random.Generator) -> list[Trial]:
        cell, nodes = self.physiology, len(self.step.graph.nodes)
        return [
            *stressed_cells(self.reference, cell, draws),
            *stressed_cables(self.setup, cell, self.cables, nodes, draws),
        ]

    def _survey(self, trial: Trial, rows: int) -> Visited | None:
        graph, strict = self.step.graph, trial.from_calibrate
        return survey(self.reference, graph, self.physiology, trial, rows, strict=strict)

    def _scorer(self, trial: Trial) -> TrialScorer:
        return TrialScorer(self.reference, trial, self.physiology, self.tolerance)

    def _joined(self, graph: Graph, scorers: Sequence[TrialScorer]) -> Errors:
        for scorer in scorers:
            if (graph, scorer) not in self._errors:
                self._errors[graph, scorer] = scorer.errors(self.bench(graph))
        return Errors.join([self._errors[graph, scorer] for scorer in scorers])
