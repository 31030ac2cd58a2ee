"""Reads the rarer formats through meshio, and checks that it has read all of a file."""

import contextlib
import io
import re
from pathlib import Path
from typing import Any

import meshio

from dfc.cardiac.tissue.meshes.readers.common import CUT_SHORT, Unreadable

# Those in which a cut, or a second mesh, never passes unseen.
FORMATS = {
    ".avs": "avsucd",
    ".med": "med",
    ".meshb": "medit",
    ".ugrid": "ugrid",
    ".vol": "netgen",
    ".vol.gz": "netgen",
    ".xdmf": "xdmf",
    ".xmf": "xdmf",
    ".xml": "dolfin-xml",
}
READS_AT_END = 1000  # a sound reader makes a few


def suffix_of(path: Path) -> str:
    """A file's suffix in lower case, together with a following .gz."""
    return "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]).lower()


def read(path: Path) -> meshio.Mesh:
    """The mesh in a file of one of `FORMATS`."""
    format = FORMATS[suffix_of(path)]
    mesh, warned = _quietly(path, format)
    if "End-of-file" in warned:
        raise Unreadable(CUT_SHORT)
    if left := re.search(r"know Gmf((Tetra|Hexa|Prism|Pyramid|Polyh)\w+)", warned):
        raise Unreadable(f"dfc cannot cut its {left[1]}")
    if format == "dolfin-xml":
        _check_count(mesh, len(re.findall(rb"<(?:tetrahedron|triangle)\b", path.read_bytes())))
    return mesh


def read_ansys(path: Path) -> meshio.Mesh:
    """The mesh in an Ansys .msh as meshio writes it. Fluent's own files list only faces."""
    with io.BufferedReader(_Finite(path)) as file:
        promised = re.search(rb"\(12 \(0 1 (\w+)", file.peek())
        mesh, _ = _quietly(file, "ansys")
    _check_count(mesh, int(promised[1], 16) if promised else 0)
    return mesh


def _quietly(source: Any, format: str) -> tuple[meshio.Mesh, str]:
    """Reads with meshio, and gives the mesh and the warnings that meshio would have printed."""
    said, warned = io.StringIO(), io.StringIO()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(warned):
            return meshio.read(source, format), warned.getvalue()
    except SystemExit as error:  # meshio prints and exits on what it cannot parse
        raise Unreadable(said.getvalue()) from error


def _check_count(mesh: meshio.Mesh, elements: int) -> None:
    if (found := sum(map(len, mesh.cells))) != elements:
        raise Unreadable(
            f"only {min(found, elements):,} of its {max(found, elements):,} elements are read"
        )


class _Finite(io.FileIO):
    """A file that stops a reader who keeps asking for more at its end."""

    _reads_at_end = 0

    def readinto(self, buffer: Any) -> int | None:
        size = super().readinto(buffer)
        self._reads_at_end += not size
        if self._reads_at_end > READS_AT_END:
            raise Unreadable(CUT_SHORT)
        return size
