"""Files that Gmsh wrote. gmsh/make.py says what is in them."""

import shutil
from pathlib import Path

import meshio
import numpy as np
import pytest

import dfc
from tests.cardiac.tissue.meshes.shapes import area, box, check_every_cut, volumes

FOLDER = Path(__file__).parent / "gmsh"
MSH = sorted(path.name for path in FOLDER.glob("*.msh"))


def check_solid(mesh):
    assert (abs(volumes(mesh)).sum(), area(mesh)) == pytest.approx((3, 14))


def changed(folder, name, change):
    (folder / name).write_bytes(change((FOLDER / name).read_text()).encode())
    return folder / name


@pytest.mark.parametrize("name", MSH)
def test_every_version_gives_the_solid_and_its_groups(name):
    mesh = dfc.Mesh.read(FOLDER / name)
    check_solid(mesh)
    x = mesh.points[:, 0]
    assert np.array_equal(mesh.tags, np.select([x < 1e-6, x < 1 + 1e-6], [9, 7], 5))
    assert mesh.tag_names == {5: "all tissue", 7: "scar", 9: "end"}


@pytest.mark.parametrize("name", ["mixed.inp", "curved.inp", "curved.mesh"])
def test_its_exports_give_the_solid(name):
    check_solid(dfc.Mesh.read(FOLDER / name))


@pytest.mark.parametrize("name", [*MSH, "curved.mesh"])
def test_a_truncated_file_is_refused(tmp_path, name):
    check_every_cut(Path(shutil.copy(FOLDER / name, tmp_path)))


@pytest.mark.parametrize("name", ["2.2.msh", "4.1-all.msh", "curved.inp", "curved.mesh"])
def test_a_file_that_went_through_windows(tmp_path, name):
    path = changed(tmp_path, name, lambda text: "\ufeff\r\n" + text.replace("\n", " \r\n"))
    check_solid(dfc.Mesh.read(path))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text + text, "several files"),
        (lambda text: text.replace("$Nodes\n23", "$Nodes\n22"), "more than it counts"),
        (lambda text: text.replace("$Nodes\n23\n1 ", "$Nodes\n23\n2 "), "two nodes with the"),
        (lambda text: text.replace("$Nodes\n23\n1 ", "$Nodes\n23\n99 "), "uses node 1,"),
        (lambda text: text.replace("$Nodes\n23\n1 ", "$Nodes\n23\nx "), r"\$Nodes is damaged"),
        (lambda text: text.replace("$Elements\n", "$Elements\n1"), r"counts \d+ elements, but"),
        (lambda text: text.replace("\n1 3 2 ", "\n1 35 2 "), "Gmsh's type 35"),
        (lambda text: text.replace("2.2 0", "3 0"), "format 3"),
    ],
)
def test_damage_is_explained(tmp_path, change, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.Mesh.read(changed(tmp_path, "2.2.msh", change))


def test_no_script_is_run(tmp_path):
    script = f'Printf("ran") > "{tmp_path / "ran"}";\n'
    for name in ("a.msh", "a.geo", "2.2.msh.opt"):
        (tmp_path / name).write_text(script)
    for name in ("a.msh", "a.geo"):
        with pytest.raises(dfc.DfcError, match=r"not what its name says|is a script"):
            dfc.Mesh.read(tmp_path / name)
    check_solid(dfc.Mesh.read(shutil.copy(FOLDER / "2.2.msh", tmp_path)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("format", ["gmsh22", "gmsh"])
def test_regions_may_be_an_array_of_data(tmp_path, format):
    cube, path = box(1, 1, 1), tmp_path / "a.msh"
    data = {"point_data": {"scar": cube.points[:, 0]}, "cell_data": {"Material": [np.full(6, 4.0)]}}
    meshio.Mesh(cube.points, {"tetra": cube.tetrahedra}, **data).write(path, format)
    assert set(dfc.Mesh.read(path).tags) == {4}
    assert np.array_equal(dfc.Mesh.read(path, tags="scar").tags, cube.points[:, 0])
