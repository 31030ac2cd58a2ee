from dataclasses import replace

import numpy as np
import pytest

from tests.cardiac.sim.engines.jobs import GRIDS
from tests.cardiac.sim.engines.test_native import STEPS, listed, make_cell, make_job
from tests.cardiac.sim.small import tissue_engine


def alone(grid, steps=STEPS):
    """Golden, states, a job with inputs that repeat, and what it gives step by step."""
    engine = tissue_engine(make_cell(grid), grid, "v", "golden")
    states, job = make_job(grid)
    inputs = {"i": job.inputs["i"][np.arange(steps + 1) % 3]}
    job = replace(job, steps=steps, samples=range(steps + 1), inputs=inputs)
    return engine, states, job, engine.run(states, job)


@pytest.mark.parametrize("steps", [0, STEPS])
@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: str(grid.shape))
def test_it_agrees_with_a_true_guide(grid, steps):
    engine, states, job, done = alone(grid, steps)
    assert listed(engine.follow(states, job, done[1])) == listed(done)


@pytest.mark.parametrize("step", [0, 4, STEPS])
@pytest.mark.parametrize("label", ["state:v", "state:w", "output:flow"])
def test_it_does_not_copy_a_mistake(label, step):
    engine, states, job, (_, outcome) = alone(GRIDS[3])
    wrong = outcome.samples[label].copy()
    wrong[step, 5] ^= 1
    guide = replace(outcome, samples=outcome.samples | {label: wrong})
    found = engine.follow(states, job, guide)[1].samples[label]
    assert np.array_equal(found[: step + 1], outcome.samples[label][: step + 1])
