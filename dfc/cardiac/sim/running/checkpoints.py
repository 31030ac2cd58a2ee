"""Checkpoint and replay: how a run gets back states that its session has moved on from.

A run needs earlier states only when something goes wrong: to find the step of an overflow, or to
keep a result after Ctrl-C or a full disk. So it does not read them after every job. It reads them
now and then, and remembers the jobs since, which give the same bits when they are done again.
"""

import time
from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.jobs.interface import Job, Outcome, Pacing, States, TissueEngine

# A replay takes no longer than the time between checkpoints, which is the greater of these.
LEAST_SECONDS = 0.25
READS_APART = 20  # times as long as the last read took, so that reading costs at most 5 %


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A point in a run: the states at an earlier one, and the jobs that lead on from there."""

    states: States
    jobs: tuple[Job, ...] = ()


@dataclass(frozen=True)
class Advanced:
    """What a job led to."""

    end: Checkpoint
    outcome: Outcome
    faults: tuple[str, ...]  # the states that are not finite, and the variables that overflowed


class CheckpointedSession:
    """A session that can go on from any checkpoint. From its latest, nothing is loaded."""

    def __init__(self, engine: TissueEngine) -> None:
        self._session, self._keeps_state = engine.open(), engine.keeps_state
        self._at: Checkpoint | None = None  # where the session stands, if that is known
        self._due = time.monotonic() + LEAST_SECONDS

    def advance(self, start: Checkpoint, job: Job) -> Advanced:
        """Does a job from a checkpoint."""
        self._go_to(start)
        self._at = None
        outcome = self._session.advance(job)
        faults = tuple(dict.fromkeys([*self._session.diverged(), *outcome.overflows]))
        self._at = end = Checkpoint(start.states, (*start.jobs, job)) if job.steps else start
        if not self._keeps_state or time.monotonic() >= self._due:
            end = self.read(end)
        return Advanced(end, outcome, faults)

    def read(self, point: Checkpoint) -> Checkpoint:
        """Reads the states at a point, and gives a checkpoint of it that has no jobs to replay."""
        if not point.jobs:
            return point
        self._go_to(point)
        began = time.monotonic()
        self._at = Checkpoint(self._session.read())
        now = time.monotonic()
        self._due = now + max(LEAST_SECONDS, READS_APART * (now - began))
        return self._at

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
        self._at = None
        self._session.close()

    def _go_to(self, point: Checkpoint) -> None:
        if point is self._at:
            return
        held = self._at.states if self._at and not self._at.jobs else {}
        self._at = None
        if changed := {name: x for name, x in point.states.items() if held.get(name) is not x}:
            self._session.load(changed)
        for job in point.jobs:
            self._session.advance(replace(job, samples=range(0), compressor=None))
        self._at = point


@dataclass(frozen=True)
class FailedStep:
    """The first step of a job that has faults."""

    step: int  # counted within the job
    before: Checkpoint
    after: States
    faults: tuple[str, ...]


def some_steps(job: Job, begin: int, end: int) -> Job:
    """A job's steps from `begin` until before `end`, with no samples."""
    row = np.searchsorted(job.pacing.ends, begin, side="right")
    pacing = Pacing(job.pacing.regions, job.pacing.ends[row:] - begin, job.pacing.levels[row:])
    inputs = {name: values[begin : end + 1].copy() for name, values in job.inputs.items()}
    return Job(end - begin, pacing, inputs=inputs, parameters=job.parameters)
