"""Reads openCARP's .pts, .elem and .lon, which list points, elements and fibres as text."""

from collections import defaultdict
from pathlib import Path

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes import array_checks
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.readers import text_tables
from dfc.cardiac.tissue.meshes.readers.common import check_last_node
from dfc.cardiac.tissue.meshes.readers.text_tables import Line
from dfc.util.errors import DfcError, warn

SUFFIXES = (".pts", ".elem")
MICROMETRES_A_MM = 1000
LINE = "carp:line"  # of each element in the .elem file
KINDS = {  # meshio's name, and the number of corners
    "tt": ("tetra", 4),
    "py": ("pyramid", 5),
    "pr": ("wedge", 6),
    "hx": ("hexahedron", 8),
    "tr": ("triangle", 3),
    "qd": ("quad", 4),
    "ln": ("line", 2),
}


def read(path: Path) -> meshio.Mesh:
    """The mesh in a .pts and an .elem file, converted from µm to mm. `path` may name either."""
    pts, elem = (text_tables.beside(path, suffix) for suffix in SUFFIXES)
    points = text_tables.table(pts, _lines(pts), (3,), float, "x, y and z")
    by_kind: dict[str, list[Line]] = defaultdict(list)
    rows = _lines(elem)
    for number, text in rows:
        kind, rest = "tt", text
        if text[0].isalpha():
            kind, rest = text[:2].lower(), text[2:].lstrip().removeprefix(",").removeprefix(";")
        if kind not in KINDS:
            raise DfcError(
                f"{elem}, line {number}: {text.split()[0]!r} is no kind of element. "
                f"Use one of {', '.join(kind.title() for kind in KINDS)}."
            )
        by_kind[kind].append((number, rest))
    elements, tags, numbers = [], [], []
    for kind, lines in by_kind.items():
        name, corners = KINDS[kind]
        wanted = f"{corners} whole point numbers and perhaps a tag"
        table = text_tables.table(elem, lines, (corners, corners + 1), int, wanted)
        block = array_checks.indices(
            table[:, :corners], len(points), f"{elem}: {kind.title()} element"
        )
        if lines[-1][0] == rows[-1][0] and not table[-1, corners]:  # the last line, with no tag
            check_last_node(elem, block[-1], np.arange(len(points)), points)
        elements.append((name, _aligned(points, block) if kind in ("pr", "hx") else block))
        tags.append(table[:, corners:].sum(axis=1))
        numbers.append(np.array([number for number, _ in lines]))
    tagged = {"tags": tags} if any(part.any() for part in tags) else {}
    return meshio.Mesh(points / MICROMETRES_A_MM, elements, cell_data=tagged | {LINE: numbers})


def add_fibres(mesh: meshio.Mesh, path: Path, lon: Path | None) -> None:
    """Gives the mesh that was read from `path` the fibres in `lon`, or in any .lon beside it.

    One that only lies beside it, and does not fit, is left out with a warning.
    """
    if lon is not None:
        _read_lon(mesh, lon)
    elif (beside := text_tables.beside(path, ".lon")).exists():
        try:
            _read_lon(mesh, beside)
        except DfcError as error:
            warn(f"The mesh is read without fibres. {error}")


def _read_lon(mesh: meshio.Mesh, lon: Path) -> None:
    """The file has a row for each element, after a line that counts the vectors in a row."""
    lines = text_tables.lines_of(lon, "For a .pts file, fibres= names a .lon file.")
    first = lines.pop(0)[1] if lines and lines[0][1].isdecimal() else None
    order = np.sort(np.concatenate(mesh.cell_data[LINE]))
    if len(lines) != len(order):
        raise DfcError(
            f"{lon} has {len(lines):,} rows of fibres, but the mesh has {len(order):,} elements. "
            "Export them together, or read the mesh alone with fibres=False."
        )
    fields = lines[0][1].replace(";", " ").split()
    # Three numbers with decimal commas must not pass for six.
    six = len(fields) != 3 and len(" ".join(fields).replace(",", " ").split()) == 6
    sheets = first == "2" if first in ("1", "2") else six
    row = "a fibre and a sheet, six numbers" if sheets else "a fibre, three numbers"
    table = text_tables.table(lon, lines, (6 if sheets else 3,), float, row)
    for name, vectors in zip(("fibres", "sheets"), np.hsplit(table, 1 + sheets), strict=False):
        mesh.cell_data[name] = [vectors[np.searchsorted(order, x)] for x in mesh.cell_data[LINE]]


def _aligned(points: Array, elements: Array) -> Array:
    """The elements, with each top corner over its bottom one: programs order them variously."""
    bottom, top = np.hsplit(elements, 2)
    ring = np.arange(top.shape[1])
    orders = np.array([np.roll(way, turn) for way in (ring, ring[::-1]) for turn in ring])
    gaps = [((points[top[:, order]] - points[bottom]) ** 2).sum(axis=(1, 2)) for order in orders]
    return np.hstack([bottom, np.take_along_axis(top, orders[np.argmin(gaps, axis=0)], axis=1)])


def _lines(path: Path) -> list[Line]:
    """The rows, after the count of them if there is one."""
    lines = text_tables.lines_of(path, "A .pts file and its .elem file go side by side.")
    if lines and lines[0][1].isdecimal():
        text_tables.check_count(path, int(lines.pop(0)[1]), lines)
    if not lines:
        raise DfcError(f"{path} is empty. Export the mesh again.")
    return lines
