"""Finds the endocardium, the epicardium and the base of one or two ventricles.

A surface is given by its points, and holds the boundary's triangles whose corners are all in it.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, QhullError

from dfc.cardiac.tissue.meshes.array_checks import some_points
from dfc.cardiac.tissue.meshes.geometry import Array, edge_keys, faces_in, unit
from dfc.util.errors import DfcError, unknown_name

ENDOCARDIUM, EPICARDIUM, BASE = "endocardium", "epicardium", "base"
LEFT, RIGHT = "left endocardium", "right endocardium"
USUAL_NAMES = {  # matched in lower case
    ENDOCARDIUM: r".*endo.*|[lr]v",
    EPICARDIUM: r"(.*[^a-z])?epi.*",
    BASE: r"(.*[^a-z])?base([^a-z].*)?",
}
HULL_DIRECTIONS = 400
CAVITY_DEPTH = 0.75  # of the wall's mean thickness: how far inside the convex hull a cavity lies
SMALLEST_CAVITY = 0.04  # of the whole surface's area; anything less is a groove
SMALLEST_OPENING = 0.02  # of the endocardium's area
BASE_COSINE = 0.6  # between the long axis and the normal of the base
BATCH = 4096


def find_surfaces(
    points: Array, faces: Array, known: Mapping[str, Array], given: Any
) -> dict[str, Array]:
    """The surfaces that are `given` as in `with_fibres`, or else named among the `known` ones.

    Failing both they are found by shape. With two cavities, each one's endocardium is added.
    """
    if given is None:
        found = _by_name(known) or _by_shape(points, faces)
    elif isinstance(given, Mapping) and given.keys() == USUAL_NAMES.keys():
        found = {
            name: _chosen(given[name], name, known, faces, len(points)) for name in USUAL_NAMES
        }
    else:
        raise DfcError(f"surfaces must be a dict with the keys {[*USUAL_NAMES]}.")
    if np.isin(found[EPICARDIUM], found[ENDOCARDIUM]).all():
        raise DfcError("The epicardium lies wholly in the endocardium. Check surfaces=.")
    return found | _cavities(points, faces, found)


def _chosen(given: Any, name: str, known: Mapping[str, Array], faces: Array, points: int) -> Array:
    """The points of a surface that is given by tags, or by a flag for each point."""
    if np.asarray(given).dtype == bool:
        flagged = np.intersect1d(some_points(given, points, f"The {name}"), faces)
        if not flagged.size:
            raise DfcError(f"The flags of the {name} mark no point on the mesh's boundary.")
        return flagged
    tags = [str(tag) for tag in np.ravel(given)] or [""]
    for tag in tags:
        if tag not in known:
            raise DfcError(unknown_name("tag on the mesh's boundary", tag, known))
    return np.unique(np.concatenate([known[tag] for tag in tags]))


def _by_name(known: Mapping[str, Array]) -> dict[str, Array] | None:
    """The three surfaces among a mesh's own, or None unless it has a name for each."""
    found = {}
    for surface, pattern in USUAL_NAMES.items():
        parts = [points for name, points in known.items() if re.fullmatch(pattern, name.lower())]
        if not parts:
            return None
        found[surface] = np.unique(np.concatenate(parts))
    return found


