"""Activation and repolarisation times without a movie: each cell gets timers, as more states.

A timer is 0 until the voltage crosses its threshold. It is 1 after that step, and counts the steps
from there. The repolarisation timer is held at 0 until the activation timer runs, so setting that
one to 0 starts both afresh. They are added to the cell block after tuning, so they change no other
state's bits.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.step import ACTIVATION_TIMER, REPOLARISATION_TIMER
from dfc.cardiac.sim.encoding import from_engine
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import times, whole_steps
from dfc.cardiac.tissue.tissue import Tissue
from dfc.ir import BOOL, REAL, Fix, Graph, Origin, verify
from dfc.ir.block_editor import BlockEditor
from dfc.util.errors import DfcError, FormatError

TIMER_FORMAT = Fix(27, 0, signed=False)  # three 9-bit columns of block RAM


def timed(setup: Setup, block: Graph, tissue: Tissue) -> tuple[Setup, Graph]:
    """Adds a timer for each of the tissue's thresholds to a run's setup and its step or cell."""
    if tissue.activation is None:
        return setup, block
    cell = BlockEditor(block)
    b = cell.builder
    b.origin = Origin(ACTIVATION_TIMER)
    assert setup.voltage
    before = cell.arguments[Port.state(setup.voltage)]
    after = cell.results[Port.next(setup.voltage)]
    format = REAL if b[before].format == REAL else TIMER_FORMAT

    def level(option: str, threshold: float) -> int:
        try:
            return b.constant(Fraction(threshold), b[before].format)
        except FormatError as error:
            raise DfcError(
                f"{option}={threshold:g} is beyond the voltage's range: {error}"
            ) from None

    def gate(op: str, *operands: int) -> int:
        return b.add(op, operands, BOOL)

    def counted(timer: int, running: int) -> int:
        return b.add("add", [timer, b.add("select", [running, one, zero], format)], format)

    high = level("activation", tissue.activation)
    risen = b.add("arg", [], format, label=Port.state(ACTIVATION_TIMER).label)
    zero, one = (b.constant(Fraction(number), format) for number in (0, 1))
    sides = gate("le", before, high), gate("lt", high, after)
    active = gate("lt", zero, risen)
    running = gate("or", active, gate("and", *sides))
    if format != REAL:
        full = gate("eq", risen, b.constant(TIMER_FORMAT.max_int, format))
        cell.results[Port.overflow(ACTIVATION_TIMER)] = full
        running = gate("and", running, gate("not", full))
    cell.results[Port.next(ACTIVATION_TIMER)] = counted(risen, running)
    initial = {**setup.initial, ACTIVATION_TIMER: 0.0}

    if tissue.repolarisation is not None:
        b.origin = Origin(REPOLARISATION_TIMER)
        low = level("repolarisation", tissue.repolarisation)
        fallen = b.add("arg", [], format, label=Port.state(REPOLARISATION_TIMER).label)
        falls = gate("and", gate("lt", low, before), gate("le", after, low))
        # It counts only when the other does, so it cannot overflow first.
        counting = gate("and", running, gate("or", gate("lt", zero, fallen), falls))
        following = b.add("select", [active, counted(fallen, counting), zero], format)
        cell.results[Port.next(REPOLARISATION_TIMER)] = following
        initial[REPOLARISATION_TIMER] = 0.0
    return replace(setup, initial=initial), verify(cell.finish(), after="timed")


def has_timer(result: Result, timer: str) -> bool:
    """Whether the run kept that timer."""
    return timer in result.snapshot.values


def activation_times(result: Result) -> NDArray[np.float64]:
    """The end of the step in which each cell first rose through the tissue's `activation`, in ms.

    A cell that has not done so, or is outside the mask, gives NaN.
    """
    if not has_timer(result, ACTIVATION_TIMER):
        raise DfcError(
            "This run recorded no activation times. Give its Tissue a threshold voltage, as in "
            "activation=0."
        )
    return _started(result, _counts(result, ACTIVATION_TIMER))


def repolarisation_times(result: Result) -> NDArray[np.float64]:
    """The end of the step in which each cell then first fell through `repolarisation`, or NaN."""
    return _started(result, _fallen(result))


def durations(result: Result) -> NDArray[np.float64]:
    """The time from each cell's activation to its repolarisation, or NaN."""
    return times(_counts(result, ACTIVATION_TIMER) - _fallen(result), result.dt)[()]


def _counts(result: Result, timer: str) -> NDArray[np.float64]:
    """A timer in each cell, or NaN where it has not started."""
    held = result.snapshot  # `final` would fetch the states that a board still holds
    counts = np.reshape(from_engine(held.values[timer], held.formats[timer]), held.shape)
    return np.where(counts > 0, counts, np.nan)


def _fallen(result: Result) -> NDArray[np.float64]:
    """The repolarisation timers, but for those left over from before the latest activation."""
    fallen = _counts(result, REPOLARISATION_TIMER)
    return np.where(fallen <= _counts(result, ACTIVATION_TIMER), fallen, np.nan)


def _started(result: Result, counts: NDArray[np.float64]) -> NDArray[np.float64]:
    now = whole_steps(result.snapshot.time, result.dt, "The result's time")
    return times(now + 1 - counts, result.dt)[()]
