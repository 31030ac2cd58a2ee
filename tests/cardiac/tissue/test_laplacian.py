"""Diffusion alone, against analytic solutions and conservation."""

import json

import numpy as np
import pytest

import dfc
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import diffusion_matrix, volumes
from dfc.util.serial import from_data, to_data
from tests.cardiac.sim.small import bucket
from tests.cardiac.tissue import media

THIRTY = (np.cos(np.pi / 6), np.sin(np.pi / 6))


def diffused(tissue, start, duration, dt):
    options = {"dt": dt, "method": "euler", "sample": None, "initial": {"v": start}}
    return dfc.simulate(tissue, duration=duration, **options).final["v"]


def points(side, axes, length):
    line = np.linspace(-length / 2, length / 2, side)
    return np.stack(np.meshgrid(*[line] * axes, indexing="ij"), axis=-1)


def gaussian(x, tensor, time):
    """It has unit variance and height at time 0."""
    spread = np.eye(len(tensor)) + 2 * time * tensor
    exponent = np.einsum("...a,ab,...b", x, np.linalg.inv(spread), x)
    return np.exp(-exponent / 2) / np.sqrt(np.linalg.det(spread))


def orders(errors):
    return np.log2(np.divide(errors[:-1], errors[1:]))


@pytest.mark.parametrize(
    ("axes", "fibre", "sides"),
    [
        (1, None, (29, 57, 113)),
        (2, None, (29, 57, 113)),
        (2, THIRTY, (29, 57, 113)),
        (3, None, (29, 57)),
        (3, (2 / 7, -3 / 7, 6 / 7), (29, 57)),
    ],
)
def test_a_gaussian_converges_at_second_order(axes, fibre, sides):
    rates = (0.4, 0.1) if fibre else (0.4, 0.1, 0.2)[:axes]
    tensor = 0.1 * np.eye(axes) + 0.3 * np.outer(fibre, fibre) if fibre else np.diag(rates)
    errors = []
    for side in sides:
        x, dx = points(side, axes, 14), 14 / (side - 1)
        tissue = dfc.Tissue(bucket(), x.shape[:-1], dx=dx, diffusion=rates, fibres=fibre)
        actual = diffused(tissue, gaussian(x, tensor, 0), 1, dt=dx**2 / 4)
        errors.append(np.abs(actual - gaussian(x, tensor, 1)).max())
    assert orders(errors) == pytest.approx(2, abs=0.1)
    assert errors[-1] < 2e-3


def test_oblique_fibres_let_no_current_through_a_wall():
    """Along a wall that the fibres cross, only a slanted wave carries none through it."""
    tensor = 0.1 * np.eye(2) + 0.3 * np.outer(THIRTY, THIRTY)
    slant, errors = tensor[0, 1] / tensor[0, 0], []
    decay = tensor[0, 0] / 4 + tensor[1, 1] - slant * tensor[0, 1]
    for side in (16, 32, 64):
        dx = 2 * np.pi / side
        x, y = dx * np.indices((side + 1, side))
        mode = np.cos(x / 2) * np.sin(y - slant * x)
        options = {"diffusion": (0.4, 0.1), "fibres": THIRTY, "periodic": (False, True)}
        tube = dfc.Tissue(bucket(), mode.shape, dx=dx, **options)
        errors.append(np.abs(diffused(tube, mode, 1, 16 / side**2) - mode * np.exp(-decay)).max())
    assert orders(errors) == pytest.approx(2, abs=0.1)


