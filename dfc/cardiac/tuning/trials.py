"""What `tolerance` and `calibrate` mean: the runs that set ranges and judge errors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dfc.cardiac.bench.bench import Bench, Trial
from dfc.cardiac.bench.physiology import Physiology, examine, idle_inputs
from dfc.cardiac.model.step import CELL_TYPE, DIFFUSION, Step
from dfc.cardiac.model.stimulus import as_stimuli
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.tissue import Tissue
from dfc.cardiac.tuning import own_runs, protocols, stress
from dfc.cardiac.tuning.cables import Cable, find_cables, small_copies
from dfc.cardiac.tuning.clock import Clock
from dfc.cardiac.tuning.scoring import Judge
from dfc.cardiac.tuning.states import with_states
from dfc.cardiac.tuning.tolerance import Errors, Tolerance
from dfc.cardiac.tuning.visits import Visited, at_the_ends, survey
from dfc.ir import Graph
from dfc.util.errors import ToleranceError
from dfc.util.progress import progress

VISITED_ROWS = 50_000
WEAKEST_LEVELS = {"standard": 2, "stress": 2, "own": 64}  # by the kind of trial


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
        self.own = own_runs.stimuli_of_cells(tissue)
        self._users = own_runs.calibration_runs(self.setup, calibrate)
        self._latest = (step.graph, self.reference)
        self._errors: dict[tuple[Graph, Judge], Errors] = {}
        self._draw = 1  # the seed of the validation. The calibration's is 0.
        self._validators: list[Judge] = []

    @cached_property
    def physiology(self) -> Physiology:
        own = [stimulus for stimuli in self.own for stimulus in stimuli]
        with progress(f"Examining {self.setup.name}"):
            cell = examine(self.reference, [*own, *self.setup.stimuli])
            return with_states(self.reference, self.step, cell)

    @cached_property
    def cables(self) -> list[Cable]:
        return find_cables(self.reference, self.physiology, self.tolerance.default)

    @cached_property
    def calibration(self) -> list[Trial]:
        cell = self.physiology
        lanes = list(protocols.calibration_lanes(self.setup, cell, self.own))
        lanes += Clock(self.step.graph).late_lanes(cell)
        return [
            *protocols.isolated_trials(self.reference, cell, lanes, seed=0),
            *self._waves((1, 6), gain=1.3),
            *self._stress(np.random.default_rng(0)),
            *own_runs.own_stimuli(self.reference, cell, self.own, self.cables),
            *self._users,
        ]

    @property
    def validation(self) -> list[Trial]:
        return [judge.trial for judge in self._held_out()]

    @cached_property
    def calibrators(self) -> list[Judge]:
        judges = []
        with progress("Running the trials", len(self.calibration)) as advance:
            for trial in self.calibration:
                judges.append(self._judge(trial))
                # The adjoint needs to know how far its runs can be followed. Others ask later.
                if judges[-1].watches and (trial.is_cable or not trial.grid.weights):
                    judges[-1].nudge()
                advance(1)
        if not any(judge.judges_something for judge in judges):
            raise ToleranceError(
                f"No tolerance can be checked for {self.setup.name}: even in float64 its runs blow "
                "up, or part at once after the slightest change. Try a smaller dt, or choose a "
                "format yourself with precision=dfc.dfeFloat(8, 24)."
            )
        return judges

    @cached_property
    def visited(self) -> Visited:
        """Where the calibration trials and a small copy of the tissue go."""
        copies = list(small_copies(self.setup, self.physiology))
        # The first stressed cable, which is paced ever faster, goes wherever the others do.
        left_out = [x for x in self.calibration if x.is_cable and x.kind == "stress"][1:]
        trials = [x for x in self.calibration if not any(x is other for other in left_out)]
        shares = np.array([4] * len(trials) + [1] * len(copies))
        trials += copies
        pulses = [s for trial in trials for s in as_stimuli(trial.options["stimuli"])]
        sizes = [abs(stimulus.amplitude) for stimulus in pulses]
        sizes += [protocols.STRONGEST * abs(s.amplitude) for s in self.setup.stimuli]
        graph, inputs = self.step.graph, idle_inputs(self.setup)
        parts: list[Visited | None] = [
            at_the_ends(self.setup, graph, inputs, max(sizes, default=0))
        ]
        with progress("Recording ranges", len(trials)) as advance:
            for trial, rows in zip(trials, VISITED_ROWS * shares // shares.sum(), strict=True):
                parts.append(self._survey(trial, rows))
                advance(1)
        return Visited.join([part for part in parts if part])

    @cached_property
    def stimulus_step(self) -> float:
        """The coarsest last bit with which the weakest stimulus of the calibration is still one."""
        return min(
            (
                abs(s.amplitude) * min(s.duration / self.step.dt, 1) / WEAKEST_LEVELS[trial.kind]
                for trial in self.calibration
                for s in as_stimuli(trial.options["stimuli"])
                if s.amplitude
            ),
            default=math.inf,
        )

    def calibrate(self, graph: Graph) -> Errors:
        """The errors of a cell, or of a real block with the step's ports, on the calibration."""
        return self._joined(graph, self.calibrators)

    def on_own_runs(self, graph: Graph) -> Errors:
        """The part of those that is on the user's stimuli and runs."""
        return self._joined(graph, [x for x in self.calibrators if x.trial.kind == "own"])

    def screen(self, graph: Graph) -> Errors:
        """The errors on the calibration, up to the first trial that fails."""
        found = Errors(())
        for judge in self.calibrators:
            if found.passed:
                found = Errors.join([found, self._joined(graph, [judge])])
        return found

    def validate(self, graph: Graph) -> Errors:
        """The errors on trials that have steered nothing. A failure calls for `learn_from`."""
        return self._joined(graph, self._held_out())

    def learn_from(self, graph: Graph) -> bool:
        """Moves the validation trials that a cell fails to the calibration, and draws new ones.

        Tells whether that has added to the points that were visited.
        """
        known = ((x, self._errors.get((graph, x))) for x in self._validators)
        failed = {judge: errors for judge, errors in known if errors and not errors.passed}
        further = [self._survey(x.trial, VISITED_ROWS // 8) for x in failed if failed[x].overflows]
        self.visited = Visited.join([self.visited, *filter(None, further)])
        self.calibrators.extend(failed)
        self._draw, self._validators = self._draw + 1, []
        self._errors = {key: x for key, x in self._errors.items() if key[1] in self.calibrators}
        return any(further)

    def bench(self, graph: Graph) -> Bench:
        """The engines for a graph. Those of the latest one are kept."""
        if self._latest[0] is not graph:
            self._latest = (graph, Bench(self.setup, graph))
        return self._latest[1]

    def _held_out(self) -> list[Judge]:
        if self.calibrators and not self._validators:
            cell, draws = self.physiology, np.random.default_rng(self._draw)
            lanes = list(protocols.validation_lanes(self.setup, cell, self.own, draws))
            trials = [
                *protocols.isolated_trials(self.reference, cell, lanes, seed=self._draw),
                *self._waves(draws.uniform((8, 1.8), (10, 2.5)), gain=draws.uniform(1, 1.2)),
                *self._stress(draws),
            ]
            self._validators = [self._judge(trial) for trial in trials]
        return self._validators

    def _waves(self, waits: Any, gain: float) -> list[Trial]:
        """Beats on each cable, and one in each other cell type and at each end of the diffusion."""
        settings = [(DIFFUSION, end) for end in self.setup.ranges.get(DIFFUSION) or ()]
        settings += [(CELL_TYPE, number) for number in range(1, len(self.setup.type_states))]
        beats = [cable.paced(self.setup, self.physiology, (), gain) for cable in self.cables]
        return [cable.paced(self.setup, self.physiology, waits, gain) for cable in self.cables] + [
            replace(
                beat,
                name=f"{beat.name}, {name.removeprefix('tissue.').replace('_', ' ')} {value:g}",
                options={**beat.options, "parameters": {name: value}},
            )
            for name, value in settings
            for beat in beats
        ]

    def _stress(self, draws: np.random.Generator) -> list[Trial]:
        cell, nodes = self.physiology, len(self.step.graph.nodes)
        return [
            *stress.stressed_cells(self.reference, cell, draws),
            *stress.stressed_cables(self.setup, cell, self.cables, nodes, draws),
        ]

    def _survey(self, trial: Trial, rows: int) -> Visited | None:
        strict = any(trial is user for user in self._users)
        return survey(self.reference, self.step.graph, self.physiology, trial, rows, strict=strict)

    def _judge(self, trial: Trial) -> Judge:
        return Judge(self.reference, trial, self.physiology, self.tolerance)

    def _joined(self, graph: Graph, judges: Sequence[Judge]) -> Errors:
        for judge in judges:
            if (graph, judge) not in self._errors:
                self._errors[graph, judge] = judge.errors(self.bench(graph))
        return Errors.join([self._errors[graph, judge] for judge in judges])
