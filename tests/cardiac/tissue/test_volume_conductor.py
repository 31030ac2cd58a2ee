import sys

import numpy as np
import pytest

import dfc
from dfc.cardiac.tissue import multigrid, volume_conductor
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from dfc.cardiac.tissue.volume_conductor import VolumeConductor, WarmStart
from dfc.util.errors import ConvergenceError, ToolError
from tests.cardiac.sim.small import bucket


@pytest.fixture(autouse=True)
def iterative(monkeypatch):
    monkeypatch.setattr(volume_conductor, "DIRECT_CELLS", dict.fromkeys((1, 2, 3), 0))
    monkeypatch.setattr(multigrid, "COARSEST", 10)


def grid(shape, **options):
    return dfc.Tissue(bucket(), shape, dx=1, **options).grid


RANDOM = np.random.default_rng(0)
MEDIA = {
    "oblique fibres": grid((7, 6, 8), diffusion=(1, 0.05), fibres=(1, 2, 1), periodic=True),
    "contrast": grid((18, 18), diffusion=10 ** RANDOM.uniform(-2, 1, (18, 18))),
    "islands": grid((22, 22), diffusion=1, mask=RANDOM.random((22, 22)) < 0.55),
    "separate cables": grid((40, 6), diffusion=(0, 1)),
}


@pytest.mark.parametrize("name", MEDIA)
def test_the_potential_is_the_dense_solution_with_mean_zero_in_each_part(name):
    conductor = VolumeConductor(MEDIA[name])
    currents, roots = (
        np.random.default_rng(1).normal(size=MEDIA[name].cells),
        conductor.volumes**0.5,
    )
    symmetric = -diffusion_matrix(MEDIA[name]).toarray() * roots[:, None] / roots
    expected = np.linalg.pinv(symmetric, 1e-12, hermitian=True) @ (currents / roots) / roots
    found = conductor.potential(currents, tolerance=1e-10)
    assert found == pytest.approx(expected, abs=1e-7) and 1 < conductor.iterations < 60


def test_iterations_hardly_grow_with_the_size():
    counts = []
    for side in (32, 128):
        conductor = VolumeConductor(grid((side, side), diffusion=(1, 0.2)))
        conductor.potential(np.random.default_rng(0).normal(size=side**2))
        counts.append(conductor.iterations)
    assert counts[1] < 1.7 * counts[0] < 25


def travelling(conductor, start, steps):
    """The iterations that the last of some steps of a moving dipole layer takes, and its result."""
    x, y = np.indices((40, 40)).reshape(2, -1)
    for step in steps:
        front, before = np.hypot(x, y) / 3 - 5 - step / 50, conductor.iterations
        found = conductor.potential(front * np.exp(-(front**2)), start=start)
    return conductor.iterations - before, found


def test_a_warm_start_saves_most_iterations_and_goes_on_from_its_basis():
    conductor = VolumeConductor(grid((40, 40), diffusion=1))
    start = WarmStart(conductor, [np.zeros(1600)] * 4)
    cold, expected = travelling(conductor, None, [20])
    travelling(conductor, start, range(20))
    basis = start.basis()
    warm, found = travelling(conductor, start, [20])
    assert warm <= cold / 3 and found == pytest.approx(expected, abs=1e-5 * np.ptp(expected))
    assert np.array_equal(travelling(conductor, WarmStart(conductor, basis), [20])[1], found)
    other = VolumeConductor(grid((40, 40), diffusion=5))
    assert not np.any(WarmStart(other, basis).basis())


def test_it_leaves_the_random_state_alone():
    np.random.seed(0)
    VolumeConductor(MEDIA["contrast"]).potential(np.arange(324.0))
    assert np.random.random() == np.random.RandomState(0).random()


def test_a_solve_that_does_not_converge_is_an_error():
    with pytest.raises(ConvergenceError, match="did not converge: after 500 iterations"):
        VolumeConductor(MEDIA["contrast"]).potential(np.arange(324.0), tolerance=1e-300)


def test_multigrid_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyamg", None)
    with pytest.raises(ToolError, match=r"needs pyamg.*\[solvers\]"):
        VolumeConductor(MEDIA["contrast"]).potential(np.arange(324.0))
