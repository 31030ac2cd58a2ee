"""Reads Abaqus's .inp, with its parts placed as its assembly says."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import meshio
import numpy as np
from scipy.spatial.transform import Rotation

from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.readers.common import (
    CUT_SHORT,
    Numbering,
    Unreadable,
    check_last_node,
    joined,
)
from dfc.util.errors import DfcError, warn

MOST_FILES, DEEPEST = 10_000, 10  # that one may include
SHAPES = {  # by a solid's number of nodes: meshio's name, and the number of corners
    **dict.fromkeys((4, 10), ("tetra", 4)),
    **dict.fromkeys((5, 13), ("pyramid", 5)),
    **dict.fromkeys((6, 15), ("wedge", 6)),
    **dict.fromkeys((8, 20, 27), ("hexahedron", 8)),
}
_SOLID = re.compile(r"(?:(?:C|DC|DCC|AC|EMC|Q|QEC|FC|EC|COH)3D|SC|CSS)(\d+)([A-Z]*)")
# Shells, membranes, planar and rigid elements, beams, trusses, springs and masses.
_NOT_SOLID = re.compile(
    r"S\d|STRI|SAX|DS|M3D|SFM|MAX|MGAX|CP[SE]|CG?AX|[A-Z]*[12]D\d|DCAX|ACAX|RB?3D|RAX|F3D|FAX|"
    r"B\d|PIPE|ELBOW|FRAME|T3D|CONN|SPRING|DASHPOT|GAP|JOINT|MASS|ROTARYI|HEATCAP|DCOUP"
)
# These make, copy or move nodes and elements that the file does not list.
_GENERATORS = (
    *("NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY"),
    *("IMPORT", "SYMMETRICMODELGENERATION"),
)

Line = tuple[Path, int, str]


@dataclass
class _Card:
    """A keyword's line and the lines of data under it."""

    line: Line
    keyword: str  # in capitals, without spaces
    options: dict[str, str]
    data: list[Line] = field(default_factory=list)


@dataclass
class _Part:
    """Nodes and elements that share a numbering."""

    nodes: list[Array] = field(default_factory=list)  # rows of a number, x, y and z
    solids: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    used: set[int] = field(default_factory=set)  # the nodes of every element, solid or not

    def mesh(self) -> meshio.Mesh:
        nodes = np.vstack([np.empty((0, 4)), *self.nodes])
        numbering = Numbering(nodes[:, 0])
        elements = [(shape, numbering.rows(np.vstack(rows))) for shape, rows in self.solids.items()]
        return meshio.Mesh(nodes[:, 1:], elements)


def read(path: Path) -> meshio.Mesh:
    """The solid elements of an .inp file and of the files that it includes."""
    model = part = _Part()
    parts: dict[str, _Part] = {}
    instances: list[tuple[_Card, _Part]] = []
    opened: list[str] = []
    system, card = None, None
    for card in _cards(path):
        keyword = card.keyword
        if keyword in _GENERATORS or (keyword == "INSTANCE" and "PART" not in card.options):
            raise _error(card.line, "dfc does not generate, copy or import nodes and elements")
        if keyword in ("PART", "INSTANCE", "ASSEMBLY"):
            opened.append(keyword)
            part, system = model if keyword == "ASSEMBLY" else _Part(), None
            if keyword == "INSTANCE":
                instances.append((card, part))
            elif keyword == "PART" and parts.setdefault(_name(card, "NAME"), part) is not part:
                raise _error(card.line, "an earlier part has this name")
        elif keyword in ("ENDPART", "ENDINSTANCE", "ENDASSEMBLY"):
            if not opened or keyword != f"END{opened.pop()}":
                raise _error(card.line, "this ends nothing that has begun")
            part, system = model, None
        elif keyword == "SYSTEM":
            system = card if card.data else None
        elif keyword == "NODE":
            part.nodes.append(_nodes(card, system))
        elif keyword == "ELEMENT":
            _add_elements(card, part)
    if opened:
        raise Unreadable(f"{CUT_SHORT}, before its *End {opened[-1].title()}")
    if card and card.keyword == "ELEMENT":
        _check_end(card, part)
    mesh = joined([model.mesh(), *_assembled(parts, instances, path)])
    if not mesh.cells and any(x.used for x in (model, *parts.values(), *(x for _, x in instances))):
        raise Unreadable("it has no solid elements, and so is at most a surface")
    return mesh


