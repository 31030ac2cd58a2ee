"""Arrays that may be larger than memory. They lie in a file, and read like any other array."""

import math
import mmap
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dfc.util.errors import DfcError
from dfc.util.files import cache_folder

IN_MEMORY = 1 << 28  # bytes; a larger recording lies on disk
IN_MEMORY_DIVIDED = 1 << 23  # the same for a run on several ranks, and for its last states
BLOCK_VALUES = 1 << 21  # how much of an array is worked on at once
FEWEST_ROWS = 32  # read at once, when only a part of each is wanted


class _Map(mmap.mmap):
    """A memory map that is read-only, so that its pages can be dropped at any time."""


def mapped(file: IO[bytes], offset: int, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Memory-maps a read-only array in an open file. It outlasts the file object and name."""
    if not math.prod(shape):
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, _Map(file.fileno(), 0, access=mmap.ACCESS_READ), offset)


def blocks(array: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yields blocks of rows, each with its start. Only the latest takes up memory."""
    rows = max(BLOCK_VALUES // max(math.prod(array.shape[1:]), 1), 1)
    for start in range(0, len(array), rows):
        yield start, array[start : start + rows]
        release(array)


def columns(array: NDArray[Any]) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """Copies of some cells' whole traces, as (cells, samples), with the numbers of those cells."""
    flat = array.reshape(len(array), -1)
    samples, cells = flat.shape
    width, rows = max(BLOCK_VALUES // samples, 1), max(BLOCK_VALUES // cells, FEWEST_ROWS)
    for first in range(0, cells, width):
        some = slice(first, min(first + width, cells))
        traces = np.empty((some.stop - first, samples))
        for start in range(0, samples, rows):
            traces[:, start : start + rows] = flat[start : start + rows, some].T
            release(array)
        yield some, traces


def release(array: NDArray[Any]) -> None:
    """Frees the memory that reading an array on disk has taken."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, _Map):
        owner.madvise(mmap.MADV_DONTNEED)


def on_disk(
    parts: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike
) -> NDArray[Any]:
    """An array in a temporary file, which begins with those parts and is zero after them."""
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            for part in parts:
                file.write(np.ascontiguousarray(part, dtype).data)
            file.truncate(math.prod(shape) * np.dtype(dtype).itemsize)
            return mapped(file, 0, shape, dtype)
    except OSError as error:
        raise DfcError(
            f"Cannot keep the result in {folder}: {error.strerror}. Make room, or set DFC_CACHE "
            "to a folder on another disk."
        ) from error


class MemoryRows:
    """A table in memory, filled row by row."""

    def __init__(self, count: int, width: int) -> None:
        self._rows = np.empty((count, width))
        self._filled = 0

    def append(self, rows: NDArray[np.float64]) -> None:
        self._rows[self._filled : self._filled + len(rows)] = rows
        self._filled += len(rows)

    def first(self, count: int) -> NDArray[np.float64]:
        return self._rows[:count]


class DiskRows:
    """A table in a temporary file, filled row by row. The file goes with the last array of it."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._file = tempfile.TemporaryFile(dir=cache_folder(), buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: NDArray[np.float64]) -> None:
        left = np.ascontiguousarray(rows, np.float64).data.cast("B")
        while left:  # a write may take only a part
            left = left[self._file.write(left) :]

    def first(self, count: int) -> NDArray[np.float64]:
        return mapped(self._file, 0, (count, self._width), np.float64)


def make_rows(
    tables: int, count: int, width: int, what: str, remedy: str, divided: bool = False
) -> list[MemoryRows | DiskRows]:
    """Room for some tables of `count` rows. It refuses more than the disk has free."""
    size = 8 * tables * count * width
    if size <= (IN_MEMORY_DIVIDED if divided else IN_MEMORY):
        return [MemoryRows(count, width) for _ in range(tables)]
    folder, move = cache_folder(), "Set DFC_CACHE to a folder on another disk."
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if size > (free := shutil.disk_usage(folder).free):
            raise DfcError(
                f"{what} would need {size / 2**30:,.1f} GiB of disk, and {folder} has "
                f"{free / 2**30:,.1f} free. {remedy} Or: {move}"
            )
        return [DiskRows(width) for _ in range(tables)]
    except OSError as error:
        raise DfcError(f"{what} needs a file in {folder}: {error.strerror}. {move}") from error
