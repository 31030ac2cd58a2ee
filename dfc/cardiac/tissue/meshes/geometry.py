"""Edges, faces and subdivision of tetrahedra, on plain arrays."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

OUTWARD_FACES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])  # for a positive volume

# Children of a tetrahedron. 0 to 3 are its corners, and 4 to 9 the middles of its edges.
_AT_CORNERS = np.array([[0, 4, 5, 6], [4, 1, 7, 8], [5, 7, 2, 9], [6, 8, 9, 3]])
_ROUND_DIAGONAL = np.array(
    [
        [[4, 9, 5, 6], [4, 9, 6, 8], [4, 9, 8, 7], [4, 9, 7, 5]],
        [[5, 8, 6, 4], [5, 8, 9, 6], [5, 8, 7, 9], [5, 8, 4, 7]],
        [[6, 7, 4, 5], [6, 7, 5, 9], [6, 7, 9, 8], [6, 7, 8, 4]],
    ]
)


def ranks(points: Array) -> tuple[Array, Array]:
    """Each point's rank by position, which copies share, and the first point of each rank."""
    order = np.lexsort(points.T)
    new = np.r_[True, (points[order[1:]] != points[order[:-1]]).any(axis=1)]
    rank = np.empty(len(points), np.int32)
    rank[order] = np.cumsum(new) - 1
    return rank, order[new].astype(np.int32)


def volumes(points: Array, tetrahedra: Array) -> Array:
    """Each tetrahedron's signed volume: negative if its corners are in left-handed order."""
    origin = points[tetrahedra[:, 0]]
    a, b, c = (points[tetrahedra[:, corner]] - origin for corner in (1, 2, 3))
    return np.einsum("ij,ij->i", np.cross(a, b), c) / 6


def edges(tetrahedra: Array) -> Array:
    """Each pair of points that share a tetrahedron, once, the lower first, in order."""
    keys = edge_keys(tetrahedra).ravel()
    keys.sort()
    pairs = _pairs(keys[np.r_[True, keys[1:] != keys[:-1]]])
    return pairs[pairs[:, 0] != pairs[:, 1]]


def boundary(points: Array, tetrahedra: Array) -> Array:
    """The faces that belong to one tetrahedron only, anticlockwise as seen from outside."""
    ordered = np.sort(tetrahedra, axis=1)
    solid = ordered[(np.diff(ordered, axis=1) != 0).all(axis=1)]
    solid = solid[np.lexsort(solid.T[::-1])]
    solid = solid[np.diff(solid, axis=0, prepend=-1).any(axis=1)]  # one that is listed twice
    faces = solid[:, np.sort(OUTWARD_FACES)].reshape(-1, 3)
    order = np.lexsort((faces[:, 2], _keys(faces[:, 0], faces[:, 1])))
    differs = np.diff(faces[order], axis=0, prepend=-1, append=-1).any(axis=1)
    owner, side = np.divmod(order[differs[:-1] & differs[1:]], 4)
    triangles = solid[owner[:, None], OUTWARD_FACES[side]]
    inverted = volumes(points, solid[owner]) < 0
    triangles[inverted] = triangles[inverted, ::-1]
    return triangles


def subdivide(points: Array, tetrahedra: Array) -> tuple[Array, Array, Array]:
    """Cuts each tetrahedron into eight.

    It gives the points, the tetrahedra, and the ends of the edge that each added point halves.
    """
    keys, edge = np.unique(edge_keys(tetrahedra), return_inverse=True)
    ends = _pairs(keys)
    nodes = np.hstack([tetrahedra, len(points) + edge.reshape(-1, 6).astype(np.int32)])
    points = halved(points, ends)
    # Cutting the middle along its shortest diagonal keeps repeated refinement from making slivers.
    lengths = [
        np.linalg.norm(points[nodes[:, a]] - points[nodes[:, b]], axis=1)
        for a, b in _ROUND_DIAGONAL[:, 0, :2]
    ]
    middle = _ROUND_DIAGONAL[np.argmin(lengths, axis=0)].reshape(-1, 16)
    children = [nodes[:, _AT_CORNERS.ravel()], np.take_along_axis(nodes, middle, axis=1)]
    return points, np.hstack(children).reshape(-1, 4), ends


def halved(values: Array, ends: Array) -> Array:
    """The points' values, followed by the mean of each pair of `ends`."""
    return np.concatenate([values, values[ends].mean(axis=1)])


def faces_in(faces: Array, points: Array) -> Array:
    """Whether all corners of each face are among those points."""
    return np.asarray(np.isin(faces, points).all(axis=1))


def unit(vectors: Array) -> Array:
    """The vectors at unit length. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...x,...x->...", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1)


def shape_gradients(corners: Array) -> Array:
    """The gradient of each barycentric coordinate, from corners as (tetrahedra, 4, 3)."""
    a, b, c = (corners[:, corner] - corners[:, 0] for corner in (1, 2, 3))
    slopes = np.stack([a, np.cross(b, c), np.cross(c, a), np.cross(a, b)], axis=1)
    slopes[:, 1:] /= np.einsum("ij,ij->i", a, slopes[:, 1])[:, None, None]
    slopes[:, 0] = -(slopes[:, 1] + slopes[:, 2] + slopes[:, 3])
    return slopes


def interpolated(values: Array, corners: Array, weights: Array) -> Array:
    """The points' values, summed over each row of corners with its weights."""
    return np.einsum("pc,pc...->p...", weights, values[corners])


def mean_axis(vectors: Array, corners: Array, weights: Array) -> Array:
    """Interpolates directions whose sign means nothing. Each is turned to the heaviest corner's."""
    own = vectors[corners]
    heaviest = own[np.arange(len(own)), (weights * own.any(axis=2)).argmax(axis=1)]
    signs = np.where(np.einsum("pcx,px->pc", own, heaviest) < 0, -1, 1)
    return unit(np.einsum("pc,pcx->px", weights * signs, own))


def edge_keys(elements: Array) -> Array:
    """A number for each edge of each triangle or tetrahedron, the same in all that share it."""
    ends = np.array(list(combinations(range(elements.shape[1]), 2)))
    a, b = elements[:, ends[:, 0]], elements[:, ends[:, 1]]
    return _keys(np.minimum(a, b), np.maximum(a, b))


def _keys(high: Array, low: Array) -> Array:
    return high.astype(np.int64) << 32 | low


def _pairs(keys: Array) -> Array:
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.int32)
