"""Generates two ventricles from a body-centred cubic lattice and a signed distance function.

The base is the plane z = 0, the apex points down, and the right ventricle is at negative x.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from dfc.cardiac.tissue.meshes import array_checks
from dfc.cardiac.tissue.meshes.geometry import Array, volumes
from dfc.util.errors import DfcError

LEFT, RIGHT, SEPTUM = 1, 2, 3
REGIONS = {LEFT: "left ventricle", RIGHT: "right ventricle", SEPTUM: "septum"}
COARSEST = 10.0  # mm; past this there is no room for the cavities
MUSCLE = 200_000  # mm³, rounded up
DEPTH = 0.25  # of a cube's side: how far inside a lattice point must be to stay where it is
FLATTEST = 0.1  # of a lattice tetrahedron's volume


class _Chamber(NamedTuple):
    """A ventricle as an ellipsoid with a wall, in mm."""

    centre: tuple[float, float, float]
    radii: tuple[float, float, float]  # of the outside
    wall: float

    def outside(self, points: Array) -> Array:
        """Roughly the distance to the outer ellipsoid; negative within it."""
        scaled = (points - self.centre) / self.radii
        level = np.linalg.norm(scaled, axis=1) + 1e-12
        slope = np.linalg.norm(scaled / self.radii, axis=1) / level
        return (level - 1) / np.maximum(slope, 1 / max(self.radii))


_LEFT = _Chamber((0, 0, -15), (35, 35, 70), 11)
_RIGHT = _Chamber((-18, 0, -12), (44, 36, 60), 6.5)
_BOX = ((-62, 35), (-36, 36), (-85, 0))


def ventricles(spacing: float) -> tuple[Array, Array, Array]:
    """The points, tetrahedra and tags of the ventricles, with a point every `spacing` mm."""
    if spacing > COARSEST:
        raise DfcError(f"spacing must be {COARSEST:g} mm or less, not {spacing:g}.")
    expected = int(6 * MUSCLE / max(spacing, 1e-3) ** 3)
    array_checks.size(
        expected, f"At a spacing of {spacing:g} mm, the mesh", "Use a larger spacing."
    )
    side = spacing * 2 ** (1 / 3)  # each cube has two points
    points, tetrahedra, deep = _lattice(side)
    points = _snapped(points, tetrahedra, ~deep, side)
    left, right = _LEFT.outside(points), _RIGHT.outside(points)
    facing_right = (right < -_RIGHT.wall) & (points[:, 0] < -_LEFT.radii[0] / 3)
    tags = np.where(left > 0.2 * side, RIGHT, np.where(facing_right, SEPTUM, LEFT))
    return points, tetrahedra, tags


def _distance(points: Array, side: float) -> Array:
    """The signed distance to the muscle's surface. No wall is too thin for the lattice."""
    left, right = _LEFT.outside(points), _RIGHT.outside(points)
    left_wall, right_wall = (max(chamber.wall, 1.3 * side) for chamber in (_LEFT, _RIGHT))
    cavities = np.minimum(left + left_wall, np.maximum(right + right_wall, -left))
    walls = np.maximum(-_blend(-left, -right, side), -cavities)
    return _blend(walls, points[:, 2], 1.5 * side)


def _blend(a: Array, b: Array, width: float) -> Array:
    """A smooth maximum. The lattice would make a sharp corner jagged."""
    return np.maximum(a, b) + np.maximum(width - abs(a - b), 0) ** 2 / (4 * width)


def _lattice(side: float) -> tuple[Array, Array, Array]:
    """The body-centred cubic lattice's tetrahedra that have a corner deep in the muscle."""
    axes = [side * np.arange(np.floor(a / side) - 2, np.ceil(b / side) + 3) for a, b in _BOX]
    corners = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    points = np.vstack([corners, corners + side / 2])
    deep = _distance(points, side) < -DEPTH * side
    numbers = np.arange(len(corners), dtype=np.int32).reshape([len(axis) for axis in axes])
    cubes = numbers[:-2, :-2, :-2].ravel()
    strides = [stride // numbers.itemsize for stride in numbers.strides]
    kept = []
    # Four tetrahedra stand round the line between the centres of two cubes that share a face.
    for axis, edge in product(range(3), range(4)):
        on, u, v = (strides[(axis + turn) % 3] for turn in range(3))
        face = [on, on + u, on + u + v, on + v]
        offsets = [len(corners), len(corners) + on, face[edge], face[(edge + 1) % 4]]
        tetrahedra = cubes[:, None] + np.array(offsets, np.int32)
        kept.append(tetrahedra[deep[tetrahedra].any(axis=1)])
    tetrahedra = np.vstack(kept)
    used = np.zeros(len(points), bool)
    used[tetrahedra] = True
    # Numbered cube by cube, so that neighbours are near in memory.
    order = np.flatnonzero(used)
    order = order[np.argsort(order % len(corners), kind="stable")]
    number = np.empty(len(points), np.int32)
    number[order] = np.arange(len(order))
    return points[order], number[tetrahedra], deep[order]


def _snapped(points: Array, tetrahedra: Array, outer: Array, side: float) -> Array:
    """The points, with the outer ones moved towards the surface until a tetrahedron flattens."""
    goal = points[outer]
    nudges = np.eye(3) * side / 100
    for _ in range(4):
        slope = np.stack([_distance(goal + n, side) - _distance(goal - n, side) for n in nudges], 1)
        slope /= np.linalg.norm(slope, axis=1, keepdims=True) + 1e-12
        goal = goal - slope * _distance(goal, side)[:, None]
    move = np.zeros_like(points)
    move[outer] = goal - points[outer]
    skin = tetrahedra[outer[tetrahedra].any(axis=1)]
    while (flat := volumes(points + move, skin) < FLATTEST * side**3 / 12).any():
        move[np.unique(skin[flat])] *= 0.8
    return points + move