def _assembled(
    parts: dict[str, _Part], instances: list[tuple[_Card, _Part]], path: Path
) -> list[meshio.Mesh]:
    if not instances:
        return [part.mesh() for part in parts.values()]
    pieces, unused = [], {name for name, part in parts.items() if part.solids}
    for card, own in instances:
        if (part := parts.get(_name(card, "PART"))) is None:
            raise _error(card.line, "the file has no such part")
        unused.discard(_name(card, "PART"))
        # A mesh is in the part, or in each of its instances.
        solids = {x: part.solids[x] + own.solids[x] for x in [*part.solids, *own.solids]}
        pieces.append(piece := _Part(part.nodes + own.nodes, solids).mesh())
        piece.points = _placed(piece.points, card)
    if any(card.data for card, _ in instances):
        # Moving a part rounds its points, which must still meet those of the next.
        largest = max(abs(piece.points).max(initial=1e-30) for piece in pieces)
        for piece in pieces:
            piece.points = piece.points.round(12 - int(np.ceil(np.log10(largest)))) + 0.0
    if unused:
        message = f"{path}: The assembly has no instance of {', '.join(sorted(unused))}, "
        warn(message + "so that is not in the mesh.")
    return pieces


def _placed(points: Array, instance: _Card) -> Array:
    """An instance is moved, and then turned round the axis through two points."""
    if len(instance.data) > 2:
        raise _error(instance.data[2], "expected a keyword after the translation and the rotation")
    for shift in instance.data[:1]:
        points = points + _reals(shift, 1, 3, "a translation")
    for turn in instance.data[1:]:
        *ends, degrees = _reals(turn, 7, 7, "two points and an angle")
        start, end = np.reshape(ends, (2, 3))
        if degrees:
            axis = _unit(end - start, turn)
            points = (
                Rotation.from_rotvec(axis * degrees, degrees=True).apply(points - start) + start
            )
    return points


def _nodes(card: _Card, system: _Card | None) -> Array:
    if card.options.get("SYSTEM", "R").upper() != "R":
        raise _error(card.line, "dfc takes only rectangular coordinates")
    rows = [_reals(line, 3, 7, "a node's number, x, y and z")[:4] for line in card.data]
    nodes = np.reshape(rows, (-1, 4))
    if system:  # its origin, a point on its x axis, and one in its plane of x and y
        origin, on_x = np.reshape(_reals(system.data[0], 3, 6, "one or two points"), (2, 3))
        x, z = np.eye(3)[[0, 2]]
        if system.data[1:]:
            x = _unit(on_x - origin, system.line)
            z = _unit(np.cross(x, _reals(system.data[1], 3, 3, "a point") - origin), system.line)
        elif len(_fields(system.data[0])) > 3:
            x = _unit((on_x - origin) * [1, 1, 0], system.line)
        nodes[:, 1:] = nodes[:, 1:] @ [x, np.cross(z, x), z] + origin
    return nodes


def _add_elements(card: _Card, part: _Part) -> None:
    kind = _name(card, "TYPE")
    solid = _SOLID.fullmatch(kind)
    if not solid or int(solid[1]) not in SHAPES:
        if not _NOT_SOLID.match(kind):
            raise _error(card.line, f"dfc cannot tell what elements of the type {kind!r} fill")
        part.used.update(int(x) for line in card.data for x in _fields(line)[1:] if x.isdecimal())
        return
    nodes = int(solid[1])
    shape, corners = SHAPES[nodes]
    varies = nodes == 27 or "V" in solid[2]  # some nodes may be left out
    rows: list[list[int]] = []
    row: list[int] = []
    for line in card.data:
        try:
            row += [int(x or 0) for x in _fields(line)] if varies else map(int, _fields(line))
            whole = not line[2].endswith(",") if varies else len(row) > nodes
            if whole and (len(row) <= corners if varies else len(row) > nodes + 1):
                raise ValueError
        except ValueError:
            raise _error(line, f"expected an element's number and its {nodes} nodes") from None
        if whole:
            rows.append(row[1 : 1 + corners])
            part.used.update(row[1:])
            row = []
    if row:
        raise _error(card.data[-1], f"the element lacks some of its {nodes} nodes")
    part.solids[shape].append(np.array(rows, float).reshape(-1, corners))


