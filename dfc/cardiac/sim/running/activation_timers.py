"""Activation times without a movie: each cell gets a timer, as one more state.

A timer is 0 until the voltage rises through the threshold. It is 1 after that step, and counts the
steps from there. It is added to the cell block after tuning, so it changes no other state's bits.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.step import TIMER
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import times, whole_steps
from dfc.ir import BOOL, REAL, Fix, Graph, Origin, verify
from dfc.ir.block_editor import BlockEditor
from dfc.util.errors import DfcError, FormatError

TIMER_FORMAT = Fix(27, 0, signed=False)  # three 9-bit columns of block RAM


def timed(setup: Setup, block: Graph, threshold: float | None) -> tuple[Setup, Graph]:
    """Adds a timer to a run's setup and to its step or cell block, if there is a threshold."""
    if threshold is None:
        return setup, block
    cell = BlockEditor(block)
    b = cell.builder
    b.origin = Origin(TIMER)
    assert setup.voltage
    before = cell.arguments[Port.state(setup.voltage)]
    after = cell.results[Port.next(setup.voltage)]
    format = REAL if b[before].format == REAL else TIMER_FORMAT
    try:
        level = b.constant(Fraction(threshold), b[before].format)
    except FormatError as error:
        raise DfcError(f"activation={threshold:g} is beyond the voltage's range: {error}") from None
    timer = b.add("arg", [], format, label=Port.state(TIMER).label)
    zero, one = (b.constant(Fraction(number), format) for number in (0, 1))
    sides = [b.add("le", [before, level], BOOL), b.add("lt", [level, after], BOOL)]
    running = b.add("or", [b.add("lt", [zero, timer], BOOL), b.add("and", sides, BOOL)], BOOL)
    if format != REAL:
        full = b.add("eq", [timer, b.constant(TIMER_FORMAT.max_int, format)], BOOL)
        cell.results[Port.overflow(TIMER)] = full
        running = b.add("and", [running, b.add("not", [full], BOOL)], BOOL)
    increment = b.add("select", [running, one, zero], format)
    cell.results[Port.next(TIMER)] = b.add("add", [timer, increment], format)
    return replace(setup, initial={**setup.initial, TIMER: 0.0}), verify(
        cell.finish(), after="timed"
    )


def has_timers(result: Result) -> bool:
    """Whether the run kept activation times."""
    return TIMER in result.snapshot.values


def activation_times(result: Result) -> NDArray[np.float64]:
    """The end of the step in which each cell first rose through the tissue's `activation`, in ms.

    A cell that has not done so, or is outside the mask, gives NaN.
    """
    if not has_timers(result):
        raise DfcError(
            "This run recorded no activation times. Give its Tissue a threshold voltage, as in "
            "activation=0."
        )
    timers = np.asarray(result.final[TIMER])
    now = whole_steps(result.snapshot.time, result.dt, "The result's time")
    return np.where(timers > 0, times(now + 1 - timers, result.dt), np.nan)[()]
