"""The interface of a tissue engine.

An engine opens sessions. A session owns the states of all cells: they are loaded once, advanced by
one job after another, and read only when the run asks for them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.stimulus import Shock
from dfc.cardiac.tissue.grid import Region
from dfc.ir import Format
from dfc.ir.values import Patterns

Values = NDArray[np.float64] | Patterns  # float64 where the format is REAL, else bit patterns
States = Mapping[str, Values]  # by name, each of shape (cells,)


@dataclass(frozen=True)
class Pacing:
    """The stimulus as a table: row r holds from step `ends[r - 1]` until before `ends[r]`.

    A cell gets the sum of the levels of the regions that hold it, added in their order. The last
    row ends past the job's last step. With no regions there is one row, and the stimulus is zero.
    """

    regions: tuple[Region, ...]
    ends: NDArray[np.int64]
    levels: Values  # (rows, regions)
    # Only for a bidomain tissue: each pair of electrodes as a `Shock.unit`, and (rows, shocks).
    shocks: tuple[Shock, ...] = ()
    currents: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 0)))


@dataclass(frozen=True)
class Job:
    """Consecutive steps of a tissue, counted from 0, and what to sample during them.

    Cells are numbered as in the flattened grid. Nobody changes a job's arrays once it is made.
    """

    steps: int  # may be 0
    pacing: Pacing
    # The steps *before* which to take a sample. It may include `steps`, the job's end.
    samples: range = range(0)
    record: tuple[Port, ...] = ()  # states and outputs
    probes: NDArray[np.int64] | None = None  # the cells to sample, in this order; None for all
    inputs: Mapping[str, Values] = field(default_factory=dict)  # (steps + 1,)
    parameters: Mapping[str, Values] = field(default_factory=dict)  # (1,), or (cells,)
    # An engine that `sees_every_step` passes it the voltage after each one.
    compressor: Compressor | None = None


@dataclass(frozen=True)
class Outcome:
    """What a job gives, apart from the states that it leaves in the session."""

    samples: Mapping[Port, Values]  # (samples, probes)
    overflows: tuple[str, ...] = ()  # the variables whose overflow flag any of the steps raised
    clocks: int | None = None  # from start to done, where the engine has a clock


class TissueSession(Protocol):
    """The states of one tissue, held by an engine in whatever form and place suit it."""

    def load(self, states: States) -> None:
        """Sets some states, and leaves the others as they are.

        All are loaded before the first job, and again after a job that raised an exception.
        """

    def advance(self, job: Job) -> Outcome:
        """Takes the job's steps. The same job from the same states gives the same bits.

        A remote session raises `StateLostError` here, or in `read`, if it has lost the states.
        """

    def diverged(self) -> tuple[str, ...]:
        """The states that are infinite or NaN in some cell."""

    def read(self) -> States:
        """All states, in arrays that later jobs do not change."""

    def close(self) -> None:
        """Frees what the session holds."""


@runtime_checkable
class PackingSession(TissueSession, Protocol):
    """A session that can exchange halos with others of its kind, once it has done a job."""

    def pack(self, cells: NDArray[np.int64]) -> NDArray[np.uint8]:
        """All states of some live cells, as bytes whose layout is the engine's own."""

    def unpack(self, cells: NDArray[np.int64], data: NDArray[np.uint8]) -> None:
        """Sets all states of some live cells to what `pack` gave of as many."""


@dataclass(frozen=True)
class Remote:
    """What a run must know of an engine whose states are behind a slow link, and can be lost."""

    checkpoint_clocks: int  # of its jobs, after which the states are worth reading
    stand_in: Callable[[], "TissueEngine"]  # makes a local engine that gives the same bits


class TissueEngine(ABC):
    """An engine that is ready to run one step, or one cell block, on one grid."""

    formats: Mapping[Port, Format]  # of every argument and result
    longest_job: int | None = None  # in steps; None leaves the choice to the run
    sees_every_step = False  # whether it passes the voltage to a job's compressor
    keeps_state = True  # whether reading the states costs a copy, so that a run should spare it
    remote: Remote | None = None
    divided = False  # whether its states are on several ranks, so that a run must not hold them

    @abstractmethod
    def open(self) -> TissueSession:
        """A session with no states loaded."""

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        """Does one job in a session of its own, and gives the states after it too."""
        with closing(self.open()) as session:
            session.load(states)
            outcome = session.advance(job)
            return session.read(), outcome
