"""Calls one function on many items, in local processes or on a Dask cluster.

An item that fails, or that takes its worker down, costs no other item its result.
"""

import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol

import cloudpickle

from dfc.util import progress
from dfc.util.checks import count
from dfc.util.errors import DfcError, ToolError, missing_extra
from dfc.util.threads import thread_limit

MAX_WORKERS = 1024
IDLE_SECONDS = 30  # after which a process leaves, so that none outlives a parent that was killed
CONNECT_SECONDS = 10

Outcomes = Generator[tuple[int, Any], None, None]


@dataclass(frozen=True)
class FailedItem:
    """Stands in for the result of an item that raised an error, or whose workers died."""

    message: str


_LOST = FailedItem("Each worker that tried it died. It may need more memory than a worker has.")


@dataclass(frozen=True)
class Pool:
    """Where parallel work runs: in some local processes, or on a Dask scheduler's cluster."""

    workers: int = 1  # local processes. With one, the work is done in this process.
    scheduler: str | None = None

    @staticmethod
    def of(workers: Any, scheduler: Any) -> "Pool":
        """The pool that a user's options `workers=` and `scheduler=` ask for."""
        if scheduler is None:
            return Pool(
                count(thread_limit() if workers is None else workers, "workers", MAX_WORKERS)
            )
        if workers is not None:
            raise DfcError("A Dask scheduler has workers of its own. Leave out workers.")
        if not isinstance(scheduler, str) or not scheduler.strip():
            raise DfcError(f"scheduler must be an address, as tcp://HOST:8786, not {scheduler!r}.")
        return Pool(scheduler=scheduler.strip())

    def completed(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Outcomes:
        """Yields each item's index, with `function(item)` or a `FailedItem`, as they finish.

        Closing the generator stops the work.
        """
        if not items:
            return
        if self.scheduler:
            yield from _with_retry(_DaskWorkers(self.scheduler, _packed(function)), items)
        elif self.workers > 1:
            processes = min(self.workers, len(items))
            yield from _with_retry(_LocalWorkers(processes, _packed(function)), items)
        else:
            yield from ((index, _tried(function, item)) for index, item in enumerate(items))

    def in_order(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Outcomes:
        """Yields what `completed` does, but in the order of the items."""
        early, following = {}, 0
        with closing(self.completed(function, items)) as outcomes:
            for index, outcome in outcomes:
                early[index] = outcome
                while following in early:
                    yield following, early.pop(following)
                    following += 1


def _tried(function: Callable[[Any], Any], item: Any) -> Any:
    try:
        return function(item)
    except DfcError as error:
        return FailedItem(str(error))
    except Exception as error:  # the function may be the user's
        place = traceback.extract_tb(error.__traceback__)[-1]
        return FailedItem(f"{Path(place.filename).name}:{place.lineno}: {error!r}")


def _packed(function: Callable[[Any], Any]) -> bytes:
    try:
        return cloudpickle.dumps(function)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        raise DfcError(
            f"This work cannot be sent to another process ({error}). Keep open files, generators "
            "and designs out of it, or use workers=1."
        ) from error


# A worker keeps its function from item to item, and with it any code that the function compiled.
_unpacked = lru_cache(maxsize=1)(pickle.loads)
# dfc is not safe in several threads at once, and a Dask worker may have many.
_ONE_AT_A_TIME = threading.Lock()


def _work(packed: bytes, item: Any) -> Any:
    with _ONE_AT_A_TIME:
        return _tried(lambda item: _unpacked(packed)(item), item)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and stops it
    progress.silence()


class _Workers(Protocol):
    """Somewhere to run items, which answers with the futures of `concurrent.futures`."""

    slots: int  # how many items it takes at once

    def submit(self, item: Any) -> Future[Any]:
        """Starts one item."""

    def outcome(self, future: Future[Any]) -> Any:
        """What a finished item gave, or `_LOST` if its worker died."""

    def close(self) -> None:
        """Stops whatever still runs."""


def _with_retry(workers: _Workers, items: Sequence[Any]) -> Outcomes:
    """Runs all items, and then once more, one at a time, each whose worker died.

    Alone, an item has all the memory, and cannot be blamed for a death that another one caused.
    """
    with closing(workers):
        lost = []
        for index, outcome in _attempt(workers, enumerate(items), workers.slots):
            if outcome is _LOST:
                lost.append(index)
            else:
                yield index, outcome
        yield from _attempt(workers, ((index, items[index]) for index in sorted(lost)), 1)


def _attempt(workers: _Workers, waiting: Iterator[tuple[int, Any]], at_once: int) -> Outcomes:
    """Tries each numbered item once, with at most `at_once` of them under way."""
    running, finished = dict[Future[Any], int](), SimpleQueue[Future[Any]]()
    while True:
        for index, item in islice(waiting, at_once - len(running)):
            future = workers.submit(item)
            running[future] = index
            future.add_done_callback(finished.put)
        if not running:
            return
        future = finished.get()
        yield running.pop(future), workers.outcome(future)


class _LocalWorkers:
    """Local processes. Each has its own executor, since an executor breaks whole when one dies."""

    def __init__(self, slots: int, packed: bytes) -> None:
        self.slots, self._packed = slots, packed
        self._latest: dict[Any, Future[Any]] = {}  # the last item that each executor was given

    def submit(self, item: Any) -> Future[Any]:
        # Unlike Python's own, loky's executor serves notebooks and plain scripts.
        from loky import ProcessPoolExecutor

        for executor in [x for x, future in self._latest.items() if future.done()]:
            try:
                return self._give(executor, item)
            except BrokenExecutor:
                del self._latest[executor]
        cores = {"DFC_THREADS": str(max(thread_limit() // self.slots, 1))}
        fresh = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=_start_worker, env=cores)
        return self._give(fresh, item)

    def _give(self, executor: Any, item: Any) -> Future[Any]:
        self._latest[executor] = executor.submit(_work, self._packed, item)
        return self._latest[executor]

    def outcome(self, future: Future[Any]) -> Any:
        return _LOST if isinstance(future.exception(), BrokenExecutor) else future.result()

    def close(self) -> None:
        for executor, future in self._latest.items():
            busy = not future.done()
            executor.shutdown(wait=busy, kill_workers=busy)


class _DaskWorkers:
    """A Dask cluster. It retries lost work itself, up to its own limit of deaths."""

    slots = sys.maxsize  # its scheduler does the queueing

    def __init__(self, address: str, packed: bytes) -> None:
        self._address, self._client = address, _connect(address)
        try:
            _wait_for_a_worker(self._client, address)
            # A task and not scattered data, so that Dask can make it again if its worker is lost.
            self._packed = self._client.submit(bytes, packed, pure=False)
        except BaseException:
            self.close()
            raise
        self._executor = self._client.get_executor(pure=False)

    def submit(self, item: Any) -> Future[Any]:
        with self._explaining_failure():
            return self._executor.submit(_work, self._packed, item)

    def outcome(self, future: Future[Any]) -> Any:
        from distributed import KilledWorker

        with self._explaining_failure():  # what an item raises is a `FailedItem` already
            return _LOST if isinstance(future.exception(), KilledWorker) else future.result()

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ToolError(
                f"The cluster at {self._address} failed: {error!r}. Check that its scheduler still "
                "runs, and that its workers have the same Python and dfc."
            ) from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("A scheduler needs Dask.", "cluster") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToolError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error


def _wait_for_a_worker(client: Any, address: str) -> None:
    with progress.progress(f"Waiting for a worker to join {address}") as advance:
        while not client.nthreads():
            advance(0)
            time.sleep(1)
