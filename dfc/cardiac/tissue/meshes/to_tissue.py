"""Carries a mesh's shape, tags and fibres onto a grid, as the arguments of a `Tissue`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfc.cardiac.tissue.anatomy import named_cells, with_anatomy
from dfc.cardiac.tissue.grid import Grid, Mask
from dfc.cardiac.tissue.live_cells import MeshDirections
from dfc.cardiac.tissue.meshes.geometry import Array, faces_in, mean_axis
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.cardiac.tissue.meshes.voxels import CellsInMesh
from dfc.cardiac.tissue.option_checks import checked_mask
from dfc.util.checks import is_whole
from dfc.util.errors import DfcError, warn
from dfc.util.lazy_mapping import LazyMapping

MOST_TAGS = 1000  # each takes a bit for every cell of the grid
MOST_CUTS = 64  # of a triangle's side, when it is sampled


def tissue_arguments(
    mesh: Any, dx: float, margin: float, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of the `Tissue` for a mesh, with the `options` of `Tissue.from_mesh`."""
    if not isinstance(mesh, Mesh):
        raise DfcError(f"from_mesh takes a dfc.Mesh, not {mesh!r}. Read a file with dfc.Mesh.read.")
    for name in options.keys() & {"shape", "origin"}:
        raise DfcError(f"A tissue from a mesh takes its {name} from the mesh. Leave out {name}=.")
    cells = mesh.cells(dx, margin)
    origin = tuple((mesh.origin - cells.margin * dx).tolist())
    arguments: dict[str, Any] = {"shape": cells.inside.shape, "dx": dx, "origin": origin}
    own = _tags(mesh, cells)
    added = options.get("tags")
    tags = own | added if isinstance(added, Mapping) else own if added is None else added
    mask = _mask(options.get("mask"), cells, tags)
    if options.get("fibres") is None:
        arguments |= _directions(mesh, cells, options)
    given = {name: value for name, value in options.items() if value is not None}
    return arguments | given | {"tags": tags, "mask": mask}


def _mask(given: Any, cells: CellsInMesh, tags: Any) -> Array:
    """The cells in the mesh that the option `mask` keeps: some tags, or flags."""
    if given is None:
        return cells.inside
    listed = given if isinstance(given, list | tuple | set) else [given]
    grid = Grid(cells.inside.shape)
    if not listed or not all(isinstance(tag, str) or is_whole(tag) for tag in listed):
        return cells.inside & Grid(grid.shape, mask=checked_mask(given, grid.shape)).inside
    grid, kept = with_anatomy(grid, None, None, tags), np.zeros(grid.shape, bool)
    for tag in listed:
        kept |= np.asarray(named_cells(str(tag), grid))
    return kept & cells.inside


def _directions(
    mesh: Mesh, cells: CellsInMesh, options: Mapping[str, Any]
) -> dict[str, MeshDirections]:
    """The mesh's fibres and sheets at the cells."""
    if mesh.fibres is None:
        for name in ("diffusion", "extracellular"):
            if isinstance(rates := options.get(name, 0), list | tuple) or np.ndim(rates) in (1, 4):
                raise DfcError(
                    f"Several values of {name} follow a mesh's fibres, but this one has none. Use "
                    "mesh.with_fibres(), name the file's array in Mesh.read(fibres=), or give "
                    "fibres=."
                )
        return {}
    known = {"fibres": mesh.fibres} | ({} if mesh.sheets is None else {"sheets": mesh.sheets})
    found = {name: np.empty((len(cells.owners), 3)) for name in known}
    for batch, corners, weights in cells.batches():
        if mesh.rule:
            found["fibres"][batch], found["sheets"][batch] = mesh.rule.at(corners, weights)
            continue
        for name, vectors in known.items():
            by_element = len(vectors) == len(mesh.tetrahedra)
            found[name][batch] = (
                vectors[cells.owners[batch]] if by_element else mean_axis(vectors, corners, weights)
            )
    return {name: MeshDirections(cells.inside, vectors) for name, vectors in found.items()}


def _tags(mesh: Mesh, cells: CellsInMesh) -> LazyMapping[str, Array]:
    """A mask for each tag, under its number and its name, and for each surface."""
    grid, masks = Grid(cells.inside.shape), dict[str, Mask]()
    numbers = np.flatnonzero(cells.inside)

    def as_mask(chosen: Array) -> Mask:
        flags = np.zeros(grid.cells, bool)
        flags[chosen] = True
        return Mask.of(flags)

    for values in _cell_tags(mesh, cells):
        if len(present := np.unique(values)) > MOST_TAGS:
            warn(
                f"The mesh has {len(present):,} tags, and a tissue takes at most {MOST_TAGS:,}, so "
                "they are left out. Name the array of its regions in Mesh.read(tags=)."
            )
            masks.clear()
            break
        masks |= {str(tag): as_mask(numbers[values == tag]) for tag in present.tolist()}
    if mesh.surfaces:
        outer, nearest = _nearest_faces(mesh, cells)
        for name, points in mesh.surfaces.items():
            if (own := faces_in(mesh.surface, points)).any():  # else it lies inside the mesh
                masks[name] = as_mask(outer[own[nearest]])
    named = {name: masks[str(tag)] for tag, name in mesh.tag_names.items() if str(tag) in masks}
    masks = named | masks
    return LazyMapping(masks, lambda name: masks[name].cells(grid).reshape(grid.shape))


def _cell_tags(mesh: Mesh, cells: CellsInMesh) -> list[Array]:
    """Each cell's tag by its nearest corner, and then by its tetrahedron, which is exact."""
    found = []
    if mesh.tags is not None:
        nearest = (np.choose(x.argmax(axis=1), corners.T) for _, corners, x in cells.batches())
        found.append(mesh.tags[np.concatenate(list(nearest))])
    if mesh.element_tags is not None:
        found.append(mesh.element_tags[cells.owners])
    return found


def _nearest_faces(mesh: Mesh, cells: CellsInMesh) -> tuple[Array, Array]:
    """The numbers of the cells on the mask's boundary, and the triangle that is nearest to each."""
    from scipy.ndimage import binary_erosion
    from scipy.spatial import KDTree

    outer = np.flatnonzero(cells.inside & ~binary_erosion(cells.inside))
    triangles = cells.points[mesh.surface]
    longest = np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2).max(axis=1)
    cuts = np.ceil(longest).clip(1, MOST_CUTS).astype(int)
    samples, faces = [], []
    for count in np.unique(cuts).tolist():  # samples about a cell apart stand for a triangle
        steps = [(a, b, count - 1 - a - b) for a in range(count) for b in range(count - a)]
        these = np.flatnonzero(cuts == count)
        samples.append((((np.array(steps) + 1 / 3) / count) @ triangles[these]).reshape(-1, 3))
        faces.append(np.repeat(these, len(steps)))
    places = np.transpose(np.unravel_index(outer, cells.inside.shape))
    return outer, np.concatenate(faces)[KDTree(np.vstack(samples)).query(places)[1]]
