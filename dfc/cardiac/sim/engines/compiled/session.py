"""The sessions of a compiled engine, which keep the states in the arrays that its code works on."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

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
from dfc.cardiac.sim.engines.compiled.packing import SpanPacking
from dfc.cardiac.sim.engines.compiled.program import StepProgram
from dfc.cardiac.sim.engines.compiled.runner import JobRunner, Reused
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.live_cells import Compact
from dfc.sim.jit.machine import Stored
from dfc.util.lazy_mapping import LazyMapping


class CompiledEngine(TissueEngine):
    """An engine whose step is machine code. A subclass writes it and says how it stores values."""

    sees_every_step = True
    grid: Grid
    geometry: Mapping[str, Stored]  # further columns, which tell the stencil about each cell
    inside: str | None  # the column that is zero outside the mask, if there is one

    def open(self) -> TissueSession:
        return _ColumnSession(self)

    @cached_property
    def packing(self) -> SpanPacking:
        """Where its sessions keep each cell."""
        return SpanPacking(self.grid)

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
        self._engine, self._packing = engine, engine.packing
        self._columns: Columns | None = None  # made for the first job, whose program shapes them
        self._states: dict[Port, Stored] = {}  # views of the columns, once those exist
        self._loaded: dict[
            Port, Compact
        ] = {}  # for the cells that have no position, and never change
        self._parameters: Mapping[str, Values] = {}  # what the columns were filled from
        self._reused = Reused()
        self._known_positions: dict[int, tuple[NDArray[np.int64], NDArray[np.int64]]] = {}

    def load(self, states: States) -> None:
        for name, values in states.items():
            port = Port.state(name)
            kept = self._packing.compact(self._stored(port, values))
            self._loaded[port] = replace(kept, values=kept.values[:0].copy())
            if self._columns:
                self._columns.fill({port: kept.values})
            else:
                self._states[port] = kept.values

    def advance(self, job: Job) -> Outcome:
        engine, columns = self._engine, self._columns_for(job)
        runner = JobRunner(columns, engine.grid, job, engine.stimulus_levels, self._reused)
        plain = job.compressor.skip(job.steps) if job.compressor else job.steps
        raised = runner.advance(0, plain)
        if job.compressor and plain < job.steps:
            port = job.compressor.port
            if not job.compressor.started:
                voltage = self._real(port, self._restored(port, columns.at(port, plain)).whole())
                job.compressor.start(voltage, runner.spans(job.compressor).entries)
            raised |= runner.advance_compressing(plain, job.compressor, engine.formats[port])
        if job.steps in job.samples:
            runner.sample_end()
        columns.finish_job(job.steps)
        self._states = {port: columns.at(port) for port in self._states}
        samples = {
            port: engine.from_stored(port, self._at_all_probes(port, x, job, runner.probed))
            for port, x in runner.samples.items()
        }
        return Outcome(samples, tuple(name for name in columns.program.flags if name in raised))

    def diverged(self) -> tuple[str, ...]:
        states = self._states.items()
        return tuple(port.name for port, x in states if not self._engine.is_finite(port, x))

    def read(self) -> States:
        engine = self._engine
        kept = {port.name: self._restored(port, x.copy()) for port, x in self._states.items()}
        states = LazyMapping(
            kept, lambda name: engine.from_stored(Port.state(name), kept[name].whole())
        )
        return states if engine.grid.mask else dict(states)

    def pack(self, cells: NDArray[np.int64]) -> NDArray[np.uint8]:
        states, positions = (
            (self._states[port] for port in sorted(self._states)),
            self._positions(cells),
        )
        return np.concatenate([stored.take(positions).view(np.uint8) for stored in states])

    def unpack(self, cells: NDArray[np.int64], data: NDArray[np.uint8]) -> None:
        positions = self._positions(cells)
        for stored in (self._states[port] for port in sorted(self._states)):
            size = len(cells) * stored.itemsize
            stored[positions], data = data[:size].view(stored.dtype), data[size:]

    def close(self) -> None:
        self._columns, self._states, self._loaded, self._parameters = None, {}, {}, {}
        self._reused = Reused()

    def _positions(self, cells: NDArray[np.int64]) -> NDArray[np.int64]:
        """The positions of live cells. An exchange asks for the same ones again and again."""
        if id(cells) not in self._known_positions:
            self._known_positions[id(cells)] = cells, self._packing.positions_of(cells)
        return self._known_positions[id(cells)][1]

    def _restored(self, port: Port, stored: Stored) -> Compact:
        """A state in every cell, from its values in the positions."""
        return replace(self._loaded[port], values=stored)

    def _at_all_probes(
        self, port: Port, samples: Stored, job: Job, probed: NDArray[np.int64]
    ) -> Stored:
        """The samples, with those of cells that have no position: as loaded, or else zero."""
        cells = self._packing.grid.cells
        width = cells if job.probes is None else len(job.probes)
        if len(probed) == width:
            return samples
        whole = np.zeros((len(samples), width), samples.dtype)
        if port in self._loaded:
            rest = np.broadcast_to(self._loaded[port].rest, cells)
            whole[:] = rest if job.probes is None else rest[job.probes]
        whole[:, probed] = samples
        return whole

    def _columns_for(self, job: Job) -> Columns:
        """The columns, with the job's parameters and inputs. Another program needs its own."""
        engine, program = self._engine, self._engine.program(job)
        if not self._columns or self._columns.program is not program:
            geometry = LazyMapping(
                engine.geometry, lambda x: self._packing.packed(engine.geometry[x])
            )
            first = geometry | dict[str, Stored]([*self._states.items()])
            self._reused = Reused()
            self._columns, self._parameters = Columns(program, self._packing, first), {}
            self._states = {port: self._columns.at(port) for port in self._states}
        held, self._parameters = self._parameters, {}
        for name, values in () if job.parameters is held else job.parameters.items():
            if held.get(name) is not values:
                port = Port.parameter(name)
                self._columns.fill({port: self._packing.packed(self._stored(port, values))})
        self._parameters = job.parameters
        for port, values_by_step in Kind.INPUT.by_port(job.inputs).items():
            if len(values_by_step) <= job.steps:
                raise ValueError(f"The input {port.name!r} needs {job.steps + 1} values.")
            self._columns.set_input(port, engine.to_stored(port, values_by_step))
        return self._columns

    def _stored(self, port: Port, values: Values) -> Stored:
        if values.strides == (0,):  # one value, broadcast
            return np.broadcast_to(self._engine.to_stored(port, values[:1]), values.shape)
        return self._engine.to_stored(port, values)

    def _real(self, port: Port, stored: Stored) -> NDArray[np.float64]:
        return from_engine(self._engine.from_stored(port, stored), self._engine.formats[port])
