"""Samples are gathered on the GPU, and a job's are copied out while the next job computes."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from dfc.cardiac.jobs.interface import Job, Values
from dfc.cardiac.jobs.pending_samples import PendingSamples
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.sim.engines.gpu.columns import Gather, GpuColumn
from dfc.cardiac.sim.engines.gpu.memory_layout import SEGMENT, Arena, Slots
from dfc.cardiac.sim.engines.gpu.states import DeviceStates, stored_type
from dfc.sim.gpu.device import Gpu, GpuBuffer

PENDING_BYTES = 1 << 18  # fewer are not worth a thread


class Sampler:
    """Takes the samples of jobs that record the same ports at the same probes.

    Jobs use two buffers in turn, so that one can be read while the other is filled.
    """

    def __init__(
        self, gpu: Gpu, engine: CompiledEngine, slots: Slots, states: DeviceStates, job: Job
    ) -> None:
        self._gpu, self._engine, self._slots, self._states = gpu, engine, slots, states
        self._record, self._probes = job.record, job.probes
        self._gather: Gather | None = None
        self._buffers: list[GpuBuffer | None] = [None, None]
        self._pending: list[PendingSamples | None] = [None, None]
        probes = job.probes
        if probes is not None and len(probes) and not 0 <= min(probes) <= max(probes) < slots.cells:
            raise ValueError("A probe is outside the grid.")

    def suits(self, job: Job) -> bool:
        return job.record == self._record and job.probes is self._probes

    def start(self, rows: int, outputs: Arena) -> None:
        """Prepares for a job with so many samples."""
        if not self._gather:
            columns = {
                port: self._states.columns.get(port)
                or GpuColumn(True, outputs.offsets[port], stored_type(self._engine, port))
                for port in self._record
            }
            probes, slots = self._probes, self._slots
            listed = slots.count if probes is None else slots.of(np.asarray(probes))
            self._gather = Gather(self._gpu, dict[str, GpuColumn](columns.items()), listed)
        self._buffers.reverse()
        self._pending.reverse()
        if earlier := self._pending[0]:
            earlier.fetched()
        self._gather.make_room(rows)
        size, buffer = self._gather.arena.size, self._buffers[0]
        if not buffer or buffer.size < size:
            buffer = self._gpu.allocate(size, "the samples", "Record less, or use probes=.")
        self._buffers[0] = self._buffer = buffer
        self._rows = rows

    def take(self, row: int, outputs: GpuBuffer) -> None:
        """Queues one sample, of the states as they are now and of those outputs."""
        assert self._gather
        self._gather.move(self._states.now, outputs, self._buffer, row)

    def finish(self) -> Mapping[Port, Values]:
        """The job's samples, once the device has done its work. Many are left pending."""
        assert self._gather
        arena, left_out = self._gather.arena, dict(self._states.left_out)
        decode = _Decoder(self._engine, self._slots, self._probes, left_out)
        fetch = partial(_fetch, self._gather, self._buffer, self._rows, arena, decode)
        self._pending[0] = samples = PendingSamples(self._record, fetch)
        return samples if arena.size >= PENDING_BYTES else samples.fetched()


def _fetch(
    gather: Gather, buffer: GpuBuffer, rows: int, arena: Arena, decode: "_Decoder"
) -> dict[Port, Values]:
    data = np.empty(arena.size, np.uint8)
    if data.size:
        buffer.read(data, overlapped=True)
    return {Port(x): decode(Port(x), y) for x, y in gather.arrays(data, rows, arena).items()}


class _Decoder:
    """Turns the sampled slots into the values of cells, those with no slot included."""

    def __init__(
        self,
        engine: CompiledEngine,
        slots: Slots,
        probes: Values | None,
        left_out: Mapping[Port, Values],
    ) -> None:
        self._engine, self._slots, self._probes, self._left_out = engine, slots, probes, left_out

    def __call__(self, port: Port, stored: Values) -> Values:
        values, slots, probes = self._engine.from_stored(port, stored), self._slots, self._probes
        if not slots.packed:
            return values
        if probes is None:
            whole = np.zeros((len(values), slots.cells), values.dtype)
            whole[:] = self._left_out.get(port, 0)
            whole[:, slots.held] = values[:, SEGMENT : SEGMENT + len(slots.held)]
            return whole
        if port in self._left_out:
            cells = np.asarray(probes, np.int64)
            missing = slots.of(cells) < SEGMENT
            values[:, missing] = self._left_out[port][cells[missing]]
        return values
