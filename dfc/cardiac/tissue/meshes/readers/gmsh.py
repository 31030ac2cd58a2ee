"""Reads Gmsh's .msh, versions 2 and 4, as text or binary.

Gmsh's own library is not used. It needs OpenGL and X11, which clusters lack, and it runs as a
script any file that it does not recognise, and any .opt file beside one that it does.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.readers.common import CUT_SHORT, Numbering, Unreadable

_NODES = {  # of each of Gmsh's types of element, up to order 5
    "vertex": {15: 1},
    "line": {1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
    "triangle": {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
    "quad": {3: 4, 10: 9, 16: 8, 36: 16, 37: 25, 38: 36, 39: 12, 40: 16, 41: 20},
    "tetra": {4: 4, 11: 10, 29: 20, 30: 35, 31: 56, 32: 22, 33: 28, 137: 16},
    "hexahedron": {5: 8, 12: 27, 17: 20, 92: 64, 93: 125, 94: 216, 99: 32, 100: 44, 101: 56},
    "wedge": {6: 6, 13: 18, 18: 15, 90: 40, 91: 75, 106: 126, 111: 24, 112: 33, 113: 42},
    "pyramid": {7: 5, 14: 14, 19: 13, 118: 30, 119: 55, 120: 91, 125: 21, 126: 29, 127: 37},
}
TYPES = {kind: (shape, n) for shape, kinds in _NODES.items() for kind, n in kinds.items()}
_FLAT = ("vertex", "line", "triangle", "quad")
PHYSICAL, GEOMETRICAL = "gmsh:physical", "gmsh:geometrical"
INT, SIZE, REAL = "i4", "size", "f8"
_START = re.compile(rb"(?m)^[ \t]*\$(\w+)[ \t\r]*\n")


def read(path: Path) -> meshio.Mesh:
    """The mesh in a .msh file, with its physical groups."""
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    sections = list(_sections(data)) if b"$MeshFormat" in data else []
    headers = [body for name, body in sections if name == "MeshFormat"]
    if len(headers) > 1:
        raise Unreadable("it holds several files, one after another")
    if not headers:
        raise Unreadable("it is not what its name says, or is older than Gmsh's format 2")
    contents = _Contents(headers[0])
    for name, body in sections:
        try:
            contents.add(name, body)
        except (ValueError, IndexError, OverflowError) as error:
            raise Unreadable(f"its section ${name} is damaged") from error
    return contents.mesh()


def _sections(data: bytes) -> Iterator[tuple[str, bytes]]:
    at = 0
    while start := _START.search(data, at):
        name = start[1].decode()
        end = data.find(closing := b"$End" + start[1], start.end())
        if end < 0:
            raise Unreadable(f"{CUT_SHORT}, in its section ${name}")
        yield name, data[start.end() : end]
        at = end + len(closing)
    if at and data[at:].strip().startswith(b"$"):
        raise Unreadable(CUT_SHORT)


class _SectionReader:
    """Takes one section's numbers in order. `binary` is the byte order and the type of a size."""

    def __init__(self, body: bytes, binary: tuple[str, str] | None) -> None:
        order, size = binary or ("", "u8")
        self._types = {x: np.dtype(order + (size if x == SIZE else x)) for x in (INT, SIZE, REAL)}
        self._binary, self._at = bool(binary), 0
        self._data = np.frombuffer(body, "u1") if binary else np.fromstring(body.strip(), sep=" ")

    def take(self, kind: str, count: int) -> Array:
        number = self._types[kind]
        return self._as(self._next(count * self._width(number)), number)

    def one(self, kind: str) -> int:
        return int(self.take(kind, 1)[0])

    def rows(self, count: int, *fields: tuple[str, int]) -> list[Array]:
        """An array for each field, which is a kind of number and how many of them a row has."""
        types = [self._types[kind] for kind, _ in fields]
        widths = [n * self._width(number) for number, (_, n) in zip(types, fields, strict=True)]
        table = self._next(count * sum(widths)).reshape(count, sum(widths))
        columns = np.hsplit(table, np.cumsum(widths[:-1], dtype=int))
        return list(map(self._as, columns, types))

    def whole_numbers(self) -> Array:
        """All the numbers that are left, as integers."""
        return self.take(INT, (len(self._data) - self._at) // (4 if self._binary else 1))

    def finish(self) -> None:
        if self._data[self._at :].tobytes().strip():
            raise Unreadable("a section holds more than it counts")

    def _width(self, number: np.dtype) -> int:
        return number.itemsize if self._binary else 1

    def _next(self, length: int) -> Array:
        start, self._at = self._at, self._at + length
        if not start <= self._at <= len(self._data):
            raise ValueError
        return self._data[start : self._at]

    def _as(self, data: Array, number: np.dtype) -> Array:
        if self._binary:
            data = data.copy().view(number)
        elif number.kind != "f" and not ((data == data.round()) & (abs(data) < 2**53)).all():
            raise ValueError
        return data.astype(float if number.kind == "f" else np.int64)


class _Contents:
    """What the sections so far have held. Any of them may come more than once."""

    def __init__(self, header: bytes) -> None:
        line, _, one = header.lstrip().partition(b"\n")
        version, binary, size = line.split()
        self.version = float(version)
        if not (2 <= self.version < 3 or self.version in (4, 4.1)):
            raise Unreadable(f"it has Gmsh's format {self.version:g}, and not 2.2 or 4.1")
        order = "<" if one.startswith(b"\1") else ">"
        self.binary = (order, f"u{int(size)}") if int(binary) else None
        self.numbers, self.points = [np.empty(0, int)], [np.empty((0, 3))]
        # By type, rows of an element's number, its group, its entity and its nodes.
        self.elements: dict[int, list[Array]] = defaultdict(list)
        self.groups: dict[tuple[int, int], int] = {}  # by an entity's dimension and number
        self.names: dict[str, tuple[int, int]] = {}
        self.arrays: dict[tuple[str, str], list[Array]] = defaultdict(list)

    def add(self, name: str, body: bytes) -> None:
        """Reads one section of the file."""
        if name == "PhysicalNames":
            for dimension, tag, text in re.findall(rb'(\d+)\s+(\d+)\s+"(.*)"', body):
                self.names[text.decode(errors="replace")] = int(tag), int(dimension)
        elif name in ("NodeData", "ElementData"):
            self._array(name, body)
        elif name == "ParametricNodes":
            raise Unreadable("dfc reads parametric nodes only in Gmsh's format 4")
        elif name in ("Nodes", "Elements") and self.version < 3:
            count, _, rest = body.lstrip().partition(b"\n")
            numbers = _SectionReader(rest, self.binary)
            (self._nodes_2 if name == "Nodes" else self._elements_2)(numbers, int(count))
            numbers.finish()
        elif name in ("Nodes", "Elements"):
            self._blocks(_SectionReader(body, self.binary), name)
        elif name in ("Entities", "PartitionedEntities"):
            self._entities(_SectionReader(body, self.binary), partitioned=name != "Entities")

    def _nodes_2(self, numbers: _SectionReader, count: int, parameters: int = 0) -> None:
        tags, places = numbers.rows(count, (INT, 1), (REAL, 3 + parameters))
        self.numbers.append(tags.ravel())
        self.points.append(places[:, :3])

    def _elements_2(self, numbers: _SectionReader, count: int) -> None:
        """Reads version 2's elements. In binary, a run of them shares a type and tag count."""
        values = numbers.whole_numbers()
        quick, at = values.data, 0
        skip = 0 if self.binary else 2  # what lies between an element's number and its tags
        starts: dict[tuple[int, int], list[int]] = defaultdict(list)
        while at < len(values):
            if self.binary:
                kind, run, tags = quick[at], quick[at + 1], quick[at + 2]
                at += 3
            else:
                kind, run, tags = quick[at + 1], 1, quick[at + 2]
            width = 1 + skip + tags + _type(kind)[1]
            if run < 0 or tags < 0 or at + run * width > len(values):
                raise ValueError
            starts[kind, tags].extend(range(at, at + run * width, width))
            at += run * width
        _check_count(count, sum(map(len, starts.values())), "elements")
        for (kind, tags), found in starts.items():
            rows = values[np.add.outer(found, np.arange(1 + skip + tags + TYPES[kind][1]))]
            number, _, own, nodes = np.hsplit(rows, [1, 1 + skip, 1 + skip + tags])
            own = np.pad(own, [(0, 0), (0, 2)])[:, :2]
            self.elements[kind].append(np.hstack([number, own, nodes]))

    def _blocks(self, numbers: _SectionReader, name: str) -> None:
        """Version 4's nodes or elements, in a block for each entity."""
        early, found = self.version == 4, 0
        blocks, promised = numbers.take(SIZE, 2 if early else 4)[:2].tolist()
        for _ in range(blocks):
            dimension, entity, kind = numbers.take(INT, 3).tolist()
            if early:
                dimension, entity = entity, dimension
            found += (count := numbers.one(SIZE))
            if name == "Elements":
                [rows] = numbers.rows(count, (INT if early else SIZE, 1 + _type(kind)[1]))
                tags = np.tile([self.groups.get((dimension, entity), 0), entity], (count, 1))
                self.elements[kind].append(np.hstack([rows[:, :1], tags, rows[:, 1:]]))
            elif early:
                self._nodes_2(numbers, count, dimension if kind else 0)
            else:
                self.numbers.append(numbers.take(SIZE, count))
                [places] = numbers.rows(count, (REAL, 3 + (dimension if kind else 0)))
                self.points.append(places[:, :3])
        _check_count(promised, found, name.lower())
        numbers.finish()

    def _entities(self, numbers: _SectionReader, *, partitioned: bool) -> None:
        if partitioned:
            numbers.one(SIZE)
            numbers.take(INT, 2 * numbers.one(SIZE))  # ghosts
        for dimension, count in enumerate(numbers.take(SIZE, 4)):
            for _ in range(count):
                entity, parents = numbers.one(INT), dimension
                if partitioned:
                    parents, _ = numbers.take(INT, 2)
                    numbers.take(INT, numbers.one(SIZE))
                numbers.take(REAL, 6 if dimension or self.version == 4 else 3)
                groups = numbers.take(INT, numbers.one(SIZE))
                if dimension:
                    numbers.take(INT, numbers.one(SIZE))  # its boundary
                if parents == dimension:  # and so it is no cut between two partitions
                    self.groups[dimension, entity] = abs(groups).max(initial=0)

    def _array(self, section: str, body: bytes) -> None:
        """Keeps an array of single values or of vectors, which may be the regions or the fibres."""
        header = []
        for _ in range(3):  # texts, reals and whole numbers, each after its count
            count, body = body.lstrip().split(b"\n", 1)
            *lines, body = body.split(b"\n", int(count))
            header.append(lines)
        if header[0] and (width := int(header[2][1])) in (1, 3):
            name = header[0][0].decode(errors="replace").strip().strip('"')
            numbers = _SectionReader(body, self.binary)
            rows = numbers.rows(int(header[2][2]), (INT, 1), (REAL, width))
            self.arrays[section, name].append(np.hstack(rows))

    def mesh(self) -> meshio.Mesh:
        """The mesh that all the sections describe."""
        numbers = np.concatenate(self.numbers)
        nodes = Numbering(numbers)
        blocks = {kind: np.vstack(parts) for kind, parts in self.elements.items()}
        if self.version < 3:
            blocks = {kind: _once_each(rows) for kind, rows in blocks.items()}
        elements = [(TYPES[kind][0], nodes.rows(rows[:, 3:])) for kind, rows in blocks.items()]
        if any(dimension == 3 for dimension, _ in self.groups) and all(
            x in _FLAT for x, _ in elements
        ):
            raise Unreadable(
                "it holds at most the surface of its volumes. Mesh them with `gmsh -3`, and put "
                "them in a physical group if anything else is in one"
            )
        at_points, in_elements = {}, {GEOMETRICAL: [rows[:, 2] for rows in blocks.values()]}
        if any(rows[:, 1].any() for rows in blocks.values()):
            in_elements[PHYSICAL] = [rows[:, 1] for rows in blocks.values()]
        for (section, name), parts in self.arrays.items():
            if section == "NodeData":
                at_points[name] = _looked_up(parts, numbers)
            else:
                in_elements[name] = [_looked_up(parts, rows[:, 0]) for rows in blocks.values()]
        return meshio.Mesh(np.vstack(self.points), elements, at_points, in_elements, self.names)


def _type(kind: int) -> tuple[str, int]:
    if kind not in TYPES:
        raise Unreadable(f"dfc does not know its elements of Gmsh's type {kind}")
    return TYPES[kind]


def _check_count(promised: int, found: int, what: str) -> None:
    if promised != found:
        raise Unreadable(f"it counts {promised:,} {what}, but has {found:,}")


def _once_each(rows: Array) -> Array:
    """Version 2 lists an element again for each group that it is in. The highest group stays."""
    if (rows[:, 1] == rows[:1, 1]).all():
        return rows
    order = np.lexsort((rows[:, 1], *rows[:, 3:].T))
    last = np.diff(rows[order, 3:], axis=0, append=-1).any(axis=1)
    return rows[np.sort(order[last])]


def _looked_up(parts: list[Array], numbers: Array) -> Array:
    """The value for each number, or 0, from rows of a number and a value or a vector."""
    rows = np.vstack([*parts, np.full(parts[0].shape[1], np.inf)])
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    found = rows[np.searchsorted(rows[:, 0], numbers)]
    values = np.where(found[:, :1] == numbers[:, None], found[:, 1:], 0)
    return values[:, 0] if values.shape[1] == 1 else values
