"""The GPU's tissue engine. Its sessions cut each job into launches, and wait only at its end."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.jobs.interface import Job, Outcome, States, TissueEngine, TissueSession, Values
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.encoding import from_engine
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.sim.engines.gpu.conditions import DeviceConditions
from dfc.cardiac.sim.engines.gpu.memory_layout import TOO_LARGE, Slots
from dfc.cardiac.sim.engines.gpu.sampling import Sampler
from dfc.cardiac.sim.engines.gpu.states import DeviceStates, state_arena
from dfc.cardiac.sim.engines.gpu.step_kernel import KERNEL_NAME, StepKernel
from dfc.cardiac.sim.engines.gpu.thread_step import FLAG_BITS, thread_step
from dfc.cardiac.sim.engines.gpu.tiling import Tiles, Tiling, Workload, choose_tiling
from dfc.cardiac.sim.engines.gpu.traces import DeviceTraces, traces_all
from dfc.sim.gpu.device import DeviceError, Gpu, GpuBuffer, GpuKernel, GpuProperties

MOST_CELLS = 1 << 30  # so that a cell's number plus any shift fits in 32 bits


@dataclass(frozen=True)
class GpuProgram:
    """A compiled kernel, and the shape of its launches."""

    kernel: StepKernel
    tiling: Tiling
    launch: GpuKernel
    groups: int
    tables: GpuBuffer


class GpuTissue(TissueEngine):
    """Runs a compiled engine's step on a GPU, with the same bits."""

    sees_every_step = True

    def __init__(
        self,
        engine: CompiledEngine,
        gpu: Gpu,
        choose: Callable[[Workload, GpuProperties], Tiling] = choose_tiling,
    ) -> None:
        if engine.grid.cells > MOST_CELLS:
            raise DeviceError(
                f"One GPU takes up to {MOST_CELLS:,} cells, not {engine.grid.cells:,}. {TOO_LARGE}"
            )
        self.source, self.gpu, self.formats, self._choose = engine, gpu, engine.formats, choose
        self.slots = Slots(engine.grid)
        self.states = state_arena(engine, self.slots)
        self._programs: dict[object, GpuProgram] = {}

    def open(self) -> TissueSession:
        return _GpuSession(self)

    def program(self, job: Job, traced: Port | None, in_all: bool) -> GpuProgram:
        """The kernel for a job's outputs and parameters.

        It can compress the `traced` state: `in_all` live cells, or else in only some.
        """
        outputs = frozenset(port for port in job.record if port.kind is Kind.OUTPUT)
        parameters = Kind.PARAMETER.by_port(job.parameters).items()
        uniform = frozenset[str](port for port, x in parameters if len(x) == 1 < self.slots.cells)
        if (key := (outputs, uniform, traced, in_all)) not in self._programs:
            step, gpu = thread_step(self.source, outputs, traced), self.gpu
            kernel = StepKernel(self.source, step, self.slots, self.states, uniform, in_all)
            tiles = Tiles(self._choose(kernel.workload, gpu.properties), kernel.workload)
            if tiles.tiling.windows:
                step = thread_step(self.source, outputs, traced, windows=True)
                kernel = replace(kernel, step=step)
            if not tiles.is_possible:
                raise ValueError(f"{tiles.tiling} does not suit this tissue.")
            launch, groups = gpu.kernel(kernel.source(tiles), KERNEL_NAME), tiles.count
            if tiles.tiling.shared_tables:
                groups = min(groups, launch.resident_groups(tiles.tiling.threads))
            tables = gpu.upload(np.frombuffer(step.code.tables, np.uint8), "tables", TOO_LARGE)
            self._programs[key] = GpuProgram(kernel, tiles.tiling, launch, groups, tables)
        return self._programs[key]


class _GpuSession:
    """A session that takes the device's memory when it is first loaded, and frees it on closing."""

    def __init__(self, engine: GpuTissue) -> None:
        self._engine = engine
        self._held: _Stepper | None = None

    @property
    def _stepper(self) -> "_Stepper":
        self._held = self._held or _Stepper(self._engine)
        return self._held

    def load(self, states: States) -> None:
        self._stepper.states.load(states)

    def advance(self, job: Job) -> Outcome:
        return self._stepper.advance(job)

    def diverged(self) -> tuple[str, ...]:
        return self._stepper.states.diverged()

    def read(self) -> States:
        """All states. It brings the latest compressor up to date too."""
        if traces := self._stepper.traces:
            traces.fetch()
        ports = (port for port in self._engine.formats if port.kind is Kind.STATE)
        return {port.name: self._stepper.states.read(port) for port in ports}

    def pack(self, cells: NDArray[np.int64]) -> NDArray[np.uint8]:
        return self._stepper.states.pack(cells)

    def unpack(self, cells: NDArray[np.int64], data: NDArray[np.uint8]) -> None:
        self._stepper.states.unpack(cells, data)

    def close(self) -> None:
        self._held = None


