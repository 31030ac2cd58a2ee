"""What errors in one value do to the goals, given the adjoint's weight on each row of each path.

An error of known sign is a *bias*, and is summed with the weights. One whose sign depends on the
low bits of a value is *noise*: it stays the same while that value stays within one bin, and is
independent from bin to bin.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tuning.goals import GROUPS
from dfc.wordlength.curves import Array

# The shares of an error's greatest possible effect that are never taken to cancel, since the
# user's runs are not the paths.
UNCANCELLED_BIAS, UNCANCELLED_NOISE = 0.15, 0.03
_OCTAVES = 3  # between the widths of bin that are worked out; others are interpolated


def squared_harms(known: Array, fractions: Array, stride: int) -> Array:
    """(option, group) for every count of fraction bits, from the harms at every `stride`th."""
    logs = np.log(known + 1e-150).T
    return np.exp(2 * np.transpose([np.interp(fractions, fractions[::stride], x) for x in logs]))


@dataclass(frozen=True)
class Layout:
    groups: NDArray[np.int64]  # (path, goal)
    steps: Array  # (path, row): how many the row stands for

    def by_path(self, x: Array) -> Array:
        """From (anything, all rows) to (path, anything, row)."""
        return x.reshape(len(x), *self.steps.shape).transpose(1, 0, 2)

    def summed(self, weights: Array, errors: Array) -> Array:
        """(path, goal, option), from (goal, all rows) and (option, all rows)."""
        return self.by_path(weights) @ self.by_path(errors).transpose(0, 2, 1)

    def worst(self, effects: Array) -> Array:
        """(option, group), from (path, goal, option)."""
        each = (effects[self.groups == group].max(axis=0, initial=0) for group in range(GROUPS))
        return np.stack(list(each), axis=1)


class Effects:
    """`weights` are (goal, all rows). Errors are (option, all rows), and harms (option, group)."""

    def __init__(self, weights: Array, layout: Layout) -> None:
        self.weights, self.layout = weights, layout

    def through(self, partial: Array | float) -> "Effects":
        """Those of an operand, by which this value has that derivative."""
        same = isinstance(partial, float) and abs(partial) == 1
        return self if same else Effects(self.weights * partial, self.layout)

    def bias(self, errors: Array) -> Array:
        signed = np.abs(self.layout.summed(self.weights, errors))
        return self.layout.worst(np.maximum(signed, UNCANCELLED_BIAS * self.most(np.abs(errors))))

    def noise(self, x: Array) -> "Noise":
        """For errors that depend on the low bits of x."""
        return Noise(self, x)

    def most(self, sizes: Array) -> Array:
        """(path, goal, option): the effect if nothing cancels."""
        return self.layout.summed(self._sizes, sizes)

    @cached_property
    def _sizes(self) -> Array:
        return np.abs(self.weights)


class Noise:
    def __init__(self, effects: Effects, x: Array) -> None:
        self._effects, self._layout = effects, effects.layout
        self._moves = np.abs(np.gradient(x.reshape(self._layout.steps.shape), axis=1))
        self._squares: dict[int, Array] = {}

    def harm(self, sizes: Array, width: float) -> Array:
        """For errors of those typical sizes, and bins of that width."""
        below, part = divmod(math.log2(width) / _OCTAVES, 1)
        variance = self._layout.summed(self._binned(int(below)), sizes**2)
        if part:
            above = self._layout.summed(self._binned(int(below) + 1), sizes**2)
            variance = variance ** (1 - part) * above**part
        return self._layout.worst(np.sqrt(variance) + UNCANCELLED_NOISE * self._effects.most(sizes))

    def _binned(self, place: int) -> Array:
        """The square of each bin's weight, on the first of its rows."""
        if place not in self._squares:
            steps, weights = self._layout.steps, self._effects.weights
            crossed = np.minimum(self._moves * 2.0 ** (-_OCTAVES * place), steps)
            fresh = np.diff(np.floor(crossed.cumsum(axis=1)), prepend=-1, axis=1) > 0
            # A row that crosses many bins has an independent error in each, or on each step.
            starts = np.flatnonzero(fresh | (crossed > 1) | np.roll(crossed > 1, 1, axis=1))
            sums = np.add.reduceat(weights, starts, axis=1)
            self._squares[place] = squares = np.zeros_like(weights)
            squares[:, starts] = sums**2 / np.maximum(crossed.ravel()[starts], 1)
        return self._squares[place]
