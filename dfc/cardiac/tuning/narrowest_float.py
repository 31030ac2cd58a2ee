"""The narrowest floating-point format that is within tolerance."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from dfc.cardiac.tuning import constants
from dfc.cardiac.tuning.accuracy.tolerance import Errors
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.uniform_float import uniform_cell
from dfc.ir import REAL, Float, Graph
from dfc.ir.reals.evaluate import evaluate
from dfc.util.errors import FormatError, ToleranceError
from dfc.util.progress import progress

USUAL, WIDEST = Float(8, 24), Float(11, 53)  # a wider one would differ from float64 no less

Measure = Callable[[Float], Errors]


def narrowest(trials: Trials) -> tuple[Float, Graph]:
    """The fewest bits of mantissa, and then of exponent, that pass; and the cell that has them."""
    least = _least_exponent(trials)
    with progress("Choosing a format") as advance:

        @cache
        def cell(format: Float) -> Graph:
            advance(1)
            return uniform_cell(trials.step.graph, format)

        @cache
        def calibrated(format: Float) -> Errors:
            return _errors(trials.screen, cell(format))

        format = _fewest_mantissa_bits(calibrated, max(least, USUAL.exponent))
        format = _fewest_exponent_bits(calibrated, format, least)
        while True:
            errors = calibrated(format)
            if errors.passed:
                if (errors := _errors(trials.validate, cell(format))).passed:
                    return format, cell(format)
                trials.learn_from(cell(format))
            if format == WIDEST:
                raise ToleranceError(
                    f"No dfeFloat is within tolerance: even with {WIDEST}, {errors}. "
                    "Raise tolerance=, or use a smaller dt if the model is close to unstable."
                )
            format = _widened(format, errors)


def _fewest_mantissa_bits(errors: Measure, exponent: int) -> Float:
    """Narrows a bracket on the mantissa, with jumps that the measured errors predict."""
    mantissa, failing, passing = (
        USUAL.mantissa,
        constants.FEWEST_FLOAT_BITS - 1,
        WIDEST.mantissa + 1,
    )
    while passing - failing > 1:
        found = errors(Float(exponent, mantissa))
        # An overflow, or an error that so many bits do not cure, may be for want of range.
        suspect = found.overflows or mantissa >= USUAL.mantissa + 2 * constants.LONGEST_JUMP
        if found.passed:
            passing = mantissa
        elif suspect and passing > WIDEST.mantissa and exponent < WIDEST.exponent:
            exponent = WIDEST.exponent
            continue
        else:
            failing = mantissa
        mantissa = min(max(mantissa + _bits_lacking(found), failing + 1), passing - 1)
    return Float(exponent, min(passing, WIDEST.mantissa))


def _fewest_exponent_bits(errors: Measure, format: Float, least: int) -> Float:
    failing, passing = least - 1, format.exponent
    while passing - failing > 1 and errors(format).passed:
        middle = (failing + passing) // 2
        if errors(Float(middle, format.mantissa)).passed:
            passing = middle
        else:
            failing = middle
    return Float(passing, format.mantissa)


def _widened(format: Float, errors: Errors) -> Float:
    """The format to try after one that passed the calibration and failed the validation."""
    lacking = _bits_lacking(errors)
    range_too = lacking > constants.VALIDATION_JUMP or format.mantissa == WIDEST.mantissa
    return Float(
        min(format.exponent + range_too, WIDEST.exponent),
        min(format.mantissa + min(lacking, constants.VALIDATION_JUMP), WIDEST.mantissa),
    )


def _errors(run: Callable[[Graph], Errors], cell: Graph) -> Errors:
    try:
        return run(cell)
    except FormatError:  # it cannot even hold a trial's stimulus or initial state
        return Errors((), ("the initial state or the stimulus",))


def _bits_lacking(errors: Errors) -> int:
    """How many more bits of mantissa the errors call for, since each about halves them."""
    bounded = min(max(errors.excess, 2.0**-constants.LONGEST_JUMP), 2.0**constants.LONGEST_JUMP)
    return math.ceil(math.log2(bounded))


def _least_exponent(trials: Trials) -> int:
    """The fewest exponent bits that hold the arguments on every calibration run.

    Below the usual width they hold every other value too. Past that an overflow is often harmless,
    and the trials decide.
    """
    step, points = trials.step.graph, trials.visited.points
    thinned = {
        label: values[:: len(values) // constants.FLOAT_SAMPLES + 1]
        for label, values in points.items()
    }
    inner = evaluate(step, thinned, [i for i, node in enumerate(step.nodes) if node.format == REAL])

    def bits(arrays: list[np.ndarray]) -> int:
        largest = max(np.abs(values[np.isfinite(values)]).max(initial=1) for values in arrays)
        return math.ceil(math.log2(math.log2(largest) + math.log2(constants.FLOAT_HEADROOM))) + 1

    needed = max(
        bits(list(points.values())), min(bits(inner), USUAL.exponent), constants.FEWEST_FLOAT_BITS
    )
    return min(needed, WIDEST.exponent)
