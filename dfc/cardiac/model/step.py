"""One time step of a cell, and the names that dfc reserves for its own states and parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dfc.cardiac.model.signature import Signature
from dfc.ir import Graph

# The parameter that, where a run can set it, scales the weights of all axes by its share of its
# value in the model.
DIFFUSION = "tissue.diffusion"
CELL_TYPE = "tissue.cell_type"  # the parameter that numbers a tissue's models, from 0
POTENTIAL = "phi_e"  # the extracellular potential, which a bidomain tissue can record
TIME = "time"  # the state that counts the time, in a model whose equations use `Model.time`
# The states that a tissue may add, to keep when a cell activated and when it repolarised.
TIMERS = ACTIVATION_TIMER, REPOLARISATION_TIMER = "tissue.activation", "tissue.repolarisation"


@dataclass(frozen=True)
class Step:
    """One time step of a cell on real numbers, with what the tuner must know of its states."""

    graph: Graph  # a block on real numbers
    dt: float
    method: str
    voltage: str | None  # the name of that state
    gates: tuple[str, ...] = ()
    chains: tuple[tuple[str, ...], ...] = ()  # the states of each Markov chain
    history: Mapping[str, str] = field(default_factory=dict)  # each history state's owner

    @property
    def signature(self) -> Signature:
        """The step's ports, states and fields."""
        return Signature.of(self.graph, self.voltage)
