"""What a job gives its launches to read: parameters, geometry, the stimulus and the inputs.

Each is copied to the GPU only when it changes.
"""

from dataclasses import replace

import numpy as np

from dfc.cardiac.jobs.interface import Job, Pacing, Values
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.engines.compiled.runner import cell_kinds
from dfc.cardiac.sim.engines.gpu.memory_layout import TOO_LARGE, Arena
from dfc.cardiac.sim.engines.gpu.step_kernel import SEGMENT_CELLS, SEGMENT_SLOTS, StepKernel
from dfc.cardiac.tissue.grid import Grid, Mask, Region
from dfc.sim.gpu.device import Gpu, GpuBuffer
from dfc.sim.jit.machine import Stored


class DeviceConditions:
    """The buffers `fixed`, `kinds` and `job` of a session's kernel."""

    def __init__(self, gpu: Gpu, nothing: GpuBuffer) -> None:
        self._gpu = gpu
        self.fixed = self.kinds = self.job = nothing
        self._arena: Arena | None = None
        self._parameters: dict[Port, Values] = {}  # the arrays that `fixed` was filled from
        self._regions: tuple[Region, ...] = ()  # that `kinds` numbers the cells by
        self._kinds: tuple[int, tuple[Mask, ...]] = 1, ()  # how many, and each region's
        self._job_bytes = b""
        # The job's buffer holds a record of inputs for each step, and then the rows of levels.
        self.levels_offset = self.row_bytes = 0
        self.by_kind: list[bool] = []  # for each row, whether its level differs between cells

    def prepare(self, kernel: StepKernel, job: Job) -> None:
        """Queues the copies that a job needs."""
        self._fill_fixed(kernel, Kind.PARAMETER.by_port(job.parameters))
        inputs, levels = _input_records(kernel, job), self._levels(kernel, job.pacing)
        rows = np.ascontiguousarray(levels).view(np.uint8).reshape(*levels.shape, -1)
        self.by_kind = (rows != rows[:, :1]).any(axis=(1, 2)).tolist()
        self.levels_offset, self.row_bytes = len(inputs), rows[0].size
        if (data := inputs + rows.tobytes()) != self._job_bytes:
            self._job_bytes = b""
            if self.job.size < max(len(data), 2):
                remedy = "Use fewer stimuli or inputs."
                self.job = self._gpu.allocate(2 * len(data), "the stimuli and inputs", remedy)
            self.job.write(np.frombuffer(data, np.uint8))
            self._job_bytes = data

    def _fill_fixed(self, kernel: StepKernel, parameters: dict[Port, Values]) -> None:
        engine, slots, arena = kernel.engine, kernel.slots, kernel.fixed
        held, self._parameters = self._parameters, {}
        if arena != self._arena:
            self._arena, self.fixed, held = None, self.job, {}  # which frees the last one first
            self.fixed = self._gpu.allocate(arena.size, "the parameters and geometry", TOO_LARGE)
            for label in arena.offsets.keys() & engine.geometry.keys():
                self.fixed.write(slots.column(engine.geometry[label]), arena.offsets[label])
            if slots.packed:
                self.fixed.write(slots.segment_slots, arena.offsets[SEGMENT_SLOTS])
                self.fixed.write(slots.segment_cells, arena.offsets[SEGMENT_CELLS])
            self._arena = arena
        for port, values in parameters.items():
            if port in arena.offsets and held.get(port) is not values:
                stored = engine.to_stored(port, values)
                column = stored.copy() if port in kernel.uniform else slots.column(stored)
                self.fixed.write(column, arena.offsets[port])
        self._parameters = parameters

    def _levels(self, kernel: StepKernel, pacing: Pacing) -> Stored:
        """The stimulus of each kind of cell in each row of the pacing."""
        if not kernel.is_paced:
            return np.zeros((len(pacing.ends), 1), np.uint8)
        if pacing.regions != self._regions:
            kinds, regions = cell_kinds(pacing.regions, kernel.engine.grid)
            column = kernel.slots.column(kinds.astype(np.uint32))
            self.kinds = self._gpu.upload(column, "the regions of the stimuli", TOO_LARGE)
            self._regions, self._kinds = pacing.regions, (int(kinds.max()) + 1, regions)
        count, regions = self._kinds
        return kernel.engine.stimulus_levels(replace(pacing, regions=regions), Grid((count,)))


def _input_records(kernel: StepKernel, job: Job) -> bytes:
    records = np.zeros((job.steps + 1, kernel.inputs.size), np.uint8)
    for label, offset in kernel.inputs.offsets.items():
        port = Port(label)
        if len(values := job.inputs[port.name]) <= job.steps:
            raise ValueError(f"The input {port.name!r} needs {job.steps + 1} values.")
        stored = np.array(kernel.engine.to_stored(port, values[: job.steps + 1]))
        records[:, offset : offset + stored.itemsize] = stored[:, None].view(np.uint8)
    return records.tobytes()
