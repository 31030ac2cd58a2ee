"""A patch of a grid: the cells at some positions on each axis."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import EllipsisType
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
T = TypeVar("T", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Patch:
    """Its cells keep the order that they have in the grid, and form a grid of their own."""

    whole: tuple[int, ...]  # the shape of the grid that it is cut from
    axes: tuple[Indices, ...]  # the positions on each axis, ascending, perhaps with gaps

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    def __and__(self, other: "Patch") -> "Patch":
        pairs = zip(self.axes, other.axes, strict=True)
        return Patch(self.whole, tuple(a[np.isin(a, b)] for a, b in pairs))

    def within(self, outer: "Patch") -> "Patch":
        """The same cells, as a patch of one that holds them all."""
        return Patch(outer.shape, tuple(map(np.searchsorted, outer.axes, self.axes)))

    def numbers(self) -> Indices:
        """The number in the whole grid of each of its cells."""
        numbers = np.zeros((), np.int64)
        for size, positions in zip(self.whole, self.axes, strict=True):
            numbers = np.add.outer(numbers * size, positions)
        return numbers.ravel()

    def take(self, values: NDArray[T]) -> NDArray[T]:
        """Its part, perhaps as a view, of an array whose last axis has the whole grid."""
        rows = values.shape[:-1]
        return values.reshape((*rows, *self.whole))[self._index].reshape(*rows, self.cells)

    def put(self, values: NDArray[T], part: NDArray[T]) -> None:
        """The inverse of `take`, for a contiguous array."""
        rows = values.shape[:-1]
        values.reshape((*rows, *self.whole))[self._index] = part.reshape((*rows, *self.shape))

    @cached_property
    def _index(self) -> tuple[EllipsisType | slice | Indices, ...]:
        """Slices where there are no gaps, which NumPy copies many times faster."""
        gaps = [not len(x) or x[-1] - x[0] >= len(x) for x in self.axes]
        pairs = zip(self.axes, gaps, strict=True)
        plain = (x if gap else slice(x[0], x[-1] + 1) for x, gap in pairs)
        return (..., *(np.ix_(*self.axes) if sum(gaps) > 1 else plain))


def assembled(patches: Sequence[Patch], parts: Iterable[NDArray[T]]) -> NDArray[T]:
    """The array of a whole grid, from the parts of patches that fill it."""
    whole = Assembly[T]()
    for patch, part in zip(patches, parts, strict=True):
        whole.add(patch, part)
    return whole.values


class Assembly(Generic[T]):
    """An array of a whole grid, that takes its type and its rows from the first part."""

    values: NDArray[T]
    _empty = True

    def add(self, patch: Patch, part: NDArray[T]) -> None:
        if self._empty:
            self.values = np.empty((*part.shape[:-1], math.prod(patch.whole)), part.dtype)
            self._empty = False
        patch.put(self.values, part)
