"""The option `precision=`: tuned fixed point, the narrowest float, or a given float format."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from dfc.arith.functions import expand_functions
from dfc.cardiac.model.step import Step
from dfc.cardiac.tissue.tissue import Tissue
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.evidence import Evidence
from dfc.cardiac.tuning.fixed_point import tune
from dfc.cardiac.tuning.gather_evidence import tuned_evidence, untuned_evidence
from dfc.cardiac.tuning.narrowest_float import narrowest
from dfc.cardiac.tuning.uniform_float import lost_constants, uniform_cell
from dfc.ir import Float, Graph
from dfc.ir.device import Device
from dfc.util.errors import DfcError, ToleranceError, warn
from dfc.wordlength.problem import NoFixedPoint


@dataclass(frozen=True)
class Tuning:
    """A cell block, and the evidence on its accuracy, which is gathered when first needed."""

    cell: Graph  # at Kernel level, with its functions expanded
    gather: Callable[[], Evidence]

    @cached_property
    def evidence(self) -> Evidence:
        return self.gather()


def choose_precision(
    tissue: Tissue,
    step: Step,
    *,
    precision: Any = "auto",
    tolerance: Any = None,
    target: Device,
    calibrate: Any = (),
    runtime: Any = None,
) -> Tuning:
    """Gives every value of a step a number format, in the way that `precision` asks."""
    searched = isinstance(precision, str) and precision in ("auto", "float")
    if not searched and not isinstance(precision, Float):
        raise DfcError(
            'precision must be "auto", "float" or a floating-point format such as '
            f"dfc.dfeFloat(8, 24), not {precision!r}."
        )
    trials = Trials(tissue, step, tolerance=tolerance, calibrate=calibrate, runtime=runtime)
    if isinstance(precision, Float):
        _warn_of_lost_constants(step.graph, precision)
        cell = uniform_cell(step.graph, precision)
        return Tuning(
            expand_functions(cell), partial(untuned_evidence, trials, cell, repr(precision))
        )
    if precision == "float":
        format, cell = narrowest(trials)
        return Tuning(expand_functions(cell), partial(tuned_evidence, trials, cell, repr(format)))
    try:
        cell = tune(trials, target)
    except NoFixedPoint as failure:
        return _in_floats(trials, failure)
    return Tuning(expand_functions(cell), partial(tuned_evidence, trials, cell, "auto"))


def _in_floats(trials: Trials, failure: ToleranceError) -> Tuning:
    """The narrowest float cell block, for when no fixed-point one passes. The evidence says why."""
    try:
        format, cell = narrowest(trials)
    except ToleranceError as error:
        raise ToleranceError(f"{failure} {error}") from None
    note = f"{failure} {trials.setup.name} uses {format} throughout instead, which is far larger."
    evidence = tuned_evidence(trials, cell, repr(format))
    evidence = replace(evidence, note=f"{note} {evidence.note}".strip())
    return Tuning(expand_functions(cell), lambda: evidence)


def _warn_of_lost_constants(step: Graph, format: Float) -> None:
    if lost := lost_constants(step, format):
        place = lost[0].origin.place
        warn(
            f"{format} cannot hold the constant {float(lost[0]['value']):g}"
            f"{place and f' in the equation of {place}'}. Use more exponent bits."
        )