class _Stepper:
    """All that a session holds on the device, and the launches of its jobs."""

    def __init__(self, engine: GpuTissue) -> None:
        self._engine, self._gpu = engine, engine.gpu
        self.states = DeviceStates(engine.gpu, engine.source, engine.slots, engine.states)
        self._nothing = self._allocate(1)  # for a parameter of the kernel that it does not use
        self._conditions = DeviceConditions(engine.gpu, self._nothing)
        self._outputs = self._flags = self._nothing
        self._flags_are_clear = True
        self._program: GpuProgram | None = None
        self._sampler: Sampler | None = None
        # What the last compressor needed of the kernel, so that a replay needs no other.
        self._traced: tuple[Port | None, bool] = None, False
        self.traces: DeviceTraces | None = None

    def advance(self, job: Job) -> Outcome:
        """Does a job."""
        if job.samples and not 0 <= job.samples[0] <= job.samples[-1] <= job.steps:
            raise ValueError("A sample is outside the job.")
        if not job.steps and not job.samples and not job.record:
            return Outcome({})
        program, sampler = self._prepare(job), self._sampler_for(job)
        if sampler:
            sampler.start(len(job.samples), program.kernel.outputs)
        compressor = job.compressor
        plain = compressor.skip(job.steps) if compressor else job.steps
        ends = job.pacing.ends.tolist()
        self._launch_all(job, ends, sampler, 0, plain)
        if compressor and plain < job.steps:
            self._start_tracing(compressor)
            self._launch_all(job, ends, sampler, plain, job.steps, compressor.steps - plain)
            compressor.steps += job.steps - plain
        overflows = self._raised_flags(program)
        if sampler and job.steps in job.samples:
            if program.kernel.outputs.size:  # they need one more step, whose states are dropped
                self._launch(bisect_right(ends, job.steps), job.steps, 1, sampled=True)
            sampler.take(len(job.samples) - 1, self._outputs)
        self._gpu.finish()
        return Outcome(sampler.finish() if sampler else self._no_samples(job), overflows)

    def _launch_all(
        self,
        job: Job,
        ends: list[int],
        sampler: Sampler | None,
        step: int,
        stop: int,
        traced_from: int | None = None,
    ) -> None:
        """Takes some of a job's steps. A launch ends at each sample and each change of stimulus."""
        assert self._program
        samples, most = job.samples if sampler else range(0), self._program.tiling.steps
        number = bisect_right(samples, step - 1)  # of the next sample
        while step < stop:
            sampled = number < len(samples) and samples[number] == step
            row, following = bisect_right(ends, step), number + sampled
            end = min(step + most, stop, ends[row], *samples[following : following + 1])
            traced = -1 if traced_from is None else traced_from + step
            self._launch(row, step, end - step, sampled=sampled, traced=traced)
            if sampler and sampled:
                sampler.take(number, self._outputs)
            self.states.swap()
            step, number = end, following

    def _launch(self, row: int, step: int, steps: int, *, sampled: bool, traced: int = -1) -> None:
        program, given, nothing = self._program, self._conditions, self._nothing
        assert program
        self._flags_are_clear = False
        program.launch(
            program.groups,
            program.tiling.threads,
            *(self.states.now, self.states.next, given.fixed, self._outputs, program.tables),
            *(given.kinds, given.job, self._flags),
            *((self.traces.words, self.traces.points) if self.traces else (nothing, nothing)),
            steps,
            given.levels_offset + row * given.row_bytes,
            int(given.by_kind[row]),
            step * program.kernel.inputs.size,
            int(sampled),
            traced,
        )

    def _prepare(self, job: Job) -> GpuProgram:
        """Chooses the job's kernel, and gives it its buffers."""
        if job.compressor:
            self._traced = job.compressor.port, traces_all(job.compressor, self._engine.slots)
        program = self._engine.program(job, *self._traced)
        if program is not self._program:
            self._program = self._sampler = None
            self._outputs = self._allocate(program.kernel.outputs.size)
            self._flags = self._allocate(4 * -(-len(program.kernel.step.flags) // FLAG_BITS))
            self._program, self._flags_are_clear = program, True
        if program.kernel.step.flags and not self._flags_are_clear:
            self._flags.write(np.zeros(self._flags.size, np.uint8))
        self._conditions.prepare(program.kernel, job)
        return program

    def _sampler_for(self, job: Job) -> Sampler | None:
        if not job.samples or not job.record:
            return None
        if not self._sampler or not self._sampler.suits(job):
            engine = self._engine
            self._sampler = Sampler(self._gpu, engine.source, engine.slots, self.states, job)
        return self._sampler

    def _no_samples(self, job: Job) -> Mapping[Port, Values]:
        width = self._engine.slots.cells if job.probes is None else len(job.probes)
        source, empty = self._engine.source, np.zeros((0, width), np.uint64)
        return {x: source.from_stored(x, source.to_stored(x, empty)) for x in job.record}

    def _start_tracing(self, compressor: Compressor) -> None:
        if self.traces and self.traces.compressor is compressor:
            return
        if self.traces:
            self.traces.fetch()
            self.traces = None
        if not compressor.started:
            port = compressor.port
            compressor.start(from_engine(self.states.read(port), self._engine.formats[port]))
        self.traces = DeviceTraces(self._gpu, self._engine.slots, compressor)

    def _raised_flags(self, program: GpuProgram) -> tuple[str, ...]:
        if not (names := program.kernel.step.flags):
            return ()
        words = np.zeros(self._flags.size, np.uint8)
        self._flags.read(words)
        self._flags_are_clear = not words.any()
        raised = np.unpackbits(words, count=len(names), bitorder="little")
        return tuple(name for name, is_raised in zip(names, raised, strict=True) if is_raised)

    def _allocate(self, size: int) -> GpuBuffer:
        return self._gpu.allocate(size, "the outputs", TOO_LARGE)
