"""Masked grids, whose live cells are packed: the same numbers, in memory that follows them."""

import pickle
import tracemalloc

import numpy as np
import pytest

import dfc
from dfc.cardiac.sim.engines.compiled import temporal_blocking
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from dfc.cardiac.tissue.tissue import BOX_WORDS
from tests.cardiac.tissue import media
from tests.designs import bits, leaky_cell, plain_cell

STEP = {"dt": 0.125, "method": "euler"}


def islands(shape, seed=0):
    """Spans and gaps that are shorter and longer than a segment, up to both ends of the grid."""
    lengths = np.random.default_rng(seed).choice([1, 2, 7, 8, 9, 20], np.prod(shape))
    flags = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)[: np.prod(shape)]
    flags[-1] = True
    return flags.reshape(shape)


def tissue_of(kind, shape, model=plain_cell):
    return dfc.Tissue(model(), shape, **media.options(kind, shape) | {"mask": islands(shape)})


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("masked", (203,)),
        ("masked ring", (9, 31)),
        ("fibres", (40, 5, 13)),
        ("everything", (4, 5, 23)),
    ],
)
def test_steps_are_those_of_the_diffusion_matrix(kind, shape, threads, monkeypatch):
    monkeypatch.setattr(temporal_blocking, "thread_limit", lambda: threads)
    for name, value in (("THREAD_WORK", 1), ("START_WORK", 1), ("CHUNK_CELLS", 32)):
        monkeypatch.setattr(temporal_blocking, name, value)
    tissue, start = tissue_of(kind, shape), media.start(shape)
    paced = np.random.default_rng(2).random(shape) < 0.3
    pulse = dfc.Stimulus(1, duration=9, region=paced)
    result = dfc.simulate(tissue, duration=2, sample=0.125, initial=start, stimuli=pulse, **STEP)
    v, w = start["v"].ravel(), np.full(paced.size, 0.25)
    matrix, step = diffusion_matrix(tissue.grid), 0.125 * tissue.grid.inside.ravel()
    for sample in result.voltage:
        np.testing.assert_allclose(sample.ravel(), v, atol=1e-13)
        v, w = v + step * (matrix @ v - v / 2 - w / 8 + paced.ravel()), w + step * (v - w) / 4
    assert np.array_equal(result.final["v"], result.voltage[-1])


@pytest.mark.parametrize("kind", ["masked ring", "everything"])
def test_a_design_gives_goldens_bits(kind, monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    design = dfc.compile(tissue_of(kind, (5, 23)), target="generic", **STEP)
    options = {"duration": 1, "initial": media.start((5, 23))}
    native, golden = (design.run(engine=x, **options) for x in ("native", "golden"))
    assert bits(native) == bits(golden) and np.array_equal(native.voltage, golden.voltage)


def test_probes_outside_the_mask_resuming_and_copies(tmp_path):
    tissue, start = tissue_of("masked", (6, 31), leaky_cell), media.start((6, 31))
    options = {"sample": 0.5, "inputs": {"drive": 0.5}, **STEP}
    whole = dfc.simulate(tissue, duration=2, initial=start, **options)
    outside = ~tissue.grid.inside
    assert not whole["current"][:, outside].any() and whole["current"][:, ~outside].all()
    assert np.array_equal(whole.final["v"][outside], start["v"][outside])
    first = dfc.simulate(tissue, duration=1, initial=start, **options)
    first.final["v"][:] = 9  # a copy
    first.save(tmp_path / "first.npz")
    cells = np.random.default_rng(0).permutation(np.argwhere(np.ones((6, 31))))
    for held in (first, pickle.loads(pickle.dumps(first)), dfc.load_result(tmp_path / "first.npz")):
        later = dfc.simulate(tissue, duration=1, resume=held, probes=cells, **options)
        assert bits(later) == bits(whole)
        for name in ("v", "current"):
            assert np.array_equal(later[name], whole[name][2:, *cells.T])


def test_a_cell_outside_the_mask_takes_little_memory():
    def many_states(start):
        model = dfc.Model("many")
        for state in [model.state(name, start) for name in "vabcdefghijk"]:
            model.ode(state, -state)
        return model

    def peak(side):
        mask = np.pad(np.ones((8, 8, 8), bool), (0, side - 8))
        options = {"dx": 1, "diffusion": (0.2, 0.1), "fibres": (1, 2, 3), "mask": mask}
        tracemalloc.start()
        tissue = dfc.Tissue(
            many_states(1), mask.shape, cell_types={many_states(2): np.s_[:4]}, **options
        )
        first = dfc.simulate(tissue, duration=0.25, sample=None, **STEP)
        assert (
            dfc.simulate(tissue, duration=0.25, sample=None, resume=first, **STEP).final["k"].any()
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(9)
    assert peak(100) / 100**3 < 8 * BOX_WORDS  # one copy of its states would take 96
