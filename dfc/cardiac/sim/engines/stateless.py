"""Sessions for an engine that keeps nothing from one job to the next."""

from abc import abstractmethod

from dfc.cardiac.jobs.interface import Job, Outcome, States, TissueEngine, TissueSession
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.encoding import not_finite


class StatelessEngine(TissueEngine):
    """An engine that is given all states with each job. Its sessions hold them in NumPy arrays."""

    keeps_state = False

    @abstractmethod
    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        """Does a job from those states, which it must not change, and gives the states after it."""

    def open(self) -> TissueSession:
        return _ArraySession(self)


class _ArraySession:
    """A session that holds the states on the host, and gives them to its engine with each job."""

    def __init__(self, engine: StatelessEngine) -> None:
        self._engine = engine
        self._states: States = {}

    def load(self, states: States) -> None:
        self._states = {**self._states, **states}

    def advance(self, job: Job) -> Outcome:
        self._states, outcome = self._engine.run(self._states, job)
        return outcome

    def diverged(self) -> tuple[str, ...]:
        formats = self._engine.formats
        states = self._states.items()
        return tuple(x for x, values in states if not_finite(values, formats[Port.state(x)]).any())

    def read(self) -> States:
        return self._states

    def close(self) -> None:
        self._states = {}
