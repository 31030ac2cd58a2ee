"""A preconditioner for a diffusion operator: algebraic multigrid, or a direct solve."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dfc.cardiac.tissue.laplacian import Array
from dfc.util.errors import missing_extra

if TYPE_CHECKING:
    from scipy.sparse import csr_array

COARSEST = 1000  # unknowns
# Aggregates follow only the couplings above these shares of the diagonal, on the first level and
# on the others. So they lie along the fibres.
STRONG = (0.05, 0.02)
SMOOTHING = 1.7  # the Jacobi weight for the prolongation, over each row's Gershgorin bound


class _Level(NamedTuple):
    """One level's operator, and the transfers to and from the next coarser one."""

    matrix: "csr_array"
    lower: "csr_array"  # its lower triangle, with the diagonal
    upper: "csr_array"  # the rest, negated
    restriction: "csr_array"
    prolongation: "csr_array"


class Multigrid:
    """An approximate inverse of a symmetric positive definite matrix, by smoothed aggregation.

    If `direct`, it has only its coarsest level, which is factorised. Then it is exact.
    """

    def __init__(self, matrix: "csr_array", *, direct: bool) -> None:
        from scipy.sparse.linalg import splu

        self._levels, coarsest = ([], matrix) if direct else _hierarchy(matrix)
        symmetric = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        self._factors = splu(coarsest.tocsc(), "MMD_AT_PLUS_A", relax=1, **symmetric)

    def cycle(self, right: Array, depth: int = 0) -> Array:
        """One symmetric V-cycle from zero. pyamg's own also finds two residuals, for its report."""
        if depth == len(self._levels):
            return np.asarray(self._factors.solve(right, "T"))  # the same, and quicker
        from pyamg.relaxation.relaxation import gauss_seidel

        matrix, lower, upper, restriction, prolongation = self._levels[depth]
        solution = np.zeros_like(right)
        # A forward sweep from zero reads one triangle, and leaves the other's product as residual.
        gauss_seidel(lower, solution, right, sweep="forward")
        residual = upper @ solution
        solution += prolongation @ self.cycle(restriction @ residual, depth + 1)
        gauss_seidel(matrix, solution, right, sweep="backward")
        return solution


def _hierarchy(matrix: "csr_array") -> tuple[list[_Level], "csr_array"]:
    """The levels from the finest down, and the coarsest operator."""
    try:
        from pyamg import smoothed_aggregation_solver
    except ImportError:
        raise missing_extra("The potential in so large a volume needs pyamg.", "solvers") from None

    # Local weights need no estimate of an eigenvalue, which pyamg would start at random.
    smooth = {"weighting": "local", "omega": SMOOTHING, "filter_entries": True}
    levels = smoothed_aggregation_solver(
        matrix,
        strength=[("symmetric", {"theta": share}) for share in STRONG],
        smooth=("jacobi", smooth),
        improve_candidates=None,
        max_coarse=COARSEST,
    ).levels
    # A level with no couplings left, as of many separate cables, is followed by an empty one.
    *finer, last = (level for level in levels if level.A.diagonal().all())
    return [_level(x.A.tocsr(), x.R.tocsr(), x.P.tocsr()) for x in finer], last.A.tocsr()


def _level(matrix: "csr_array", restriction: "csr_array", prolongation: "csr_array") -> _Level:
    from scipy.sparse import tril, triu

    triangles = tril(matrix, format="csr"), -triu(matrix, 1, format="csr")
    return _Level(matrix, *triangles, restriction, prolongation)
