"""The error model: what rounding one value does to the goals, given its weight at each row.

An error of known sign is a *bias*, and is summed with the weights. One whose sign depends on the
low bits of a value is *noise*: it stays the same while that value stays within one bin, and is
independent from bin to bin.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfc.wordlength import constants
from dfc.wordlength.spans import Array

BACKGROUND_COLUMN = -1  # of predicted errors by group


def squared_errors(known: Array, fractions: Array, stride: int) -> Array:
    """The (option, group) squared errors for all fractions, from those `stride` bits apart."""
    logs = np.log(known + 1e-150).T
    return np.exp(2 * np.transpose([np.interp(fractions, fractions[::stride], x) for x in logs]))


@dataclass(frozen=True)
class GoalLayout:
    """How the goals fall into groups, and the rows into trajectories."""

    groups: NDArray[np.int64]  # (trajectory, goal): the number of its group
    count: int  # of the groups
    steps: Array  # (trajectory, row): how many steps the row stands for

    def by_trajectory(self, x: Array) -> Array:
        """Reshapes (anything, all rows) to (trajectory, anything, row)."""
        return x.reshape(len(x), *self.steps.shape).transpose(1, 0, 2)

    def summed(self, weights: Array, errors: Array) -> Array:
        """The (trajectory, goal, option) sums of (goal, row) weights times (option, row) errors."""
        return self.by_trajectory(weights) @ self.by_trajectory(errors).transpose(0, 2, 1)

    def worst(self, effects: Array) -> Array:
        """The (option, group) maxima of (trajectory, goal, option) effects."""
        each = (effects[self.groups == group].max(axis=0, initial=0) for group in range(self.count))
        return np.stack(list(each), axis=1)


class Effects:
    """The effects of errors in one value, whose `weights` are (goal, row).

    Its methods take (option, row) errors, and predict (option, group) errors.
    """

    def __init__(self, weights: Array, layout: GoalLayout) -> None:
        self.weights, self.layout = weights, layout

    def through(self, partial: Array | float) -> "Effects":
        """The effects of errors in an operand, given this value's derivative by it."""
        same = isinstance(partial, float) and abs(partial) == 1
        return self if same else Effects(self.weights * partial, self.layout)

    def bias(self, errors: Array) -> Array:
        """The predicted error for errors of known sign."""
        signed = np.abs(self.layout.summed(self.weights, errors))
        return self.layout.worst(
            np.maximum(signed, constants.UNCANCELLED_BIAS * self.most(np.abs(errors)))
        )

    def noise(self, x: Array) -> "Noise":
        """The model for errors that depend on the low bits of x."""
        return Noise(self, x)

    def most(self, sizes: Array) -> Array:
        """The (trajectory, goal, option) effects if nothing cancels."""
        return self.layout.summed(self._sizes, sizes)

    @cached_property
    def _sizes(self) -> Array:
        return np.abs(self.weights)


class Noise:
    """Quantisation noise that is constant while x stays in a bin, and independent between bins."""

    def __init__(self, effects: Effects, x: Array) -> None:
        self._effects, self._layout = effects, effects.layout
        self._moves = np.abs(np.gradient(x.reshape(self._layout.steps.shape), axis=1))
        self._squares: dict[int, Array] = {}

    def predicted_error(self, sizes: Array, width: float) -> Array:
        """The predicted error for errors of those typical sizes, and bins of that width."""
        below, part = divmod(math.log2(width) / constants.NOISE_OCTAVES, 1)
        variance = self._layout.summed(self._binned(int(below)), sizes**2)
        if part:
            above = self._layout.summed(self._binned(int(below) + 1), sizes**2)
            variance = variance ** (1 - part) * above**part
        return self._layout.worst(
            np.sqrt(variance) + constants.UNCANCELLED_NOISE * self._effects.most(sizes)
        )

    def _binned(self, place: int) -> Array:
        """The square of each bin's weight, on the first of its rows."""
        if place not in self._squares:
            steps, weights = self._layout.steps, self._effects.weights
            crossed = np.minimum(self._moves * 2.0 ** (-constants.NOISE_OCTAVES * place), steps)
            fresh = np.diff(np.floor(crossed.cumsum(axis=1)), prepend=-1, axis=1) > 0
            # A row that crosses many bins has an independent error in each, or on each step.
            starts = np.flatnonzero(fresh | (crossed > 1) | np.roll(crossed > 1, 1, axis=1))
            sums = np.add.reduceat(weights, starts, axis=1)
            self._squares[place] = squares = np.zeros_like(weights)
            squares[:, starts] = sums**2 / np.maximum(crossed.ravel()[starts], 1)
        return self._squares[place]
