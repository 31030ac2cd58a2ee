"""One cell's update, and the labels of its ports.

The same labels serve the step on real numbers and the *cell*: the block with a format on every
value that `dfc.cardiac.tuning` makes from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dfc.cardiac.model.signature import Signature
from dfc.cardiac.model.signature import history_owner as history_owner
from dfc.ir import Graph

# Arguments, in any order.
STATE = "state:"  # + name
INPUT = "input:"  # + name: new on every step, the same for all cells
PARAMETER = "parameter:"  # + name: constant during a run
STIMULUS = "stimulus"  # added to dV/dt; present whenever there is a voltage
# + axis, for each of `Grid.weights`: V[before] + V[after] - 2 V. The step applies the weight. In a
# cell it has the voltage's format if that is a float, and otherwise one that holds it exactly.
COUPLING = "coupling:"
# The parameter that, where a run can set it, scales the weights of all axes by its share of its
# value in the model.
DIFFUSION = "tissue.diffusion"
CELL_TYPE = "tissue.cell_type"  # the parameter that numbers a tissue's models, from 0
TIME = "time"  # the state that counts it, in a model whose equations use `Model.time`
TIMER = "tissue.activation"  # the state that a tissue may add, to keep when a cell activated
# A two-step method's *history*: states named as in "last_increment(V)". Each starts at 0, and a
# step replaces it. They feed only a correction of second order, so few bits will do.
LAST_INCREMENT = "last_increment"  # how far the state moved in the step before
LAST_DIFFUSION = "last_diffusion"  # the part of that which diffusion caused
HAS_STEPPED = "has_stepped"  # 1 once there has been a step before

# Results, in any order.
NEXT = "next:"  # + name; in a cell it has the state's format
OUTPUT = "output:"  # + name: computed from the states before the step
RATE = "rate:"  # + state, only in a model's equations before a method is applied
OVERFLOW = "overflow:"  # + name, only in a cell: BOOL, that variable saturated or is not finite


@dataclass(frozen=True)
class Step:
    """One time step of a cell on real numbers, with what the tuner must know of its states."""

    graph: Graph  # a block of `STEP_OPS`
    dt: float
    method: str
    voltage: str | None  # which state
    gates: tuple[str, ...] = ()
    chains: tuple[tuple[str, ...], ...] = ()  # the states of each Markov chain
    history: Mapping[str, str] = field(default_factory=dict)  # each with the state it belongs to

    @property
    def signature(self) -> Signature:
        """The step's ports, states and fields."""
        return Signature.of(self.graph, self.voltage)
