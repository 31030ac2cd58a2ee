"""The adjoint of a linearised recurrence: one backward pass gives every error's effect."""

import numpy as np

from dfc.wordlength import constants
from dfc.wordlength.spans import Array


class Adjoint:
    """The derivative of each goal by each register, at each row of a trajectory.

    `jacobians` (row, next, present) are those of one step, and `weights` (row, register, goal)
    define the goals. If each row is one step, this is the exact discrete adjoint. If rows stand for
    `steps` steps each, it integrates the continuous adjoint equation across them.
    """

    def __init__(self, jacobians: Array, weights: Array, steps: Array | None = None) -> None:
        self._steps = steps
        if steps is None:
            self._carried, self._added = jacobians.transpose(0, 2, 1), weights.copy()
        else:
            self._carried, self._added = _across_rows(jacobians, steps, weights)
        self.values = self._solved()  # (row, register, goal) as each row starts, and after the last
        self.scales = np.ones(weights.shape[2])  # a factor for each goal's `next_weights`

    def set_weights(self, row: int, goals: slice, weights: Array) -> None:
        """Gives some goals (register, goal) weights for the errors at the start of a row."""
        self._added[row, :, goals] = weights
        self.values = self._solved()

    def transition(self, first: int, last: int) -> Array:
        """The matrix that carries the adjoint back from the start of row `last` to row `first`."""
        matrix = np.eye(self._carried.shape[1])
        for row in range(first, last):
            matrix = matrix @ self._carried[row]
        return matrix

    def next_weights(self) -> Array:
        """(row, register, goal): the effect of an error in a next value on every step of a row."""
        weights = self.values[1:]
        if self._steps is not None:
            weights = (self.values[:-1] + weights) * (self._steps / 2)[:, None, None]
        return np.nan_to_num(weights * self.scales, posinf=0, neginf=0)

    def _solved(self) -> Array:
        values = np.zeros((len(self._added) + 1, *self._added.shape[1:]))
        for row in reversed(range(len(self._added))):
            values[row] = self._carried[row] @ values[row + 1] + self._added[row]
        return values


def _across_rows(jacobians: Array, steps: Array, weights: Array) -> tuple[Array, Array]:
    """For each row, the matrix that carries the adjoint from its end to its start, and the gain."""
    size = jacobians.shape[1]
    changes = (jacobians - np.eye(size)).transpose(0, 2, 1)
    carried, added = _integrated(changes, steps, weights)
    # A row may catch a brief instability that ends long before the row does. Eigenvalues are slow
    # to find, so only the rows where an error grew, or outran the implicit step, are examined.
    part = (steps / 2**constants.ROW_HALVINGS)[:, None, None]
    signs, _ = np.linalg.slogdet(np.eye(size) - changes * part)
    squares = np.abs(np.einsum("rij,rji->r", carried, carried))
    rows = ~(squares < size + constants.SUSPECT_GROWTH) | (signs <= 0)
    growth = np.linalg.eigvals(np.nan_to_num(changes[rows], posinf=0, neginf=0)).real
    longest = constants.MOST_GROWTH_IN_A_ROW / growth.max(axis=1, initial=1e-300)
    shorter = np.minimum(steps[rows], longest)
    carried[rows], added[rows] = _integrated(changes[rows], shorter, weights[rows])
    return carried, added


def _integrated(changes: Array, steps: Array, weights: Array) -> tuple[Array, Array]:
    """The matrix exponential and its integral, by scaling and squaring a backward Euler step."""
    identity, parts = np.eye(changes.shape[1]), 2**constants.ROW_HALVINGS
    carried = np.linalg.inv(identity - changes * (steps / parts)[:, None, None])
    added = carried @ weights / parts
    for _ in range(constants.ROW_HALVINGS):
        carried, added = carried @ carried, added + carried @ added
    return carried, added
