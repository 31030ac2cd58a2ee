"""The GPU's bits against the CPU's, job by job."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.jobs.interface import Job, PackingSession
from dfc.cardiac.jobs.pending_samples import PendingSamples
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.gpu import sampling
from dfc.cardiac.sim.engines.gpu.session import GpuTissue
from dfc.cardiac.sim.engines.gpu.thread_step import thread_step
from dfc.cardiac.sim.engines.gpu.tiling import Tiling
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.running.run import run
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Builder, Fix, Float
from dfc.ir.values import encode
from tests.cardiac.sim.engines.jobs import GRIDS, UNPACED
from tests.cardiac.sim.engines.test_native import V, W, listed, make_cell, make_job
from tests.cardiac.sim.small import in_format, tissue_engine
from tests.designs import leaky_cell
from tests.sim.gpu.devices import gpu

PLAIN = Tiling(1, 32)
ci = pytest.mark.ci


def on_gpu(engine, tiling=None):
    return GpuTissue(engine, gpu(), lambda *_: tiling) if tiling else GpuTissue(engine, gpu())


def everything(result):
    """All that a run gives, as bytes, so that even the sign of a zero counts."""
    arrays = {f"final {name}": x for name, x in result.snapshot.values.items()}
    arrays |= {name: result[name] for name in result.traces}
    arrays |= result.compressed.to_arrays() if result.compressed else {}
    found = {k: x.tolist() if x.dtype == object else x.tobytes() for k, x in arrays.items()}
    return found | {"t": result.t.tobytes(), "saturated": result.saturated}


@pytest.mark.parametrize(
    ("grid", "tiling"),
    [(grid, None) for grid in (GRIDS[0], GRIDS[1], GRIDS[4])]
    + [(GRIDS[6], PLAIN)]
    + [pytest.param(grid, PLAIN, marks=pytest.mark.slow) for grid in GRIDS[:6]],
    ids=lambda x: str(x.shape) if isinstance(x, Grid) else None,
)
def test_every_bit_agrees_with_golden(grid, tiling):
    cell, (states, job) = make_cell(grid), make_job(grid)
    wanted = listed(tissue_engine(cell, grid, "v", "golden").run(states, job))
    assert listed(on_gpu(tissue_engine(cell, grid, "v"), tiling).run(states, job)) == wanted


def shaped(name):
    """A tissue with that feature, whose sizes divide by nothing."""
    if name == "mesh":
        corners = [(0, 0, 0), (13, 1, 0), (1, 11, 1), (2, 1, 19)]
        mesh = dfc.Mesh(corners, [range(4)], fibres=[(1, 0.5, 0.2)], sheets=[(-0.5, 1, 0)])
        return dfc.Tissue.from_mesh(leaky_cell(), mesh, dx=1, diffusion=(0.6, 0.3, 0.1))
    random, shape = np.random.default_rng(1), (23, 37)
    ring = np.abs(np.hypot(*(np.indices(shape) - [[[11]], [[18]]])) - 8) < 2
    options = {
        "sheet": {},
        "cable": {"shape": (301,)},
        "cells": {"shape": (301,), "diffusion": 0},
        "holes": {"mask": random.random(shape) < 0.8},
        "ring": {"mask": ring},
        "ring of fibres": {"mask": ring, "fibres": (1, 0.5), "diffusion": (1, 0.3)},
        "cylinder": {"periodic": (False, True)},
        "torus": {"periodic": True},
        "fibres": {"fibres": (1, 0.5), "diffusion": (1, 0.3), "periodic": (False, True)},
        "sheets": {"shape": (5, 7, 9), "diffusion": (0.6, 0.3, 0.1)}
        | {"fibres": (1, 0.5, 0.2), "sheets": (-0.5, 1, 0), "mask": random.random((5, 7, 9)) < 0.8},
        "slab": {"shape": (5, 7, 9), "fibres": (1, 0.5, 0.2), "diffusion": (0.6, 0.3)},
    }[name]
    options = {"shape": shape, "dx": 1, "diffusion": 1} | options
    return dfc.Tissue(leaky_cell(), **options)


def engine_of(tissue, format):
    runtime = {"leak": None}
    if format:
        return in_format(tissue, format, dt=0.125, runtime=runtime, engine="native")
    weights = tissue.grid.weights
    step = make_step(tissue.model, dt=0.125, method="euler", weights=weights, runtime=("leak",))
    return Setup.of(tissue, 0.125, "euler", runtime), Reference(step.graph, tissue.grid, "v")


def options_of(tissue):
    random, shape = np.random.default_rng(2), tissue.grid.shape
    pulses = [
        dfc.Stimulus(amplitude=1, start=0.25, duration=0.625, period=2, region=np.s_[:12]),
        dfc.Stimulus(amplitude=0.5, start=0.5, duration=1.5),
    ]
    return {
        "duration": 37 * 0.125,
        "sample": 0.875,
        "record": ["w"],
        "stimuli": pulses,
        "initial": {"v": random.uniform(-1, 1, shape)},
        "parameters": {"leak": random.uniform(0.2, 0.8, shape)},
        "inputs": {"drive": random.uniform(-1, 1, 37)},
    }


SMALL_FLOAT, WIDE_FLOAT = dfc.dfeFloat(6, 12), dfc.dfeFloat(13, 60)


@pytest.mark.parametrize(
    ("name", "format", "tiling"),
    [
        ("sheet", None, Tiling(8, 16, 3)),
        ("cable", None, Tiling(1, 64, 5)),
        ("cells", None, None),
        ("holes", None, Tiling(8, 16, 2)),
        ("ring", None, None),
        ("torus", None, PLAIN),
        ("fibres", None, Tiling(16, 16, 3)),
        ("slab", None, PLAIN),
        *(
            pytest.param(*case, marks=ci)
            for case in [
                ("ring of fibres", SMALL_FLOAT, None),
                ("cylinder", None, Tiling(8, 16, 4)),
                ("torus", dfc.dfeFloat(8, 24), PLAIN),
                ("ring", dfc.dfeFloat(11, 53), None),
                ("cable", WIDE_FLOAT, PLAIN),
                ("sheets", None, None),
                ("mesh", None, None),
            ]
        ),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("ring of fibres", None, None),
                ("holes", SMALL_FLOAT, Tiling(8, 16, 3)),
                ("fibres", SMALL_FLOAT, Tiling(16, 16, 2)),
                ("cable", dfc.dfeFloat(4, 4), None),
                ("sheets", SMALL_FLOAT, PLAIN),
                ("mesh", SMALL_FLOAT, None),
            ]
        ),
    ],
    ids=str,
)
def test_a_run_gives_the_same_bits(name, format, tiling):
    tissue = shaped(name)
    (setup, engine), options = engine_of(tissue, format), options_of(tissue)
    live = np.argwhere(tissue.grid.inside)
    probes = [tuple(live[-1]), (0,) * live.shape[1], tuple(live[3]), tuple(live[-1])]
    on_device = on_gpu(engine, tiling)
    for changed in ({}, {"probes": probes, "record_from": 1.0, "sample": 0.125}):
        wanted = run(setup, engine, **options | changed)
        assert wanted.compressed and np.ptp(wanted["current"]) > 0
        assert everything(run(setup, on_device, **options | changed)) == everything(wanted)


def test_only_a_sparse_mask_leaves_cells_out_of_memory():
    ring, holes = (on_gpu(engine_of(shaped(name), None)[1]) for name in ("ring", "holes"))
    assert ring.slots.count < 0.6 * ring.slots.cells
    assert holes.slots.count == holes.slots.cells


def test_samples_that_are_fetched_beside_the_next_job_are_the_same(monkeypatch):
    tissue = shaped("sheet")
    (setup, engine), options = engine_of(tissue, None), options_of(tissue)
    wanted, on_device = run(setup, engine, **options), on_gpu(engine, Tiling(8, 16, 3))
    monkeypatch.setattr(sampling, "PENDING_BYTES", 0)
    on_device.longest_job = 7
    assert everything(run(setup, on_device, **options)) == everything(wanted)


def test_samples_that_nobody_has_fetched_outlive_later_jobs(monkeypatch):
    monkeypatch.setattr(sampling, "PENDING_BYTES", 0)
    grid = GRIDS[4]
    engine, (states, job) = tissue_engine(make_cell(grid), grid, "v"), make_job(grid)
    found = []
    for each in (engine, on_gpu(engine)):
        with closing(each.open()) as session:
            session.load(states)
            outcomes = [session.advance(job) for _ in range(4)]
        found.append([listed(({}, outcome)) for outcome in outcomes])
    assert isinstance(outcomes[0].samples, PendingSamples)
    assert found[0] == found[1]


def test_only_real_cells_and_real_steps_raise_flags():
    """w counts down from 2 by 1; the threads past the grid would find w = 0 from the start."""
    grid = Grid((19,))
    state = {"v": encode([0] * 19, V), "w": encode([2] + [9] * 18, W)}
    inputs, parameters = {"i": encode([1] * 4, V)}, {"gain": encode([0], V)}
    job = Job(2, UNPACED, range(3), (Port("output:flow"),), None, inputs, parameters)
    with closing(on_gpu(tissue_engine(make_cell(grid), grid, "v")).open()) as session:
        for steps, raised in ((2, ()), (2, ()), (3, ("zero",)), (2, ())):
            session.load(state)
            assert session.advance(replace(job, steps=steps)).overflows == raised


def test_the_stale_edge_of_a_tile_raises_no_flag():
    """Every cell falls by 1 a step. One whose neighbour did not would overflow, at this weight."""
    grid = Grid((200,), ((0, 0.49),))
    state = {"v": encode([3.5] * 200, V), "w": encode([-1] * 200, W)}
    job = Job(7, UNPACED, inputs={"i": encode([0] * 8, V)}, parameters={"gain": encode([1], V)})
    engine = tissue_engine(make_cell(grid), grid, "v")
    wanted = listed(engine.run(state, job))
    assert wanted[1] == ()
    assert listed(on_gpu(engine, Tiling(1, 32, 7)).run(state, job)) == wanted


@pytest.mark.parametrize("format", [None, SMALL_FLOAT, pytest.param(WIDE_FLOAT, marks=ci)], ids=str)
def test_an_infinity_in_any_cell_is_found(format):
    _, engine = engine_of(shaped("sheet"), format)
    zeros = np.zeros(engine.grid.cells)

    def values(real):
        return encode(real, format) if format else real

    largest = 2.0**31 if format is SMALL_FLOAT else 1e308
    with closing(on_gpu(engine).open()) as session:
        for cell, value in ((0, np.inf), (850, np.nan), (64, -np.inf), (5, -largest)):
            w = zeros.copy()
            w[cell] = value
            session.load({"v": values(zeros), "w": values(w)})
            assert session.diverged() == (() if np.isfinite(value) else ("w",))


def test_a_halo_goes_from_one_session_to_another():
    grid = GRIDS[4]
    engine, (states, job) = on_gpu(tissue_engine(make_cell(grid), grid, "v")), make_job(grid)
    sent, received = np.array([3, 94, 7]), np.array([0, 1, 50])
    with closing(engine.open()) as sender, closing(engine.open()) as receiver:
        assert isinstance(sender, PackingSession)
        for session in (sender, receiver):
            session.load(states)
        sender.advance(job)
        receiver.unpack(received, sender.pack(sent))
        for name, values in receiver.read().items():
            wanted = states[name].copy()
            wanted[received] = sender.read()[name][sent]
            assert values.tolist() == wanted.tolist()


def test_compressed_traces_wrap_round_as_on_the_cpu():
    grid = GRIDS[4]
    engine, (states, job) = tissue_engine(make_cell(grid), grid, "v"), make_job(grid)
    found = []
    for each in (engine, on_gpu(engine)):
        cells = np.array([0, 31, 32, 33, 94])
        kept = Compressor(Port.state("v"), cells, np.zeros((4, 5), np.uint64), 1.0, 0.5, wait=2)
        for _ in range(2):  # the second session takes over what the first kept
            each.run(states, replace(job, compressor=kept))
        found.append([x.tolist() for x in (kept.points, kept.counts, kept.tolerance)])
    assert kept.counts.max() > 4
    assert found[0] == found[1]


@pytest.mark.parametrize("tiling", [Tiling(1, 32), Tiling(8, 16, 2)], ids=["plain", "tiled"])
def test_tables_in_shared_memory_give_the_same_bits(tiling):
    b, grid, format = Builder("cell"), Grid((23, 37), ((0, 0.125), (1, 0.125))), Fix(9, 0)
    v = b.add("arg", [], format, label="state:v")
    total = b.add(
        "add", [b.add("arg", [], Fix(11, 0), label=f"coupling:{i}") for i in (0, 1)], Fix(12, 0)
    )
    address = b.add("slice", [b.add("add", [total, v], Fix(13, 0))], Fix(8, 0, signed=False), low=0)
    random = np.random.default_rng(3)
    contents = tuple(random.integers(512, size=256).tolist())
    b.ret("next:v", b.add("rom", [address], format, contents=contents))
    cell, states = b.finish(), {"v": random.integers(512, size=grid.cells).astype(np.uint64)}
    wanted = listed(tissue_engine(cell, grid, "v", "golden").run(states, Job(5, UNPACED)))
    engine = on_gpu(tissue_engine(cell, grid, "v"), replace(tiling, shared_tables=True))
    assert listed(engine.run(states, Job(5, UNPACED))) == wanted


def table_cell():
    """A cell that steps w along a table of several words a row, which it also adds to v."""
    b, short, long = Builder("cell"), Fix(8, 0, signed=False), Fix(50, 0)
    w, random = b.add("arg", [], short, label="state:w"), np.random.default_rng(4)
    v = b.add("arg", [], long, label="state:v")
    following, terms = (np.arange(256) + 3) % 256, random.integers(1 << 50, size=256)
    b.ret("next:w", b.add("rom", [w], short, contents=tuple(following.tolist())))
    b.ret(
        "next:v", b.add("xor", [v, b.add("rom", [w], long, contents=tuple(terms.tolist()))], long)
    )
    return b.finish(), terms


@pytest.mark.parametrize(
    ("cells", "tiling"), [(512, PLAIN), (501, PLAIN), (501, Tiling(1, 64, 3))], ids=str
)
def test_windows_give_the_rows_of_near_and_of_distant_neighbours(cells, tiling):
    """The first cells share a row, the next lie along the table, and the rest are scattered."""
    cell, terms = table_cell()
    w = np.r_[[0] * 32, [255] * 32, 0:256, np.random.default_rng(5).integers(256, size=cells - 320)]
    tiling = replace(tiling, windows=gpu().properties.has_windows)
    engine = on_gpu(tissue_engine(cell, Grid((cells,)), None), tiling)
    states = {"v": np.zeros(cells, np.uint64), "w": w.astype(np.uint64)}
    final, _ = engine.run(states, Job(2, UNPACED))
    assert final["v"].tolist() == (terms[w] ^ terms[(w + 3) % 256]).tolist()


@pytest.mark.parametrize(
    ("name", "tiling"),
    [("holes", PLAIN), ("ring", PLAIN), pytest.param("holes", Tiling(8, 16, 2), marks=ci)],
    ids=str,
)
def test_threads_that_step_only_to_share_a_window_change_nothing(name, tiling):
    tissue = shaped(name)
    (setup, engine), options = engine_of(tissue, None), options_of(tissue)
    on_device = on_gpu(engine, replace(tiling, windows=gpu().properties.has_windows))
    assert everything(run(setup, on_device, **options)) == everything(run(setup, engine, **options))


@pytest.mark.parametrize(
    ("source", "result", "dtype"),
    [
        (Fix(15, 9), Float(8, 24), np.float32),
        (Fix(5, 40, signed=False), Float(11, 53), np.float64),
    ],
    ids=str,
)
def test_an_exact_conversion_to_a_float_needs_no_float64(source, result, dtype):
    """Tuned designs have these, and many GPUs have no float64."""
    b = Builder("cell")
    x, _ = b.add("arg", [], source, label="state:x"), b.add("arg", [], result, label="state:y")
    b.ret("next:x", x)
    b.ret("next:y", b.add("cast", [x], result))
    drawn = np.random.default_rng(6).integers(source.min_int, source.max_int, 45) >> np.arange(45)
    numbers = np.r_[source.min_int, source.max_int, 0, 1, drawn] * float(source.ulp)
    engine = tissue_engine(b.finish(), Grid(numbers.shape), None)
    assert "double" not in thread_step(engine, frozenset()).code.body
    states = {"x": encode(numbers, source), "y": encode(0 * numbers, result)}
    final, _ = on_gpu(engine).run(states, Job(1, UNPACED))
    assert final["y"].tolist() == numbers.astype(dtype).view(f"u{result.width // 8}").tolist()
