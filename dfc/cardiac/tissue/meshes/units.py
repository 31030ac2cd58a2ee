"""Tells from a mesh's size and shape that its coordinates are not in mm."""

import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array, volumes
from dfc.util.errors import warn

# Sizes are of the diagonal of the box round the mesh.
ANY_TISSUE_MM = (0.5, 2500)  # up to a whole body
HEART_MM = (23, 800)  # from a rat's to a horse's. A human heart in cm is below it.
MOUSE_MM = 9
FEWEST_TETRAHEDRA = 100  # that could make a chamber


def warn_if_not_mm(points: Array, tetrahedra: Array) -> None:
    """Warns if a mesh is too small or too large to be in mm, and names the likely unit."""
    used = points[np.flatnonzero(np.bincount(tetrahedra.ravel()))]
    across = np.linalg.norm(np.ptp(used, axis=0))
    if HEART_MM[0] <= across <= HEART_MM[1]:
        return
    if ANY_TISSUE_MM[0] <= across <= ANY_TISSUE_MM[1] and not _is_hollow(used, points, tetrahedra):
        return
    if across > HEART_MM[1]:
        size, unit, by = f"{across:,.0f}", "µm", "0.001"
    else:
        size = f"only {across:.3g}"
        unit, by = ("metres", "1000") if across < ANY_TISSUE_MM[0] else ("cm", "10")
    mouse = ", which for a heart suits only a mouse" if MOUSE_MM < across < HEART_MM[0] else ""
    warn(
        f"The mesh is {size} mm across{mouse}. dfc takes coordinates as mm, and .pts files as µm. "
        f"If yours are in {unit}, use mesh.scaled({by}) or --scale {by}. If the size is right, "
        "say so with a scale of 1."
    )


def _is_hollow(used: Array, points: Array, tetrahedra: Array) -> bool:
    """Whether a mesh is hollow, as a heart is. A slab may be small, but fills its convex hull."""
    from scipy.spatial import ConvexHull, QhullError

    sides = np.ptp(used, axis=0)
    if len(tetrahedra) < FEWEST_TETRAHEDRA or sides.min() < sides.max() / 4:
        return False
    try:
        return bool(abs(volumes(points, tetrahedra)).sum() < 0.85 * ConvexHull(used).volume)
    except QhullError:  # it is flat
        return False
