"""Orthotropic diffusion, against the tensor itself and in every engine."""

import numpy as np
import pytest

import dfc
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from tests.cardiac.kernel.test_stencil import LINK_ERROR, check
from tests.cardiac.tissue import media
from tests.designs import plain_cell

AXES = np.array([[1, 2, 2], [2, 1, -2], [2, -2, 1]]) / 3  # the fibre, the sheet and the normal
RATES = (0.6, 0.3, 0.1)


def orthotropic(shape, **options):
    given = {"dx": 1, "diffusion": RATES, "fibres": AXES[0], "sheets": AXES[1]}
    return dfc.Tissue(plain_cell(), shape, **given | options)


@pytest.mark.parametrize("sheets", [AXES[1], -7 * AXES[1] + 2 * AXES[0]], ids=["square", "oblique"])
def test_a_parabola_along_each_axis_of_the_tensor_meets_its_own_rate(sheets):
    tissue = orthotropic((5, 5, 5), dx=0.5, sheets=sheets)
    places, matrix = np.stack(tissue.coordinates, axis=-1), diffusion_matrix(tissue.grid)
    for axis, rate in zip(AXES, RATES, strict=True):
        current = (matrix @ np.ravel((places @ axis) ** 2 / 2)).reshape(5, 5, 5)
        np.testing.assert_allclose(current[1:-1, 1:-1, 1:-1], rate)


def test_a_blob_spreads_with_twice_the_tensor():
    model = dfc.Model("still")
    model.ode(model.state("v", 0.0), 0)
    tissue, start = orthotropic((19, 19, 19)).changed(model=model), np.zeros((19, 19, 19))
    start[9, 9, 9] = 1
    result = dfc.simulate(tissue, duration=2, dt=0.25, method="euler", initial={"v": start})
    places = np.indices(start.shape).reshape(3, -1) - 9
    spread = places * result.final["v"].ravel() @ places.T
    np.testing.assert_allclose(spread, 2 * 2 * AXES.T @ np.diag(RATES) @ AXES, atol=1e-12)


def varied():
    random = np.random.default_rng(0)
    fibres, sheets = random.normal(size=(2, 2, 3, 4, 3))
    return orthotropic((2, 3, 4), fibres=fibres, sheets=sheets, mask=random.random((2, 3, 4)) < 0.8)


def test_the_kernel_and_the_engines_agree_with_the_reference(monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    check(varied(), dfc.compile(varied(), dt=0.125, method="euler", target="generic"), LINK_ERROR)


@pytest.mark.slow
def test_a_tuned_and_saved_design_matches_golden_in_verilator(tmp_path):
    runs = [{"duration": 2, "initial": media.start((2, 3, 4))}]
    options = {"dt": 0.125, "method": "euler", "target": "generic", "calibrate": runs}
    design = dfc.compile(varied(), **options).save(tmp_path)
    check(varied(), dfc.load_design(design), 3e-3, lambda x, **o: x.run(engine="verilator", **o))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((3, 3, 3), {"fibres": None}, "Give fibres= too"),
        ((3, 3, 3), {"sheets": None}, "Three values need sheets"),
        ((3, 3, 3), {"diffusion": (2, 1)}, r"\(along, sheet, normal\)"),
        ((3, 3, 3), {"sheets": -AXES[0]}, r"no direction across the fibres in cell \[0, 0, 0\]"),
        ((3, 3, 3), {"sheets": (0, 1)}, "sheets has shape"),
        ((3, 3), {"fibres": (1, 0), "sheets": (0, 1)}, "three axes"),
    ],
)
def test_mistakes(shape, options, message):
    with pytest.raises(dfc.DfcError, match=message):
        orthotropic(shape, **options)
