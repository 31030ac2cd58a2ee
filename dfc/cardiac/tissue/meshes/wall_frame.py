"""The coordinates of a ventricle's wall, from Laplace solves (Bayer and others, 2012).

One potential runs through the wall, and another from the apex to the base.
"""

import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array, unit
from dfc.cardiac.tissue.meshes.laplace import LaplaceProblem
from dfc.cardiac.tissue.meshes.ventricle_surfaces import BASE, ENDOCARDIUM, EPICARDIUM, LEFT, RIGHT

TIP = 0.15  # of the distance from the base to the apex


def wall_frame(
    points: Array, tetrahedra: Array, surfaces: dict[str, Array]
) -> tuple[Array, Array, Array]:
    """Each point's depth in the wall, and its directions outward and towards the base.

    The septum counts as the left ventricle's wall, so its right side has the epicardium's angle.
    Seen from the right cavity, that is the endocardium's again if the two are opposite.
    """
    problem = LaplaceProblem(points, tetrahedra)
    outer, base = surfaces[EPICARDIUM], surfaces[BASE]
    depth = problem.solve(zero=surfaces[ENDOCARDIUM], one=outer)
    outward = problem.gradient(depth)
    if LEFT in surfaces:
        left = problem.solve(zero=surfaces[LEFT], one=np.union1d(outer, surfaces[RIGHT]))
        from_left = problem.gradient(left)
        # The first is level in the septum, and the second in the right wall. The steeper counts.
        steep = [(slope**2).sum(axis=1) for slope in (outward, from_left)]
        share = steep[1] / (steep[0] + steep[1] + 1e-300)
        depth = share * left + (1 - share) * depth
        outward = share[:, None] * from_left + (1 - share[:, None]) * outward
    upward = problem.gradient(problem.solve(zero=_apex(points, outer, base), one=base))
    return depth.clip(0, 1), unit(outward), unit(upward)


def _apex(points: Array, outer: Array, base: Array) -> Array:
    """The point in the middle of the epicardium's tip. On a blunt tip the furthest is arbitrary."""
    rim = points[base] - (middle := points[base].mean(axis=0))
    heights = np.abs((points[outer] - middle) @ np.linalg.eigh(rim.T @ rim)[1][:, 0])
    weights = (heights - (1 - TIP) * heights.max()).clip(0) + 1e-30
    tip = np.average(points[outer], axis=0, weights=weights)
    return outer[[np.linalg.norm(points[outer] - tip, axis=1).argmin()]]
