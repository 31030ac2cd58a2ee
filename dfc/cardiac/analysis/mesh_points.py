"""Maps the results of a run back to the points of a mesh."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.samples import geometry
from dfc.cardiac.sim.results.disk_arrays import release
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.cardiac.tissue.sampling import interpolation, nearest_cells
from dfc.util.checks import number_array
from dfc.util.errors import DfcError, warn
from dfc.util.keywords import suggests_keywords


class PointSampler:
    """Gives values at a mesh's points from those at a result's cells."""

    def __init__(self, result: Result, mesh: Any) -> None:
        if not isinstance(mesh, Mesh):
            raise DfcError(
                f"mesh must be a dfc.Mesh, not {mesh!r}. Read a file with dfc.Mesh.read."
            )
        inside = geometry(result)[0]
        if inside.ndim != 3 or result.dx is None:
            raise DfcError("Only a tissue with three axes and a dx can be mapped to a mesh.")
        anatomy = result.grid and result.grid.anatomy
        places = (mesh.points - (anatomy.origin if anatomy else mesh.origin)) / result.dx
        self.mesh, self.shape, self._matrix = mesh, inside.shape, interpolation(inside, places)
        self._far = np.diff(self._matrix.indptr) == 0
        # Whether the run recorded `tissue.nearest(mesh.points)`.
        self.is_probed = result.probes is not None and np.array_equal(
            result.probes, nearest_cells(inside, places)[0]
        )
        if self._far[mesh.used].all():
            raise DfcError(
                f"{mesh!r} lies outside this tissue. Give the mesh that it was made from."
            )
        if lost := np.count_nonzero(self._far[mesh.used]):
            warn(
                f"{lost:,} of the mesh's {len(places):,} points are far from any cell of the "
                "tissue, and get NaN."
            )

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """One sample at the points, from an array of the tissue's shape or from the probes."""
        found = self._matrix @ values.ravel() if values.shape == self.shape else values
        found = np.where(self._far, np.nan, found)
        release(values)
        return found


@suggests_keywords
def at_points(result: Result, mesh: Mesh, values: Any = None) -> NDArray[np.float64]:
    """Values at a mesh's points, on the last axis: by default the voltage at each sample.

    `values` is a recorded variable's name, or an array of the tissue's shape such as a map.
    """
    if not isinstance(result, Result):
        raise DfcError(f"at_points takes the result of a run, not a {type(result).__name__}.")
    sampler = PointSampler(result, mesh)
    if values is not None and np.ndim(values):
        given = number_array(values, "values")
        if given.shape != sampler.shape:
            raise DfcError(f"values has shape {given.shape}, but the tissue has {sampler.shape}.")
        return sampler(given)
    if result.probes is not None and not sampler.is_probed:
        raise DfcError(
            "This run recorded other cells than the mesh's. Run again without probes, or with "
            "probes=tissue.nearest(mesh.points)."
        )
    samples = result.voltage if values is None else result[values]
    return np.fromiter(map(sampler, samples), (np.float64, len(mesh.points)), len(samples))
