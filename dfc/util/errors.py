"""The errors and warnings that a user can act on."""

import difflib
import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any


class DfcError(Exception):
    """Base of every error that the user can mend. It names the cause, the place and the remedy."""


class FormatError(DfcError):
    """An illegal number format, or a value that a format cannot hold."""


class KernelError(DfcError):
    """A kernel that cannot be built or run as written."""


class ModelError(DfcError):
    """A model, or a model file, that cannot be used as written."""


class ToleranceError(DfcError):
    """No design was found within the tolerance."""


class ToolError(DfcError):
    """An outside tool is missing or failed."""


class RunError(DfcError):
    """A run that stopped early. `result` holds what was computed before it did."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class DivergenceError(RunError):
    """A state became infinite or NaN."""


class ConvergenceError(RunError):
    """An iterative solve did not reach its tolerance."""


class SaturationError(RunError):
    """A value left the range of its format."""


class MismatchError(DfcError):
    """The Verilog and the golden model disagree."""


class CoreError(KernelError, MismatchError):
    """A Verilog core that breaks its ports' protocol, which the golden model never does."""


class BoardError(DfcError):
    """A board that cannot be reached, or does not hold the design."""


class BuildError(DfcError):
    """A design that does not fit its device, or cannot be routed."""


class DfcWarning(UserWarning):
    """Something legal that is probably a mistake."""


def warn(message: str) -> None:
    """Gives a `DfcWarning` at the user's line that called dfc."""
    package, frame, level = os.path.dirname(os.path.dirname(__file__)) + os.sep, sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DfcWarning, stacklevel=level)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the nearest ones."""
    names = list(known)
    if not names:
        return f"There is no {kind} {name!r}, nor any other."
    if len(names) <= 12:
        return f"There is no {kind} {name!r}. Choose from: {', '.join(names)}."
    nearest = difflib.get_close_matches(str(name), names, n=5, cutoff=0)
    return f"There is no {kind} {name!r}. The nearest are: {', '.join(nearest)}."


def missing_extra(problem: str, extra: str) -> ToolError:
    """The error for an optional dependency that is not installed. `problem` is a sentence."""
    # dfc is not on PyPI, so its extras come from its folder.
    return ToolError(f"{problem} Run `pip install '.[{extra}]'` in dfc's folder.")
