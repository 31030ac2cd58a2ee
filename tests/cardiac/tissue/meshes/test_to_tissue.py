"""`Tissue.from_mesh`: shape, tags, fibres and origin, and the regions that they give."""

import numpy as np
import pytest

import dfc
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from tests.cardiac.tissue import media
from tests.cardiac.tissue.meshes.shapes import box
from tests.designs import bits, plain_cell

ORIGIN = np.array([-10, 20, 5.5])
STEP = {"dt": 0.125, "method": "euler"}
PULSE = {"amplitude": 1, "duration": 1}


def block(**arrays):
    """3 × 2 × 2 mm, in three slices along x whose middle one has the lowest tag."""
    cubes = box(3, 2, 2)
    slices = cubes.points[cubes.tetrahedra, 0].min(axis=1).astype(int)
    tags = {"element_tags": np.array([5, 2, 7])[slices], "tag_names": {2: "Scar"}}
    top = {"top": cubes.points[:, 2] == 2}
    return dfc.Mesh(cubes.points + ORIGIN, cubes.tetrahedra, surfaces=top, **tags, **arrays)


def tissue(mesh=None, dx=0.4, **options):
    return dfc.Tissue.from_mesh(plain_cell(), mesh or block(), dx=dx, **options)


def test_tags_and_places_are_the_meshs_own():
    made = tissue()
    x, _, z = made.coordinates
    assert made.shape == (8, 6, 6) and made.origin == tuple(ORIGIN) and x[3, 0, 0] == -8.8
    for tag in (2, "2", "Scar", "scar"):
        assert np.array_equal(made.region(tag) & (x != -8), (x > -9) & (x < -8))
    assert made.region("top")[1:-1, 1:-1, -1].all() and z[made.region("top")].min() == 7.5
    assert np.argwhere(made.region(dfc.Near((-8.7, 20.5, 7.6)))).tolist() == [[3, 1, 5]]
    assert made.region(dfc.Near((-8.8, 20.8, 6.3), radius=0.4)).sum() == 7
    assert made.nearest([(-8.7, 20.5, 7.6), (-99, 20, 5.5)]).tolist() == [[3, 1, 5], [0, 0, 0]]


def test_a_margin_and_a_mask_of_tags():
    made = tissue(margin=0.7, mask=[5, "7"], diffusion=0.1, extracellular=0.2, bath=1)
    x = made.coordinates[0][made.grid.inside].round(9)
    assert made.shape == (12, 10, 10) and np.allclose(made.origin, ORIGIN - 0.8)
    assert {*x} - {-8} == {-10, -9.6, -9.2, -7.6, -7.2}
    mesh = block()
    along = mesh.to_grid(mesh.points @ [1, 2, 3], dx=0.4, margin=0.7)
    expected = np.stack(made.coordinates, axis=-1) @ [1, 2, 3]
    np.testing.assert_allclose(along[2:-2, 2:-2, 2:-2], expected[2:-2, 2:-2, 2:-2])
    assert np.isnan(along).sum() == along.size - 8 * 6 * 6


def test_stimuli_types_and_probes_by_tag_or_in_mm():
    other = plain_cell()
    other.initial["v"] = 0.5
    spot = dfc.Near((-10, 20, 5.5), radius=0.5)
    made = tissue(
        diffusion=0.1, cell_types={other: "scar"}, stimuli=dfc.Stimulus(**PULSE, region=7)
    )
    plain = dfc.Tissue(plain_cell(), made.shape, dx=0.4, diffusion=0.1)
    plain = plain.changed(cell_types={other: made.region(2)})
    pulse = dfc.Stimulus(**PULSE, region=made.region(7))
    expected = dfc.simulate(plain, duration=1, stimuli=pulse, **STEP).voltage
    found = dfc.simulate(made, duration=1, probes=[spot, (3, 3, 3), "top"], **STEP).voltage
    parts = [
        expected[:, made.region(spot)],
        expected[:, 3, 3, 3:4],
        expected[:, made.region("top")],
    ]
    assert np.array_equal(found, np.hstack(parts)) and parts[0].shape[1] == 4


def test_electrodes_and_exports_are_in_the_meshs_mm(tmp_path):
    made = tissue(diffusion=0.1, stimuli=dfc.Stimulus(**PULSE, region=(slice(2),)))
    unplaced = made.changed(origin=None, tags=None)
    placed, plain = (dfc.simulate(x, duration=1, **STEP) for x in (made, unplaced))
    placed.save(tmp_path / "run.npz")
    placed = dfc.load_result(tmp_path / "run.npz")
    np.testing.assert_allclose(
        dfc.analysis.pseudo_ecg(placed, (-1, 21, 6.5)).potential,
        dfc.analysis.pseudo_ecg(plain, (9, 1, 1)).potential,
    )
    dfc.analysis.export(placed, tmp_path / "run.vti")
    assert 'Origin="-10.0 20.0 5.5"' in (tmp_path / "run.vti").read_text()


