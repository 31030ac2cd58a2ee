"""Content hashes: of bytes, of any Python values, and of dfc's own source."""

import hashlib
import pickle
import uuid
from collections.abc import Iterable
from functools import cache, cached_property, singledispatch
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MappingProxyType
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

KEY_DIGITS = 32
_SCALARS = (type(None), bool, int, float, complex, str)


def sha256(data: str | bytes | NDArray[Any]) -> str:
    """The SHA-256 of bytes, of a contiguous array, or of text in UTF-8, in hexadecimal."""
    if isinstance(data, np.ndarray):
        return hashlib.sha256(data.data).hexdigest()
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def key_of(*inputs: object) -> str:
    """A cache key: a hash of everything that the inputs hold, the same in every process.

    It reads what pickle would save, so no class has to list its fields for it. Unlike a hash of a
    pickle, it depends neither on which equal objects are shared nor on the order of a set. The
    order of a dict does count. An input that cannot be read, such as a generator, gives a key that
    never recurs, so that its work is done again.
    """
    # Each object is read once, and is held so that no other can take its id.
    seen: dict[int, tuple[object, object]] = {}

    def digest(parts: Iterable[object]) -> str:
        return sha256(ascii(list(map(canonical, parts))))

    def canonical(value: object) -> object:
        if type(value) in _SCALARS:
            return value
        if id(value) not in seen:
            seen[id(value)] = value, ("cycle", len(seen))
            seen[id(value)] = value, (type(value).__qualname__, digest(parts_of(value)))
        return seen[id(value)][1]

    def parts_of(value: object) -> Iterable[object]:
        if isinstance(value, set | frozenset):
            return sorted(digest([member]) for member in value)
        try:
            return key_contents(value)
        except (pickle.PicklingError, TypeError, ValueError):
            return [uuid.uuid4().hex]

    return digest(inputs)[:KEY_DIGITS]


@singledispatch
def key_contents(value: object) -> Iterable[object]:
    """The values that an object is made of.

    A class whose state is itself a pickle registers its own, since those bytes vary with sharing.
    """
    match value:
        case list() | tuple():
            return value
        case dict() | MappingProxyType():
            return [part for pair in value.items() for part in pair]
        case bytes():
            return [sha256(value)]
        case np.ndarray() if value.dtype.hasobject:
            return [value.shape, *value.flat]
        case np.ndarray():
            return [str(value.dtype), value.shape, sha256(value.tobytes())]
        case type():
            return [value.__module__, value.__qualname__]
        case FunctionType() | BuiltinFunctionType():
            return [cloudpickle.dumps(value)]  # by name if it can be imported, or else by its code
    reduced = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    if isinstance(reduced, str):  # the name of a global
        return [reduced]
    padded: list[Any] = [*reduced, None, None, None]
    make, arguments, state, items, pairs = padded[:5]
    if isinstance(state, dict):  # what it has cached follows from the rest
        state = {name: x for name, x in state.items() if not _is_cached(type(value), name)} or None
    return [make, *arguments, state, list(items or ()), list(pairs or ())]


def _is_cached(owner: type, name: str) -> bool:
    return any(isinstance(vars(base).get(name), cached_property) for base in owner.__mro__)


@cache
def source_key() -> str:
    """A key of dfc's own code and templates, for cached work that a change to them could alter."""
    root = Path(__file__).parents[1]
    files = (x for x in sorted(root.rglob("[!.]*.*")) if "__pycache__" not in x.parts)
    return key_of({x.relative_to(root).as_posix(): x.read_bytes() for x in files if x.is_file()})
