from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from dfc.cardiac.jobs.interface import Job, Pacing
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.compiled import temporal_blocking
from dfc.cardiac.tissue.grid import Box, Grid
from dfc.ir import BOOL, Builder, Fix
from dfc.ir.values import encode
from tests.cardiac.sim.engines.jobs import GRIDS, UNPACED
from tests.cardiac.sim.small import tissue_engine

STEPS = 9
V, W = Fix(3, 20), Fix(8, 62)


def make_cell(grid):
    b = Builder("cell")
    labels = ("state:v", "stimulus", "input:i", "parameter:gain")
    v, stimulus, i, gain = (b.add("arg", [], V, label=label) for label in labels)
    w = b.add("arg", [], W, label="state:w")
    flow = b.add("mul", [b.add("cast", [w], Fix(8, 10)), gain], V)
    b.ret("next:w", b.add("sub", [w, i], W))
    wide = Fix(8, 20)
    total = b.add("add", [b.add("add", [v, flow], wide), stimulus], wide)
    for axis, weight in grid.weights:
        coupling = b.add("arg", [], Fix(5, 20), label=f"coupling:{axis}")
        term = b.add("mul", [coupling, b.constant(Fraction(weight), Fix(0, 12))], wide)
        total = b.add("add", [total, term], wide)
    b.ret("next:v", b.add("cast", [total], V, overflow="saturate"))
    b.ret("output:flow", flow)
    b.ret("overflow:v", b.add("overflows", [total], BOOL, to=V))
    b.ret("overflow:zero", b.add("eq", [w, b.constant(0, W)], BOOL))
    return b.finish()


def make_job(grid):
    random = np.random.default_rng(grid.cells)

    def some(shape, format=V):
        return encode(random.uniform(-1, 1, shape), format)

    regions = tuple(Box(tuple((0, -(-size // part)) for size in grid.shape)) for part in (2, 3))
    pacing = Pacing(regions, np.array([2, 3, 7, 99]), some((4, 2)))
    state = {"v": some(grid.cells), "w": some(grid.cells, W)}
    record = tuple(map(Port, ("output:flow", "state:v", "state:w")))
    inputs, parameters = {"i": some(STEPS + 1)}, {"gain": some(grid.cells)}
    return state, Job(STEPS, pacing, range(0, STEPS + 1, 3), record, None, inputs, parameters)


def listed(done):
    states, outcome = done
    parts = (states, outcome.samples)
    return [{name: x.tolist() for name, x in part.items()} for part in parts], outcome.overflows


@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: str(grid.shape))
def test_every_bit_agrees_with_golden(grid, monkeypatch):
    cell, (states, job) = make_cell(grid), make_job(grid)
    wanted = listed(tissue_engine(cell, grid, "v", "golden").run(states, job))
    engine = tissue_engine(cell, grid, "v")
    assert listed(engine.run(states, job)) == wanted
    monkeypatch.setenv("DFC_THREADS", "3")
    monkeypatch.setattr(temporal_blocking, "THREAD_WORK", 1)
    monkeypatch.setattr(temporal_blocking, "START_WORK", 1)
    assert listed(engine.run(states, job)) == wanted


def test_only_real_cells_and_real_steps_raise_flags():
    """w counts down from 2 by 1; the lanes past the grid hold w = 0 from the start."""
    grid = Grid((19,))
    state = {"v": encode([0] * 19, V), "w": encode([2] + [9] * 18, W)}
    inputs, parameters = {"i": encode([1] * 4, V)}, {"gain": encode([0], V)}
    job = Job(2, UNPACED, range(3), (Port("output:flow"),), None, inputs, parameters)
    engine = tissue_engine(make_cell(grid), grid, "v")
    assert engine.run(state, job)[1].overflows == ()
    assert engine.run(state, replace(job, steps=3))[1].overflows == ("zero",)
