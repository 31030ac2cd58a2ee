"""One block of a rank: a session of an ordinary engine on a subdomain."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.jobs.interface import Job, Outcome, PackingSession, States, TissueEngine, Values
from dfc.cardiac.sim.engines.divided.subdomain import Share, Subdomain
from dfc.cardiac.tissue.grid import Grid, Region

NO_CELLS = np.zeros(0, np.int64)


class RankBlock:
    """It is given arrays of its rank's grid, and keeps its own part of them."""

    def __init__(
        self, domain: Subdomain, grid: Grid, engine: TissueEngine, own: Mapping[str, Values]
    ) -> None:
        """`domain` lies in the rank's grid, and `own` are the parameters that it adds."""
        session = engine.open()
        assert isinstance(session, PackingSession)
        self.domain, self.session, self.live = domain, session, grid.inside.ravel()
        self.probes: Share | None = None
        self.compressor: Compressor | None = None
        self.columns = NO_CELLS  # the places of the compressor's cells among the rank's
        self._own, self._parameters = own, dict(own)
        self._regions: tuple[Region, ...] = ()

    def load(self, states: States) -> None:
        parts = {name: self.domain.values(values) for name, values in states.items()}
        cells = self.domain.held.cells
        self.session.load({name: np.broadcast_to(x, cells) for name, x in parts.items()})

    def set_conditions(self, regions: tuple[Region, ...], parameters: Mapping[str, Values]) -> None:
        """Sets the stimulus regions and the parameters of the jobs that follow."""
        self._regions = tuple(map(self.domain.region, regions))
        self._parameters = {x: self.domain.values(y) for x, y in parameters.items()} | {**self._own}

    def advance(self, job: Job, *, compress: bool) -> Outcome:
        """Does a job that has no regions, parameters or probes. It samples only owned cells."""
        probes = NO_CELLS if not job.samples else self.probes.cells if self.probes else None
        outcome = self.session.advance(
            replace(
                job,
                pacing=replace(job.pacing, regions=self._regions),
                parameters=self._parameters,
                probes=probes,
                compressor=self.compressor if compress else None,
            )
        )
        if probes is not None:
            return outcome
        return Outcome(
            {x: self.domain.inner.take(outcome.samples[x]) for x in job.record}, outcome.overflows
        )
