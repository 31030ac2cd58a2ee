"""What the page draws of a mesh or a grid, between the six planes that cut it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.util.errors import DfcError

MAX_POINTS = 1 << 24  # the page counts them in float32
CABLE_ASPECT = 16  # a cable is drawn as a strip this many times as long as it is high

Cuts = NDArray[np.float64]  # (3, 2): the lowest and the highest place shown on each axis

# Where a plane meets a tetrahedron with one, two or three corners below it: triangles of edges.
SECTIONS = {
    1: [(0, 1), (0, 2), (0, 3)],
    2: [(0, 2), (0, 3), (1, 3), (0, 2), (1, 3), (1, 2)],
    3: [(0, 3), (1, 3), (2, 3)],
}


@dataclass(frozen=True)
class Geometry:
    """Vertices and triangles to draw. `sources` says where each vertex takes its colour from.

    On a mesh it is two points and the share of the second. On a grid it is a place among the cells.
    """

    positions: NDArray[Any]
    sources: NDArray[Any]
    triangles: NDArray[Any]  # none for a cloud of points


class Tetrahedra:
    """A tetrahedral mesh, drawn as its surface and its sections, or as a cloud of points."""

    def __init__(self, mesh: Mesh) -> None:
        _check_size(len(mesh.points), "points")
        self.mesh = mesh
        self.used = np.flatnonzero(np.bincount(mesh.tetrahedra.ravel()))
        self._places = mesh.points[self.used]
        self.bounds = np.stack([self._places.min(axis=0), self._places.max(axis=0)], axis=1)

    def describe(self) -> dict[str, Any]:
        """What the page needs to place its camera and its cuts."""
        return {
            "kind": "mesh",
            "points": len(self.mesh.points),
            "bounds": self.bounds.tolist(),
            "axes": ["x", "y", "z"],
            "stretch": [1, 1, 1],
            "eye": [0.25, -1, 0.45],
            "up": [0, 0, 1],
        }

    def geometry(self, box: Cuts, cloud: bool) -> Geometry:
        """The whole surface, which the page clips to the box, and sections that close the cuts."""
        points = self.mesh.points
        if cloud:
            return Geometry(self._places, _own(self.used), np.zeros((0, 3), int))
        outer, surface = np.unique(self.mesh.surface, return_inverse=True)
        planes = np.argwhere((box > self.bounds[:, :1]) & (box < self.bounds[:, 1:]))
        sections = [self._section(axis, box[axis, side]) for axis, side in planes]
        sources = np.concatenate([_own(outer), *sections])
        first, second = (points[sources[:, end].astype(int)] for end in (0, 1))
        corners = np.concatenate([surface.ravel(), np.arange(len(outer), len(sources))])
        return Geometry(first + sources[:, 2:] * (second - first), sources, corners.reshape(-1, 3))

    def _section(self, axis: int, level: float) -> NDArray[np.float64]:
        """The sources of a plane's section, three rows a triangle, by marching tetrahedra."""
        height = self.mesh.points[:, axis] - level
        below = (height < 0)[self.mesh.tetrahedra].sum(axis=1)
        edges = []
        for count, triangles in SECTIONS.items():
            met = self.mesh.tetrahedra[below == count]
            rising = np.take_along_axis(met, np.argsort(height[met], axis=1), axis=1)
            edges.append(rising[:, triangles].reshape(-1, 2))
        ends = np.concatenate(edges)
        low, high = height[ends].T
        return np.column_stack([ends, low / (low - high)])


class Voxels:
    """A grid of up to three axes. Cell i lies from i to i + 1."""

    def __init__(self, shape: tuple[int, ...], inside: Any = None) -> None:
        _check_size(math.prod(shape), "cells")
        self.shape = shape
        self._sizes = (*shape, 1, 1, 1)[:3]
        self.inside = np.ones(shape, bool) if inside is None else np.reshape(inside, shape)
        self.bounds = np.array([(0.0, size) for size in self._sizes])

    def describe(self) -> dict[str, Any]:
        """What the page needs to place its camera. The first axis goes right, as in dfc's plots."""
        axes = len(self.shape)
        eye, up = ([0.3, -1, 0.6], [0, 0, 1]) if axes == 3 else ([0, 0, 1], [0, 1, 0])
        return {
            "kind": "grid",
            "points": self.inside.size,
            "bounds": self.bounds.tolist(),
            "axes": [f"axis {axis}" for axis in range(axes)],
            "stretch": [1, max(self._sizes[0] / CABLE_ASPECT, 1) if axes == 1 else 1, 1],
            "eye": eye,
            "up": up,
        }

    def geometry(self, box: Cuts, cloud: bool) -> Geometry:
        """The faces between the cells that are shown and those that are not."""
        shown = np.zeros(self._sizes, bool)
        window = tuple(slice(round(low), round(high)) for low, high in box)
        shown[window] = self.inside.reshape(self._sizes)[window]
        faces = [_faces(shown, axis, side) for axis in range(3) for side in (0, 1)]
        positions, sources = (np.concatenate(part) for part in zip(*faces, strict=True))
        corners = np.arange(0, len(positions), 4)[:, None] + [0, 1, 2, 0, 2, 3]
        return Geometry(positions, sources, corners.reshape(-1, 3))

    def cell(self, place: Any) -> tuple[int, ...]:
        """The index of the cell nearest to a place."""
        pairs = zip(place, self.shape, strict=False)
        return tuple(min(max(math.floor(x), 0), size - 1) for x, size in pairs)

    def centre(self, cell: tuple[int, ...]) -> list[float]:
        """The place at the middle of a cell."""
        return [index + 0.5 for index in (*cell, 0, 0, 0)[:3]]

    def middle(self) -> tuple[int, ...]:
        """The middle cell or, where that is outside the tissue, the next in NumPy's order."""
        cells = np.flatnonzero(self.inside)
        wanted = sum(n // 2 * math.prod(self.shape[i + 1 :]) for i, n in enumerate(self.shape))
        found = cells[min(int(np.searchsorted(cells, wanted)), len(cells) - 1)]
        return tuple(map(int, np.unravel_index(found, self.shape)))


def _own(points: NDArray[Any]) -> NDArray[np.float64]:
    """The sources of vertices that lie on these points."""
    return np.column_stack([points, points, np.zeros(len(points))])


def _faces(shown: NDArray[np.bool_], axis: int, side: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The positions and sources of the open faces on one side: four corners for each run."""
    across, along = sorted({0, 1, 2} - {axis}, key=lambda other: shown.shape[other])
    order = [axis, across, along]
    cells = np.pad(shown.transpose(order), 1)
    is_open = cells[1:-1] & ~(cells[2:] if side else cells[:-2])
    changes = np.argwhere(np.diff(is_open[:, 1:-1], axis=2))
    starts, stops = changes[::2], changes[1::2]
    outward, sideways, _ = np.eye(3)
    corners = np.stack([starts, stops, stops + sideways, starts + sideways], axis=1).reshape(-1, 3)
    back = np.argsort(order)
    return (corners + side * outward)[:, back], (corners + outward / 2)[:, back]


def _check_size(count: int, what: str) -> None:
    if count > MAX_POINTS:
        raise DfcError(f"The viewer shows up to {MAX_POINTS:,} {what}, not {count:,}. Use fewer.")
