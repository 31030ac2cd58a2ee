"""`dfc.Automaton`: the mesh automaton, with the methods that compile it and run its designs."""

import os
from collections.abc import Mapping
from typing import Any

from dfc.automaton.automaton import DEFAULT_PIPES, MeshAutomaton
from dfc.automaton.gpu import GpuAutomaton
from dfc.automaton.host import capacity_of, kernel_for, kernel_inputs, read_outputs, shortage
from dfc.automaton.kernel import AutomatonCapacity
from dfc.automaton.reference import ReferenceAutomaton
from dfc.automaton.rules import AutomatonEngine, AutomatonJob
from dfc.automaton.runs import (
    AutomatonResult,
    AutomatonState,
    LiveAutomaton,
    checked_excitations,
    checked_step,
    run_from_rest,
)
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.driver.api import compile
from dfc.driver.designs.kernel import KernelDesign
from dfc.driver.engines.engine import Capability
from dfc.driver.engines.registry import engine_names, find_engine
from dfc.fpga.target import Target
from dfc.sim.gpu.choosing import CPU, checked_device, find_gpu
from dfc.util.errors import DfcError, unknown_name
from dfc.util.keywords import suggests_keywords

REFERENCE = "reference"  # the one engine that runs no design
TOKENS_A_JOB = 1 << 23  # the most rows that can fire, so that a long run takes bounded memory

_Port = str | os.PathLike[str] | None


@suggests_keywords
class Automaton(MeshAutomaton):
    """A timer for each point of `mesh`, by default `Mesh.ventricles()`. A step is 1 ms.

    A point that fires is excited for `span` more steps, and reaches a neighbour d mm away
    after `delay_per_mm` × d steps, rounded up.
    """

    def __init__(
        self, mesh: Mesh | None = None, *, delay_per_mm: float = 2.0, span: int = 200
    ) -> None:
        super().__init__(mesh, delay_per_mm, span)
        self._own_design: KernelDesign | None = None

    def run(
        self,
        *,
        steps: int,
        excite: Mapping[int, Any] | None = None,
        engine: str | None = None,
        design: KernelDesign | None = None,
        port: _Port = None,
        device: str = CPU,
    ) -> AutomatonResult:
        """Runs from rest. `excite` gives points by step; the other options are those of `open`."""
        steps = checked_step(steps, "steps")
        due = checked_excitations(self.mesh, steps, excite)
        return run_from_rest(self, self._engine(engine, design, port, device), steps, due)

    def open(
        self,
        engine: str | None = None,
        *,
        design: KernelDesign | None = None,
        port: _Port = None,
        device: str = CPU,
    ) -> LiveAutomaton:
        """A live run. The engine is "reference" by default, or with a `design`, "native"."""
        return LiveAutomaton(self, self._engine(engine, design, port, device))

    def compile(
        self,
        *,
        pipes: int = DEFAULT_PIPES,
        max_delay: int | None = None,
        target: str | Target = "vu9p",
        **options: Any,
    ) -> KernelDesign:
        """A design with room for this mesh. The other options are those of `dfc.compile`."""
        return compile(self.kernel(pipes=pipes, max_delay=max_delay), target=target, **options)

    def inputs(
        self, design: KernelDesign, *, steps: int, excite: Mapping[int, Any] | None = None
    ) -> dict[str, Any]:
        """The `streams`, `scalars` and `memories` with which `design.run` does such a run."""
        steps = checked_step(steps, "steps")
        due = checked_excitations(self.mesh, steps, excite)
        job = AutomatonJob(self.rules, AutomatonState(self.mesh).timers, 0, steps, due)
        return kernel_inputs(_capacity(design), job)

    def _engine(
        self, engine: str | None, design: KernelDesign | None, port: _Port, device: str
    ) -> AutomatonEngine:
        if engine is None:
            engine = REFERENCE if design is None else "native"
        if engine not in (names := (REFERENCE, *engine_names())):
            raise DfcError(unknown_name("engine", engine, names))
        if checked_device(device) != CPU and engine != REFERENCE:
            raise DfcError(
                'On a GPU the automaton runs with the engine "reference", which gives a design\'s '
                "timers too. Leave out engine and design, or leave out device."
            )
        if engine == REFERENCE:
            if design is not None or port is not None:
                raise DfcError('The engine "reference" takes no design or port. Choose another.')
            if device != CPU:
                return GpuAutomaton(find_gpu(device), self.rules.neighbours)
            return ReferenceAutomaton(len(self.mesh.points))
        if design is not None:
            return _DesignRunner(design, engine, port, replaceable=False)
        if Capability.PORT in find_engine(engine).capabilities:
            raise DfcError(f'The engine "{engine}" needs design=, the one that is on the board.')
        if self._own_design is None:
            self._own_design = self.compile()
        return _DesignRunner(self._own_design, engine, port, replaceable=True)


class _DesignRunner:
    """Does jobs on a design. One that is `replaceable` is compiled again if the delays grow."""

    def __init__(
        self, design: KernelDesign, engine: str, port: _Port, *, replaceable: bool
    ) -> None:
        self._design, self._engine, self._port = design, engine, port
        self._replaceable = replaceable
        self.most_steps = max(1, TOKENS_A_JOB // _capacity(design).rows)

    def __call__(self, job: AutomatonJob, arrival: Array) -> Array:
        capacity = _capacity(self._design)
        if self._replaceable and shortage(capacity, job.rules):
            target = self._design.report["target"]
            self._design = compile(kernel_for(job.rules, capacity.pipes), target=target)
            capacity = _capacity(self._design)
        inputs = kernel_inputs(capacity, job)
        outputs = self._design.run(**inputs, engine=self._engine, port=self._port)
        return read_outputs(capacity, job, outputs["fired"], outputs["timers"], arrival)


def _capacity(design: object) -> AutomatonCapacity:
    capacity = capacity_of(design.hardware.graph) if isinstance(design, KernelDesign) else None
    if capacity is None:
        raise DfcError(f"design must come from Automaton.compile, and {design!r} does not.")
    return capacity
