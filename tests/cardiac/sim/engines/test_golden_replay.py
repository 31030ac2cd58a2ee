from dataclasses import replace

import numpy as np
import pytest

from dfc.cardiac.kernel.sweep import make_sweep
from dfc.cardiac.sim.engines.golden import tissue_engine
from dfc.cardiac.sim.engines.golden_replay import follow
from tests.cardiac.sim.engines.jobs import GRIDS
from tests.cardiac.sim.engines.test_native import STEPS, listed, make_cell, make_job


def alone(grid, steps=STEPS):
    """A sweep, a job with inputs that repeat, and what golden makes of it step by step."""
    cell, job = make_cell(grid), make_job(grid)
    inputs = {"i": job.inputs["i"][np.arange(steps + 1) % 3]}
    job = replace(job, steps=steps, samples=range(steps + 1), inputs=inputs)
    return make_sweep(cell, grid, "v"), job, tissue_engine(cell, grid, "v", "golden").run(job)


@pytest.mark.parametrize("steps", [0, STEPS])
@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: str(grid.shape))
def test_it_agrees_with_a_true_guide(grid, steps):
    sweep, job, outcome = alone(grid, steps)
    assert listed(follow(sweep, grid, job, outcome)) == listed(outcome)


@pytest.mark.parametrize("step", [0, 4, STEPS])
@pytest.mark.parametrize("label", ["state:v", "state:w", "output:flow"])
def test_it_does_not_copy_a_mistake(label, step):
    sweep, job, outcome = alone(GRIDS[3])
    wrong = outcome.samples[label].copy()
    wrong[step, 5] ^= 1
    guide = replace(outcome, samples=outcome.samples | {label: wrong})
    found = follow(sweep, GRIDS[3], job, guide).samples[label]
    assert np.array_equal(found[: step + 1], outcome.samples[label][: step + 1])
