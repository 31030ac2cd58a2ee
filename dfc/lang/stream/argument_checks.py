"""Checks on the plain Python values that a kernel's author passes in."""

import numbers
from typing import Any

from dfc.ir import BOOL, Affine, Fix, Float, Format, Raw
from dfc.ir.formats import dfeBool
from dfc.ir.operator_table import MODES
from dfc.lang.stream.trace import Trace

MAX_DEPTH = 1 << 26  # of a memory, or an offset


def checked_format(trace: Trace, format: Any) -> Format:
    """The argument as a format, or an error at the user's line."""
    if format is dfeBool:
        return BOOL
    if not isinstance(format, Fix | Float | Raw):
        raise trace.error(
            f"{format!r} is not a format. Use one such as dfc.dfeFloat(8, 24) or dfc.dfeInt(32)."
        )
    return format


def checked_count(trace: Trace, value: Any, what: str, low: int, high: int = MAX_DEPTH) -> int:
    """The argument as a whole number within bounds, or an error that calls it `what`."""
    if isinstance(value, numbers.Integral) and low <= int(value) <= high:
        return int(value)
    raise trace.error(f"{what} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def checked_modes(trace: Trace, **asked: str | None) -> dict[str, str]:
    """The attributes of a fixed-point node: the scope's, changed as asked, less the defaults."""
    modes = trace.modes | {kind: mode for kind, mode in asked.items() if mode is not None}
    for kind, mode in modes.items():
        if mode not in MODES[kind]:
            raise trace.error(f"{kind} is {' or '.join(map(repr, MODES[kind]))}, not {mode!r}.")
    return {kind: mode for kind, mode in modes.items() if mode != MODES[kind][0]}


class SymbolicTicks:
    """A number of ticks in terms of one kernel's named lengths. `Offset` adds its operators."""

    def __init__(self, trace: Trace, ticks: Affine) -> None:
        self.trace = trace
        self.ticks = ticks


def ticks_of(trace: Trace, offset: Any) -> Affine:
    """A whole number or an `Offset` of this kernel, as ticks within `MAX_DEPTH`."""
    if not isinstance(offset, SymbolicTicks):
        return Affine(checked_count(trace, offset, "An offset", -MAX_DEPTH))
    if offset.trace is not trace:
        raise trace.error("This offset belongs to another kernel. Declare one in this kernel.")
    for bound in offset.ticks.bounds(trace.builder.lengths):
        checked_count(trace, bound, "An offset", -MAX_DEPTH)
    return offset.ticks
