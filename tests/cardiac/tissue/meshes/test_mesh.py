import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay

import dfc
from tests.cardiac.tissue.meshes.shapes import area, box, enclosed, volumes

CORNERS = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]


def test_the_surface_of_a_box_is_closed_and_outward():
    mesh = box(2, 3, 4)
    assert (len(mesh.surface), area(mesh), enclosed(mesh)) == pytest.approx((104, 52, 24))
    assert repr(mesh) == "<Mesh: 60 points, 144 tetrahedra, 2 × 3 × 4 mm>"


def test_a_cube_has_its_sides_a_diagonal_on_each_face_and_one_inside():
    mesh = box(1, 1, 1)
    squares = (np.diff(mesh.points[mesh.edges], axis=1) ** 2).sum(axis=(1, 2))
    assert np.bincount(squares.astype(int)).tolist() == [0, 12, 6, 1]


def test_repeated_and_collapsed_tetrahedra_leave_the_surface_alone():
    plain = box(2, 2, 2)
    mesh = dfc.Mesh(plain.points, [*plain.tetrahedra, plain.tetrahedra[0, ::-1], [0, 0, 1, 3]])
    assert mesh.surface.tolist() == plain.surface.tolist()


def test_duplicate_points_are_welded_unless_asked():
    cube = box(1, 1, 1)
    halves = [*cube.points, *cube.points + np.eye(3)[0]], [*cube.tetrahedra, *cube.tetrahedra + 8]
    assert len(dfc.Mesh(*halves).points) == 16
    assert area(dfc.Mesh(*halves)) == pytest.approx(10)
    assert area(dfc.Mesh(*halves, weld=False).refined().scaled(2)) == pytest.approx(48)


def test_an_unused_point_is_no_part_of_the_tissue():
    mesh = dfc.Mesh([[-50, 0, 0], *CORNERS], [[1, 2, 3, 4]])
    assert mesh.origin.tolist() == [0, 0, 0]
    assert mesh.near((-50, 0, 0)).tolist() == [1]
    assert mesh.near((0.9, 0, 0), radius=1).tolist() == [2, 1]
    assert mesh.voxelise(1).shape == (2, 2, 2)


def test_refining_keeps_the_shape_and_makes_no_slivers():
    mesh = dfc.Mesh([[0, 0, 0], [3, 0, 0], [0, 2, 0], [1, 1, 2]], [[0, 1, 2, 3]])
    fine = mesh.refined().refined().refined()
    assert len(fine.points) == 9 * 10 * 11 // 6
    assert fine.points[:4].tolist() == mesh.points.tolist()
    assert volumes(fine) == pytest.approx(np.full(512, 2 / 512))
    assert area(fine) == pytest.approx(area(mesh))
    longest = np.linalg.norm(np.diff(fine.points[fine.edges], axis=1), axis=2).max()
    assert longest == pytest.approx(13**0.5 / 8)


def test_a_tagged_surface_stays_thin_when_refined():
    plain = box(3, 1, 1)
    tags = np.where(plain.points[:, 0] == 0, 9, 2)
    fine = dfc.Mesh(plain.points, plain.tetrahedra, tags=tags, tag_names={9: "end"}).refined()
    assert fine.tags.tolist() == np.where(fine.points[:, 0] == 0, 9, 2).tolist()
    assert fine.scaled(3).tag_names == {9: "end"}


def test_voxels_on_the_walls_are_inside():
    mask = box(2, 3, 1).scaled(0.3).voxelise(0.1)
    assert mask.shape == (7, 10, 4) and mask.all()
    i, j, k = np.indices((301, 301, 301), sparse=True)
    assert np.array_equal(dfc.Mesh(CORNERS, [[0, 1, 2, 3]]).voxelise(1 / 300), i + j + k <= 300)


@pytest.mark.parametrize("origin", [0, -41.3, 300.1])
@pytest.mark.parametrize(
    "stored",
    [
        np.float32,
        lambda x: np.float32(x).astype(float),
        np.vectorize(lambda x: float(f"{np.float32(x):.8g}")),
    ],
    ids=["float32", "widened", "printed"],
)
def test_a_mesh_stored_in_float32_keeps_its_walls(origin, stored):
    cube = box(1, 1, 1)
    slab = dfc.Mesh(stored(cube.points * (2, 0.7, 0.3) + origin), cube.tetrahedra)
    for mask in (slab.voxelise(0.05), slab.scaled(10).refined().voxelise(0.5)):
        assert mask.shape == (41, 15, 7) and mask.all()
    corner = dfc.Mesh(stored(np.multiply(CORNERS, 0.7) + origin), [[0, 1, 2, 3]])
    assert np.array_equal(corner.voxelise(0.1), np.indices((8, 8, 8)).sum(axis=0) <= 7)


