"""Reads TetGen's .node and .ele, which are also Chaste's."""

from pathlib import Path

import meshio

from dfc.cardiac.tissue.meshes import array_checks
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.readers import text_tables
from dfc.cardiac.tissue.meshes.readers.common import Numbering, Unreadable, check_last_node
from dfc.cardiac.tissue.meshes.readers.text_tables import Line
from dfc.util.errors import DfcError

SUFFIXES = (".node", ".ele")
MOST_ATTRIBUTES = 1000


def read(path: Path) -> meshio.Mesh:
    """The mesh in a .node and an .ele file. `path` may name either."""
    node, ele = (text_tables.beside(path, suffix) for suffix in SUFFIXES)
    (axes, attributes, markers), lines = _counted(node, "axes, attributes and markers", 3)
    if axes != 3:
        raise DfcError(f"{node} has points with {axes} coordinates. dfc needs x, y and z.")
    more = attributes + markers
    nodes = text_tables.table(node, lines, (4 + more,), float, f"a number, x, y, z and {more} more")
    (corners, regions, _), lines = _counted(ele, "nodes of each and attributes", 2)
    if corners not in (4, 10):
        raise Unreadable(f"its elements have {corners} nodes, and a tetrahedron has 4 or 10")
    wanted = f"a number, {corners} nodes and {regions} more"
    listed = text_tables.table(ele, lines, (1 + corners + regions,), float, wanted)
    elements = Numbering(nodes[:, 0]).rows(listed[:, 1 : 1 + corners])
    if corners == 4 and not regions:
        check_last_node(ele, elements[-1], nodes[:, 0], nodes[:, 1:4])
    at_points = {f"tetgen:attr{n + 1}": nodes[:, 4 + n] for n in range(attributes)}
    at_points |= _references(nodes[:, 4 + attributes :])
    in_elements = {name: [x] for name, x in _references(listed[:, 1 + corners :]).items()}
    # An attribute may be a conductivity, say, which must not hide the nodes' markers.
    in_elements = {name: x for name, x in in_elements.items() if array_checks.is_whole(x[0])}
    return meshio.Mesh(nodes[:, 1:4], [("tetra", elements)], at_points, in_elements)


def _counted(path: Path, figures: str, count: int) -> tuple[list[int], list[Line]]:
    """The three figures after the first line's count, which are 0 if left out, and the rows."""
    lines = text_tables.lines_of(path, "A .node file and its .ele file go side by side.")
    if len(lines) < 2:
        raise DfcError(f"{path} is empty. Export the mesh again.")
    wanted = f"the count of rows, then of {figures}"
    rows, *rest = text_tables.table(path, lines[:1], (*range(2, count + 2),), int, wanted)[
        0
    ].tolist()
    if not all(0 <= figure <= MOST_ATTRIBUTES for figure in rest):
        raise DfcError(f"{path}, line {lines[0][0]}: expected {wanted}. Correct the line.")
    text_tables.check_count(path, rows, lines[1:])
    return [*rest, 0][:3], lines[1:]


def _references(columns: Array) -> dict[str, Array]:
    return {f"tetgen:ref{n + 1 if n else ''}": column for n, column in enumerate(columns.T)}
