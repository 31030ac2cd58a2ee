"""Checks on the plain Python values that a kernel's author passes in."""

import numbers
from typing import Any

from dfc.ir import BOOL, Fix, Float, Format, Raw
from dfc.ir.formats import dfeBool
from dfc.lang.stream.trace import Trace

MAX_DEPTH = 1 << 26  # of a memory, or an offset

_MODES = {"rounding": ("nearest", "floor"), "overflow": ("wrap", "saturate")}


def checked_format(trace: Trace, format: Any) -> Format:
    if format is dfeBool:
        return BOOL
    if not isinstance(format, Fix | Float | Raw):
        raise trace.error(
            f"{format!r} is not a format. Use one such as dfc.dfeFloat(8, 24) or dfc.dfeInt(32)."
        )
    return format


def checked_count(trace: Trace, value: Any, what: str, low: int, high: int = MAX_DEPTH) -> int:
    if isinstance(value, numbers.Integral) and low <= int(value) <= high:
        return int(value)
    raise trace.error(f"{what} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def checked_modes(trace: Trace, **asked: str | None) -> dict[str, str]:
    """The attributes of a fixed-point node: the scope's, changed as asked, less the defaults."""
    modes = trace.modes | {kind: mode for kind, mode in asked.items() if mode is not None}
    for kind, mode in modes.items():
        if mode not in _MODES[kind]:
            raise trace.error(f"{kind} is {' or '.join(map(repr, _MODES[kind]))}, not {mode!r}.")
    return {kind: mode for kind, mode in modes.items() if mode != _MODES[kind][0]}
