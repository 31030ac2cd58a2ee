"""Checks on the plain values that users pass as options."""

import math
import numbers
import os
import reprlib
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.util.errors import DfcError


def finite(value: Any, what: str) -> float:
    """The value as a float, if it is a real number that a float holds."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if real and abs(value) < 1e308:
        return float(value)
    raise DfcError(f"{what} must be a finite number, not {value!r}.")


def positive(value: Any, what: str) -> float:
    """The value as a float, if it is finite and greater than 0."""
    if finite(value, what) <= 0:
        raise DfcError(f"{what} must be greater than 0, not {value}.")
    return float(value)


def not_negative(value: Any, what: str) -> float:
    """The value as a float, if it is finite and at least 0."""
    if finite(value, what) < 0:
        raise DfcError(f"{what} must be 0 or more, not {value}.")
    return float(value)


def is_whole(value: Any) -> bool:
    """Whether the value is an integer, of Python's or NumPy's, and not a bool."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def count(value: Any, what: str, most: int) -> int:
    """The value as an int, if it is a whole number from 1 to `most`."""
    if not is_whole(value) or not 1 <= value <= most:
        raise DfcError(f"{what} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)


def number_array(value: Any, what: str) -> NDArray[Any]:
    """The value as an array of flags, integers or floats."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise DfcError(f"{what} must be an array, with rows of one length.") from None
    if array.dtype.kind not in "biuf":
        raise DfcError(f"{what} must be an array of numbers, not {reprlib.repr(value)}.")
    return array


def decimal(value: float) -> Fraction:
    """The decimal that a float was written as: 0.1 is exactly a tenth, and 3 * 0.1 three."""
    return Fraction(f"{value:.15g}")


def round_down(value: float, digits: int = 3) -> float:
    """A positive value rounded down to some significant digits, to quote as an upper limit."""
    unit = Fraction(10) ** (math.floor(math.log10(value)) + 1 - digits)
    return float(decimal(value) // unit * unit)


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuses to go on if `size` bytes are more than the machine has."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > installed:
        raise DfcError(
            f"{what} would need {size >> 30:,} GiB of memory, and this machine has "
            f"{installed / 2**30:.1f}. {remedy}"
        )
