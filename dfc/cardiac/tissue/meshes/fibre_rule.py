"""Rule-based fibres, whose helix angle changes linearly with the depth in the wall."""

from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.tissue.meshes.array_checks import frozen
from dfc.cardiac.tissue.meshes.geometry import Array, halved, interpolated, unit


@dataclass(frozen=True, eq=False)
class FibreRule:
    """The frame at each point of a mesh, and the helix angles in degrees."""

    depth: Array  # 0 at the endocardium and 1 at the epicardium
    outward: Array  # through the wall
    upward: Array  # towards the base
    endo: float
    epi: float

    def at(self, corners: Array, weights: Array) -> tuple[Array, Array]:
        """The fibres and the sheets at places that are given by barycentric weights.

        The frame is interpolated, and not the fibre, so that it turns within an element too.
        """
        outward = _or_else(interpolated(self.outward, corners, weights), np.array([1.0, 0, 0]))
        upward = unit(interpolated(self.upward, corners, weights))
        # At the very apex the two are parallel, and any direction in the wall will do.
        spare = np.cross(np.eye(3)[np.abs(outward).argmin(axis=1)], outward)
        around = _or_else(np.cross(upward, outward), spare)
        depth = interpolated(self.depth, corners, weights)
        angle = np.radians(self.endo + (self.epi - self.endo) * depth)[:, None]
        return np.cos(angle) * around + np.sin(angle) * np.cross(outward, around), outward

    def in_middles(self, tetrahedra: Array) -> tuple[Array, Array]:
        """The fibres and the sheets in the middle of each tetrahedron, read-only."""
        fibres, sheets = self.at(tetrahedra, np.broadcast_to(0.25, tetrahedra.shape))
        return frozen(fibres), frozen(sheets)

    def refined(self, ends: Array) -> "FibreRule":
        """The rule with a point added between each pair of `ends`."""
        depth, outward, upward = (halved(x, ends) for x in (self.depth, self.outward, self.upward))
        return replace(self, depth=depth, outward=outward, upward=upward)


def _or_else(vectors: Array, spare: Array) -> Array:
    return unit(np.where(np.linalg.norm(vectors, axis=1, keepdims=True) > 1e-9, vectors, spare))
