"""Picks a mesh's regions, surfaces, fibres and sheets from among the arrays of its file."""

import re

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes import array_checks
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.util.errors import DfcError, unknown_name

# What meshers call their regions, in lower case.
USUAL_TAGS = (
    *("gmsh:physical", "medit:ref", "tetgen:ref", "netgen:index"),
    *("cell_tags", "tags", "tag", "elemtag", "elemtags", "region", "regions", "material"),
    *("materialid", "materialids", "cellentityids", "label", "labels", "class"),
)
ELEMENT_TAGS = "element_tags"  # beside the points' "tags", in a file that dfc wrote
# Of an array's name in lower case, with only its letters and digits.
USUAL_DIRECTIONS = {
    "fibres": r"f0?|fib(re|er)?s?(dir|direction|orientation|vector|field)?s?",
    "sheets": r"s0?|sheets?(dir|direction|orientation|vector|field)?s?",
}


def tag_array(mesh: meshio.Mesh, name: str | None) -> str | None:
    """The name of the array of regions: the one that was asked for, or else a usual one."""
    usable = [key for key, parts in mesh.cell_data.items() if all(map(_could_tag, parts))]
    usable += [key for key, values in mesh.point_data.items() if _could_tag(values)]
    if name is None:
        return next((key for usual in USUAL_TAGS for key in usable if key.lower() == usual), None)
    if name not in usable:
        raise DfcError(unknown_name("array of whole numbers", name, usable))
    return name


def point_tags(mesh: meshio.Mesh, name: str) -> Array:
    """Each point's tag: the highest of its elements. A tagged surface comes before a volume."""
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


def element_tags(mesh: meshio.Mesh, name: str, parents: Array) -> Array | None:
    """Each tetrahedron's tag, if the elements have tags. `parents` are as for `by_tetrahedron`."""
    if name == "tags" and name not in mesh.cell_data:
        name = ELEMENT_TAGS
    return by_tetrahedron(mesh, name, parents).ravel() if name in mesh.cell_data else None


def tag_names(mesh: meshio.Mesh, name: str) -> dict[int, str]:
    """Gmsh's physical names, which meshio gives as a tag and a dimension."""
    if name != "gmsh:physical":
        return {}
    groups = sorted(mesh.field_data.items(), key=lambda group: -group[1][1])
    blocks = zip(mesh.cells, mesh.cell_data[name], strict=True)
    used = {(tag, block.dim) for block, tags in blocks for tag in np.unique(tags).tolist()}
    return {int(tag): text for text, (tag, dim) in groups if dim > 1 and (tag, dim) in used}


def surfaces(mesh: meshio.Mesh, name: str, volume_tags: Array | None) -> dict[str, Array]:
    """The points of each tagged surface, by its number and by any name.

    Surfaces are numbered apart from volumes, so one with a volume's number is "surface N".
    """
    parts: dict[int, list[Array]] = {}
    for block, tags in zip(mesh.cells, mesh.cell_data.get(name, ()), strict=False):
        for tag in np.unique(tags[tags != 0]).tolist() if block.dim == 2 else ():
            parts.setdefault(int(tag), []).append(block.data[np.ravel(tags) == tag].ravel())
    points = {tag: np.concatenate(each) for tag, each in sorted(parts.items())}
    taken = set() if volume_tags is None else set(np.unique(volume_tags).tolist())
    found = {f"surface {tag}" if tag in taken else str(tag): x for tag, x in points.items()}
    groups = mesh.field_data.items() if name == "gmsh:physical" else ()
    return {text: points[tag] for text, (tag, dim) in groups if dim == 2 and tag in points} | found


def direction_array(mesh: meshio.Mesh, kind: str, name: str | None) -> str | None:
    """The name of the array of "fibres" or "sheets": as asked for, or else a usual one."""
    usable = [key for key, parts in mesh.cell_data.items() if all(map(_are_vectors, parts))]
    usable += [key for key, values in mesh.point_data.items() if _are_vectors(values)]
    if name is None:
        bare = {key: re.sub(r"[\W_]", "", key.lower()) for key in usable}
        return next(
            (key for key in usable if re.fullmatch(USUAL_DIRECTIONS[kind], bare[key])), None
        )
    if name not in usable:
        raise DfcError(unknown_name("array of vectors", name, usable))
    return name


def by_tetrahedron(mesh: meshio.Mesh, name: str, parents: Array) -> Array:
    """An array of the elements, for tetrahedra that were cut from those of the solid elements."""
    blocks = zip(mesh.cells, mesh.cell_data[name], strict=True)
    return np.concatenate([x for block, x in blocks if block.dim == 3 and len(block)])[parents]


def _could_tag(values: Array) -> bool:
    return (
        values.dtype.kind in "iuf" and values.size == len(values) and array_checks.is_whole(values)
    )


def _are_vectors(values: Array) -> bool:
    return values.dtype.kind in "iuf" and values.shape[1:] == (3,)
