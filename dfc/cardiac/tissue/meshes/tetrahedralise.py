"""Cuts hexahedra, wedges and pyramids into tetrahedra whose faces match."""

import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array

# Corners are in meshio's order. A curved element lists its corners first.
FACES: dict[str, list[tuple[int, ...]]] = {
    "tetra": [(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)],
    "pyramid": [(0, 1, 2, 3), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
    "wedge": [(0, 1, 2), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    "hexahedron": [
        *[(0, 1, 2, 3), (4, 5, 6, 7)],
        *[(0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)],
    ],
}


def cut(shape: str, elements: Array, rank: Array) -> tuple[Array, Array]:
    """Joins each element's lowest corner to its other faces, each split at its own lowest corner.

    `rank` orders the points by position, so two elements split the face between them alike, and
    the points' numbers do not matter. It gives the tetrahedra, and the element that each is from.
    """
    elements = elements[:, : max(map(max, FACES[shape])) + 1]
    rows = np.arange(len(elements))
    if shape == "tetra":
        return elements, rows
    apex = elements[rows, rank[elements].argmin(axis=1)]
    pieces = []
    for face in FACES[shape]:
        ring = elements[:, face]
        lowest = rank[ring].argmin(axis=1)
        turned = [ring[rows, (lowest + turn) % len(face)] for turn in range(len(face))]
        for turn in range(1, len(face) - 1):
            pieces.append(np.stack([apex, turned[0], turned[turn], turned[turn + 1]], axis=1))
    tetrahedra = np.vstack(pieces)
    # A face that holds the lowest corner gives pieces with that corner twice.
    solid = (np.diff(np.sort(rank[tetrahedra], axis=1), axis=1) != 0).all(axis=1)
    return tetrahedra[solid], np.tile(rows, len(pieces))[solid]
