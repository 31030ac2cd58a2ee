"""`dfc.check`: the errors of one whole run, of a model, a tissue or a design."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dfc.cardiac.bench.runner import Bench, RunOptions, Trial, probes_at
from dfc.cardiac.checking.precision_error import Comparison, precision_findings, with_model_states
from dfc.cardiac.checking.reduced_run import representative_probes
from dfc.cardiac.checking.remedies import calibration_run, how_to_compile, shorter_step
from dfc.cardiac.checking.report import Check
from dfc.cardiac.checking.step_error import Runner, step_findings
from dfc.cardiac.model.stimulus import as_stimuli
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running.options import probe_cells
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy.constants import MOST_PROBES
from dfc.cardiac.tuning.accuracy.coverage import was_judged
from dfc.cardiac.tuning.accuracy.tolerance import SLACK, Tolerance
from dfc.driver.designs.design import Design
from dfc.driver.designs.tissue import TissueDesign
from dfc.driver.engines.registry import find_engine
from dfc.util.checks import positive
from dfc.util.errors import DfcError, DfcWarning, DivergenceError
from dfc.util.keywords import suggests_keywords

if TYPE_CHECKING:
    from dfc.cardiac.model.model import Model
    from dfc.cardiac.tissue.tissue import Tissue

_PASSED_OVER = ("dt", "method", "tolerance", "engine", "on_overflow", "source")


@suggests_keywords
def check(
    source: "Model | Tissue | TissueDesign",
    *,
    duration: float,
    dt: float | None = None,
    method: str | None = None,
    tolerance: float | Mapping[Any, float] | None = None,
    sample: float | str | None = "auto",
    probes: Sequence[Any] | None = None,
    record_from: float = 0.0,
    record: Iterable[Any] | None = None,
    initial: Mapping[Any, Any] | None = None,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    stimuli: Any = None,
    resume: Result | None = None,
    engine: str = "native",
    on_overflow: str = "raise",
) -> Check:
    """The error of a run's step, against half the step, and of a design's precision in it.

    The options are those of `simulate` or of `design.run`. Print the result, or see
    docs/guides/accuracy.md for its data.
    """
    # An iterator would be spent by the first of the runs.
    stimuli = stimuli if stimuli is None else as_stimuli(stimuli)
    record = [*record] if isinstance(record, Iterator) else record
    run = {name: x for name, x in locals().items() if name not in _PASSED_OVER}
    positive(duration, "duration")
    find_engine(engine)  # they all give the same bits, so the quickest is taken
    if isinstance(source, TissueDesign):
        for name, value in (("dt", dt), ("method", method)):
            if value not in (None, getattr(source, name)):
                raise DfcError(
                    f"A design's {name} is built in, and this one's is {getattr(source, name)!r}. "
                    f"Leave out {name}, or compile again."
                )
        return _of_design(source, run, tolerance)
    if isinstance(source, Design):
        raise DfcError(
            "A kernel has no step and no float64 run to compare with. For the lines whose "
            'arithmetic wraps, use design.run(on_overflow="flag").'
        )
    if tolerance is not None:
        raise DfcError("tolerance is for a design. A model or a tissue runs in float64.")
    return _of_tissue(source, run, dt, method)


def _of_tissue(source: "Model | Tissue", run: RunOptions, dt: Any, method: Any) -> Check:
    # These import sympy, which the check of a saved design does without.
    from dfc.cardiac.simulation import simulate, stepping_for
    from dfc.cardiac.timestep.resumed_runs import at_step
    from dfc.cardiac.tissue.settable_diffusion import with_settable_diffusion
    from dfc.cardiac.tissue.tissue import as_tissue

    tissue = as_tissue(source)
    run = continued(tissue, run)
    stepping = stepping_for(tissue, dt=dt, method=method, **run)
    run = with_model_states(at_step(run, stepping.dt) if dt is None else run)
    dt, method = stepping
    whole, half = (partial(simulate, tissue, dt=x, method=method) for x in (dt, dt / 2))
    _check_options(whole, run)
    settable, _ = with_settable_diffusion(tissue, run["parameters"])
    setup = Setup.of(settable, dt, method, dict.fromkeys(run["parameters"] or ()))
    found = Check(setup.name, dt, method, "float64", {}, {})
    return _with_step(found, whole, half, _probed(setup, run), is_design=False)


def _of_design(design: TissueDesign, given: RunOptions, tolerance: Any) -> Check:
    comparison = design.comparison
    setup, evidence = comparison.setup, design.evidence
    filled = continued(design.setup, given)
    _check_options(partial(design.run, check=False), filled)
    run = _probed(setup, with_model_states(filled))
    trial = Trial("", setup.grid, {})
    whole = partial(comparison.reference.run, trial)
    half = partial(Bench(replace(setup, dt=setup.dt / 2), comparison.steps.half).run, trial)
    found = Check(design.name, setup.dt, setup.method, f"precision {evidence.precision}", {}, {})
    found = _with_step(found, whole, half, run, is_design=True)
    if found.faults:
        return replace(found, notes=("With no float64 run, the precision cannot be judged.",))
    strict = tolerance is not None or was_judged(design.setup, filled, evidence.judged)
    bounds = comparison.tolerance if tolerance is None else Tolerance.of(tolerance, setup)
    found = _with_precision(found, comparison, run, bounds, strict)
    if not found.faults and all(x.passed for x in found.precision.values()):
        return found
    entry = calibration_run(setup, given, run)
    remedy = how_to_compile(entry, evidence.enforced, tolerance)
    return replace(found, remedies=(*found.remedies, remedy), calibrate=[entry])


def _check_options(runner: Runner, run: RunOptions) -> None:
    """Makes a run of no steps, which finds most mistakes and reports them in the user's terms."""
    inputs = run["inputs"]
    if isinstance(inputs, Mapping):
        inputs = {x: y[0] if np.ndim(y) == 1 and len(y) else y for x, y in inputs.items()}
    with warnings.catch_warnings(action="ignore", category=DfcWarning):
        runner(**{**run, "duration": 0, "record_from": 0, "inputs": inputs})


