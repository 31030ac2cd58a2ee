"""The potential that currents raise in an insulated volume: ∇·(D ∇φ) = −current, by finite volumes.

It serves the extracellular space of a bidomain tissue, and any other conductor on a `Grid`.
"""

import copy
import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import Array, diffusion_matrix, sizes
from dfc.cardiac.tissue.multigrid import Multigrid
from dfc.util.errors import ConvergenceError
from dfc.util.progress import progress

TOLERANCE = 1e-6  # on the residual, as a share of the currents
MOST_ITERATIONS = 500
# By the number of axes, the most cells for which a factorisation is quicker than multigrid.
DIRECT_CELLS = {1: math.inf, 2: 150_000, 3: 8_000}
ROUNDING = 1e-8  # a share of a quantity that only rounding could have left


class VolumeConductor:
    """Solves for potentials by conjugate gradients, with a preconditioner that it keeps.

    The conductances of the `grids`, which have one shape, add up. Arrays have a value for each cell
    of the flattened grid. Each connected part has a mean potential of zero, and a cell that is
    coupled to none has zero.
    """

    def __init__(self, *grids: Grid) -> None:
        from scipy.sparse import diags_array
        from scipy.sparse.csgraph import connected_components

        self.volumes = sizes(grids[0])
        first, *others = map(diffusion_matrix, grids)
        matrix = (diags_array(-self.volumes) @ sum(others, first)).tocsr()
        self.conducts = matrix.diagonal() > 0
        self._cells: slice | NDArray[np.intp] = slice(None)  # those that have an unknown
        if not self.conducts.all():
            self._cells = np.flatnonzero(self.conducts)
            matrix = matrix[self._cells][:, self._cells]
        self._count, self._parts = connected_components(matrix, directed=False)
        self._shares = self.volumes[self._cells].copy()  # of the volume of each cell's part
        self._shares /= self._totals(self._shares)
        # A constant potential draws no current, so the matrix is singular. The preconditioner needs
        # one that is not, and gets it from a leak to ground at one cell of each part.
        self._grounds = np.unique(self._parts, return_index=True)[1]
        self._leaks = matrix.diagonal()[self._grounds]
        matrix[self._grounds, self._grounds] = 2 * self._leaks
        matrix.sort_indices()
        self._grounded = matrix
        axes = sum(size > 1 for size in grids[0].shape)
        self.is_direct = matrix.shape[0] <= DIRECT_CELLS[axes]
        self.iterations = 0  # of all solves so far

    def potential(
        self,
        currents: Array,
        *,
        start: "WarmStart | None" = None,
        tolerance: float = TOLERANCE,
        floor: float = 0.0,
    ) -> Array:
        """The potential for the current into each cell, which is a density times `volumes`.

        What the currents into a part add up to is drawn evenly from that part. A residual whose
        norm is below `floor` is accepted too. `start` gives the first guess, and learns the result.
        """
        from scipy.sparse.linalg import LinearOperator, cg

        right = currents[self._cells]
        right = right - self._shares * self._totals(right)
        guess = start.guess(right) if start else None
        shape, before = self._grounded.shape, self.iterations
        solution, failed = cg(
            LinearOperator(shape, self.drawn, dtype=np.float64),
            right,
            guess,
            rtol=tolerance,
            atol=floor,
            maxiter=MOST_ITERATIONS,
            M=LinearOperator(shape, self._precondition, dtype=np.float64),
        )
        if failed:
            left = np.linalg.norm(right - self.drawn(solution)) / np.linalg.norm(right)
            raise ConvergenceError(
                f"The solve for the potential did not converge: after {MOST_ITERATIONS} iterations "
                f"its residual is {left:.2g} of the currents, and must be {tolerance:g}. Look for "
                "conductivities that differ by many orders of magnitude, and bring them closer."
            )
        solution = solution - self._totals(self._shares * solution)
        if start and guess is not None and self.iterations > before:
            start.learn(solution - guess)
        return self.on_grid(solution)

    def is_balanced(self, currents: Array) -> bool:
        """Whether as much current leaves each connected part as enters it."""
        sums = self._totals(currents[self._cells])
        return bool(np.abs(sums).max() <= ROUNDING * np.abs(currents).sum())

    def drawn(self, unknowns: Array) -> Array:
        """The currents that keep up a potential. Both have values only where the grid conducts."""
        currents = self._grounded @ unknowns
        currents[self._grounds] -= self._leaks * unknowns[self._grounds]
        return np.asarray(currents)

    def on_grid(self, unknowns: Array) -> Array:
        """The values of the cells that conduct, with zeros for the others."""
        if isinstance(self._cells, slice):
            return unknowns
        values = np.zeros(len(self.conducts))
        values[self._cells] = unknowns
        return values

    def _totals(self, unknowns: Array) -> Array:
        """For each unknown, the sum over its part."""
        if self._count == 1:
            return unknowns.sum(keepdims=True)
        return np.asarray(np.bincount(self._parts, unknowns)[self._parts], np.float64)

    def _precondition(self, residual: Array) -> Array:
        self.iterations += 1
        return self._multigrid.cycle(residual)

    @cached_property
    def _multigrid(self) -> Multigrid:
        with progress("Preparing the solver for the potential"):
            return Multigrid(self._grounded, direct=self.is_direct)


class WarmStart:
    """Guesses a potential as the best combination of the last few (Fischer 1998).

    It keeps a basis of them that is orthonormal in energy, so a guess is a projection. The first n
    vectors span the last n potentials, and the vectors that it lacks as yet are zero.
    """

    def __init__(self, conductor: VolumeConductor, basis: list[Array]) -> None:
        """It begins with what `basis` gave before, unless that was for another conductor."""
        self._conductor = conductor
        rows = [vector[conductor.conducts] for vector in basis]
        self._rows = np.array([*rows, np.zeros_like(rows[0])])  # the last is for a new vector
        self._spare = np.zeros_like(self._rows)
        self._weights = np.zeros(len(basis))  # of the last guess
        energies = np.array([self._rows[:-1] @ conductor.drawn(row) for row in rows])
        if not np.allclose(energies @ energies, energies, rtol=0, atol=TOLERANCE):
            self._rows[:] = 0

    def copy(self) -> "WarmStart":
        """One that makes the same guesses, and learns without changing this."""
        return copy.deepcopy(self, {id(self._conductor): self._conductor})

    def basis(self) -> list[Array]:
        """A copy of its vectors, with a value for each cell of the grid."""
        return [self._conductor.on_grid(row.copy()) for row in self._rows[:-1]]

    def guess(self, right: Array) -> Array:
        """The combination whose error has the least energy, for those currents."""
        self._weights = self._rows[:-1] @ right
        return np.asarray(self._weights @ self._rows[:-1])

    def learn(self, correction: Array) -> None:
        """Takes in the last guess plus its correction, and forgets the oldest potential."""
        known, drawn = self._rows[:-1], self._conductor.drawn(correction)
        overlaps = known @ drawn
        fresh = correction - overlaps @ known
        energy = fresh @ drawn
        if not energy > ROUNDING * (overlaps @ overlaps):
            return
        np.divide(fresh, math.sqrt(energy), out=self._rows[-1])
        latest = np.append(self._weights + overlaps, math.sqrt(energy))
        earlier = np.eye(len(latest), len(known) - 1)
        rotation = np.linalg.qr(np.column_stack([latest, earlier]))[0]
        np.matmul(rotation.T, self._rows, out=self._spare[:-1])
        self._rows, self._spare = self._spare, self._rows
