"""The mesh automaton."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dfc.automaton.live import Live, checked_points, checked_step
from dfc.automaton.reference import Reference
from dfc.automaton.rules import Engine, Job, Neighbours, Rules, checked_span
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.util.checks import positive
from dfc.util.errors import DfcError, unknown_name, warn
from dfc.util.keywords import suggests_keywords

if TYPE_CHECKING:
    from dfc.driver.kernels import KernelDesign

ENGINES = ("reference", "golden", "native", "verilator", "board")


@dataclass(frozen=True, eq=False, repr=False)
class AutomatonResult:
    """For each point, the step of its first excitation, or infinity, and its last timer."""

    mesh: Mesh
    steps: int
    arrival: Array
    timers: Array

    def __repr__(self) -> str:
        reached = (self.arrival <= self.steps).sum()
        return (
            f"<Result of {self.steps:,} steps: {reached:,} of {len(self.arrival):,} points fired>"
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Draws the arrivals on the mesh's surface, and gives the axes."""
        return self.mesh.plot(self.arrival, ax=ax, label="Arrival, ms")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the mesh with `arrival` and `timers`: as .vtu for ParaView, say."""
        self.mesh.save(path, values={"arrival": self.arrival, "timers": self.timers})


@suggests_keywords
class Automaton:
    """A timer for each point of `mesh`, by default `Mesh.ventricles()`. A step is 1 ms.

    A point that fires is excited for `span` more steps, and reaches a neighbour d mm away
    after `delay_per_mm` × d steps, rounded up.
    """

    def __init__(
        self, mesh: Mesh | None = None, *, delay_per_mm: float = 2.0, span: int = 200
    ) -> None:
        if mesh is not None and not isinstance(mesh, Mesh):
            raise DfcError(
                f"An Automaton runs on a dfc.Mesh, not on a {type(mesh).__name__}. "
                "For a file, use dfc.Mesh.read(path)."
            )
        span, self._delay_per_mm = checked_span(span), positive(delay_per_mm, "delay_per_mm")
        self.mesh = Mesh.ventricles() if mesh is None else mesh
        neighbours = Neighbours.of(self.mesh)
        self._rules = Rules(neighbours, neighbours.delays(delay_per_mm), span)
        self._own_design: Any = None
        self.mesh.check_units()

    def __repr__(self) -> str:
        return f"<Automaton of {len(self.mesh.points):,} points, span {self.span}>"

    @property
    def span(self) -> int:
        return self._rules.span

    @property
    def delay_per_mm(self) -> float:
        return self._delay_per_mm

    def run(
        self,
        *,
        steps: int,
        excite: Mapping[int, Any] | None = None,
        engine: str | None = None,
        design: "KernelDesign | None" = None,
        port: str | os.PathLike[str] | None = None,
    ) -> AutomatonResult:
        """Runs from rest. `excite` gives points by step; the other options are those of `open`."""
        steps = checked_step(steps, "steps")
        due = self._due(steps, excite)
        live = self.open(engine, design=design, port=port)
        live._play(steps, due)
        return AutomatonResult(self.mesh, steps, live.arrival, live.timers)

    def open(
        self,
        engine: str | None = None,
        *,
        design: "KernelDesign | None" = None,
        port: str | os.PathLike[str] | None = None,
    ) -> Live:
        """A live run. The engine is "reference" by default, or with a `design`, "native"."""
        if engine is None:
            engine = "reference" if design is None else "native"
        return Live(self.mesh, self._rules, self.delay_per_mm, self._engine(engine, design, port))

    def compile(
        self, *, pipes: int = 16, max_delay: int | None = None, target: Any = "vu9p", **options: Any
    ) -> "KernelDesign":
        """A kernel with room for this mesh. The other options are those of `dfc.compile`."""
        from dfc.automaton.hosting import compile_for

        return compile_for(self._rules, pipes, max_delay, target=target, **options)

    def inputs(
        self, design: "KernelDesign", *, steps: int, excite: Mapping[int, Any] | None = None
    ) -> dict[str, Any]:
        """The `streams`, `scalars` and `memories` with which `design.run` does such a run."""
        from dfc.automaton.hosting import inputs

        steps = checked_step(steps, "steps")
        job = Job(self._rules, self.open().timers, 0, steps, self._due(steps, excite))
        return inputs(design, job)

    def _engine(self, engine: Any, design: Any, port: Any) -> Engine:
        if engine not in ENGINES:
            raise DfcError(unknown_name("engine", engine, ENGINES))
        if engine == "reference":
            if design is not None or port is not None:
                raise DfcError('The engine "reference" takes no design or port. Choose another.')
            return Reference(len(self.mesh.points))
        if engine == "board" and design is None:
            raise DfcError('The engine "board" needs design=, the one that is on the board.')
        from dfc.automaton.hosting import Host

        if design is None and self._own_design is None:
            self._own_design = self.compile()
        options = {"engine": engine, "port": port}
        if design is None:
            return Host(self._own_design, options, replaceable=True)
        return Host(design, options, replaceable=False)

    def _due(self, steps: int, excite: Any) -> dict[int, Array]:
        if excite is not None and not isinstance(excite, Mapping):
            raise DfcError("excite must give the points by step, as in excite={0: [17]}.")
        due = {
            checked_step(step, "Each step in excite"): checked_points(self.mesh, points)
            for step, points in (excite or {}).items()
        }
        if (last := max(due, default=0)) > steps:
            message = f"The run ends at step {steps}, before the excitation at step {last}."
            warn(message)
        return due
