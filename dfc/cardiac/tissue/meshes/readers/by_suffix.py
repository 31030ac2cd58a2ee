"""Chooses a mesh file's reader by its name. Each reads the whole file, or refuses it."""

import codecs
from collections.abc import Callable
from pathlib import Path

import meshio

from dfc.cardiac.tissue.meshes.readers import (
    abaqus,
    carp,
    gmsh,
    medit,
    tetgen,
    through_meshio,
    vtk_files,
)
from dfc.cardiac.tissue.meshes.readers.common import Unreadable
from dfc.util.errors import DfcError

FILL_IT = "Fill it with tetrahedra first, in Gmsh or TetGen."
# Of these meshio would give a part in silence: the first zone, or the elements that are left.
REFUSED = {
    "CGNS": (".cgns",),
    "Exodus": (".e", ".ex2", ".exo"),
    "FLAC3D": (".f3grid",),
    "HMF": (".hmf",),
    "Kratos": (".mdpa",),
    "MOAB": (".h5m",),
    "Nastran": (".bdf", ".fem", ".nas"),
    "PERMAS": (".dato", ".dato.gz", ".post", ".post.gz"),
    "SU2": (".su2",),
    "Tecplot": (".dat", ".tec"),
}
SURFACES = (".obj", ".off", ".ply", ".stl", ".svg", ".vtp", ".wkt")


def read(path: Path) -> meshio.Mesh:
    """The whole of a mesh file, or an error that says why it cannot be read."""
    try:
        with path.open("rb") as file:
            opening = file.read(4096)
        if not opening.strip():
            raise DfcError(f"{path} is empty. Export the mesh again.")
        reader = _reader(path, opening)
        if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise DfcError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    try:
        return reader(path)
    except ImportError as error:
        raise DfcError(f"To read {path}, run: pip install {error.name}") from error
    except Exception as error:
        if isinstance(error, DfcError | Warning) and not isinstance(error, Unreadable):
            raise
        cause = " ".join(str(error).split()).rstrip(".") or "it is not what its name says"
        strict = reader in (vtk_files.read, through_meshio.read)
        if strict and (opening.startswith(codecs.BOM_UTF8) or opening[:1].isspace()):
            cause = f"{cause}; it starts with a byte-order mark or a blank line"
        raise DfcError(
            f"Cannot read {path} as a mesh: {cause}. Export it again, as .vtu or Gmsh's .msh."
        ) from error


def _reader(path: Path, opening: bytes) -> Callable[[Path], meshio.Mesh]:
    suffix = through_meshio.suffix_of(path)
    readers = {
        **dict.fromkeys(vtk_files.READERS, vtk_files.read),
        ".msh": gmsh.read,
        ".inp": abaqus.read,
        ".mesh": medit.read,
        **dict.fromkeys(carp.SUFFIXES, carp.read),
        **dict.fromkeys(tetgen.SUFFIXES, tetgen.read),
        **dict.fromkeys(through_meshio.FORMATS, through_meshio.read),
    }
    refused = next((name for name, suffixes in REFUSED.items() if suffix in suffixes), None)
    if suffix == ".msh" and opening.startswith(b'(1 "meshio'):
        return through_meshio.read_ansys
    if suffix == ".msh" and opening.lstrip().startswith(b"("):
        refused = "Ansys Fluent"
    if refused:
        raise DfcError(
            f"{path}: dfc does not read the {refused} format, since it could not be sure to read "
            "all of the mesh. Save it as .vtu, with ParaView or `meshio convert`, and check that "
            "it is whole."
        )
    if suffix in SURFACES:
        raise DfcError(f"{path}: This format holds only a surface. {FILL_IT}")
    if suffix == ".geo":
        raise DfcError(f"{path} is a script, which dfc does not run. Mesh it with `gmsh -3`.")
    if suffix not in readers:
        raise DfcError(
            f"{path}: dfc knows no file format for meshes by this name. It reads "
            f"{', '.join(readers)}."
        )
    return readers[suffix]
