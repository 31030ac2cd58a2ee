"""Defers Ctrl-C while messages are under way, so that no rank is left waiting for one."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """Holds the exception that a signal's handler raises, until it is safe to raise it.

    Only the first counts, since mpiexec passes one Ctrl-C on to every rank.
    """

    def __init__(self) -> None:
        self.pending: BaseException | None = None
        self.stopped = False  # whether there has been one
        self._deferring = True

    @contextmanager
    def handled(self) -> Iterator[None]:
        """Wraps the handlers that are in place. A signal with none still ends the process."""
        main = threading.current_thread() is threading.main_thread()  # no other can set them
        usual = {number: signal.getsignal(number) for number in STOPPING if main}
        wrapped = {n: x for n, x in usual.items() if callable(x) and not isinstance(x, _Wrapper)}
        for number, handler in wrapped.items():
            signal.signal(number, _Wrapper(self._handle, handler))
        try:
            yield
        finally:
            for number, handler in wrapped.items():
                signal.signal(number, handler)

    @contextmanager
    def deferred(self, deferring: bool = True) -> Iterator[None]:
        """Defers interrupts within the block, or with False allows them."""
        before = self._deferring
        try:
            self._defer(deferring)
            yield
        finally:
            self._defer(before)

    def add(self, stop: BaseException) -> None:
        """Raises it, at once or when that is allowed, unless there has been one before."""
        if not self.stopped:
            self.stopped, self.pending = True, stop
            self._defer(self._deferring)

    def _defer(self, deferring: bool) -> None:
        self._deferring = deferring
        if self.pending and not deferring:
            stop, self.pending = self.pending, None
            raise stop

    def _handle(
        self, usual: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None
    ) -> None:
        try:
            usual(number, frame)
        except BaseException as stop:
            self.add(stop)


class _Wrapper(partial[None]):
    """A handler that is wrapped already."""
