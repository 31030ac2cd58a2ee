"""A mapping whose values are made when they are looked up."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class LazyMapping(Mapping[K, V]):
    """Calls `make` at every lookup and keeps nothing, so large values can be used one at a time."""

    def __init__(self, keys: Iterable[K], make: Callable[[K], V]) -> None:
        self._keys, self._make = dict.fromkeys(keys), make

    def __getitem__(self, key: K) -> V:
        if key not in self._keys:
            raise KeyError(key)
        return self._make(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[K]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __or__(self, later: Mapping[K, V]) -> "LazyMapping[K, V]":
        return LazyMapping([*self, *later], lambda key: (later if key in later else self)[key])

    def __ror__(self, earlier: Mapping[K, V]) -> "LazyMapping[K, V]":
        return LazyMapping(earlier, earlier.__getitem__) | self

    def __reduce__(self) -> tuple[type, tuple[dict[K, V]]]:
        return dict, (dict(self),)
