"""Voxelises a mesh: finds which cells of a regular grid lie in it."""

import math
from collections.abc import Iterator

import numpy as np

from dfc.cardiac.tissue.meshes.geometry import OUTWARD_FACES, Array, shape_gradients, volumes
from dfc.util.errors import DfcError
from dfc.util.progress import progress

MAX_VOXELS = 1 << 30
BATCH = 1 << 15  # of tetrahedra, and of columns, so that memory stays small
# Of dx: a node on a face is inside, whichever way the face was rounded.
LEAST_SLACK, MOST_SLACK = 1e-7, 0.01


def rounding_of(points: Array) -> float:
    """How far storing may have moved a face: 0, unless the points seem to come from float32.

    Such numbers are exact in float32 or, having been through text, have nine digits at most.
    """
    sizes = abs(points[points != 0]).clip(1e-30, 1e30)
    unit = 10.0 ** (np.floor(np.log10(sizes)) - 8)
    for stored in (sizes.astype(np.float32), (sizes / unit).round() * unit):
        if (abs(stored - sizes) <= 1e-14 * sizes).all():
            return 4 * float(np.finfo(np.float32).eps) * float(sizes.max(initial=0))
    return 0.0


class CellsInMesh:
    """The cells of a grid that lie in a mesh, and where.

    The grid is that of `voxelise`, with `margin` more cells at each end of each axis.
    """

    def __init__(
        self, points: Array, tetrahedra: Array, dx: float, rounding: float, margin: int
    ) -> None:
        self.dx, self.margin = dx, margin
        self.points, self._tetrahedra = points / dx + margin, tetrahedra  # in cells
        owners = voxelise(points, tetrahedra, dx, rounding, np.int32)
        if math.prod(side + 2 * margin for side in owners.shape) > MAX_VOXELS:
            raise DfcError(f"The grid would have over {MAX_VOXELS:,} cells. Use a smaller margin.")
        self.inside = np.pad(owners > 0, margin)
        self.inside.flags.writeable = False
        self.owners = owners[owners > 0] - 1  # the tetrahedron that each lies in

    def batches(self) -> Iterator[tuple[slice, Array, Array]]:
        """Some of the cells at a time, with their tetrahedra's corners and barycentric weights."""
        numbers = np.flatnonzero(self.inside)
        for first in range(0, len(numbers), BATCH):
            batch = slice(first, first + BATCH)
            owners, own = np.unique(self.owners[batch], return_inverse=True)
            places = self.points[self._tetrahedra[owners]]
            cells = np.transpose(np.unravel_index(numbers[batch], self.inside.shape))
            weights = np.einsum("pcx,px->pc", shape_gradients(places)[own], cells - places[own, 0])
            weights[:, 0] += 1
            weights = weights.clip(0)  # a cell may lie just outside, by rounding
            yield (
                batch,
                self._tetrahedra[self.owners[batch]],
                weights / weights.sum(axis=1)[:, None],
            )


def voxelise(
    points: Array, tetrahedra: Array, dx: float, rounding: float, kind: type = bool
) -> Array:
    """For each cell of a grid, the tetrahedron that it lies in, from 1, or 0. As flags, a mask.

    The grid has the spacing dx and starts at 0, below which no corner lies.
    """
    slack = min(max(rounding / dx, LEAST_SLACK), MOST_SLACK)
    extent = [float(points[:, axis][tetrahedra].max()) / dx for axis in range(3)]
    if math.prod(side + 1 for side in extent) > MAX_VOXELS:
        raise DfcError(
            f"At dx = {dx:g} mm, the mask would have over {MAX_VOXELS:,} cells. Use a larger dx, "
            "or if the mesh is not in mm, mesh.scaled(by)."
        )
    mask: Array = np.zeros([math.floor(side + slack) + 1 for side in extent], kind)
    points = points / dx
    with progress("Voxelising", len(tetrahedra)) as advance:
        for start in range(0, len(tetrahedra), BATCH):
            batch = tetrahedra[start : start + BATCH]
            _fill(mask, start + 1, points[batch], volumes(points, batch), slack)
            advance(len(batch))
    return mask


def _fill(mask: Array, first_number: int, corners: Array, volume: Array, slack: float) -> None:
    """Cuts each column of nodes under a tetrahedron's shadow with its four faces."""
    low = np.ceil(corners.min(axis=1) - slack).astype(int)
    high = np.floor(corners.max(axis=1) + slack).astype(int)
    matters = (high >= low).all(axis=1) & (volume != 0)
    corners, volume, low, high = corners[matters], volume[matters], low[matters], high[matters]
    numbers = (first_number + np.flatnonzero(matters)).astype(mask.dtype)
    a, b, c = (corners[:, OUTWARD_FACES[:, corner]] for corner in range(3))
    normals = np.cross(b - a, c - a) * np.sign(volume)[:, None, None]
    limits = (normals * a).sum(axis=2) + slack * np.linalg.norm(normals, axis=2)

    sides = high - low + 1
    starts = np.r_[0, np.cumsum(sides[:, 0] * sides[:, 1])]
    for first in range(0, starts[-1], BATCH):
        column = np.arange(first, min(first + BATCH, starts[-1]))
        owner = np.searchsorted(starts, column, side="right") - 1
        x, y = np.divmod(column - starts[owner], sides[owner, 1]) + low[owner, :2].T
        across, along, up = normals[owner].transpose(2, 0, 1)
        room = limits[owner] - across * x[:, None] - along * y[:, None]
        height = room / np.where(up == 0, 1, up)
        bottom = np.ceil(np.where(up < 0, height, low[owner, 2:]).max(axis=1))
        top = np.floor(np.where(up > 0, height, high[owner, 2:]).min(axis=1))
        bottom, top = np.maximum(bottom, low[owner, 2]), np.minimum(top, high[owner, 2])
        hit = (top >= bottom) & ((up != 0) | (room >= 0)).all(axis=1)
        x, y, z, top = x[hit], y[hit], bottom[hit].astype(int), top[hit]
        number = numbers[owner[hit]]
        while len(z):
            mask[x, y, z] = number
            more = z < top
            x, y, z, top, number = x[more], y[more], z[more] + 1, top[more], number[more]
