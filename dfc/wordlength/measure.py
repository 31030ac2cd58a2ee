"""The error measure: what the caller bounds, both linearised and measured bit for bit.

A *goal* is a weighted sum of the errors along a trajectory, in units of its bound. Goals come in
*groups*, and the worst goal of each group is held to a *budget* of predicted error. Bit-exact runs
then show how far each budget must move.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dfc.ir import Graph
from dfc.wordlength.adjoint import Adjoint
from dfc.wordlength.problem import Problem
from dfc.wordlength.spans import Array


@dataclass(frozen=True)
class Group:
    """A constraint on the worst of several goals."""

    name: str
    erratic: bool = False  # whether its measured error is largely chance, so it is steered gently


# Every value's relative error counts a little in this group, whatever the trajectories show.
BACKGROUND = Group("background")


@dataclass(frozen=True)
class LocalConstraint:
    """A constraint on the part of a group's error that arises in computing one result."""

    group: Group
    result: str  # its label


Constraint = Group | LocalConstraint
Budgets = Mapping[Constraint, float]  # the most predicted error, in bounds


@dataclass(frozen=True)
class Goals:
    """The goals on one trajectory. Registers are in the order of `BlockPorts.registers`."""

    groups: Sequence[Group]  # of each goal; all trajectories have the same number of goals
    results: Mapping[str, Array] = field(default_factory=dict)  # (row, goal) weights, by label
    # The (row, register, goal) weights of the registers' mean errors in each row. By default they
    # follow from those of the results, by the chain rule.
    registers: Array | None = None
    jacobians: Array | None = None  # replace the block's, if something outside it acts on errors


@dataclass(frozen=True)
class Measurement:
    """One error of a bit-exact run."""

    constraints: tuple[Constraint, ...]  # those whose budgets can reduce it
    ratio: float  # the error over its bound; above 1 it fails
    steering_ratio: float | None = None  # what to steer by, if the ratio is a poor guide


@dataclass(frozen=True)
class Findings:
    """What bit-exact runs of a fixed-point block showed."""

    measurements: Sequence[Measurement]
    overflows: Sequence[str] = ()  # the variables whose flags rose
    summary: str = ""  # a clause that names the worst fault, for a message

    @property
    def worst(self) -> float:
        return max((each.ratio for each in self.measurements), default=0.0)

    @property
    def passed(self) -> bool:
        return self.worst <= 1 and not self.overflows


class ErrorMeasure(ABC):
    """What it means for a fixed-point block to be accurate enough."""

    tolerance: float  # the typical bound on a relative error
    budgets: Mapping[Group, float]  # each group, with the budget to try first

    @abstractmethod
    def goals(self, trajectory: int, jacobians: Array) -> Goals:
        """The goals on the trajectory of that number, given its (row, next, present) Jacobians."""

    @abstractmethod
    def calibrate(self, block: Graph) -> Findings:
        """The errors of a fixed-point block on the runs that steer the search."""

    @abstractmethod
    def validate(self, block: Graph) -> Findings:
        """The errors of a fixed-point block on runs that have steered nothing."""

    def learn_from(self, block: Graph) -> Problem | None:
        """Lets a measure move the runs that a block failed into its calibration, and draw others.

        It gives the problem again if that has added to the samples.
        """
        return None

    def adjust(self, trajectory: int, adjoint: Adjoint) -> None:
        """Lets a measure add or scale goals that depend on a trajectory's adjoint."""
        return None

    def importances(self, weights: Sequence[Mapping[str, Array]]) -> Sequence[float]:
        """A factor for each trajectory's goals, given the (goal, row) weights of its results."""
        return [1.0] * len(weights)
