"""An automaton's description: a mesh and its rules, from which its kernel is made."""

from dfc.automaton.host import kernel_for
from dfc.automaton.rules import Neighbours, Rules, checked_span
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.lang.stream.kernel import Kernel
from dfc.util.checks import positive
from dfc.util.errors import DfcError

DEFAULT_PIPES = 16


class MeshAutomaton:
    """A mesh with a timer at each point, and the `rules` by which the timers change."""

    def __init__(self, mesh: Mesh | None, delay_per_mm: float, span: int) -> None:
        if mesh is not None and not isinstance(mesh, Mesh):
            raise DfcError(
                f"An Automaton runs on a dfc.Mesh, not on a {type(mesh).__name__}. "
                "For a file, use dfc.Mesh.read(path)."
            )
        span, self._delay_per_mm = checked_span(span), positive(delay_per_mm, "delay_per_mm")
        self.mesh = Mesh.ventricles() if mesh is None else mesh
        neighbours = Neighbours.of(self.mesh)
        self.rules = Rules(neighbours, neighbours.delays(delay_per_mm), span)
        self.mesh.check_units()

    def __repr__(self) -> str:
        return f"<Automaton of {len(self.mesh.points):,} points, span {self.span}>"

    @property
    def span(self) -> int:
        return self.rules.span

    @property
    def delay_per_mm(self) -> float:
        return self._delay_per_mm

    def kernel(self, *, pipes: int = DEFAULT_PIPES, max_delay: int | None = None) -> Kernel:
        """A kernel with room for this mesh, and for delays of up to `max_delay` steps."""
        return kernel_for(self.rules, pipes, max_delay)
