"""Reads VTK's formats, through VTK itself."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import meshio
import numpy as np

from dfc.cardiac.tissue.meshes import array_checks
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.readers.common import CUT_SHORT, Unreadable, ends_in_a_digit, joined
from dfc.util.errors import missing_extra

READERS = {
    ".vtk": ("vtkIOLegacy", "vtkGenericDataObjectReader"),
    ".vtu": ("vtkIOXML", "vtkXMLUnstructuredGridReader"),
    ".vti": ("vtkIOXML", "vtkXMLImageDataReader"),
    ".vtr": ("vtkIOXML", "vtkXMLRectilinearGridReader"),
    ".vts": ("vtkIOXML", "vtkXMLStructuredGridReader"),
    ".pvtu": ("vtkIOXML", "vtkXMLPUnstructuredGridReader"),
    ".vtm": ("vtkIOXML", "vtkXMLMultiBlockDataReader"),
}
# VTK's types of element, by meshio's name for their corners. A curved one lists its corners first.
_TYPES = {
    ("vertex", 1): (1, 2),
    ("line", 2): (3, 4, 21, 35, 68, 75),
    ("triangle", 3): (5, 6, 7, 22, 34, 36, 69, 76),
    ("quad", 4): (8, 9, 23, 28, 30, 70, 77),
    ("tetra", 4): (10, 24, 71, 78),
    ("hexahedron", 8): (11, 12, 25, 29, 33, 72, 79),
    ("wedge", 6): (13, 26, 31, 32, 73, 80),
    ("pyramid", 5): (14, 27, 37, 74, 81),
}
SHAPES = {kind: shape for shape, kinds in _TYPES.items() for kind in kinds}
EMPTY, VOXEL = 0, 11
VOXEL_ORDER = [0, 1, 3, 2, 4, 5, 7, 6]  # its corners go along the axes, and not round the face
_COUNT = re.compile(rb"""NumberOf(Points|Cells|Components)=["'] *(-?\d{1,30})""")
_SECTION = re.compile(rb"\n(POINTS|CELLS|CELL_TYPES)((?: +\d{1,30}){1,2}).*\n")
_IS_TEXT = re.compile(rb".*\n.*\n\s*(?i:ascii)")
GHOSTS, NOT_OWN = "vtkGhostType", 1 | 32  # an element that another piece has, or that is blanked


def read(path: Path) -> meshio.Mesh:
    """The mesh in a VTK file, with all its pieces joined."""
    module, name = READERS[path.suffix.lower()]
    try:
        reader = getattr(import_module(f"vtkmodules.{module}"), name)()
    except ModuleNotFoundError:
        raise missing_extra(f"Reading {path} needs VTK.", "meshes") from None
    (_check_legacy_counts if module == "vtkIOLegacy" else _check_counts)(path)
    reader.SetFileName(str(path))
    if module == "vtkIOLegacy":
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
        reader.ReadAllFieldsOn()
    with _complaints_as_errors():
        reader.Update()
    with _complaints_as_errors():
        pieces = list(_pieces(reader.GetOutputDataObject(0)))
        mesh = joined([_mesh(piece) for piece in pieces])
    if module == "vtkIOLegacy" and mesh.cells and ends_in_a_digit(path):
        _check_last_type(pieces[-1])
    return mesh


def _check_counts(path: Path) -> None:
    """Refuses counts that are too large: VTK ends the process if it cannot allocate them."""
    for kind, count in _COUNT.findall(path.read_bytes()):
        if int(count) < 0:
            raise Unreadable(f"it counts {int(count)} {kind.decode().lower()}")
        array_checks.size(int(count), f"The mesh in {path}", "Use a coarser one.")


def _check_legacy_counts(path: Path) -> None:
    """Refuses a count above the file's size, which VTK would take gigabytes to notice."""
    data = path.read_bytes()
    for section in _SECTION.finditer(data):
        keyword, counts = section[1].decode(), [int(word) for word in section[2].split()]
        start = section.end()
        if keyword == "CELLS" and not data.startswith(b"OFFSETS", start):
            counts.append(
                _largest_in_elements(data, start, counts[-1])
            )  # each starts with its size
        if max(counts) > len(data):
            raise Unreadable(
                f"its {keyword} have the number {max(counts):,}, which is too large for a file of "
                f"{len(data):,} bytes"
            )


