"""Fibres, sheets and elements' tags, from the files that hold them."""

import meshio
import numpy as np
import pytest

import dfc
from tests.cardiac.tissue.meshes.shapes import box
from tests.designs import plain_cell

CUBE = [(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
# A tetrahedron, a triangle, a cube and another tetrahedron, which the reader sorts by kind.
ELEMENTS = "4\nTt 1 2 5 8 7\nTr 0 1 2 9\nHx 0 1 2 3 4 5 6 7 3\nTt 2 5 6 8 1\n"
ROWS = ["2 0 0 0 1 0", "1 1 1 1 -1 0", "0 1 0 0 0 1", "0 0 -1 1 0 0"]


@pytest.fixture
def carp(tmp_path):
    points = "".join(f"{x}000 {y}000 {z}000\n" for x, y, z in [*CUBE, (2, 1, 1)])
    (tmp_path / "m.pts").write_text(f"9\n{points}")
    (tmp_path / "m.elem").write_text(ELEMENTS)

    def read(text, name="m.lon", **options):
        (tmp_path / name).write_bytes(text.encode())
        return dfc.Mesh.read(tmp_path / "m.pts", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(["2", *ROWS, ""]),
        "\n".join(ROWS),
        "\n".join(["4", *ROWS]),
        "\ufeff" + "\r\n".join(["2", "", *ROWS, "", ""]).replace(" ", "\t"),
        "\n".join(["2,,", *ROWS]).replace(" ", ","),
    ],
)
def test_a_lon_file_gives_each_element_its_row(carp, text):
    mesh = carp(text)
    expected = {7: [1, 0, 0, 0, 1, 0], 3: [0, 1, 0, 0, 0, 1], 1: [0, 0, -1, 1, 0, 0]}
    assert sorted(mesh.element_tags) == [1, *[3] * 6, 7]
    assert np.c_[mesh.fibres, mesh.sheets].tolist() == [expected[x] for x in mesh.element_tags]


def test_another_lon_file_or_none(carp, tmp_path):
    mesh = carp("1\n" + "0 3 4\n" * 4, "other.lon", fibres=tmp_path / "other.lon")
    assert mesh.sheets is None and np.allclose(mesh.fibres, [0, 0.6, 0.8])
    assert carp("damaged", fibres=False).fibres is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n" + "1 0 0\n" * 3, "has 3 rows of fibres, but the mesh has 4 elements"),
        ("2\n" + "1 0 0\n" * 4, "line 2: expected a fibre and a sheet"),
        ("1\n" + "1 0 0\n" * 3 + "1 0", "line 5: expected a fibre, three"),
        ("", "has 0 rows"),
        ("0,6;0,8;0,0\n" * 4, "line 1: expected a fibre, three"),
        ("0,6 0,8 0,0\n" * 4, "line 1: expected a fibre, three"),
    ],
)
def test_a_lon_file_that_does_not_fit(carp, tmp_path, text, message):
    with pytest.raises(dfc.DfcError, match=message):
        carp(text, fibres=tmp_path / "m.lon")
    with pytest.warns(dfc.DfcWarning, match=f"without fibres.*{message}"):
        mesh = carp(text)
    assert len(mesh.tetrahedra) == 8
    with pytest.raises(dfc.DfcError, match="this one has none"):
        dfc.Tissue.from_mesh(plain_cell(), mesh, dx=0.5, diffusion=(2, 1))


@pytest.mark.parametrize(
    ("suffix", "format"), [("vtu", "vtu"), ("vtk", "vtk"), ("msh", "gmsh22"), ("msh", "gmsh")]
)
@pytest.mark.parametrize("at_points", [False, True])
def test_arrays_of_vectors(tmp_path, suffix, format, at_points):
    block, path = box(2, 1, 1), tmp_path / f"m.{suffix}"
    rows = len(block.points) + 1 if at_points else len(block.tetrahedra)
    vectors = np.random.default_rng(0).normal(size=(3, rows, 3))
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    arrays = dict(zip(("Fiber_Orientation", "sheet", "mine"), vectors, strict=True))
    data = (
        {"point_data": arrays} if at_points else {"cell_data": {x: [y] for x, y in arrays.items()}}
    )
    points = np.r_[block.points, [[9, 9, 9]]]
    meshio.Mesh(points, [("tetra", block.tetrahedra)], **data).write(path, format)
    mesh = dfc.Mesh.read(path)
    np.testing.assert_allclose([mesh.fibres, mesh.sheets], vectors[:2])
    np.testing.assert_allclose(dfc.Mesh.read(path, fibres="mine").fibres, vectors[2])
    with pytest.raises(dfc.DfcError, match="no array of vectors 'yours'"):
        dfc.Mesh.read(path, sheets="yours")


def test_a_saved_mesh_makes_the_same_tissue(tmp_path):
    block = box(3, 2, 2)
    vectors = np.random.default_rng(0).normal(size=(2, 72, 3))
    own = {"element_tags": np.arange(72) % 3, "tags": np.zeros(36, int)}
    mesh = dfc.Mesh(block.points, block.tetrahedra, fibres=vectors[0], sheets=vectors[1], **own)
    mesh.save(tmp_path / "m.vtu")
    one, other = (
        dfc.Tissue.from_mesh(plain_cell(), x, dx=0.3, diffusion=(3, 2, 1)).grid
        for x in (mesh, dfc.Mesh.read(tmp_path / "m.vtu"))
    )
    assert one.anatomy == other.anatomy and len(one.anatomy.tags) == 3
    np.testing.assert_allclose(
        [*one.medium.links.values()], [*other.medium.links.values()], atol=1e-9
    )
