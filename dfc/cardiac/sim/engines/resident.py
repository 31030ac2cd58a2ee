"""The tissue engine for a core that keeps its states from one run to the next, as on a board."""

import secrets
from dataclasses import replace

from dfc.cardiac.jobs.interface import Job, Outcome, Remote, States, TissueEngine, TissueSession
from dfc.cardiac.kernel.host import Handover, TissueHost
from dfc.cardiac.kernel.on_chip import MARK_FORMAT
from dfc.cardiac.model.signature import Kind
from dfc.cardiac.sim.encoding import not_finite
from dfc.ir import Float


class ResidentTissue(TissueEngine):
    """Loads the states with a session's first job, and hands them back only when they are read.

    Each run leaves a random mark in the core, and the next starts only if it is still there.
    """

    def __init__(self, host: TissueHost, longest_job: int, remote: Remote) -> None:
        self._host, self.formats = host, host.formats
        self.longest_job, self.remote = longest_job, remote

    def open(self) -> TissueSession:
        return _ResidentSession(self._host)


def reading_job(job: Job) -> Job:
    """A job of no steps and no samples, which hands back the states that `job` left."""
    return Job(
        0,
        replace(job.pacing, ends=job.pacing.ends[-1:], levels=job.pacing.levels[-1:]),
        inputs={name: values[:1] for name, values in job.inputs.items()},
        parameters={name: values[:1] for name, values in job.parameters.items()},
    )


def can_diverge(host: TissueHost) -> list[str]:
    """The states that are in floating point, and so must be read after every job."""
    formats = Kind.STATE.by_name(host.formats)
    return [name for name, format in formats.items() if isinstance(format, Float)]


class _ResidentSession:
    """A session whose states are in the core, on the host, or in both."""

    def __init__(self, host: TissueHost) -> None:
        self._host = host
        self._states: States = {}  # the host's copy, or none if steps have been taken since
        self._mark: int | None = None  # of the core's last run, if that left the states there
        self._last: Job | None = None

    def load(self, states: States) -> None:
        whole = len(states) == len(Kind.STATE.by_name(self._host.formats))
        self._states, self._mark = {**({} if whole else self.read()), **states}, None

    def advance(self, job: Job) -> Outcome:
        if self._mark is not None and not job.steps and not job.samples:
            return Outcome({}, clocks=0)
        outcome = self._run(job, withholds=True)[1]
        self._states, self._last = {} if job.steps else self._states, job
        return outcome

    def diverged(self) -> tuple[str, ...]:
        formats, names = Kind.STATE.by_name(self._host.formats), can_diverge(self._host)
        return tuple(x for x in names if not_finite(self.read()[x], formats[x]).any())

    def read(self) -> States:
        if not self._states and self._last:
            self._states = self._run(reading_job(self._last), withholds=False)[0]
        return self._states

    def close(self) -> None:
        self._states, self._mark, self._last = {}, None, None

    def _run(self, job: Job, *, withholds: bool) -> tuple[States, Outcome]:
        mark = 1 + secrets.randbelow(MARK_FORMAT.max_int)  # other hosts leave 0
        follows = self._mark
        # If the run fails, the mark stays, and the core no longer shows it.
        done = self._host.run_kept(self._states, job, Handover(mark, follows, withholds))
        # The core keeps only the results of steps, and not the states that it was loaded with.
        self._mark = mark if job.steps or follows is not None else None
        return done
