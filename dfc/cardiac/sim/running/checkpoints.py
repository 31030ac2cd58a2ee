"""Checkpoint and replay: how a run gets back states that its session has moved on from.

A run needs earlier states only when something goes wrong: to find the step of an overflow, or to
keep a result after Ctrl-C or a full disk. So it does not read them after every job. It reads them
now and then, and remembers the jobs since, which give the same bits when they are done again.

The same recovers the states that a board has lost, and lets a live run leave them unread there.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from dfc.cardiac.jobs.interface import Job, Outcome, Pacing, States, TissueEngine, Values
from dfc.cardiac.model.signature import Port
from dfc.ir.kernel_io import StateLostError
from dfc.util.errors import BoardError, warn
from dfc.util.lazy_mapping import LazyMapping

# A replay takes no longer than the time between checkpoints, which is the greater of these.
LEAST_SECONDS = 0.25
READS_APART = 20  # times as long as the last read took, so that reading costs at most 5 %
MOST_JOBS = 256  # between two checkpoints of a remote engine, where even a short one takes a while

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A point in a run: the states at an earlier one, and the jobs that lead on from there."""

    states: States
    jobs: tuple[Job, ...] = ()
    clocks: int = 0  # that those jobs took, where the engine has a clock


class DeferredStates(Mapping[str, Values]):
    """The states at a checkpoint, which are fetched when one is first looked at, or pickled."""

    def __init__(
        self, point: Checkpoint, names: Sequence[str], resolve: Callable[[Checkpoint], Checkpoint]
    ) -> None:
        self.point, self._names, self._resolve = point, names, resolve
        self.fetched: dict[str, Values] = {}  # those that were read ahead of the others

    def __getitem__(self, name: str) -> Values:
        if name in self.fetched:
            return self.fetched[name]
        if self.point.jobs:
            self.point = self._resolve(self.point)
        return self.point.states[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@dataclass(frozen=True)
class Advanced:
    """The result of advancing a session by one job: its end, its samples and its faults."""

    end: Checkpoint
    outcome: Outcome
    faults: tuple[str, ...]  # the states that are not finite, and the variables that overflowed


class CheckpointedSession:
    """A session that can go on from any checkpoint. From its latest, nothing is loaded."""

    def __init__(self, engine: TissueEngine) -> None:
        self._session, self._keeps_state = engine.open(), engine.keeps_state
        self._at: Checkpoint | None = None  # where the session stands, if that is known
        self._due = time.monotonic() + LEAST_SECONDS
        self._remote = engine.remote
        self._deferred: DeferredStates | None = None  # the latest that were handed out
        self._stand_in: TissueEngine | None = None
        self._replayed: tuple[Checkpoint, States] | None = None  # the stand-in's last work

    def advance(self, start: Checkpoint, job: Job) -> Advanced:
        """Does a job from a checkpoint."""

        def attempt() -> tuple[Outcome, tuple[str, ...]]:
            return self._session.advance(job), self._session.diverged()

        outcome, diverged = self._from(start, attempt)
        clocks = start.clocks + (outcome.clocks or 0)
        self._at = end = (
            Checkpoint(start.states, (*start.jobs, job), clocks) if job.steps else start
        )
        if self._is_due(end):
            end = self.read(end)
        return Advanced(end, outcome, tuple(dict.fromkeys([*diverged, *outcome.overflows])))

    def read(self, point: Checkpoint) -> Checkpoint:
        """Reads the states at a point, and gives a checkpoint of it that has no jobs to replay."""
        if not point.jobs:
            return point

        def timed_read() -> States:
            began, states = time.monotonic(), self._session.read()
            now = time.monotonic()
            self._due = now + max(LEAST_SECONDS, READS_APART * (now - began))
            return states

        self._at = Checkpoint(self._from(point, timed_read))
        return self._at

    def states_at(self, point: Checkpoint, names: Sequence[str], *, deferred: bool) -> States:
        """Those states at a point. If `deferred`, a remote engine's are read when looked at."""
        if not (deferred and self._remote and point.jobs):
            states = self.read(point).states
            ordered = LazyMapping(names, states.__getitem__)
            return ordered if isinstance(states, LazyMapping) else dict(ordered)
        if self._deferred is None or self._deferred.point is not point:
            self._deferred = DeferredStates(point, names, self._resolved)
        return self._deferred

    def fetch(self, states: States, names: Sequence[str]) -> None:
        """Reads some of the states that `states_at` deferred, and leaves the others unread."""
        if isinstance(states, DeferredStates) and states.point.jobs:
            job = sampling_job(states.point.jobs[-1], names)
            samples = self.advance(states.point, job).outcome.samples
            states.fetched |= {port.name: values[0] for port, values in samples.items()}

    def point_of(self, states: States) -> Checkpoint | None:
        """The point that `states_at` last gave deferred states for, if these are they."""
        return self._deferred.point if self._deferred is states and self._deferred else None

    def first_failure(self, start: Checkpoint, job: Job, failed: Advanced) -> "FailedStep":
        """Bisects a job that has faults, at the cost of running it about once more."""
        failed = replace(failed, end=self.read(failed.end))
        good, bad, start = 0, job.steps, self.read(start)
        while True:
            last = bad - good <= 1
            middle = bad if last else (good + bad) // 2
            tried = self.advance(start, some_steps(job, good, middle))
            tried = replace(tried, end=self.read(tried.end))
            if tried.faults:
                bad, failed = middle, tried
            elif not last:
                good, start = middle, tried.end
            if last:
                return FailedStep(good, start, failed.end.states, failed.faults)

    def close(self) -> None:
        """Frees the session, once it has read the deferred states that it holds."""
        try:
            if self._deferred and self._deferred.point is self._at:
                self._deferred.point = self._read_if_held(self._deferred.point)
        finally:
            self._at = None
            self._session.close()

    def _is_due(self, point: Checkpoint) -> bool:
        """Whether it is time for a checkpoint. On a board, that is the same in every run."""
        if self._remote:
            return point.clocks >= self._remote.checkpoint_clocks or len(point.jobs) >= MOST_JOBS
        return not self._keeps_state or time.monotonic() >= self._due

    def _from(self, point: Checkpoint, action: Callable[[], T]) -> T:
        """Does something at a point, and once more from its checkpoint if the states are lost."""
        try:
            self._go_to(point)
            self._at = None
            return action()
        except StateLostError as lost:
            warn(f"{lost} The states are loaded again, and the steps since then are repeated.")
        self._go_to(point)
        self._at = None
        return action()

    def _read_if_held(self, point: Checkpoint) -> Checkpoint:
        """The point with its states read, if the session stands there and can still give them."""
        if point is self._at and point.jobs:
            self._at = None
            with suppress(BoardError):
                point = self._at = Checkpoint(self._session.read())
        return point

    def _resolved(self, point: Checkpoint) -> Checkpoint:
        """A checkpoint of a point with no jobs: from the session, or replayed on the stand-in."""
        if not (point := self._read_if_held(point)).jobs:
            return point
        assert self._remote
        self._stand_in = self._stand_in or self._remote.stand_in()
        states, done = point.states, 0
        if self._replayed and _leads_to(self._replayed[0], point):
            states, done = self._replayed[1], len(self._replayed[0].jobs)
        for job in point.jobs[done:]:
            states, _ = self._stand_in.run(states, replace(job, samples=range(0), record=()))
        self._replayed = point, states
        return Checkpoint(states)

    def _go_to(self, point: Checkpoint) -> None:
        if point is self._at:
            return
        held = self._at.states if self._at and not self._at.jobs else {}
        self._at = None
        changed = point.states
        # Any other mapping would make or fetch its values only to be compared.
        if isinstance(held, dict) and isinstance(changed, dict):
            changed = {name: x for name, x in changed.items() if held.get(name) is not x}
        if changed and changed is not held:
            self._session.load(changed)
        for job in point.jobs:
            self._session.advance(replace(job, samples=range(0), compressor=None))
        self._at = point


def _leads_to(earlier: Checkpoint, later: Checkpoint) -> bool:
    """Whether one point lies on the way to another."""
    same_jobs = all(a is b for a, b in zip(earlier.jobs, later.jobs, strict=False))
    return earlier.states is later.states and len(earlier.jobs) <= len(later.jobs) and same_jobs


@dataclass(frozen=True)
class FailedStep:
    """The first step of a job that has faults."""

    step: int  # counted within the job
    before: Checkpoint
    after: States
    faults: tuple[str, ...]


def some_steps(job: Job, begin: int, end: int) -> Job:
    """A job's steps from `begin` until before `end`, with no samples."""
    whole = job.pacing
    rows = slice(np.searchsorted(whole.ends, begin, side="right"), None)
    ends, levels, currents = whole.ends[rows] - begin, whole.levels[rows], whole.currents[rows]
    pacing = Pacing(whole.regions, ends, levels, whole.shocks, currents)
    inputs = {name: values[begin : end + 1].copy() for name, values in job.inputs.items()}
    return Job(end - begin, pacing, inputs=inputs, parameters=job.parameters)


def sampling_job(job: Job, names: Sequence[str]) -> Job:
    """A job of no steps that samples those states of every cell, as `job` left them."""
    after = some_steps(job, job.steps, job.steps)
    return replace(after, samples=range(1), record=tuple(map(Port.state, names)))