def _probed(setup: Setup, run: RunOptions) -> dict[str, Any]:
    """The run with the probes to judge it at: some of its own, and the cells that differ most."""
    if not setup.grid.shape:
        return {**run, "probes": None}
    grid, own = setup.grid, probe_cells(run["probes"], setup.grid)
    chosen: list[int] = [] if own is None else [*own[:: -(-len(own) // MOST_PROBES)]]
    probes = [*probes_at(chosen, grid), *representative_probes(setup, run, MOST_PROBES)]
    return {**run, "probes": [*dict.fromkeys(probes)]}


def _with_step(
    found: Check, whole: Runner, half: Runner, run: RunOptions, is_design: bool
) -> Check:
    try:
        step, notes = step_findings(whole, half, run, found.dt)
    except DivergenceError as error:
        remedy = shorter_step(found.dt, found.method, math.inf, is_design)
        fault = str(error).partition(" Try ")[0]
        return replace(found, faults=(fault,), remedies=(remedy,))
    worst = max((x.share for x in step.values()), default=0.0)
    remedies = (shorter_step(found.dt, found.method, worst, is_design),) if worst > 1 else ()
    return replace(found, step=step, remedies=remedies, notes=tuple(notes))


def _with_precision(
    found: Check, comparison: Comparison, run: RunOptions, tolerance: Tolerance, strict: bool
) -> Check:
    scorer = comparison.scorer(comparison.setup, run, tolerance, strict)
    errors, notes = comparison.errors(comparison.setup, scorer), [*found.notes]
    if scorer.trial.kind == "stress":
        notes.append(
            "This pacing comes close to block, so only the times of its beats are bounded, to "
            f"{SLACK} times the tolerance. Give tolerance= to judge it in full."
        )
    if ends := [x.until for x in scorer.references if x.until < x.t[-1]]:
        notes.append(
            f"From {min(ends):.4g} ms on, the slightest change alters this run, so no precision "
            "would follow it. The precision is judged up to there."
        )
    left = ", ".join(errors.overflows[:5])
    faults = (f"{left} left the range that the design holds.",) if left else ()
    return replace(found, precision=precision_findings(errors), faults=faults, notes=tuple(notes))