def _largest_in_elements(data: bytes, start: int, count: int) -> int:
    """In text, only a number with more digits than the file's size is looked for."""
    if _IS_TEXT.match(data):
        too_long = re.compile(rb"\d{%d,30}" % len(str(10 * len(data))))
        found = too_long.search(data, start, data.find(b"CELL_TYPES", start))
        return int(found[0]) if found else 0
    count = min(count, (len(data) - start) // 4)
    return int(np.frombuffer(data, ">i4", count, start).max(initial=0))


def _check_last_type(grid: Any) -> None:
    """A cut inside a solid's type leaves that of a point or a line, with too many corners."""
    if (last := grid.GetNumberOfCells() - 1) >= 0 and grid.IsA("vtkUnstructuredGrid"):
        kind, size = grid.GetCellType(last), grid.GetCellSize(last)
        if kind in (1, 2, 3, 7, 8) and size > (4 if kind == 8 else 3):
            raise Unreadable(CUT_SHORT)


@contextmanager
def _complaints_as_errors() -> Iterator[None]:
    """Raises what VTK would print, often as a mere warning, before giving a partial mesh."""
    from vtkmodules.vtkCommonCore import (
        vtkLogger,
        vtkObject,
        vtkOutputWindow,
        vtkStringOutputWindow,
    )

    window, earlier = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    shown, verbosity = vtkObject.GetGlobalWarningDisplay(), vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(window)
    vtkObject.GlobalWarningDisplayOn()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkLogger.SetStderrVerbosity(verbosity)
        vtkObject.SetGlobalWarningDisplay(shown)
        vtkOutputWindow.SetInstance(earlier)
    if said := window.GetOutput():
        text = said.decode(errors="replace") if isinstance(said, bytes) else said
        first = text.strip().split("\n\n")[0].partition("\n")[2]  # after the place in VTK's source
        raise Unreadable(f'VTK says "{" ".join(first.split("): ", 1)[-1].split())[:200]}"')


def _pieces(data: Any) -> Iterator[Any]:
    if data is not None and data.IsA("vtkDataSet"):
        yield data
    elif data is not None and data.IsA("vtkCompositeDataSet"):
        leaves = data.NewIterator()
        leaves.InitTraversal()
        while not leaves.IsDoneWithTraversal():
            yield from _pieces(leaves.GetCurrentDataObject())
            leaves.GoToNextItem()
    else:
        raise Unreadable("it holds no grid")


def _mesh(data: Any) -> meshio.Mesh:
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersCore import vtkAppendFilter

    if not data.GetNumberOfCells():
        if data.GetNumberOfPoints() and data.IsA("vtkUnstructuredGrid"):
            raise Unreadable(f"it has points but no elements, as if {CUT_SHORT}")
        return meshio.Mesh(np.empty((0, 3)), [])
    at_points, in_elements = _arrays(data.GetPointData()), _arrays(data.GetCellData())
    if not data.IsA("vtkUnstructuredGrid"):
        array_checks.size(6 * data.GetNumberOfCells(), "The grid", "Use a coarser one, or a mask.")
        listed = vtkAppendFilter()
        listed.SetOutputPointsPrecision(listed.DOUBLE_PRECISION)
        listed.AddInputData(data)
        listed.Update()
        data = listed.GetOutput()
    offsets = vtk_to_numpy(data.GetCells().GetOffsetsArray()).astype(int)
    nodes = vtk_to_numpy(data.GetCells().GetConnectivityArray())
    kinds, sizes = vtk_to_numpy(data.GetCellTypes()), np.diff(offsets)
    wanted = (kinds != EMPTY) & (in_elements.pop(GHOSTS, np.uint8(0)) & NOT_OWN == 0)
    elements, members = [], []
    for key in np.unique(sizes[wanted] << 8 | kinds[wanted]).tolist():
        size, kind = divmod(key, 256)
        shape, corners = SHAPES.get(kind, (None, 0))
        if shape is None or size < corners:
            raise Unreadable(
                f"dfc cannot cut its elements of VTK's type {kind} with {size} points. ParaView's "
                "filter Tetrahedralize can"
            )
        members.append(these := np.flatnonzero(wanted & (kinds == kind) & (sizes == size)))
        rows = nodes[offsets[these, None] + (VOXEL_ORDER if kind == VOXEL else np.arange(size))]
        elements.append((shape, rows.astype(int)))
    points = vtk_to_numpy(data.GetPoints().GetData()).astype(float)
    by_block = {name: [values[these] for these in members] for name, values in in_elements.items()}
    return meshio.Mesh(points, elements, at_points, by_block)


def _arrays(attributes: Any) -> dict[str, Array]:
    """The named arrays of single numbers or of vectors, which may be the regions or the fibres."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    arrays = map(attributes.GetArray, range(attributes.GetNumberOfArrays()))
    return {
        array.GetName(): vtk_to_numpy(array).copy()
        for array in arrays
        if array is not None and array.GetNumberOfComponents() in (1, 3)
        if isinstance(array.GetName(), str) and not array.IsA("vtkBitArray")
    }
