"""What the rest of dfc needs of a GPU: buffers, kernels, and a queue that runs them in order."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dfc.util.errors import ToolError

HostArray = NDArray[np.generic]


class DeviceError(ToolError):
    """A GPU that is missing, has too little memory, or has failed."""


@dataclass(frozen=True)
class GpuProperties:
    """The limits of a device. A group is CUDA's thread block, and OpenCL's work-group."""

    name: str
    memory: int  # in bytes, as are the next two
    largest_buffer: int
    shared_memory: int  # for one group
    units: int  # multiprocessors, or cores
    group_threads: int  # at most
    is_cpu: bool = False
    has_windows: bool = False  # whether it is quicker with the table look-ups of `windows.h`


class GpuBuffer(ABC):
    """Bytes on the device. They are freed with this object."""

    size: int

    @abstractmethod
    def write(self, array: HostArray, offset: int = 0) -> None:
        """Copies a contiguous array in, after all queued work. The array is then free to change."""

    @abstractmethod
    def read(self, array: HostArray, offset: int = 0, *, overlapped: bool = False) -> None:
        """Fills a contiguous array, after all queued work.

        An `overlapped` copy runs beside that work instead, which must leave these bytes alone.
        """


class GpuKernel(Protocol):
    """A compiled kernel. Its parameters are pointers and `s64`."""

    def __call__(self, groups: int, threads: int, *arguments: GpuBuffer | int) -> None:
        """Queues one launch, of so many groups of so many threads."""

    def resident_groups(self, threads: int) -> int:
        """How many groups of that size the whole device runs at once."""


class Gpu(ABC):
    """An open device. Any thread may use it."""

    properties: GpuProperties

    def __init__(self) -> None:
        self.kernel = lru_cache(maxsize=64)(self.compile)

    @abstractmethod
    def compile(self, source: str, name: str) -> GpuKernel:
        """Compiles a kernel that is written in the dialect of `dialect.h`. `kernel` caches this."""

    @abstractmethod
    def buffer(self, size: int, zeros: int) -> GpuBuffer:
        """Allocates some bytes and clears the first `zeros`, or raises MemoryError."""

    @abstractmethod
    def finish(self) -> None:
        """Waits for all queued work."""

    def allocate(self, size: int, what: str, remedy: str, *, zeroed: bool = True) -> GpuBuffer:
        """A buffer. If there is no room, the error says `what` it was for."""
        has = self.properties
        start = f"{_amount(size)} for {what} is more than {has.name}"
        if size > has.largest_buffer:
            limit = f"allows in one piece, {_amount(has.largest_buffer)}"
            raise DeviceError(f"{start} {limit}. {remedy}")
        try:
            return self.buffer(max(size, 1), max(size * zeroed, 1))
        except MemoryError:
            raise DeviceError(f"{start} has free, of {_amount(has.memory)}. {remedy}") from None

    def upload(self, array: HostArray, what: str, remedy: str) -> GpuBuffer:
        """A buffer that holds a copy of an array."""
        buffer = self.allocate(array.nbytes, what, remedy, zeroed=False)
        if array.size:
            buffer.write(np.ascontiguousarray(array))
        return buffer


def in_dialect(source: str) -> str:
    """The whole text that a compiler is given."""
    return files(__package__).joinpath("dialect.h").read_text() + source


def _amount(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 1 << 30 else f"{size / 2**20:,.1f} MiB"
