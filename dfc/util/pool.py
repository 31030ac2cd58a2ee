"""Calls one function on many items, in local processes or on a Dask cluster.

An item that fails, or that takes its worker down, costs no other item its result.
"""

import pickle
import signal
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from dfc.util import progress
from dfc.util.checks import count
from dfc.util.errors import DfcError, ToolError, missing_extra
from dfc.util.threads import thread_limit

MAX_WORKERS = 1024
LOCAL_TRIES = 2  # of an item whose process dies. Dask counts its own.
IDLE_SECONDS = 30  # after which a process leaves, so that none outlives a parent that was killed
CONNECT_SECONDS = 10

Outcomes = Generator[tuple[int, Any], None, None]


@dataclass(frozen=True)
class Failure:
    """What an item gives in place of a result."""

    message: str


_LOST = Failure("Each worker that tried it died. It may need more memory than a worker has.")


@dataclass(frozen=True)
class Pool:
    workers: int = 1  # local processes. With one, the work is done in this process.
    scheduler: str | None = None

    @staticmethod
    def of(workers: Any, scheduler: Any) -> "Pool":
        """From the options `workers=` and `scheduler=`."""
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
        """Each item's index, and its result or `Failure`, as they finish. Closing it stops them."""
        if not items:
            return
        if self.scheduler:
            yield from _on_dask(self.scheduler, _packed(function), items)
        elif self.workers > 1:
            yield from _in_processes(min(self.workers, len(items)), _packed(function), items)
        else:
            yield from ((index, _tried(function, item)) for index, item in enumerate(items))

    def in_order(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Outcomes:
        """The same, in the items' order."""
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
        return Failure(str(error))
    except Exception as error:  # the function may be the user's
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Failure(f"{Path(place.filename).name}:{place.lineno}: {error!r}")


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


def _in_processes(workers: int, packed: bytes, items: Sequence[Any]) -> Outcomes:
    """Each process has an executor of its own, since an executor breaks whole when one dies."""
    from loky import ProcessPoolExecutor  # unlike Python's, it serves notebooks and plain scripts

    def executor() -> Any:
        cores = {"DFC_THREADS": str(max(thread_limit() // workers, 1))}
        return ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=_start_worker, env=cores)

    waiting, deaths = deque(range(len(items))), Counter[int]()
    idle, busy = [executor() for _ in range(workers)], dict[Future[Any], tuple[int, Any]]()
    try:
        while waiting or busy:
            while waiting and idle:
                try:
                    future = idle[-1].submit(_work, packed, items[waiting[0]])
                    busy[future] = waiting.popleft(), idle.pop()
                except BrokenExecutor:  # it died between two items
                    idle[-1] = executor()
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                index, own = busy.pop(future)
                died = isinstance(future.exception(), BrokenExecutor)
                idle.append(executor() if died else own)
                deaths[index] += died
                if died and deaths[index] < LOCAL_TRIES:
                    waiting.append(index)
                else:
                    yield index, _LOST if died else future.result()
    finally:
        for _, own in busy.values():
            own.shutdown(kill_workers=True)
        for own in idle:
            own.shutdown(wait=False)


def _on_dask(address: str, packed: bytes, items: Sequence[Any]) -> Outcomes:
    """Dask blames a death on all that waited on that worker, so each suspect is tried alone."""
    with closing(_connect(address)) as client:
        _wait_for_a_worker(client, address)
        suspects = []
        for index, outcome in _mapped(client, address, packed, items):
            if outcome is _LOST and len(items) > 1:
                suspects.append(index)
            else:
                yield index, outcome
        for index in sorted(suspects):
            [(_, outcome)] = _mapped(client, address, packed, [items[index]])
            yield index, outcome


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


def _mapped(client: Any, address: str, packed: bytes, items: Sequence[Any]) -> Outcomes:
    from distributed import KilledWorker, as_completed

    # A task and not scattered data, so that Dask can make it again if its worker is lost.
    shared = client.submit(bytes, packed, pure=False)
    futures = client.map(_work, [shared] * len(items), items, pure=False)
    indices = {future.key: index for index, future in enumerate(futures)}
    for future in as_completed(futures, loop=client.loop):
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = _LOST
        except Exception as error:  # what an item raises is a `Failure` already
            raise ToolError(
                f"The cluster at {address} failed: {error!r}. Check that its scheduler still "
                "runs, and that its workers have the same Python and dfc."
            ) from error
        future.release()
        yield indices[future.key], outcome
