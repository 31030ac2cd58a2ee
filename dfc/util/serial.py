"""Typed values as plain data for JSON, and back, through one cattrs converter.

A dataclass or a TypedDict needs no code: it is saved as an object with a key for each field.
Whatever differs from that is declared beside the type, with `Annotated` or a `saved_...` function.
Reading checks every value against its annotation, and executes nothing.

Saved files must keep opening. So a field that is added gets a default, which files without it
take, and a field that is renamed keeps its `key`. Format 1 needs no other migration. One that
rewrites entries belongs where the format's number is read: `read_entries` for a design, and
`load_result` for a result.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import GenericAlias, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import cattrs
from cattrs import cols
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

from dfc.util.errors import DfcError

T = TypeVar("T")
Data = dict[str, Any]  # a JSON object

_converter = cattrs.Converter(unstruct_collection_overrides={Sequence: list, tuple: list})


class IllFormedData(DfcError, ValueError):
    """Data that is not of the expected type. Its `__cause__` is the first fault that was found."""


def to_data(value: object, kind: object = None) -> Any:
    """A value as plain data. `kind` is its annotation, where its class does not say enough."""
    return _converter.unstructure(value, kind)


def from_data(data: object, kind: type[T], at: str = "") -> T:
    """The value of that type which the data describes.

    An error names the path of the faulty entry, beginning with `at`.
    """
    try:
        return _converter.structure(data, kind)
    except Exception as error:
        fault = error
        while isinstance(fault, ExceptionGroup):
            fault = fault.exceptions[0]
        text, _, path = cattrs.transform_error(error, at, _fault_text)[0].rpartition(" @ ")
        raise IllFormedData(f"{text}, at {path.lstrip('.')}" if path else text) from fault


def _fault_text(error: BaseException, kind: object) -> str:
    return f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)


def key(name: str) -> object:
    """Annotates a field that is saved under another name."""
    return cattrs.override(rename=name)


UNLESS_DEFAULT = cattrs.override(omit_if_default=True)  # annotates a field that may be left out
# Annotates a field that the edits of `saved_with` convert.
AS_IT_IS = cattrs.override(unstruct_hook=lambda x: x, struct_hook=lambda x, _: x)


def saved_as(kind: Any, form: Any, write: Callable[[Any], Any], read: Callable[[Any], Any]) -> None:
    """Declares that a type is saved as the type `form`: `write` gives that, and `read` takes it."""
    _register(
        kind, lambda x: to_data(write(x), form), lambda x: read(_converter.structure(x, form))
    )


def saved_as_list(kind: type) -> None:
    """Declares that a dataclass is saved as the list of its fields' values."""
    form = GenericAlias(tuple, tuple(get_type_hints(kind).values()))
    names = [field.name for field in fields(kind)]
    saved_as(kind, form, lambda x: [getattr(x, name) for name in names], lambda x: kind(*x))


def saved_with(
    kind: type, write: Callable[[Data], Data] = dict, read: Callable[[Data], Data] = dict
) -> None:
    """Declares edits of a dataclass's usual object: after it is written, and before it is read."""
    writer: Callable[[], Any] = cache(lambda: make_dict_unstructure_fn(kind, _converter))
    reader: Callable[[], Any] = cache(lambda: make_dict_structure_fn(kind, _converter))
    _register(kind, lambda x: write(writer()(x)), lambda x: reader()(read(_checked(x, dict)), kind))


def _register(kind: Any, write: Callable[[Any], Any], read: Callable[[Any], Any]) -> None:
    if isinstance(kind, type | UnionType) or get_origin(kind) is Union:
        _converter.register_unstructure_hook(kind, write)
        _converter.register_structure_hook(kind, lambda data, _: read(data))
    else:
        _converter.register_unstructure_hook_func(lambda other: other == kind, write)
        _converter.register_structure_hook_func(lambda other: other == kind, lambda x, _: read(x))


# By itself cattrs coerces, so that null would pass for the text "None", and text for a list.

_EXPECTED: Mapping[Any, str] = {
    str: "text",
    int: "a whole number",
    int | float: "a number",
    bool: "true or false",
    list | tuple: "a list",
    dict: "an object",
}


def _checked(data: Any, kind: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"expected {_EXPECTED[kind]}, not {data!r:.40}")
    return data


def _whole(data: Any, _: object) -> Any:
    return int(data) if isinstance(data, float) and data.is_integer() else _checked(data, int)


def _is_any_length(kind: Any) -> bool:
    """Whether a type is read as a tuple of any length."""
    return get_origin(kind) is Sequence or get_args(kind)[1:] == (...,)


def _checking(expected: Any, factory: Callable[..., Any]) -> Callable[[Any], Any]:
    """A hook factory that checks the type of the data before another's hook reads it."""

    def make(kind: Any) -> Callable[[Any, Any], Any]:
        read = factory(kind, _converter)
        return lambda data, _: read(_checked(data, expected), kind)

    return make


_converter.register_structure_hook(str, lambda x, _: _checked(x, str))
_converter.register_structure_hook(int, _whole)
_converter.register_structure_hook(float, lambda x, _: _checked(x, int | float))
_converter.register_structure_hook(bool, lambda x, _: bool(x) if x in (0, 1) else _checked(x, bool))
for _applies, _expected, _factory in (
    (lambda kind: get_origin(kind) is list, list | tuple, cols.list_structure_factory),
    (_is_any_length, list | tuple, cols.homogenous_tuple_structure_factory),
    (is_dataclass, dict, make_dict_structure_fn),
):
    _converter.register_structure_hook_factory(_applies, _checking(_expected, _factory))