def _check_end(card: _Card, part: _Part) -> None:
    """Nothing counts the elements, so the only sign that some are lost is their nodes."""
    path = (card.data or [card.line])[-1][0]
    nodes = np.vstack([np.empty((0, 4)), *part.nodes])
    solid = _SOLID.fullmatch(_name(card, "TYPE"))
    shape, corners = SHAPES.get(int(solid[1]), ("", 0)) if solid else ("", 0)
    if solid and int(solid[1]) == corners and card.data:
        element = Numbering(nodes[:, 0]).rows(part.solids[shape][-1][-1])
        check_last_node(path, element, nodes[:, 0], nodes[:, 1:])
    spare = len(nodes) - len(part.used)  # a few may be reference points
    if spare > max(3, len(nodes) // 100) and not path.read_bytes().rstrip().endswith(b"**"):
        raise DfcError(
            f"{path} seems to be cut short: it ends among its elements, and {spare:,} of its nodes "
            "are in none. Export it again or, if it is whole, add a last line of two asterisks."
        )


def _cards(path: Path) -> Iterator[_Card]:
    card = None
    for line in _lines(path, itertools.count(1), 0):
        if line[2].startswith("*"):
            if card:
                yield card
            card = _card(line)
        elif card:
            card.data.append(line)
        elif line[2][0].isdecimal():
            raise _error(line, "these numbers are under no keyword")
    if card:
        yield card


def _card(line: Line) -> _Card:
    keyword, *options = (x.partition("=") for x in re.findall(r'(?:"[^"]*"|[^,"])+', line[2]))
    named = {name.replace(" ", "").upper(): value.strip().strip('"') for name, _, value in options}
    return _Card(line, "".join(keyword[0][1:].split()).upper(), named)


def _lines(path: Path, files: Iterator[int], depth: int) -> Iterator[Line]:
    """A file's lines without comments, with each keyword on one line and with includes expanded."""
    text = path.read_text("utf-8-sig", errors="replace")
    bare = ((path, number, x.strip()) for number, x in enumerate(text.split("\n"), 1))
    lines = [line for line in bare if line[2].strip(",") and not line[2].startswith("**")][::-1]
    while lines:
        line = lines.pop()
        if not line[2].startswith("*"):
            yield line
            continue
        while line[2].endswith(",") and lines and lines[-1][2][0].isalpha():
            line = path, line[1], line[2] + lines.pop()[2]
        card = _card(line)
        if card.keyword != "INCLUDE":
            yield line
        if card.keyword in ("INCLUDE", "NODE", "ELEMENT") and "INPUT" in card.options:
            if next(files) > MOST_FILES or depth == DEEPEST:
                raise _error(
                    line, f"over {MOST_FILES:,} files are included, or over {DEEPEST} deep"
                )
            if not (included := path.parent / card.options["INPUT"].replace("\\", "/")).is_file():
                raise DfcError(f"{path}, line {line[1]}: there is no {included}. Copy it there.")
            yield from _lines(included, files, depth + 1)
        elif card.keyword == "INCLUDE":
            raise _error(line, "expected INPUT= and a file")


def _fields(line: Line) -> list[str]:
    return [text.strip() for text in line[2].rstrip(", \t").split(",")]


def _reals(line: Line, least: int, most: int, wanted: str) -> list[float]:
    """A line's numbers as Abaqus reads them: missing ones are 0, and an exponent may follow a D."""
    try:
        numbers = [float(text.lower().replace("d", "e") or 0) for text in _fields(line)]
        if least <= len(numbers) <= most:
            return numbers + [0.0] * (most - len(numbers))
    except ValueError:
        pass
    raise _error(line, f"expected {wanted}")


def _unit(vector: Array, line: Line) -> Array:
    if not (length := np.linalg.norm(vector)):
        raise _error(line, "its points give no direction")
    return vector / length


def _name(card: _Card, option: str) -> str:
    return card.options.get(option, "").upper()


def _error(line: Line, cause: str) -> DfcError:
    path, number, text = line
    return DfcError(
        f"{path}, line {number} ({text[:60]!r}): {cause}. Correct it, or write the file again "
        "from Abaqus/CAE with solid elements."
    )
