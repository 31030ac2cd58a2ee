"""Measures the error of a tissue's designs on the same trials, whatever their precision and dt."""

from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.bench.runner import Bench, Trial
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.settable_diffusion import with_settable_diffusion
from dfc.cardiac.tissue.tissue import Tissue
from dfc.cardiac.tuning.accuracy.measures import LOST
from dfc.cardiac.tuning.accuracy.scoring import TrialScorer
from dfc.cardiac.tuning.accuracy.tolerance import Errors
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.gather_evidence import one_beat
from dfc.driver.designs.tissue import TissueDesign
from dfc.util.cache import cached_json
from dfc.util.errors import ToleranceError
from dfc.util.hashing import source_key
from dfc.util.serial import to_data

FINER = 8  # how many steps of the reference make one of the design's


def errors_of(design: TissueDesign, tissue: Tissue, runtime: Any) -> tuple[float, float]:
    """A design's rounding error and time-step error. Designs with one cell circuit share them."""
    cell = design.parts.cell

    def measure() -> tuple[float, float]:
        settable, _ = with_settable_diffusion(tissue, runtime)
        return _measured(_trials(settable, design, runtime), Bench(design.setup, cell), settable)

    key = [source_key(), tissue, runtime, design.dt, design.method, to_data(cell)]
    rounding, step = cached_json("errors", key, f"Measuring the error of {design.name}", measure)
    return rounding, step


def _trials(tissue: Tissue, design: TissueDesign, runtime: Any) -> Trials:
    options: dict[str, Any] = {"weights": tissue.grid.weights, "method": design.method}
    step = make_step(tissue.model, dt=design.dt, runtime=tuple(design.setup.parameters), **options)
    return Trials(tissue, step, runtime=runtime)


def _measured(trials: Trials, actual: Bench, tissue: Tissue) -> tuple[float, float]:
    """The two errors on one beat of an isolated cell, and on one wave along each cable."""
    cell, setup = trials.physiology, trials.setup
    runs = [one_beat(trials, cell, 1), *(x.paced(setup, cell, (), 1.1) for x in trials.cables)]

    def worst(expected: Bench, actual: Bench) -> float:
        judges = (TrialScorer(expected, run, cell, trials.tolerance) for run in runs)
        errors = Errors.join([judge.errors(actual) for judge in judges])
        if not errors.rows:
            raise ToleranceError(
                f"The error of {setup.name} cannot be measured: even in float64 its runs blow up, "
                "or part at once after the slightest change. Try a smaller dt."
            )
        return LOST if errors.overflows else max(errors.worst.values())

    return worst(trials.reference, actual), worst(_Finer(trials, tissue), trials.reference)


class _Finer(Bench):
    """Float64 at a shorter step. It reports the longer step, so that both are sampled alike."""

    def __init__(self, trials: Trials, tissue: Tissue) -> None:
        self.setup = setup = trials.setup
        options: dict[str, Any] = {"weights": tissue.grid.weights, "method": setup.method}
        dt = setup.dt / FINER
        step = make_step(tissue.model, dt=dt, runtime=tuple(setup.parameters), **options)
        self._bench = Bench(replace(setup, dt=dt), step.graph)

    def run(self, trial: Trial, **options: Any) -> Result:
        # An input that moves has a value for each step.
        inputs = {
            name: values.repeat(FINER)[: 1 - FINER] if np.ndim(values) else values
            for name, values in options.pop("inputs", trial.options["inputs"]).items()
        }
        return self._bench.run(trial, **options, inputs=inputs)
