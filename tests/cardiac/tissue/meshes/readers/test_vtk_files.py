"""Files that VTK's own writers wrote."""

import sys

import numpy as np
import pytest
from vtkmodules import vtkCommonDataModel as model
from vtkmodules import vtkIOLegacy, vtkIOXML
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkFiltersSources import vtkCellTypeSource
from vtkmodules.vtkIOParallelXML import vtkXMLPUnstructuredGridWriter

import dfc
from tests.cardiac.tissue.meshes.shapes import area, check_every_cut, volumes


def blocks(kind="TETRA"):
    """A source of 4 × 2 × 1 unit cubes, which can give them in pieces."""
    source = vtkCellTypeSource()
    source.SetCellType(getattr(model, f"VTK_{kind}"))
    source.SetBlocksDimensions(4, 2, 1)
    return source


def image():
    """Its box is 4 × 2 × 1 too."""
    grid = model.vtkImageData()
    grid.SetDimensions(3, 3, 3)
    grid.SetSpacing(2, 1, 0.5)
    grid.SetOrigin(1, 2, 3)
    return with_array(grid, "Material", np.arange(8) % 2 + 1)


def with_array(grid, name, values):
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    grid.GetCellData().AddArray(array)
    return grid


def written(path, writer, source, **settings):
    writer = writer()
    writer.SetFileName(str(path))
    if source.IsA("vtkAlgorithm"):
        writer.SetInputConnection(source.GetOutputPort())
    else:
        writer.SetInputData(source)
    for name, value in settings.items():
        getattr(writer, f"Set{name}")(value)
    assert writer.Write()
    return path


def check_whole(path):
    mesh = dfc.Mesh.read(path)
    assert (abs(volumes(mesh)).sum(), area(mesh)) == pytest.approx((8, 28))
    return mesh


VTU, LEGACY = vtkIOXML.vtkXMLUnstructuredGridWriter, vtkIOLegacy.vtkDataSetWriter


@pytest.mark.parametrize(
    "kind",
    [
        *("HEXAHEDRON", "WEDGE", "PYRAMID", "QUADRATIC_TETRA", "QUADRATIC_HEXAHEDRON"),
        *("TRIQUADRATIC_HEXAHEDRON", "QUADRATIC_WEDGE", "QUADRATIC_PYRAMID"),
        *("LAGRANGE_TETRAHEDRON", "LAGRANGE_HEXAHEDRON", "BEZIER_WEDGE"),
    ],
)
def test_each_kind_of_element_fills_the_box(tmp_path, kind):
    check_whole(written(tmp_path / "a.vtu", VTU, blocks(kind)))


@pytest.mark.parametrize("kind", ["POLYHEDRON", "PENTAGONAL_PRISM"])
def test_elements_that_cannot_be_cut_are_refused(tmp_path, kind):
    with pytest.raises(dfc.DfcError, match="cannot cut its elements of VTK's type"):
        dfc.Mesh.read(written(tmp_path / "a.vtu", VTU, blocks(kind)))


@pytest.mark.parametrize(
    ("name", "writer", "settings"),
    [
        ("a.vtu", VTU, {"NumberOfPieces": 3, "DataMode": 0}),
        ("a.vtu", VTU, {"NumberOfPieces": 2, "DataMode": 1}),
        ("a.vtu", VTU, {"NumberOfPieces": 2, "EncodeAppendedData": False, "CompressorType": 2}),
        ("a.vtk", LEGACY, {"FileVersion": 42}),
        ("a.vtk", LEGACY, {"FileVersion": 51}),
        ("a.vtk", LEGACY, {"FileVersion": 51, "FileType": 2}),
    ],
)
def test_every_piece_is_read_and_a_cut_is_seen(tmp_path, capfd, name, writer, settings):
    path = written(tmp_path / name, writer, blocks("WEDGE"), **settings)
    check_whole(path)
    check_every_cut(path)
    assert tuple(capfd.readouterr()) == ("", "")