@pytest.mark.parametrize("rows", [72, 36], ids=["tetrahedra", "points"])
@pytest.mark.parametrize("rates", [(0.3, 0.2, 0.1), (0.3, 0.1), 0.2])
def test_the_meshs_directions_conduct_whatever_their_signs(rows, rates):
    signs = np.random.default_rng(0).choice([-1, 1], (rows, 1))
    mesh = block(fibres=signs * [1, 2, 2], sheets=signs[::-1] * [2, 1, -2])
    given = {"fibres": (1, 2, 2)} if np.ndim(rates) else {}
    given |= {"sheets": (2, 1, -2)} if np.size(rates) == 3 else {}
    scar = np.random.default_rng(1).random((8, 6, 6)) < 0.9
    made = tissue(mesh, diffusion=0.5).changed(diffusion=rates, mask=scar)
    plain = dfc.Tissue(plain_cell(), made.shape, dx=0.4, diffusion=rates, mask=scar, **given)
    assert abs(diffusion_matrix(made.grid) - diffusion_matrix(plain.grid)).max() < 1e-12
    assert bool(made.grid.medium) == bool(given)


def test_a_saved_design_keeps_tags_origin_and_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    vectors = np.random.default_rng(0).normal(size=(2, 72, 3))
    pulses = [dfc.Stimulus(**PULSE, region=x) for x in (dfc.Near(ORIGIN, radius=1), "top")]
    mesh = block(fibres=vectors[0], sheets=vectors[1])
    made = tissue(mesh, dx=1, margin=1, diffusion=(0.6, 0.3, 0.1), stimuli=pulses)
    design = dfc.compile(made, target="generic", **STEP)
    loaded = dfc.load_design(design.save(tmp_path))
    assert bits(loaded.run(duration=1)) == bits(design.run(duration=1))
    options = {"duration": 1, "stimuli": pulses[1], "probes": "Scar"}
    expected = dfc.simulate(made, **options, **STEP).voltage
    np.testing.assert_allclose(loaded.run(**options).voltage, expected, atol=2e-4)
    assert expected.max() > 0.3


def test_what_has_no_fibre_must_be_masked():
    fibres = np.where(block().element_tags[:, None] == 2, 0, [1, 1, 0])
    with pytest.raises(dfc.DfcError, match=r"no fibres in cell .* tags as mask="):
        tissue(block(fibres=fibres), diffusion=(0.2, 0.1))
    assert tissue(block(fibres=fibres), diffusion=(0.2, 0.1), mask=[5, 7]).grid.medium


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tissue("heart.vtu"), "dfc.Mesh.read"),
        (lambda: tissue(dx=0), "dx must be greater than 0"),
        (lambda: tissue(margin=1e9), "smaller margin"),
        (lambda: tissue(shape=(3, 3, 3)), "Leave out shape="),
        (lambda: tissue(difusion=1), "Did you mean 'diffusion'"),
        (lambda: tissue(diffusion=(3, 2, 1)), "with_fibres"),
        (lambda: tissue(block(fibres=np.ones((72, 3))), diffusion=(3, 2, 1)), "need sheets"),
        (lambda: tissue(mask="muscle"), "no tag 'muscle'. Choose from: Scar, 2, 5, 7, top"),
        (lambda: tissue(mask=5).region(7), "has no cell of the tissue"),
        (lambda: tissue().region(dfc.Near((0, 0, 0))), "spans -10 to -7.2, 20 to 22"),
        (lambda: tissue().region(dfc.Near((0, 0))), "one number for each axis"),
        (lambda: tissue().nearest([1, 2, 3]), "rows of 3"),
        (lambda: dfc.Tissue(plain_cell(), 4, dx=1).region(dfc.Near(1)), "has no origin"),
        (lambda: dfc.Tissue(plain_cell(), 4, tags={"a": [1, 0, 0, 0]}), "boolean mask"),
        (lambda: dfc.Tissue(plain_cell(), 4, dx=1, origin=(1, 2)), "each of 1 axes"),
        (lambda: block(fibres=np.ones((5, 3))), "each of the 72 tetrahedra or each of the 36"),
        (lambda: block(sheets=np.ones((72, 3))), "Give fibres= too"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(dfc.DfcError, match=message):
        make()


def test_several_extracellular_values_need_fibres_too():
    with pytest.raises(dfc.DfcError, match="Several values of extracellular"):
        dfc.Tissue.from_mesh(plain_cell(), box(2, 2, 2), dx=1, diffusion=1, extracellular=(3, 2, 1))


def test_a_mesh_with_too_many_tags_still_gives_its_shape():
    block = box(10, 10, 10)
    mesh = dfc.Mesh(block.points, block.tetrahedra, tags=np.arange(11**3))
    with pytest.warns(dfc.DfcWarning, match="1,331 tags"):
        tissue = dfc.Tissue.from_mesh(plain_cell(), mesh, dx=1)
    assert tissue.shape == (11, 11, 11) and not tissue.tags
