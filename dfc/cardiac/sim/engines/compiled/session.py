"""The sessions of a compiled engine, which keep the states in the arrays that its code works on."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import (
    Job,
    Outcome,
    Pacing,
    States,
    TissueEngine,
    TissueSession,
    Values,
)
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.encoding import from_engine
from dfc.cardiac.sim.engines.compiled.cells import StepCells
from dfc.cardiac.sim.engines.compiled.columns import Columns
from dfc.cardiac.sim.engines.compiled.program import StepProgram
from dfc.cardiac.sim.engines.compiled.runner import JobRunner
from dfc.cardiac.tissue.grid import Grid
from dfc.sim.jit.machine import Stored


class CompiledEngine(TissueEngine):
    """An engine whose step is machine code. A subclass writes it and says how it stores values."""

    sees_every_step = True
    grid: Grid
    geometry: Mapping[str, Stored]  # further columns, which tell the stencil about each cell
    inside: str | None  # the column that is zero outside the mask, if there is one

    def open(self) -> TissueSession:
        return _ColumnSession(self)

    @abstractmethod
    def program(self, job: Job) -> StepProgram:
        """The code for a job's steps."""

    @abstractmethod
    def write_step(self, outputs: frozenset[Port], cells: StepCells) -> None:
        """Writes one step, with at least those outputs. The CPU and a GPU both run this code."""

    @abstractmethod
    def to_stored(self, port: Port, values: Values) -> Stored:
        """A port's values as the code keeps them in memory."""

    @abstractmethod
    def from_stored(self, port: Port, stored: Stored) -> Values:
        """The inverse of `to_stored`. It need not copy."""

    @abstractmethod
    def is_finite(self, port: Port, stored: Stored) -> bool:
        """Whether none of the values is infinite or NaN."""

    @abstractmethod
    def stimulus_levels(self, pacing: Pacing, grid: Grid) -> Stored:
        """The stimulus of each cell of a grid in each row of the pacing, as (rows, cells)."""


class _ColumnSession:
    """A session whose states stay in `Columns` from one job to the next."""

    def __init__(self, engine: CompiledEngine) -> None:
        self._engine = engine
        self._columns: Columns | None = None  # made for the first job, whose program shapes them
        self._states: dict[Port, Stored] = {}  # views of the columns, once those exist
        self._parameters: dict[Port, Values] = {}  # the arrays that the columns were filled from

    def load(self, states: States) -> None:
        stored = self._stored(Kind.STATE.by_port(states))
        if self._columns:
            self._columns.fill(stored)
        else:
            self._states |= {Port(label): values for label, values in stored.items()}

    def advance(self, job: Job) -> Outcome:
        engine, columns = self._engine, self._columns_for(job)
        runner = JobRunner(columns, engine.grid, job, engine.stimulus_levels)
        plain = job.compressor.skip(job.steps) if job.compressor else job.steps
        raised = runner.advance(0, plain)
        if job.compressor and plain < job.steps:
            port = job.compressor.port
            if not job.compressor.started:
                job.compressor.start(self._real(port, columns.at(port, plain)))
            raised |= runner.advance_compressing(plain, job.compressor, engine.formats[port])
        if job.steps in job.samples:
            runner.sample_end()
        columns.finish_job(job.steps)
        self._states = {port: columns.at(port) for port in self._states}
        samples = {port: engine.from_stored(port, x) for port, x in runner.samples.items()}
        return Outcome(samples, tuple(name for name in columns.program.flags if name in raised))

    def diverged(self) -> tuple[str, ...]:
        states = self._states.items()
        return tuple(port.name for port, x in states if not self._engine.is_finite(port, x))

    def read(self) -> States:
        states = self._states.items()
        return {port.name: self._engine.from_stored(port, x.copy()) for port, x in states}

    def pack(self, cells: NDArray[np.int64]) -> NDArray[np.uint8]:
        states = (self._states[port] for port in sorted(self._states))
        return np.concatenate([stored.take(cells).view(np.uint8) for stored in states])

    def unpack(self, cells: NDArray[np.int64], data: NDArray[np.uint8]) -> None:
        for stored in (self._states[port] for port in sorted(self._states)):
            size = len(cells) * stored.itemsize
            stored[cells], data = data[:size].view(stored.dtype), data[size:]

    def close(self) -> None:
        self._columns, self._states, self._parameters = None, {}, {}

    def _columns_for(self, job: Job) -> Columns:
        """The columns, with the job's parameters and inputs. Another program needs its own."""
        engine, program = self._engine, self._engine.program(job)
        if not self._columns or self._columns.program is not program:
            values = dict([*self._states.items(), *engine.geometry.items()])
            self._columns, self._parameters = Columns(program, engine.grid.cells, values), {}
            self._states = {port: self._columns.at(port) for port in self._states}
        held, self._parameters = self._parameters, {}
        parameters = Kind.PARAMETER.by_port(job.parameters)
        self._columns.fill(
            self._stored({x: y for x, y in parameters.items() if held.get(x) is not y})
        )
        self._parameters = parameters
        for port, values_by_step in Kind.INPUT.by_port(job.inputs).items():
            if len(values_by_step) <= job.steps:
                raise ValueError(f"The input {port.name!r} needs {job.steps + 1} values.")
            self._columns.set_input(port, engine.to_stored(port, values_by_step))
        return self._columns

    def _stored(self, values: Mapping[Port, Values]) -> dict[str, Stored]:
        return {port: self._engine.to_stored(port, x) for port, x in values.items()}

    def _real(self, port: Port, stored: Stored) -> NDArray[np.float64]:
        return from_engine(self._engine.from_stored(port, stored), self._engine.formats[port])
