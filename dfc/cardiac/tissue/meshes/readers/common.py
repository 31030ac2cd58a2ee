"""What the readers share: a file's own node numbers, checks for a cut file, and joining pieces."""

import os
from collections.abc import Sequence
from pathlib import Path

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes import array_checks
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.util.errors import DfcError

CUT_SHORT = "it ends too soon"


class Unreadable(DfcError):
    """A file is damaged. The text is the cause, which follows "Cannot read ... as a mesh:"."""


class Numbering:
    """Finds nodes by their numbers in a file, which may have gaps and be in any order."""

    def __init__(self, numbers: Array) -> None:
        self._order = np.argsort(numbers)
        self._sorted = numbers[self._order]
        if (twice := self._sorted[1:][np.diff(self._sorted) == 0]).size:
            raise Unreadable(f"it has two nodes with the number {twice[0]:.0f}")

    def rows(self, numbers: Array) -> Array:
        """The position, among the file's nodes, of the node with each number."""
        if not self._sorted.size:
            raise Unreadable("it has elements but no nodes")
        at = np.searchsorted(self._sorted, numbers).clip(max=len(self._sorted) - 1)
        if (missing := numbers[self._sorted[at] != numbers]).size:
            raise Unreadable(f"an element uses node {missing[0]:.12g}, which it does not list")
        return self._order[at]


def ends_in_a_digit(path: Path) -> bool:
    """Whether a file's last line has no end, so that it may be cut inside a number."""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read().isdigit()


def check_last_node(path: Path, element: Array, numbers: Array, points: Array) -> None:
    """Refuses a file that seems to be cut inside the number of its last element's last node.

    It seems so if a node whose number goes on from these digits is nearer the element.
    """
    if not ends_in_a_digit(path) or not (last := numbers[element[-1]]):
        return
    longer = np.any([numbers // 10**digits == last for digits in range(1, 10)], axis=0)
    longer[element] = False
    distance = np.linalg.norm(points - points[element[:-1]].mean(axis=0), axis=1)
    if (distance[longer] <= distance[element[-1]]).any():
        raise DfcError(
            f"{path} seems to be cut short inside its last number, {last:.0f}. Export it again or, "
            "if it is whole, end its last line."
        )


def joined(pieces: Sequence[meshio.Mesh]) -> meshio.Mesh:
    """One mesh of all their points and elements. An array is 0 in a piece that lacks it."""
    if len(pieces) == 1:
        return pieces[0]
    starts = np.cumsum([0, *(len(piece.points) for piece in pieces)])
    elements = [
        (block.type, array_checks.indices(block.data, len(piece.points), "Element") + start)
        for piece, start in zip(pieces, starts, strict=False)
        for block in piece.cells
    ]
    point_rows = {name: x.shape[1:] for piece in pieces for name, x in piece.point_data.items()}
    at_points = {
        name: np.concatenate(
            [x.point_data.get(name, np.zeros((len(x.points), *row))) for x in pieces]
        )
        for name, row in point_rows.items()
    }
    element_rows = {name: x[0].shape[1:] for p in pieces for name, x in p.cell_data.items() if x}
    in_elements = {
        name: [
            values
            for piece in pieces
            for values in piece.cell_data.get(name)
            or (np.zeros((len(b), *row)) for b in piece.cells)
        ]
        for name, row in element_rows.items()
    }
    points = np.vstack([np.empty((0, 3)), *(piece.points for piece in pieces)])
    return meshio.Mesh(points, elements, at_points, in_elements)