def test_a_file_for_each_piece(tmp_path):
    pieces = {"NumberOfPieces": 2, "EndPiece": 1}
    check_whole(written(tmp_path / "a.pvtu", vtkXMLPUnstructuredGridWriter, blocks(), **pieces))
    (tmp_path / "a_1.vtu").unlink()
    with pytest.raises(dfc.DfcError, match="piece 1"):
        dfc.Mesh.read(tmp_path / "a.pvtu")


@pytest.mark.parametrize(
    ("name", "writer", "settings"),
    [
        ("a.vtk", LEGACY, {"FileVersion": 51}),
        ("a.vtk", LEGACY, {"FileVersion": 42, "FileType": 2}),
        ("a.vti", vtkIOXML.vtkXMLImageDataWriter, {}),
    ],
)
def test_an_image_is_its_voxels(tmp_path, name, writer, settings):
    mesh = check_whole(written(tmp_path / name, writer, image(), **settings))
    assert mesh.origin.tolist() == [1, 2, 3]
    assert np.array_equal(mesh.tags, np.where(mesh.points[:, 0] == 1, 1, 2))


def test_blanked_elements_are_left_out(tmp_path):
    grid = with_array(image(), "vtkGhostType", np.uint8([32, 1, 0, 0, 0, 0, 0, 0]))
    mesh = dfc.Mesh.read(written(tmp_path / "a.vti", vtkIOXML.vtkXMLImageDataWriter, grid))
    assert abs(volumes(mesh)).sum() == pytest.approx(6)


def test_every_block_is_read(tmp_path):
    both, source = model.vtkMultiBlockDataSet(), blocks()
    source.Update()
    both.SetBlock(0, source.GetOutput())
    both.SetBlock(2, image())
    path = written(tmp_path / "a.vtm", vtkIOXML.vtkXMLMultiBlockDataWriter, both)
    mesh = dfc.Mesh.read(path)
    assert abs(volumes(mesh)).sum() == pytest.approx(16) and set(mesh.tags) == {0, 1, 2}
    next(tmp_path.glob("a/*.vti")).unlink()
    with pytest.raises(dfc.DfcError, match=r"\.vti"):
        dfc.Mesh.read(path)


def test_without_vtk_the_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.vtu").write_text("<VTKFile/>")
    monkeypatch.setitem(sys.modules, "vtkmodules.vtkIOXML", None)
    with pytest.raises(dfc.DfcError, match=r"needs VTK.*\[meshes\]"):
        dfc.Mesh.read(tmp_path / "a.vtu")


@pytest.mark.parametrize(
    ("count", "message"), [("2000000000", "would have over"), ("-1", "-1 points")]
)
def test_a_count_that_would_abort_vtk_is_refused(tmp_path, count, message):
    path = written(tmp_path / "a.vtu", VTU, blocks("WEDGE"))
    path.write_text(path.read_text().replace('NumberOfPoints="30"', f'NumberOfPoints="{count}"'))
    with pytest.raises(dfc.DfcError, match=message):
        dfc.Mesh.read(path)


@pytest.mark.parametrize(
    ("file_type", "old", "new"),
    [
        (1, b"POINTS 30", b"POINTS 400000000"),
        (1, b"CELLS 16 112", b"CELLS 16 400000000"),
        (1, b"112\n6", b"112\n400000000"),
        (2, b"112\n\0\0\0\6", b"112\n" + (400_000_000).to_bytes(4)),
    ],
)
def test_a_legacy_count_past_the_files_size_is_refused_unread(tmp_path, file_type, old, new):
    path = written(tmp_path / "a.vtk", LEGACY, blocks("WEDGE"), FileVersion=42, FileType=file_type)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(dfc.DfcError, match="400,000,000, which is too large for a file of"):
        dfc.Mesh.read(path)


def test_voxel_elements_in_an_unstructured_grid(tmp_path):
    grid = vtkAppendFilter()
    grid.AddInputData(image())
    grid.Update()
    assert grid.GetOutput().GetCellType(0) == model.VTK_VOXEL
    check_whole(written(tmp_path / "a.vtu", VTU, grid))
