"""Laplace's equation on a mesh, by linear finite elements."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg

from dfc.cardiac.tissue.meshes.geometry import Array, shape_gradients, volumes
from dfc.util.errors import DfcError

ACCURACY = 1e-8  # of the residual
MOST_ITERATIONS = 20_000
FLATTEST = 1e-9  # of the mean volume; a flatter tetrahedron is left out
BATCH = 1 << 18


class LaplaceProblem:
    """A mesh's stiffness matrix, for potentials that are fixed at some points."""

    def __init__(self, points: Array, tetrahedra: Array) -> None:
        sizes = np.abs(volumes(points, tetrahedra))
        solid = sizes > FLATTEST * sizes.mean()
        self._corners, self._sizes = tetrahedra[solid], sizes[solid]
        self._slopes = np.empty((len(self._sizes), 4, 3))
        self._stiffness = csr_array((len(points), len(points)))
        for first in range(0, len(self._sizes), BATCH):
            batch = slice(first, first + BATCH)
            corners = self._corners[batch]
            self._slopes[batch] = slopes = shape_gradients(points[corners])
            entries = slopes @ slopes.transpose(0, 2, 1) * self._sizes[batch, None, None]
            places = np.repeat(corners, 4, axis=1).ravel(), np.tile(corners, 4).ravel()
            self._stiffness += csr_array((entries.ravel(), places), self._stiffness.shape)

    def solve(self, *, zero: Array, one: Array) -> Array:
        """The potential that is 0 and 1 at those points, with no flux through other surfaces."""
        diagonal = self._stiffness.diagonal()
        potential, free = np.zeros(len(diagonal)), diagonal > 0
        potential[one] = 1
        potential[zero] = 0
        free[one] = free[zero] = False
        rows = self._stiffness[free]
        potential[free], failed = cg(
            rows[:, free],
            -(rows @ potential),
            rtol=ACCURACY,
            maxiter=MOST_ITERATIONS,
            M=diags_array(1 / diagonal[free]),
        )
        if failed:
            raise DfcError(
                f"Laplace's equation on this mesh does not converge in {MOST_ITERATIONS:,} "
                "iterations. Mesh it again, without nearly flat tetrahedra."
            )
        return potential

    def gradient(self, potential: Array) -> Array:
        """The gradient at each point: the mean, by volume, of its tetrahedra's."""
        weighted = np.einsum("tc,tcx->tx", potential[self._corners], self._slopes)
        weighted *= self._sizes[:, None]
        sums = [
            np.bincount(self._corners.ravel(), np.repeat(column, 4), len(potential))
            for column in (*weighted.T, self._sizes)
        ]
        return np.stack(sums[:3], axis=1) / (sums[3][:, None] + 1e-300)
