import csv
import re
from itertools import combinations

import meshio
import numpy as np
import pytest

import dfc
from tests.cardiac.tissue.meshes.shapes import SHARED, area, box, check_every_cut, enclosed, volumes

PTS = "5\n0 0 0\n1000 0 0\n0 1000 0\n0 0 1000\n1000 1000 1000\n"
ELEM = "2\nTt 0 1 2 3 7\nTt 1 2 3 4 8\n"

# A cube with a pyramid on top and a wedge beside it, and a tetrahedron on the pyramid.
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
HOUSE = np.array(
    [*((*xy, z) for z in (0, 1) for xy in SQUARE), (0.5, 0.5, 2), (2, 0, 0), (2, 1, 0), (0.5, 0, 2)]
)
ROOMS = {
    "hexahedron": [[0, 1, 2, 3, 4, 5, 6, 7]],
    "pyramid": [[4, 5, 6, 7, 8]],
    "wedge": [[1, 9, 5, 2, 10, 6]],
    "tetra": [[4, 5, 8, 11]],
    "quad": [[0, 1, 2, 3]],
    "line": [[0, 6]],
}
HOUSE_VOLUME = 1 + 1 / 3 + 1 / 2 + 1 / 12
HOUSE_AREA = 4 + 3 * 5**0.5 / 4 + (2 + 2**0.5) + (1 / 2 + 2 * 5**0.5 / 8)


def written(path, points, cells, **data):
    meshio.Mesh(points, cells, **data).write(path)
    return path


def carp(folder, pts=PTS, elem=ELEM):
    (folder / "a.b.pts").write_bytes(pts.encode())
    (folder / "a.b.elem").write_bytes(elem.encode())
    return folder / "a.b.pts"


@pytest.mark.parametrize("name", SHARED)
def test_published_meshes_have_their_stated_sizes(shared, name):
    table = (shared / "meshes" / "sources.tsv").read_text().splitlines()
    row = next(row for row in csv.DictReader(table, delimiter="\t") if row["file"] == name)
    mesh = dfc.Mesh.read(shared / "meshes" / name).scaled(1)
    assert (len(mesh.points), len(mesh.tetrahedra)) == (int(row["nodes"]), int(row["tets"]))
    assert enclosed(mesh) == pytest.approx(abs(volumes(mesh)).sum())
    dx = enclosed(mesh) ** (1 / 3) / 40
    assert mesh.voxelise(dx).sum() * dx**3 == pytest.approx(enclosed(mesh), rel=0.01)


def test_gmshs_surfaces_and_volumes_are_named(shared):
    mesh = dfc.Mesh.read(shared / "meshes" / "ldrb_mesh.msh")
    names = np.array([mesh.tag_names[tag] for tag in mesh.tags])
    assert set(names[mesh.surface.ravel()]) == {"ENDO", "EPI", "BASE"}
    assert set(np.delete(names, mesh.surface.ravel())) == {"WALL"}


@pytest.mark.parametrize("suffix", [".vtu", ".VTK", ".msh", ".mesh", ".inp", ".node"])
def test_formats_are_read_in_silence(tmp_path, capsys, suffix):
    mesh = box(2, 1, 1)
    path = written(tmp_path / f"box{suffix}", mesh.points, {"tetra": mesh.tetrahedra})
    capsys.readouterr()
    read = dfc.Mesh.read(path)
    assert np.array_equal(read.points, mesh.points)
    assert np.array_equal(read.tetrahedra, mesh.tetrahedra)
    assert tuple(capsys.readouterr()) == ("", "")


def test_mixed_elements_are_cut_to_match_however_they_are_numbered_or_turned(tmp_path):
    random = np.random.default_rng(0)
    for _ in range(8):
        points = HOUSE @ np.linalg.qr(random.normal(size=(3, 3)))[0]
        edges = []
        for number in (np.arange(12), random.permutation(12)):
            cells = {kind: number[rows] for kind, rows in ROOMS.items()}
            mesh = dfc.Mesh.read(written(tmp_path / "a.vtu", points[np.argsort(number)], cells))
            assert abs(volumes(mesh)).sum() == pytest.approx(HOUSE_VOLUME)
            assert area(mesh) == pytest.approx(HOUSE_AREA)
            edges.append(set(map(frozenset, np.argsort(number)[mesh.edges].tolist())))
        assert edges[0] == edges[1]