@pytest.mark.parametrize(("by", "remedy"), [(0.1, "10"), (0.001, "1000"), (1000, "0.001")])
def test_a_heart_that_is_not_in_mm_is_warned_of(by, remedy):
    heart = dfc.Mesh.ventricles(spacing=10).scaled(by)
    for use in (lambda: heart.voxelise(5 * by), lambda: dfc.Automaton(heart, delay_per_mm=1 / by)):
        with pytest.warns(dfc.DfcWarning, match=rf"mm across.*scaled\({remedy}\)"):
            use()


@pytest.mark.filterwarnings("error")
def test_a_small_slab_and_a_heart_said_to_be_in_mm_are_not_warned_of():
    heart = dfc.Mesh.ventricles(spacing=10)
    mouse = heart.scaled(0.1).scaled(1).refined()
    for mesh in (box(4, 3, 3), box(9, 2, 1), heart, heart.scaled(0.3), mouse):
        assert mesh.voxelise(1).any()


@pytest.mark.parametrize("dx", [0.03, 0.2])
def test_voxels_agree_with_scipys_point_location(dx):
    cloud = Delaunay(np.random.default_rng(0).random((60, 3)) * (1, 2, 1.5) - 4)
    mesh = dfc.Mesh(cloud.points, cloud.simplices[::2]).scaled(1)
    mask = mesh.voxelise(dx)
    found = cloud.find_simplex(mesh.origin + dx * np.moveaxis(np.indices(mask.shape), 0, -1))
    assert np.array_equal(mask, (found >= 0) & (found % 2 == 0))


@pytest.mark.parametrize("spacing", [10, 7, 4.5, 3])
def test_the_ventricles_are_one_piece_with_two_cavities(spacing):
    mesh = dfc.Mesh.ventricles(spacing=spacing)
    points = len(mesh.points)
    graph = coo_array((np.ones(len(mesh.edges)), mesh.edges.T), shape=(points, points))
    assert connected_components(graph)[0] == 1
    assert volumes(mesh).min() > spacing**3 / 100
    assert enclosed(mesh) == pytest.approx(volumes(mesh).sum())
    assert set(mesh.tags) == set(mesh.tag_names) == {1, 2, 3}
    across = mesh.voxelise(1)[:, :, round(-22 - mesh.origin[2])]
    assert ndimage.label(~np.pad(across, 1))[1] == 3  # with the outside


def test_the_ventricles_converge_on_one_shape():
    coarse, fine = (dfc.Mesh.ventricles(spacing=spacing) for spacing in (3, 2))
    assert enclosed(coarse) == pytest.approx(enclosed(fine), rel=0.03)
    assert len(fine.points) == pytest.approx(enclosed(fine) / 2**3, rel=0.4)


def test_a_picture_shows_the_faces_towards_the_viewer():
    mesh = box(1, 1, 1)
    values = np.where(mesh.points[:, 2] == 1, 5, np.inf)
    above, below = (
        mesh.plot(values, ax=Figure().subplots(), view=(0, up), cmap="spring").collections[0]
        for up in (90, -90)
    )
    assert np.ptp(above.get_facecolor()[-1, :3]) > 0.5
    assert np.ptp(below.get_facecolor()[-1, :3]) == 0  # grey


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: dfc.Mesh([], []), "no points"),
        (lambda: dfc.Mesh(CORNERS, []), "no tetrahedra"),
        (lambda: dfc.Mesh(CORNERS, [[0, 1, 2]]), "only a surface"),
        (lambda: dfc.Mesh(CORNERS, [[1, 2, 3, 4]]), "Tetrahedron 0 uses point 4.*subtract 1"),
        (lambda: dfc.Mesh(CORNERS, [[0, 1, 2, -1]]), "point -1, which is out of range"),
        (lambda: dfc.Mesh(CORNERS, [[0, 1, 2, 1 << 32]]), "out of range"),
        (lambda: dfc.Mesh(CORNERS, [[0, 1, 2, 2.5]]), "whole numbers"),
        (lambda: dfc.Mesh(CORNERS, [[0, 1, 2, 3], [0, 1]]), "rows of one length"),
        (lambda: dfc.Mesh([[0, 0]] * 4, [[0, 1, 2, 3]]), "rows of x, y and z"),
        (lambda: dfc.Mesh([*CORNERS, [0, np.nan, 0]], [[0, 1, 2, 3]]), "Point 4 is at"),
        (lambda: dfc.Mesh(CORNERS, [[0, 1, 2, 3]], tags=[1]), "each of the 4 points"),
        (lambda: dfc.Mesh.ventricles(spacing=11), "10 mm or less"),
        (lambda: dfc.Mesh.ventricles(spacing=1e-200), "larger spacing"),
        (lambda: box(1, 1, 1).scaled(0), "greater than 0"),
        (lambda: box(1, 1, 1).near((0, 0)), "x, y and z"),
        (lambda: box(1, 1, 1).voxelise(1e-300), "larger dx"),
        (lambda: dfc.Mesh(1 - np.array(CORNERS), [[0, 1, 2, 3]]).voxelise(2), "no cell is inside"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(dfc.DfcError, match=message):
        mistake()
