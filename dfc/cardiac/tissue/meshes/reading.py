"""Reads a mesh file as points, tetrahedra and regions, whatever its format."""

from pathlib import Path
from string import digits

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes import array_checks, tetrahedralise
from dfc.cardiac.tissue.meshes.geometry import Array, ranks
from dfc.cardiac.tissue.meshes.readers import by_suffix
from dfc.util.errors import DfcError, unknown_name
from dfc.util.progress import progress

# What meshers call their regions, in lower case.
USUAL_TAGS = (
    *("gmsh:physical", "medit:ref", "tetgen:ref", "netgen:index"),
    *("cell_tags", "tags", "tag", "elemtag", "elemtags", "region", "regions", "material"),
    *("materialid", "materialids", "cellentityids", "label", "labels", "class"),
)


def read_mesh(path: Path, tags: str | None) -> tuple[Array, Array, Array | None, dict[int, str]]:
    """A file's points, its tetrahedra, each point's tag, and the tags' names."""
    with progress(f"Reading {path.name}"):
        mesh = by_suffix.read(path)
    try:
        tetrahedra = _tetrahedra(mesh)
        regions = _regions(mesh, tags)
    except DfcError as error:
        raise DfcError(f"{path}: {error}") from error
    return mesh.points, tetrahedra, regions, _names(mesh, regions)


def _tetrahedra(mesh: meshio.Mesh) -> Array:
    blocks = [block for block in mesh.cells if len(block)]
    if not blocks:
        raise DfcError("The mesh is empty: it has no elements. Export it again with its elements.")
    if not any(block.dim == 3 for block in blocks):
        kinds = " and ".join(sorted({block.type for block in blocks}))
        raise DfcError(
            f"The mesh has only {kinds} elements, which make at most a surface. {by_suffix.FILL_IT}"
        )
    rank, _ = ranks(array_checks.points(mesh.points))
    pieces = []
    for block in blocks:
        shape = block.type.rstrip(digits)
        if block.dim == 3 and shape not in tetrahedralise.FACES:
            raise DfcError(f"dfc cannot cut {block.type} elements. Export them as tetrahedra.")
        elements = array_checks.indices(block.data, len(rank), f"The {block.type} element")
        if block.dim == 3:
            pieces.append(tetrahedralise.cut(shape, elements, rank))
    return np.vstack(pieces)


def _regions(mesh: meshio.Mesh, name: str | None) -> Array | None:
    """Each point's tag: the highest of its elements. A tagged surface comes before a volume."""
    usable = [key for key, parts in mesh.cell_data.items() if all(map(_could_tag, parts))]
    usable += [key for key, values in mesh.point_data.items() if _could_tag(values)]
    if name is None:
        name = next((key for usual in USUAL_TAGS for key in usable if key.lower() == usual), None)
        if name is None:
            return None
    elif name not in usable:
        raise DfcError(unknown_name("array of whole numbers", name, usable))
    if name not in mesh.cell_data:
        return np.ravel(mesh.point_data[name])
    regions = np.zeros(len(mesh.points))
    for dimension in (3, 2):
        highest = np.full(len(regions), -np.inf)
        for block, tags in zip(mesh.cells, mesh.cell_data[name], strict=True):
            if block.dim == dimension and len(block):
                each = np.repeat(np.ravel(tags).astype(float), block.data.shape[1])
                np.maximum.at(highest, block.data.ravel(), each)
        regions = np.where(np.isfinite(highest) & (highest != 0), highest, regions)
    return regions


def _could_tag(values: Array) -> bool:
    return (
        values.dtype.kind in "iuf" and values.size == len(values) and array_checks.is_whole(values)
    )


def _names(mesh: meshio.Mesh, regions: Array | None) -> dict[int, str]:
    """Gmsh's physical names, which meshio gives as a tag and a dimension."""
    if regions is None or "gmsh:physical" not in mesh.cell_data:
        return {}
    groups = sorted(mesh.field_data.items(), key=lambda group: -group[1][1])
    return {int(tag): name for name, (tag, dimension) in groups if dimension > 1 and tag in regions}