def test_a_curved_element_gives_its_corners(tmp_path):
    points = np.random.default_rng(0).random((10, 3))
    mesh = dfc.Mesh.read(written(tmp_path / "a.vtu", points, {"tetra10": [range(10)]}))
    assert mesh.tetrahedra.tolist() == [[0, 1, 2, 3]]


def test_tags_are_the_usual_array_or_the_one_named(tmp_path):
    path = written(
        tmp_path / "a.vtu",
        HOUSE[[0, 1, 3, 4, 6]],
        {"tetra": [[0, 1, 2, 3], [1, 2, 3, 4]]},
        cell_data={"quality": [[0.5, 0.7]], "id": [[0, 1]], "Material": [[31.0, 30.0]]},
        point_data={"scar": [0, 0, 1, 0, 0]},
    )
    assert dfc.Mesh.read(path).tags.tolist() == [31, 31, 31, 31, 30]
    assert dfc.Mesh.read(path, tags="scar").tags.tolist() == [0, 0, 1, 0, 0]
    with pytest.raises(dfc.DfcError, match=r"'quality'. Choose from: id, Material, scar"):
        dfc.Mesh.read(path, tags="quality")


def test_a_saved_mesh_comes_back(tmp_path):
    mesh, path = dfc.Mesh.ventricles(spacing=10), tmp_path / "heart.vtu"
    mesh.save(path, values={"height (mm)": mesh.points[:, 2]})
    with pytest.raises(dfc.DfcError, match="Cannot save an array"):
        mesh.save(path, values={'"><': mesh.tags})
    with pytest.raises(dfc.DfcError, match=r"as \.vtu"):
        mesh.save(tmp_path / "heart.stl")
    back = dfc.Mesh.read(path)
    for name in ("points", "tetrahedra", "tags"):
        assert np.array_equal(getattr(back, name), getattr(mesh, name))
    assert np.array_equal(meshio.read(path).point_data["height (mm)"], mesh.points[:, 2])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").lower(),
        lambda text: text.replace(" ", ", ") + ",,\n",
        lambda text: "# a heart\n\n" + text.replace("\n", "  \n\n"),
        lambda text: text[2:].replace("Tt ", "").strip(),
        lambda text: text[2:].replace("Tt ", "").replace(" ", ".000e+00 "),
    ],
)
def test_opencarps_lists_are_read_however_they_were_saved(tmp_path, change):
    mesh = dfc.Mesh.read(carp(tmp_path, change(PTS), change(ELEM)).with_suffix(".elem"))
    assert mesh.points.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]
    assert mesh.tetrahedra.tolist() == [[0, 1, 2, 3], [1, 2, 3, 4]]
    assert mesh.tags.tolist() == [7, 8, 8, 8, 8]


@pytest.mark.parametrize(("top", "end"), [("4 5 6 7", "2 10 6"), ("4 7 6 5", "2 6 10")])
def test_opencarps_other_elements_are_read_with_their_tops_either_way_round(tmp_path, top, end):
    pts = "\n".join(" ".join(map(str, 1000 * point)) for point in HOUSE)
    elem = f"5\nHx 0 1 2 3 {top}\nPy 4 5 6 7 8\nPr 1 9 5 {end}\nTt 4 5 8 11\nLn 0 6\n"
    mesh = dfc.Mesh.read(carp(tmp_path, pts, elem))
    assert (enclosed(mesh), area(mesh)) == pytest.approx((HOUSE_VOLUME, HOUSE_AREA))
    assert mesh.tags is None


