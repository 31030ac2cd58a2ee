"""Finding variables by their full names, or by short ones."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from dfc.util.errors import DfcError, unknown_name
from dfc.util.lazy_mapping import LazyMapping


class UnknownName(DfcError, KeyError):
    """A name that matches no variable, or several. As a KeyError it suits `in` and `get`."""

    __str__ = Exception.__str__


def full_name(name: Any, known: Collection[str], kind: str) -> str:
    """The name among `known` that is `name`, or else the only one that ends in `.name`."""
    wanted = str(name)  # a model's symbol serves as its name
    if wanted in known:
        return wanted
    matches = [full for full in known if full.endswith(f".{wanted}")]
    if len(matches) > 1:
        raise UnknownName(f"The {kind} {wanted!r} could be any of: {', '.join(matches)}.")
    if not matches:
        raise UnknownName(unknown_name(kind, wanted, known))
    return matches[0]


def by_full_name(values: Any, known: Collection[str], kind: str, option: str) -> dict[str, Any]:
    """Checks an option that maps names to values, and gives it with every name in full."""
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise DfcError(f"{option} must be a dict by {kind} name, not a {type(values).__name__}.")
    found = {full_name(name, known, kind): value for name, value in values.items()}
    if len(found) < len(values):
        raise DfcError(f"{option} names one {kind} twice: {', '.join(map(str, values))}.")
    return found


class Named(Mapping[str, Any]):
    """A read-only dict that also answers to short names."""

    def __init__(self, values: Mapping[str, Any], kind: str) -> None:
        self._values = values if isinstance(values, LazyMapping) else dict(values)
        self._kind = kind

    def __getitem__(self, name: Any) -> Any:
        return self._values[full_name(name, self._values, self._kind)]

    def __contains__(self, name: object) -> bool:
        try:
            full_name(name, self._values, self._kind)
        except UnknownName:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self._values))
