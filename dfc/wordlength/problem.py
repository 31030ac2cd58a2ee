"""What the word-length optimiser is given: a real-valued block, its ports and sample data.

The block is run step after step. Some of its results feed back into its arguments, through
registers. Labels mean nothing here: all that is known of an argument is in its port.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfc.ir import Fix, Graph
from dfc.util.errors import DfcError, ToleranceError
from dfc.wordlength.spans import Array, Points, Span


class NoFixedPoint(ToleranceError):
    """No fixed-point block was found. Floating point may still be within the tolerance."""


class UnboundedValue(NoFixedPoint):
    """No fixed-point block was found, because a value overflowed however wide its range was."""


@dataclass(frozen=True)
class Storage:
    """What it costs to keep an argument outside the block. Areas are in look-up tables."""

    bit_area: float | None = None  # of each bit; by default, that of a registered adder bit
    width_penalties: Mapping[int, float] = field(default_factory=dict)  # for exceeding each width
    memories: int = 0  # how many block-RAM memories hold words of its format
    memory_depth: int = 0


@dataclass(frozen=True)
class FormatOf:
    """The format that is chosen for another argument, with some more integer bits."""

    argument: str
    more_integer_bits: int = 0


@dataclass(frozen=True)
class InputPort:
    """An argument whose value comes from outside the block."""

    variable: str  # its name in overflow flags
    span: Span | None = None  # the range that it must hold; by default, the samples' with a margin
    format: Fix | FormatOf | None = None  # an imposed format, in which it arrives exactly
    coarsest_ulp: float = math.inf  # the most that its last bit may be worth
    storage: Storage = Storage()


class Update(Enum):
    """How a register's next value relates to its present one."""

    # It is the present value plus an increment, so the register can be wider than the arithmetic.
    INCREMENT = auto()
    # The increment is linear in the register, which decays towards a goal: a first-order lag.
    RELAXATION = auto()
    # It is any value, as in a delay line.
    REPLACEMENT = auto()


@dataclass(frozen=True)
class FeedbackPort:
    """An argument that is a register: it holds what one of the results was in the step before."""

    variable: str  # its name in overflow flags
    result: str  # that result's label; it gets the argument's format
    update: Update = Update.INCREMENT
    span: Span | None = None  # the range that it must hold; by default, range analysis finds one
    # For the history of a multistep method: the argument that it gives a small correction to.
    corrects: str | None = None
    storage: Storage = Storage()


@dataclass(frozen=True)
class BlockPorts:
    """The description of every argument of a block, by label."""

    arguments: Mapping[str, InputPort | FeedbackPort]
    # Sets of registers. Where the samples show that a set's sum is constant, it stays exact.
    conserved_sums: Sequence[Sequence[str]] = ()
    # The label of the Boolean result that is added to say that a variable has saturated.
    flag_label: Callable[[str], str] = "{} saturated".format

    @cached_property
    def registers(self) -> dict[str, FeedbackPort]:
        return {x: port for x, port in self.arguments.items() if isinstance(port, FeedbackPort)}

    @cached_property
    def fed_back(self) -> dict[str, str]:
        """For each result that feeds back, the label of its argument."""
        return {port.result: label for label, port in self.registers.items()}

    def updated_by(self, *updates: Update) -> list[str]:
        """The labels of the registers with those kinds of update."""
        return [label for label, port in self.registers.items() if port.update in updates]

    def updates(self, graph: Graph) -> dict[int, str]:
        """The nodes that add an increment to a register, each with that register's label."""
        incremented = set(self.updated_by(Update.INCREMENT, Update.RELAXATION))
        results = ((node, self.fed_back.get(node["label"])) for _, node in graph.find("ret"))
        return {node.args[0]: label for node, label in results if label and label in incremented}

    def corrections(self, graph: Graph) -> dict[int, int]:
        """The nodes that add a multiple of its history to a register, each with the register."""
        nodes = graph.labelled("arg")
        owners = {nodes[x]: nodes[p.corrects] for x, p in self.registers.items() if p.corrects}
        return {
            index: register
            for index, node in graph.find("add")
            for register, share in (node.args, node.args[::-1])
            if graph[share].op == "mul" and owners.get(graph[share].args[0]) == register
            if graph[graph[share].args[1]].op == "const"
        }

    def variable_of(self, graph: Graph, index: int) -> str:
        """The user's variable that a node is, or whose equation it is part of."""
        node = graph[index]
        if node.op == "arg":
            return self.arguments[node["label"]].variable
        return node.origin.place or node.name or graph.name


@dataclass(frozen=True)
class Trajectory:
    """The block's arguments along one float64 run, as rows in order of time.

    Each row is one step, unless `steps` says how many it stands for. A run may be thinned in that
    way only if its registers change little in one step, as those of a differential equation do.
    """

    points: Points
    steps: Array | None = None

    @property
    def rows(self) -> int:
        return len(next(iter(self.points.values())))


@dataclass(frozen=True)
class Samples:
    """Values of the block's arguments that must not overflow. Row i of each is from one step."""

    points: Points
    usual: NDArray[np.bool_]  # the rows at which accuracy counts too

    @staticmethod
    def along(trajectories: Sequence[Trajectory]) -> "Samples":
        """All the rows of the trajectories, one trajectory after another."""
        labels = trajectories[0].points
        points = {x: np.concatenate([each.points[x] for each in trajectories]) for x in labels}
        return Samples(points, np.ones(sum(each.rows for each in trajectories), bool))


@dataclass(frozen=True)
class Problem:
    """A block to optimise. The samples set its ranges, and the trajectories its precision."""

    block: Graph  # on real numbers
    ports: BlockPorts
    samples: Samples
    trajectories: Sequence[Trajectory]
    name: str = "tuned"  # of the fixed-point block

    def __post_init__(self) -> None:
        if len({each.rows for each in self.trajectories}) != 1:
            raise DfcError(f"Tuning {self.block.name} needs trajectories of one length.")
        columns = [self.samples.points, *(each.points for each in self.trajectories)]
        for label in self.block.labelled("arg"):
            if label not in self.ports.arguments or any(label not in x for x in columns):
                raise DfcError(
                    f"Tuning {self.block.name} needs a port for its argument {label!r}, and its "
                    "values in the samples and in every trajectory."
                )
        for result in self.ports.fed_back.keys() - self.block.labelled("ret").keys():
            raise DfcError(f"{self.block.name} has no result {result!r} to feed back.")
