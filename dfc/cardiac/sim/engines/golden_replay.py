"""The golden model on the heels of another engine, which makes cosimulation quick.

NumPy is slow on a few cells at a time. But once another engine has given the states before every
step, golden can take all those steps side by side. Up to and including the first value on which
the two differ, it gets just what it would have got alone.
"""

from collections import defaultdict

import numpy as np

from dfc.cardiac.jobs.job import Job, Outcome
from dfc.cardiac.kernel.sweep import WALLS, cell_of, port_formats, stimulus_field, walls
from dfc.cardiac.model.step import INPUT, NEXT, OUTPUT, OVERFLOW, PARAMETER, STATE, STIMULUS
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelInputs
from dfc.sim import golden


def follow(sweep: Graph, grid: Grid, job: Job, guide: Outcome) -> Outcome:
    """For a job that samples every state of every cell on every step, and its outcome elsewhere."""
    shape = (job.steps + 1, grid.cells)
    tokens = {STATE + x: np.vstack([job.state[x], guide.samples[STATE + x][1:]]) for x in job.state}
    samples = {label: np.zeros_like(guide.samples[label]) for label in job.record}
    tokens |= {PARAMETER + name: np.broadcast_to(x, shape) for name, x in job.parameters.items()}
    if grid.weights:
        tokens[WALLS] = np.broadcast_to(walls(grid), shape)
    if format := port_formats(cell_of(sweep), "arg").get(STIMULUS):
        rows = np.searchsorted(job.pacing.ends, np.arange(job.steps + 1), side="right")
        fields = {row: stimulus_field(job.pacing, row, grid, format) for row in np.unique(rows)}
        tokens[STIMULUS] = np.array([fields[row] for row in rows])
    for name, values in job.state.items():
        samples[STATE + name][0] = values

    raised: set[str] = set()
    for steps in _alike(job):
        streams = {label: [values[steps].ravel()] for label, values in tokens.items()}
        inputs = {INPUT + name: int(values[steps[0]]) for name, values in job.inputs.items()}
        outputs = golden.run(sweep, KernelInputs(streams, inputs, ticks=len(steps) * grid.cells))
        for label, (values,) in outputs.streams.items():
            if label.startswith(OUTPUT) and label in samples:
                samples[label][steps] = values.reshape(-1, grid.cells)
            elif label.startswith(NEXT) and steps[0] < job.steps:
                following = samples[STATE + label.removeprefix(NEXT)][1:]
                following[steps] = values.reshape(-1, grid.cells)
        raised |= {x for x, flag in outputs.status.items() if flag and steps[0] < job.steps}
    return Outcome(
        {name: samples[STATE + name][-1] for name in job.state},
        samples,
        tuple(name for name in sweep.labelled("status", OVERFLOW) if OVERFLOW + name in raised),
    )


def _alike(job: Job) -> list[list[int]]:
    """The steps, grouped by their inputs. The last sample is no step, and stays alone."""
    groups = defaultdict(list)
    for step in range(job.steps):
        groups[tuple(values[step] for values in job.inputs.values())].append(step)
    return [*groups.values(), [job.steps]]
