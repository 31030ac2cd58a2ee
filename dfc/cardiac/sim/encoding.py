"""Conversion between a user's numbers and the values that an engine holds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfc.cardiac.jobs.interface import Values
from dfc.ir import REAL, Float, Format
from dfc.ir.values import Patterns, decode, encode
from dfc.util.errors import FormatError


def remedy(format: Format) -> str:
    """What to do about a value that is outside its format."""
    if isinstance(format, Float):
        return "Compile with more exponent bits, or with a run like this one in calibrate=."
    return "Compile again with a run like this one in calibrate=, or its file in --calibrate."


def to_engine(values: ArrayLike, format: Format, what: str) -> Values:
    """Rounds numbers to a format. One beyond its range is an error that starts with `what`."""
    real = np.array(values, np.float64)
    if format == REAL:
        return real
    try:
        patterns = encode(real, format)
    except FormatError as error:
        raise FormatError(f"{what}: {error} {remedy(format)}") from None
    lost = not_finite(patterns, format)
    if lost.any():
        raise FormatError(f"{what}: {real[lost][0]:g} does not fit {format}. {remedy(format)}")
    return patterns


def from_engine(values: Values, format: Format) -> NDArray[np.float64]:
    """An engine's values as float64."""
    return values if format == REAL else decode(values, format)


def not_finite(values: Values, format: Format) -> NDArray[np.bool_]:
    """Which of an engine's values are infinite or NaN."""
    if format == REAL:
        return ~np.isfinite(values)
    if isinstance(format, Float):
        patterns: Patterns = values
        return np.asarray(patterns & format.infinity == format.infinity, np.bool_)
    return np.zeros(values.shape, bool)