def test_turning_fibres_and_varying_diffusion_converge_at_second_order():
    import sympy as sp

    x, y = places = sp.symbols("x y")
    angle, along, across = x + sp.sin(y), 2 + sp.cos(x + y), 0.5 + sp.sin(x) / 4
    fibre, v = sp.Matrix([sp.cos(angle), sp.sin(angle)]), sp.sin(x) * sp.cos(2 * y)
    flux = (across * sp.eye(2) + (along - across) * fibre * fibre.T) * sp.Matrix([v]).jacobian(
        places
    ).T
    fields = sp.lambdify(places, [v, flux[0].diff(x) + flux[1].diff(y), along, across, *fibre])
    errors = []
    for side in (48, 96, 192):
        dx = 2 * np.pi / side
        start, expected, *rates, fx, fy = fields(*dx * np.indices((side, side)))
        options = {"diffusion": rates, "fibres": np.stack([fx, fy], -1), "periodic": True}
        grid = dfc.Tissue(bucket(), (side, side), dx=dx, **options).grid
        errors.append(np.abs(diffusion_matrix(grid) @ start.ravel() - expected.ravel()).max())
    assert orders(errors) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("shape", "fibres", "count"),
    [
        ((5, 5), None, 5),
        ((5, 5, 5), None, 7),
        ((5, 5), THIRTY, 9),
        ((5, 5, 5), (1, 2, 3), 19),
        ((5, 5), (np.cos(np.pi / 2), 1), 5),
    ],
)
def test_the_points_of_a_stencil(shape, fibres, count):
    grid = dfc.Tissue(
        bucket(), shape, dx=1, diffusion=(1, 0.2) if fibres else 1, fibres=fibres
    ).grid
    assert np.count_nonzero(diffusion_matrix(grid).toarray()[grid.cells // 2]) == count


@pytest.mark.parametrize("kind", media.KINDS)
@pytest.mark.parametrize("shape", [(9,), (6, 7), (2, 1, 5), (4, 5, 3)], ids=str)
def test_the_reference_follows_the_matrix_and_conserves_charge(kind, shape):
    options = media.options(kind, shape)
    tissue, start = dfc.Tissue(bucket(), shape, **options), media.start(shape)["v"]
    matrix = diffusion_matrix(tissue.grid).toarray()
    expected = np.linalg.matrix_power(np.eye(start.size) + matrix / 8, 40) @ start.ravel()
    actual = diffused(tissue, start, 5, dt=0.125)
    np.testing.assert_allclose(actual.ravel(), expected, atol=1e-13)

    inside, weights = options.get("mask", np.ones(shape, bool)), np.ones(shape)
    for axis, periodic in enumerate(np.broadcast_to(options["periodic"], len(shape))):
        if shape[axis] > 1 and not periodic:
            np.moveaxis(weights, axis, 0)[[0, -1]] /= 2
    assert np.array_equal(volumes(tissue.grid), weights * inside)
    assert np.sum(actual * weights * inside) == pytest.approx(
        np.sum(start * weights * inside), 1e-14
    )
    assert np.array_equal(actual[~inside], start[~inside])
    assert actual[inside].std() < 0.8 * start[inside].std()


@pytest.mark.parametrize("shape", [(7, 8), (4, 5, 4)], ids=str)
def test_no_pattern_grows_however_rough_the_medium_up_to_the_step_that_is_allowed(shape):
    random = np.random.default_rng(1)
    rates = [10 ** random.uniform(-3, 0, shape), 10 ** random.uniform(-5, -2, shape)]
    options = {
        "fibres": random.normal(size=(*shape, len(shape))),
        "mask": random.random(shape) < 0.9,
    }
    tissue = dfc.Tissue(bucket(), shape, dx=1, diffusion=rates, **options)
    decays = -np.linalg.eigvals(diffusion_matrix(tissue.grid).toarray()).real
    assert decays.min() > -1e-12
    assert tissue.check_dt(0.997 * 2 / decays.max())
    with pytest.raises(dfc.DfcError, match="unstable"):
        tissue.check_dt(1.0001 * 2 / decays.max())


def test_a_sheet_with_oblique_fibres_takes_the_step_that_the_trace_allows():
    sheet = dfc.Tissue(bucket(), (20, 20), dx=1, diffusion=(0.8, 0.2), fibres=THIRTY)
    start = media.start(sheet.shape)["v"]
    assert diffused(sheet, start, 500, dt=1 / (2 * (0.8 + 0.2))).std() < start.std() / 4


def test_a_grid_survives_json_and_a_cut_one_is_noticed():
    grid = media.tissue("everything", (4, 5)).grid
    saved = json.loads(json.dumps(to_data(grid)))
    assert from_data(saved, Grid) == grid
    with pytest.raises(ValueError, match="one entry for each cell"):
        from_data(saved | {"shape": [4, 4]}, Grid)


def test_layers_conduct_in_series_and_a_scar_not_at_all():
    rates = np.repeat([1, 0.1, 0, 1], 4)
    matrix = diffusion_matrix(dfc.Tissue(bucket(), 16, dx=1, diffusion=rates).grid).toarray()
    assert matrix[3, 4] == pytest.approx(1 / (0.5 / 1 + 0.5 / 0.1))
    assert not matrix[:8, 8:].any() and not matrix[8:12].any()


def test_a_sine_on_a_ring_decays_at_its_exact_rate():
    wave = np.sin(2 * np.pi * np.arange(12) / 12 + 1)
    ring = dfc.Tissue(bucket(), 12, dx=1, diffusion=1, periodic=True)
    factor = 1 - 0.25 * 4 * np.sin(np.pi / 12) ** 2
    np.testing.assert_allclose(diffused(ring, wave, 5, dt=0.25), wave * factor**20, atol=1e-15)
