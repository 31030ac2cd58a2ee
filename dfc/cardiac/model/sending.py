"""Packs equations for another process. Left to itself sympy would simplify them on arrival, which
changes the order of operations, and so the bits."""

import io
import pickle
from typing import Any

import sympy as sp


class _Verbatim(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, sp.Basic) and value.args:
            return _rebuilt, (value.func, value.args)
        return NotImplemented


def _rebuilt(kind: Any, args: tuple[sp.Basic, ...]) -> sp.Basic:
    with sp.evaluate(False):
        return kind(*args)


def verbatim(value: Any) -> bytes:
    """What `pickle.loads` turns back into the very same expressions."""
    packed = io.BytesIO()
    _Verbatim(packed).dump(value)
    return packed.getvalue()
