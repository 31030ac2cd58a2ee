"""Writes a mesh as a file for ParaView."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import meshio

from dfc.cardiac.tissue.meshes import array_checks
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.util.errors import DfcError
from dfc.util.files import replacing


def write_mesh(
    path: Path,
    points: Array,
    tetrahedra: Array,
    values: Mapping[str, Any],
    own: Mapping[str, Array],
) -> None:
    """Writes a .vtu file, with arrays of `values` for the points, and the mesh's `own`.

    Those have a row for each tetrahedron or else for each point.
    """
    if path.suffix.lower() != ".vtu":
        raise DfcError(
            f"dfc saves a mesh as .vtu, not as {path.name}. `meshio convert` makes others."
        )
    for name in values:
        # meshio puts a name into its XML as it is.
        if not isinstance(name, str) or not re.fullmatch(r"[\w .,:()/+-]+", name, re.ASCII):
            raise DfcError(f"Cannot save an array as {name!r}. Name it with letters and digits.")
    arrays = {name: array_checks.values(array, len(points), name) for name, array in values.items()}
    in_elements = {name: [x] for name, x in own.items() if len(x) == len(tetrahedra)}
    arrays = {name: x for name, x in own.items() if name not in in_elements} | arrays
    with replacing(path) as draft:
        meshio.Mesh(points, [("tetra", tetrahedra)], arrays, in_elements).write(draft, "vtu")
