"""How many threads or processes dfc may use."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dfc.util.errors import DfcError

MAX_THREADS = 1024

_share: int | None = None  # of the cores, while other ranks use the rest


def usable_cores() -> set[int]:
    """The numbers of the cores that this process may run on."""
    pinned = hasattr(os, "sched_getaffinity")
    return os.sched_getaffinity(0) if pinned else set(range(os.cpu_count() or 1))


def fair_share(processes: Sequence[set[int]]) -> int:
    """This process's share of its cores, given the `usable_cores` of each that works beside it."""
    own = usable_cores()
    return max(len(own) // sum(bool(own & cores) for cores in processes), 1)


@contextmanager
def limited_to(cores: int) -> Iterator[None]:
    """Uses only so many cores within the block, unless `DFC_THREADS` is set."""
    global _share
    before, _share = _share, cores
    try:
        yield
    finally:
        _share = before


def thread_limit() -> int:
    """`DFC_THREADS`, or else the number of cores that this process may use."""
    text = os.environ.get("DFC_THREADS")
    if not text:
        return _share or len(usable_cores())
    if not (text.isdecimal() and 1 <= int(text) <= MAX_THREADS):
        raise DfcError(
            f"DFC_THREADS must be a whole number from 1 to {MAX_THREADS}, not {text!r}. "
            "Unset it to use every core."
        )
    return int(text)