@pytest.mark.parametrize(
    ("pts", "elem", "message"),
    [
        ("", ELEM, r"pts is empty"),
        (PTS, "0\n", r"elem is empty"),
        (PTS[:-15], ELEM, "counting 5 rows, but has 4"),
        ("x y z\n" + PTS[2:], ELEM, "line 1: expected x, y and z, not 'x y z'"),
        (PTS.replace("0 0 0", "0,5 0 0", 1), ELEM, "line 2: expected x, y and z"),
        (PTS.replace("0 0 0", "nan 0 0", 1), ELEM, "Point 0 is at"),
        (PTS, ELEM.replace("Tt", "Zz"), "line 2: 'Zz' is no kind of element"),
        (PTS, ELEM.replace("3 4", "3 5"), "element 1 uses point 5, which is out of range"),
        (PTS, ELEM.replace("3 4", "3 4.5"), "line 3: expected 4 whole"),
        (PTS, "0,,1,2,3\n", "line 1: expected 4 whole.*'0,,1,2,3'"),
        (PTS, ",1,2,3,4\n", "line 1: expected 4 whole"),
        (PTS, "#N/A,1,2,3\n1,2,3,4\n", "line 1: expected 4 whole"),
        (PTS, "1 2 3 1e99\n", "line 1: expected 4 whole"),
        (PTS, "1\nTr 0 1 2\n", "only triangle elements.*surface"),
    ],
)
def test_mistakes_in_lists_are_explained(tmp_path, pts, elem, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.Mesh.read(carp(tmp_path, pts, elem))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.vtu", None, "No such file"),
        ("a.pts", PTS, r"a\.elem: No such file.*side by side"),
        ("a.vtu", "", "is empty"),
        ("a.node", "\n", "is empty"),
        ("a.msh", "a heart", "not what its name says"),
        ("a.vol", "\ufeffmesh3d\n", "byte-order mark"),
        ("a.heart", "1 2 3", "file format"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n", r"a\.off: .*surface"),
    ],
)
def test_files_that_are_no_solid_mesh_are_explained(tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(dfc.DfcError, match=message):
        dfc.Mesh.read(tmp_path / name)


def test_an_index_out_of_range_names_its_file(tmp_path):
    path = written(tmp_path / "a.vtu", HOUSE, {"hexahedron": [[0, 1, 2, 3, 4, 5, 6, 12]]})
    with pytest.raises(dfc.DfcError, match=r"a\.vtu: The hexahedron element 0 uses point 12"):
        dfc.Mesh.read(path)


@pytest.mark.parametrize(
    ("suffix", "format", "options"),
    [
        (".msh", "ansys", {"binary": False}),
        (".msh", "ansys", {"binary": True}),
        (".msh", "gmsh22", {"binary": True}),
        (".avs", "avsucd", {}),
        (".meshb", "medit", {}),
        (".lb8.ugrid", "ugrid", {}),
        (".vol", "netgen", {}),
        (".vol.gz", "netgen", {}),
        (".xml", "dolfin-xml", {}),
        (".node", "tetgen", {}),
        (".ele", "tetgen", {}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # NumPy's, of an empty table
def test_a_truncated_file_neither_hangs_nor_loses_elements(tmp_path, suffix, format, options):
    mesh, path = box(1, 1, 1), tmp_path / f"box{suffix}"
    cells = [("tetra", mesh.tetrahedra)]
    if suffix not in (".xml", ".lb8.ugrid", ".node", ".ele"):
        cells = [("tetra", half) for half in np.vsplit(mesh.tetrahedra, 2)]
    meshio.Mesh(mesh.points, cells).write(path, format, **options)
    assert np.array_equal(dfc.Mesh.read(path).tetrahedra, mesh.tetrahedra)
    check_every_cut(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.off", "OFF\n", "only a surface"),
        ("a.ply", "ply\n", "only a surface"),
        ("a.BDF", "GRID\n", r"the Nastran format.*Save it as \.vtu"),
        ("a.dato.gz", "$COOR\n", "the PERMAS format"),
        ("a.msh", '(0 "Fluent")\n', "the Ansys Fluent format"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(dfc.DfcError, match=message):
        dfc.Mesh.read(tmp_path / name)


def test_two_meshes_in_a_dolfin_file_are_refused(tmp_path):
    path = written(tmp_path / "a.xml", HOUSE, {"tetra": ROOMS["tetra"]})
    path.write_text(re.sub(r"(?s)<mesh .*</mesh>", r"\g<0>\g<0>", path.read_text()))
    with pytest.raises(dfc.DfcError, match="only 1 of its 2 elements"):
        dfc.Mesh.read(path)


def tetgen(folder, node, ele):
    (folder / "a.1.node").write_text(node)
    (folder / "a.1.ele").write_text(ele)
    return folder / "a.1.ele"


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("gap", ["\t", "   "])
def test_tetgens_curved_elements_and_regions(tmp_path, first, gap):
    corners = np.array([[0, 0, 0], [6, 0, 0], [0, 6, 0], [0, 0, 6]])
    points = [*corners, *((a + b) / 2 for a, b in combinations(corners, 2))]
    node = "10 3 1 1\n" + "".join(
        f"{n} {x} {y} {z} 0.5 1\n" for n, (x, y, z) in enumerate(points, first)
    )
    ele = f"1 10 1\n {first} {' '.join(str(n + first) for n in range(10))} -20\n# by tetgen\n"
    mesh = dfc.Mesh.read(tetgen(tmp_path, node.replace(" ", gap), ele.replace(" ", gap)))
    assert abs(volumes(mesh)).sum() == pytest.approx(36) and set(mesh.tags) == {-20}


@pytest.mark.parametrize(
    ("ele", "message"),
    [
        ("2 4 0\n1 1 2 3 4\n", "counting 2 rows, but has 1"),
        ("1 4 0\n1 1 2 3 4\n2 1 2 3 4\n", "counting 1 rows, but has 2"),
        ("1 4 0\n1 0 1 2 3\n", "uses node 0, which it does not list"),
        ("1 4 0\n1 1 2 3\n", "line 2: expected a number, 4 nodes"),
        ("1 3 0\n1 1 2 3\n", "have 3 nodes"),
    ],
)
def test_mistakes_in_tetgens_files_are_explained(tmp_path, ele, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.Mesh.read(tetgen(tmp_path, "4 3\n1 0 0 0\n2 1 0 0\n3 0 1 0\n4 0 0 1\n", ele))


def test_medits_counts_may_follow_their_keywords_and_other_sections_are_passed_over(tmp_path):
    text = (
        "MeshVersionFormatted 1 # by Mmg\nDimension 3\nVertices 4\n0 0 0 0\n6e0 0 0 0\n0 6 0 0\n"
        "0 0 6 0\nRequiredTriangles\n1\n1\n\nTetrahedra 1\n1 2 3 4 3\nEnd\n"
    )
    (tmp_path / "a.mesh").write_text(text)
    assert enclosed(dfc.Mesh.read(tmp_path / "a.mesh")) == pytest.approx(36)
    (tmp_path / "a.mesh").write_text(text.replace("RequiredTriangles", "PrismsP2"))
    with pytest.raises(dfc.DfcError, match="cannot cut its elements of the kind prismsp2"):
        dfc.Mesh.read(tmp_path / "a.mesh")


@pytest.mark.parametrize("suffix", [".ele", ".elem", ".inp", ".vtk"])
def test_a_cut_inside_the_last_elements_last_number_is_seen(tmp_path, suffix):
    mesh, path = box(5, 5, 5), tmp_path / f"a{suffix}"
    if suffix == ".elem":
        np.savetxt(path.with_suffix(".pts"), mesh.points)
        np.savetxt(path, mesh.tetrahedra, "%d")
    else:
        options = {"binary": False} if suffix == ".vtk" else {}
        meshio.Mesh(mesh.points, {"tetra": mesh.tetrahedra}).write(path, **options)
    path.write_text(text := path.read_text().rstrip())
    assert np.array_equal(dfc.Mesh.read(path).tetrahedra, mesh.tetrahedra)
    path.write_text(text[:-1])
    with pytest.raises(dfc.DfcError, match=r"cut short|too soon"):
        dfc.Mesh.read(path)
