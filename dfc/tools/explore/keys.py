"""Names a piece of work by all that goes into it, so that it is done only once."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from dfc.cardiac.model.model import Model
from dfc.cardiac.tissue.tissue import Tissue


def key_of(*inputs: Any) -> str:
    """The same in every process."""
    return hashlib.sha256(ascii(_plain(inputs)).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    match value:
        case Tissue():
            sizes = value.shape, value.dx, value.activation
            return _plain([value.model, value.given, value.stimuli, sizes])
        case Model():
            return _plain(vars(value))
        case sp.Basic():
            return sp.srepr(value, order="none")
        case np.ndarray() if value.dtype != object:
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case Mapping():
            return {"pairs": _plain(list(value.items()))}
        case list() | tuple() | np.ndarray():
            return [_plain(item) for item in value]
        case set() | frozenset():
            return sorted(ascii(_plain(item)) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        held = [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
        return type(value).__name__, _plain(held)
    return _plain(np.asarray(value)) if _is_foreign_array(value) else repr(value)


def _is_foreign_array(value: Any) -> bool:
    """Such as a pandas Series, whose text leaves out most of its values."""
    return hasattr(value, "__array__") and not isinstance(value, np.generic)
