"""Tissue engines that are made from other engines, for a design's hardware."""

from dataclasses import replace

from dfc.cardiac.jobs.interface import Job, Outcome, States, TissueEngine, TissueSession
from dfc.cardiac.kernel.host import TissueHost
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.sim.engines.stateless import StatelessEngine


class HostedTissue(StatelessEngine):
    """Runs a tissue's whole kernel, store and all, on any engine that runs kernels."""

    def __init__(self, host: TissueHost, longest_job: int | None) -> None:
        self._host, self.formats, self.longest_job = host, host.formats, longest_job

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        return self._host.run(states, job)


class WithinLayout(TissueEngine):
    """Gives an engine the stimuli as the hardware holds them, so that all engines agree.

    Stimuli that the hardware has no room for are an error in software too.
    """

    def __init__(self, engine: TissueEngine, layout: Layout) -> None:
        self._engine, self._layout = engine, layout
        self.formats, self.longest_job = engine.formats, engine.longest_job
        self.sees_every_step, self.keeps_state = engine.sees_every_step, engine.keeps_state
        self.divided = engine.divided
        if remote := engine.remote:
            self.remote = replace(remote, stand_in=lambda: WithinLayout(remote.stand_in(), layout))

    def open(self) -> TissueSession:
        return _ArrangingSession(self._engine, self._layout)


class _ArrangingSession:
    """A session that puts each job's pacing into the layout's regions, and passes it on."""

    def __init__(self, engine: TissueEngine, layout: Layout) -> None:
        self._session, self._formats, self._layout = engine.open(), engine.formats, layout

    def load(self, states: States) -> None:
        self._session.load(states)

    def advance(self, job: Job) -> Outcome:
        return self._session.advance(self._layout.arranged(job, self._formats))

    def diverged(self) -> tuple[str, ...]:
        return self._session.diverged()

    def read(self) -> States:
        return self._session.read()

    def close(self) -> None:
        self._session.close()
