"""Samples that a session leaves on its device, so that a run can fetch them beside the next job."""

import threading
from collections.abc import Callable, Iterator, Mapping

from dfc.cardiac.jobs.interface import Values
from dfc.cardiac.model.signature import Port


class PendingSamples(Mapping[Port, Values]):
    """A job's samples, which are fetched when one is first looked at, by any thread."""

    def __init__(self, ports: tuple[Port, ...], fetch: Callable[[], dict[Port, Values]]) -> None:
        self._ports, self._lock = ports, threading.Lock()
        self._fetch: Callable[[], dict[Port, Values]] | None = fetch

    def fetched(self) -> dict[Port, Values]:
        """The samples. After this, their buffer is free."""
        with self._lock:
            if self._fetch:
                self._values, self._fetch = self._fetch(), None
        return self._values

    def __getitem__(self, port: Port) -> Values:
        return self.fetched()[port]

    def __iter__(self) -> Iterator[Port]:
        return iter(self._ports)

    def __len__(self) -> int:
        return len(self._ports)
