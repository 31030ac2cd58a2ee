"""Reads Medit's .mesh, as Mmg, CGAL, FreeFEM and Gmsh write it."""

import re
from pathlib import Path

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.readers.common import CUT_SHORT, Unreadable

ELEMENTS = {  # meshio's name, and the number of nodes
    "edges": ("line", 2),
    "triangles": ("triangle", 3),
    "trianglesp2": ("triangle", 6),
    "quadrilaterals": ("quad", 4),
    "tetrahedra": ("tetra", 4),
    "tetrahedrap2": ("tetra", 10),
    "pyramids": ("pyramid", 5),
    "prisms": ("wedge", 6),
    "pentahedra": ("wedge", 6),
    "hexahedra": ("hexahedron", 8),
    "hexaedra": ("hexahedron", 8),
    "hexahedraq2": ("hexahedron", 27),
}
_KEYWORD = re.compile(r"(?<!\S)(?!nan\b|inf\b)([a-z]\w*)")
_SOLID = re.compile(r"(tetrah?edra|pyramids|prisms|hexah?edra|polyhedra)")


def read(path: Path) -> meshio.Mesh:
    """The mesh in a .mesh file, with its references as arrays."""
    text = path.read_text("utf-8-sig", errors="replace").lower()
    _, *parts = _KEYWORD.split(re.sub(r'#.*|"[^"\n]*"', "", text))
    keywords, bodies = parts[::2], parts[1::2]
    if keywords[:1] != ["meshversionformatted"]:
        raise Unreadable("it does not start with MeshVersionFormatted, as Medit's files do")
    if keywords[-1] != "end" or "vertices" not in keywords:
        raise Unreadable(f"{CUT_SHORT}, before its vertices or its End")
    if keywords.count("vertices") > 1:
        raise Unreadable("it holds several meshes")
    elements, references = [], []
    for keyword, body in zip(keywords, bodies, strict=True):
        if keyword == "dimension" and body.split() != ["3"]:
            raise Unreadable("its dimension is not 3")
        if keyword == "vertices":
            vertices = _rows(keyword, body, 4, float)
        elif keyword in ELEMENTS:
            shape, nodes = ELEMENTS[keyword]
            rows = _rows(keyword, body, nodes + 1, int)
            elements.append((shape, rows[:, :-1] - 1))
            references.append(rows[:, -1])
        elif _SOLID.match(keyword):
            raise Unreadable(f"dfc cannot cut its elements of the kind {keyword}")
    name = "medit:ref"
    return meshio.Mesh(vertices[:, :3], elements, {name: vertices[:, 3]}, {name: references})


def _rows(keyword: str, body: str, width: int, kind: type) -> Array:
    count, *numbers = body.split() or ["0"]
    if len(numbers) != int(count) * width:
        raise Unreadable(
            f"it counts {int(count):,} {keyword} of {width} numbers each, "
            f"but has {len(numbers):,} numbers"
        )
    return np.array(numbers, kind).reshape(-1, width)
