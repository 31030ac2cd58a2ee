"""Rule-based fibres and the surfaces that they need, against shapes whose answers are known."""

from functools import cache

import numpy as np
import pytest

import dfc
from tests.cardiac.tissue.meshes.shapes import SHARED, box
from tests.designs import plain_cell

INNER, OUTER, HEIGHT = 10, 20, 90


@cache
def ventricles():
    return dfc.Mesh.ventricles(spacing=4).with_fibres()


def tube(layers, **angles):
    """A thick tube round the z axis, whose base is its top."""
    block = box(layers, 32, 12)
    r, turn, z = (block.points / [layers, 32, 12]).T
    radius, angle = INNER + (OUTER - INNER) * r, 2 * np.pi * (turn % 1)
    points = np.c_[radius * np.cos(angle), radius * np.sin(angle), HEIGHT * z]
    surfaces = {"endocardium": r == 0, "epicardium": r == 1, "base": z == 1}
    return dfc.Mesh(points, block.tetrahedra).with_fibres(surfaces=surfaces, **angles)


def helix(fibres, outward):
    """In degrees, positive if right-handed about z."""
    return np.degrees(np.arctan(fibres[:, 2] / (fibres * np.cross([0, 0, 1], outward)).sum(axis=1)))


def radial(places):
    radius = np.hypot(*places[:, :2].T)
    return radius, places * [1, 1, 0] / radius[:, None]


@pytest.mark.parametrize("angles", [{}, {"endo": 40, "epi": -75}])
def test_a_tube_has_the_analytic_depth_and_a_right_handed_helix_inside(angles):
    mesh = tube(6, **angles)
    exact = np.log(radial(mesh.points)[0] / INNER) / np.log(OUTER / INNER)
    np.testing.assert_allclose(mesh.depth, exact, atol=0.01)
    middles = mesh.points[mesh.tetrahedra].mean(axis=1)
    upper, (radius, outward) = middles[:, 2] > 65, radial(middles)
    endo, epi = angles.get("endo", 60), angles.get("epi", -60)
    expected = endo + (epi - endo) * np.log(radius / INNER) / np.log(OUTER / INNER)
    np.testing.assert_allclose(helix(mesh.fibres, outward)[upper], expected[upper], atol=3)
    assert (mesh.sheets * outward).sum(axis=1)[upper].min() > 0.99


@pytest.mark.parametrize("change", [lambda x: x, dfc.Mesh.refined, lambda x: x.scaled(1)])
def test_fibres_turn_within_a_wall_that_is_one_element_thick(change):
    tissue = dfc.Tissue.from_mesh(plain_cell(), change(tube(1)), dx=1.5, diffusion=(0.2, 0.1))
    places = np.stack(tissue.coordinates, axis=-1)[tissue.grid.inside]
    upper, (radius, outward) = places[:, 2] > 65, radial(places)
    angles = helix(tissue.given["fibres"].vectors, outward)
    expected = 60 - 120 * (radius - INNER) / (OUTER - INNER)
    np.testing.assert_allclose(angles[upper], expected[upper], atol=5)
    inner = np.hypot(*tissue.coordinates[:2])[tissue.region("endocardium")]
    assert inner.max() < INNER + 1.5 and len(inner) > 0.8 * 2 * np.pi * INNER * HEIGHT / 1.5**2


def test_the_surfaces_of_the_built_in_ventricles_are_found():
    mesh = ventricles()
    left, right, outer, base = (
        mesh.points[mesh.surfaces[name]]
        for name in ("left endocardium", "right endocardium", "epicardium", "base")
    )
    assert base[:, 2].min() > -8 and outer[:, 2].min() < -84  # the rim is rounded over 7.6 mm
    level = [np.linalg.norm((x - [0, 0, -15]) / [35, 35, 70], axis=1) for x in (left, right, outer)]
    assert level[0].max() < 0.87 and min(level[1].min(), level[2].min()) > 0.88
    assert right[:, 0].max() < 0 and outer[:, 0].min() < -61
    assert np.array_equal(
        np.unique(np.concatenate([*mesh.surfaces.values()])), np.unique(mesh.surface)
    )


@pytest.mark.parametrize(
    ("inside", "outside"),
    [(25.5, 33.5), (-25.5, -33.5), (-56, -60.5)],
    ids=["left", "septum", "right"],
)
def test_each_wall_turns_from_a_right_handed_to_a_left_handed_helix(inside, outside):
    mesh = ventricles()
    tissue = dfc.Tissue.from_mesh(plain_cell(), mesh, dx=1.25)
    spots = (tissue.region(dfc.Near((x, 0, -15))) for x in (inside, outside))
    fibres = np.vstack([tissue.given["fibres"].at(spot) for spot in spots])
    first, second = helix(fibres, np.array([np.sign(inside), 0, 0]))
    assert 15 < first < 62 and -62 < second < -15


def test_surfaces_found_by_shape_are_those_that_the_file_tags(shared):
    tagged = dfc.Mesh.read(shared / "meshes/ldrb_mesh.msh")
    bare = dfc.Mesh(tagged.points, tagged.tetrahedra).with_fibres()
    by_number = tagged.with_fibres(surfaces={"endocardium": 3, "epicardium": "EPI", "base": [5]})
    assert np.array_equal(by_number.fibres, tagged.with_fibres().fibres)
    for name, tag in (("endocardium", "ENDO"), ("epicardium", "EPI"), ("base", "BASE")):
        assert len(np.setxor1d(bare.surfaces[name], tagged.surfaces[tag])) < 0.02 * len(bare.points)
    cosines = (bare.fibres * by_number.fibres).sum(axis=1)
    assert np.mean(cosines > 0.99) > 0.75 and np.mean(cosines > 0.9) > 0.95  # its base is ragged


@pytest.mark.parametrize(("name", "scale"), [*zip(SHARED, (10, 2, 1), strict=True)])
def test_published_meshes_get_a_frame_in_every_cell(shared, name, scale):
    mesh = dfc.Mesh.read(shared / "meshes" / name).scaled(scale).with_fibres()
    tissue = dfc.Tissue.from_mesh(plain_cell(), mesh, dx=1.25, diffusion=(0.3, 0.2, 0.1))
    fibres, sheets = (tissue.given[x].vectors for x in ("fibres", "sheets"))
    np.testing.assert_allclose(np.linalg.norm(np.cross(fibres, sheets), axis=1), 1)
    depth = mesh.to_grid(mesh.depth, dx=1.25)
    inner = tissue.region("left endocardium" if "chaste" in name else "endocardium")
    assert depth[inner].mean() < 0.25 and depth[tissue.region("epicardium")].mean() > 0.75


def test_fibres_do_not_depend_on_how_the_mesh_is_turned():
    mesh = ventricles()
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    turn *= np.linalg.det(turn)
    turned = dfc.Mesh(mesh.points @ turn + 100, mesh.tetrahedra).with_fibres()
    assert np.quantile(abs((turned.fibres * (mesh.fibres @ turn)).sum(axis=1)), 0.02) > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "finds no cavity that opens at a base"),
        ({"endo": "60"}, "endo must be a finite number"),
        ({"surfaces": {"endo": 1}}, "with the keys"),
        ({"surfaces": {"endocardium": 1, "epicardium": 2, "base": 3}}, "no tag on the mesh's"),
        ({"surfaces": dict.fromkeys(("endocardium", "epicardium", "base"), [True] * 27)}, "wholly"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        box(2, 2, 2).with_fibres(**options)


def test_depth_needs_the_rule():
    with pytest.raises(dfc.DfcError, match="with_fibres"):
        _ = box(1, 1, 1).depth