def _by_shape(points: Array, faces: Array) -> dict[str, Array]:
    """The three surfaces of ventricles that are cut off at the base.

    The endocardium faces a cavity, and so lies deep inside the convex hull. Its area vectors add up
    to that of the opening, which gives the long axis. The base faces along that axis.
    """
    vectors, centres = _area_vectors(points, faces), points[faces].mean(axis=1)
    areas, normals = np.linalg.norm(vectors, axis=1), unit(vectors)
    volume = np.vdot(centres - centres.mean(axis=0), vectors) / 3
    reach = _distance_to_hull(points[np.unique(faces)], centres, normals)
    patch, sizes = _patches(faces, reach > CAVITY_DEPTH * 2 * volume / areas.sum(), areas)
    inner = sizes[patch] > SMALLEST_CAVITY * areas.sum()
    opening = vectors[inner].sum(axis=0)
    if np.linalg.norm(opening) <= SMALLEST_OPENING * areas[inner].sum():
        raise _not_a_ventricle("no cavity that opens at a base")
    patch, sizes = _patches(faces, ~inner & (normals @ unit(opening) < BASE_COSINE), areas)
    rest = ~inner & (patch != sizes.argmax())
    patch, _ = _patches(faces, rest, areas)
    base = np.isin(patch, patch[rest & np.isin(faces, faces[inner]).any(axis=1)])
    found = {ENDOCARDIUM: inner, EPICARDIUM: ~inner & ~base, BASE: base}
    if missing := [name for name, flags in found.items() if not flags.any()]:
        raise _not_a_ventricle(f"no {missing[0]}")
    return {name: np.unique(faces[flags]) for name, flags in found.items()}


def _cavities(points: Array, faces: Array, surfaces: Mapping[str, Array]) -> dict[str, Array]:
    """The left and the right endocardium, if there are two cavities. The left is rounder."""
    inner = faces_in(faces, surfaces[ENDOCARDIUM]) & ~faces_in(faces, surfaces[BASE])
    vectors = _area_vectors(points, faces)
    patch, sizes = _patches(faces, inner, np.linalg.norm(vectors, axis=1))
    large = np.flatnonzero(sizes > SMALLEST_CAVITY * sizes.sum())
    if len(large) < 2:
        return {}
    # From a point of the base, the lid adds nothing to the divergence theorem.
    arms = points[faces[:, 0]] - points[surfaces[BASE]].mean(axis=0)
    volumes = -np.bincount(patch, (arms * vectors).sum(axis=1)) / 3
    left = np.unique(faces[patch == large[np.argmax(volumes[large] / sizes[large] ** 1.5)]])
    return {LEFT: left, RIGHT: np.setdiff1d(surfaces[ENDOCARDIUM], left)}


def _not_a_ventricle(lack: str) -> DfcError:
    return DfcError(
        f"Rule-based fibres need one or two ventricles, but dfc finds {lack} in this mesh. Name "
        'its surfaces by their tags, as in surfaces={"endocardium": 1, "epicardium": 2, "base": 3}.'
    )


def _area_vectors(points: Array, faces: Array) -> Array:
    a, b, c = points[faces.T]
    return np.cross(b - a, c - a) / 2


def _patches(faces: Array, chosen: Array, areas: Array) -> tuple[Array, Array]:
    """Numbers the patches of chosen faces that share edges, and gives each patch's area.

    Each other face is a patch by itself, with no area.
    """
    rows = np.flatnonzero(chosen)
    _, edge = np.unique(edge_keys(faces[rows]).ravel(), return_inverse=True)
    has = csr_array((np.ones(len(edge)), (np.repeat(rows, 3), edge)), (len(faces), len(edge) + 1))
    _, patch = connected_components(has @ has.T, directed=False)
    return patch, np.bincount(patch, areas * chosen)


def _distance_to_hull(points: Array, starts: Array, directions: Array) -> Array:
    """How far each ray goes before it leaves the convex hull of the points that stand out most."""
    probes = unit(np.random.default_rng(0).standard_normal((HULL_DIRECTIONS, 3)))
    try:
        planes = ConvexHull(points[np.unique([(points @ x).argmax() for x in probes])]).equations
    except QhullError:
        raise _not_a_ventricle("no volume") from None
    distances = []
    for first in range(0, len(starts), BATCH):
        room = -(starts[first : first + BATCH] @ planes[:, :3].T + planes[:, 3])
        speed = directions[first : first + BATCH] @ planes[:, :3].T
        distances.append(((room.clip(0) + 1e-9) / speed.clip(1e-30)).min(axis=1))
    return np.concatenate(distances)
