"""Reads a mesh file as points, tetrahedra, regions and fibres, whatever its format."""

import os
from pathlib import Path
from string import digits
from typing import Any, Literal

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes import array_checks, tetrahedralise
from dfc.cardiac.tissue.meshes.geometry import Array, mean_axis, ranks
from dfc.cardiac.tissue.meshes.readers import attributes, by_suffix, carp
from dfc.util.errors import DfcError
from dfc.util.progress import progress

Directions = str | os.PathLike[str] | Literal[False] | None


def read_mesh(
    path: Path, tags: str | None, fibres: Directions, sheets: str | None
) -> dict[str, Any]:
    """The arguments of `Mesh` for a file, given the options of `Mesh.read`."""
    with progress(f"Reading {path.name}"):
        mesh = by_suffix.read(path)
        if path.suffix.lower() in carp.SUFFIXES and fibres is not False:
            carp.add_fibres(mesh, path, None if fibres is None else Path(fibres))
            fibres = None
    try:
        tetrahedra, parents = _tetrahedra(mesh)
        found: dict[str, Any] = {"points": mesh.points, "tetrahedra": tetrahedra}
        if name := attributes.tag_array(mesh, tags):
            found["tags"] = attributes.point_tags(mesh, name)
            found["tag_names"] = attributes.tag_names(mesh, name)
            found["element_tags"] = attributes.element_tags(mesh, name, parents)
            found["surfaces"] = attributes.surfaces(mesh, name, found["element_tags"])
        if fibres is not False:
            found["fibres"] = _directions(mesh, "fibres", fibres, tetrahedra, parents)
        if sheets is not None or found.get("fibres") is not None:
            found["sheets"] = _directions(mesh, "sheets", sheets, tetrahedra, parents)
    except DfcError as error:
        raise DfcError(f"{path}: {error}") from error
    return found


def _directions(
    mesh: meshio.Mesh, kind: str, asked: Directions, tetrahedra: Array, parents: Array
) -> Array | None:
    """The fibres or the sheets, for each tetrahedron or each point. Files mark none by NaN too."""
    name = attributes.direction_array(mesh, kind, None if asked is None else str(asked))
    if name is None:
        return None
    by_element = name in mesh.cell_data
    vectors = (
        attributes.by_tetrahedron(mesh, name, parents) if by_element else mesh.point_data[name]
    )
    vectors = np.where(np.isfinite(vectors).all(axis=1, keepdims=True), vectors, 0)
    if not by_element and len(vectors) == len(tetrahedra):  # `Mesh` tells the two by their number
        return mean_axis(vectors, tetrahedra, np.ones(tetrahedra.shape))
    return vectors


def _tetrahedra(mesh: meshio.Mesh) -> tuple[Array, Array]:
    """The tetrahedra, and the place among the solid elements of the one that each is cut from."""
    blocks = [block for block in mesh.cells if len(block)]
    if not blocks:
        raise DfcError("The mesh is empty: it has no elements. Export it again with its elements.")
    if not any(block.dim == 3 for block in blocks):
        kinds = " and ".join(sorted({block.type for block in blocks}))
        raise DfcError(
            f"The mesh has only {kinds} elements, which make at most a surface. {by_suffix.FILL_IT}"
        )
    rank, _ = ranks(array_checks.points(mesh.points))
    pieces, parents, solids = [], [], 0
    for block in blocks:
        shape = block.type.rstrip(digits)
        if block.dim == 3 and shape not in tetrahedralise.FACES:
            raise DfcError(f"dfc cannot cut {block.type} elements. Export them as tetrahedra.")
        elements = array_checks.indices(block.data, len(rank), f"The {block.type} element")
        if block.dim == 3:
            own, rows = tetrahedralise.cut(shape, elements, rank)
            pieces.append(own)
            parents.append(solids + rows)
            solids += len(block)
    return np.vstack(pieces), np.concatenate(parents)
