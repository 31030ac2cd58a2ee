"""A tissue's states on a GPU, in two buffers: a launch reads one and writes the other."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import States, Values
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.sim.engines.gpu.columns import FiniteCheck, Gather, GpuColumn
from dfc.cardiac.sim.engines.gpu.memory_layout import SEGMENT, TOO_LARGE, Arena, Slots
from dfc.ir import REAL, Float
from dfc.ir.values import pattern_dtype
from dfc.sim.gpu.device import Gpu, GpuBuffer

MOST_HALOS = 64  # whose lists of slots are kept


def stored_type(engine: CompiledEngine, port: Port) -> np.dtype[np.generic]:
    """The type of the entries of a port's column."""
    return engine.to_stored(port, np.zeros(1, np.uint64)).dtype


def state_arena(engine: CompiledEngine, slots: Slots) -> Arena:
    """The layout of either buffer."""
    ports = sorted(port for port in engine.formats if port.kind is Kind.STATE)
    return Arena.of_columns(
        {port: stored_type(engine, port).itemsize * slots.count for port in ports}
    )


class DeviceStates:
    """The states of one session."""

    def __init__(self, gpu: Gpu, engine: CompiledEngine, slots: Slots, arena: Arena) -> None:
        self._gpu, self._engine, self._slots = gpu, engine, slots
        self.columns: dict[str, GpuColumn] = {
            label: GpuColumn(False, offset, stored_type(engine, Port(label)))
            for label, offset in arena.offsets.items()
        }
        what = f"each of two copies of the states of {slots.count:,} cells"
        self.now, self.next = (gpu.allocate(arena.size, what, TOO_LARGE) for _ in range(2))
        self.left_out: dict[Port, Values] = {}  # as loaded, for the cells that have no slot
        self._halos: dict[int, tuple[NDArray[np.int64], Gather, GpuBuffer]] = {}

    def swap(self) -> None:
        self.now, self.next = self.next, self.now

    def load(self, states: States) -> None:
        """Sets some states."""
        for port, values in Kind.STATE.by_port(states).items():
            column = self._slots.column(self._engine.to_stored(port, values))
            # No launch writes a cell outside the mask, so both buffers need its value.
            for buffer in (self.now, self.next) if self._engine.inside else (self.now,):
                buffer.write(column, self.columns[port].offset)
            if self._slots.packed:
                self.left_out[port] = np.broadcast_to(values, self._slots.cells)

    def read(self, port: Port) -> Values:
        """One state of every cell."""
        column, slots = self.columns[port], self._slots
        stored = np.empty(slots.count, column.dtype)
        self.now.read(stored, column.offset)
        values = self._engine.from_stored(port, stored)
        if not slots.packed:
            return values
        whole = self.left_out[port].astype(values.dtype)
        whole[slots.held] = values[SEGMENT : SEGMENT + len(slots.held)]
        return whole

    def diverged(self) -> tuple[str, ...]:
        """The states that are infinite or NaN in some cell."""
        if not self._infinities:
            return ()
        found = zip(self._infinities, self._finite_check(self.now), strict=True)
        return tuple(port.name for port, is_lost in found if is_lost)

    def pack(self, cells: NDArray[np.int64]) -> NDArray[np.uint8]:
        """All states of some live cells. Only they cross the bus."""
        gather, buffer = self._halo(cells)
        data = np.zeros(gather.arena.size, np.uint8)
        if data.size:
            gather.move(self.now, self.next, buffer, 0)
            buffer.read(data)
        return data

    def unpack(self, cells: NDArray[np.int64], data: NDArray[np.uint8]) -> None:
        """The inverse of `pack`."""
        gather, buffer = self._halo(cells)
        if data.size != gather.arena.size:
            raise ValueError(f"These cells need {gather.arena.size} bytes, not {data.size}.")
        if data.size:
            buffer.write(np.ascontiguousarray(data))
            gather.move(self.now, self.next, buffer, 0, back=True)

    def _halo(self, cells: NDArray[np.int64]) -> tuple[Gather, GpuBuffer]:
        if id(cells) not in self._halos:  # the entry holds the array, so its id stays its own
            if len(self._halos) >= MOST_HALOS:
                self._halos.clear()
            gather = Gather(self._gpu, self.columns, self._slots.of(cells))
            gather.make_room(1)
            buffer = self._gpu.allocate(gather.arena.size, "a halo", TOO_LARGE)
            self._halos[id(cells)] = cells, gather, buffer
        return self._halos[id(cells)][1:]

    @cached_property
    def _infinities(self) -> Mapping[Port, Values]:
        """Infinity in each state that has it."""
        infinities: dict[Port, Values] = {}
        for port, format in self._engine.formats.items():
            if port.kind is Kind.STATE and format == REAL:
                infinities[port] = np.array([np.inf])
            elif port.kind is Kind.STATE and isinstance(format, Float):
                infinities[port] = np.array([format.infinity], pattern_dtype(format))
        return infinities

    @cached_property
    def _finite_check(self) -> FiniteCheck:
        engine, infinities = self._engine, self._infinities.items()
        stored = {self.columns[port].offset: engine.to_stored(port, x) for port, x in infinities}
        return FiniteCheck(self._gpu, stored, self._slots.count)
