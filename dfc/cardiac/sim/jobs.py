"""Cuts a run into jobs, and finds the step of a job at which something went wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.jobs.job import Job, Outcome, Pacing, TissueEngine, Values
from dfc.cardiac.model.step import STATE
from dfc.cardiac.sim.coding import not_finite
from dfc.cardiac.sim.pacing import Pacer
from dfc.cardiac.sim.timing import Timeline, within

# A job's size depends on the run alone, so counted clocks are the same every time.
JOB_UPDATES = 1 << 24
FEWEST_STEPS = 256  # loading the state into hardware takes about as long as one
MOST_STEPS = 1 << 16
JOB_VALUES = 1 << 22  # sampled in one job, unless a single sample is more


def job_length(engine: TissueEngine, cells: int, timeline: Timeline, width: int) -> int:
    """How many steps a job may have, when a sample holds `width` values.

    An engine that is slow to load has a `longest_job` of its own.
    """
    usual = min(max(JOB_UPDATES // cells, FEWEST_STEPS), MOST_STEPS)
    steps = getattr(engine, "longest_job", None) or usual
    if timeline.regular and width:
        return min(steps, timeline.regular.step * max(JOB_VALUES // width, 1))
    return steps


def cut(whole: Job, timeline: Timeline, pacer: Pacer, length: int) -> Iterator[tuple[int, Job]]:
    """Each job of a run, with its first step. The caller fills in the state."""

    def part(step: int, pacing: Pacing, steps: int, samples: range) -> Job:
        inputs = _inputs(whole, step - timeline.first, steps)
        return replace(whole, steps=steps, pacing=pacing, samples=samples, inputs=inputs)

    step, left = timeline.first, True
    while left:
        pacing, steps = pacer.take(min(length, timeline.last - step))
        left = step + steps < timeline.last
        end = step + steps if left else timeline.last + 1
        yield step, part(step, pacing, steps, within(timeline.regular, step, end))
        step += steps
    if timeline.closing:
        yield step, part(step, *pacer.take(0), range(1))


def faults(engine: TissueEngine, outcome: Outcome) -> tuple[str, ...]:
    """The variables that raised a flag or are not finite."""
    broken = [
        name
        for name, values in outcome.state.items()
        if not_finite(values, engine.formats[STATE + name]).any()
    ]
    return tuple(dict.fromkeys([*broken, *outcome.overflows]))


@dataclass(frozen=True)
class Failure:
    step: int  # the first bad one, counted within the job
    before: Mapping[str, Values]
    after: Outcome


def first_failure(engine: TissueEngine, job: Job, outcome: Outcome) -> Failure:
    """Halves a job that has faults until one step is left, at the cost of running it once more."""
    good, bad, state = 0, job.steps, job.state
    while bad - good > 1:
        middle = (good + bad) // 2
        tried = engine.run(stretch(job, state, good, middle))
        if faults(engine, tried):
            bad, outcome = middle, tried
        else:
            good, state = middle, tried.state
    last = engine.run(stretch(job, state, good, bad))
    return Failure(good, state, last if faults(engine, last) else outcome)


def stretch(job: Job, state: Mapping[str, Values], begin: int, end: int) -> Job:
    """Some of a job's steps, with no samples."""
    row = np.searchsorted(job.pacing.ends, begin, side="right")
    pacing = Pacing(job.pacing.regions, job.pacing.ends[row:] - begin, job.pacing.levels[row:])
    inputs = _inputs(job, begin, end - begin)
    return Job(state, end - begin, pacing, inputs=inputs, parameters=job.parameters)


def _inputs(job: Job, begin: int, steps: int) -> dict[str, Values]:
    return {name: values[begin : begin + steps + 1].copy() for name, values in job.inputs.items()}
