"""Cuts a run into the jobs that its engine does one after another."""

from collections.abc import Iterator
from dataclasses import replace

from dfc.cardiac.jobs.interface import Job, Pacing, TissueEngine, Values
from dfc.cardiac.sim.running.pacing import Pacer
from dfc.cardiac.sim.time_points import Timeline, within

# A job's size depends on the run alone, so counted clocks are the same every time.
JOB_UPDATES = 1 << 24
FEWEST_STEPS = 256  # loading the state into hardware takes about as long as one
MOST_STEPS = 1 << 16
JOB_VALUES = 1 << 22  # sampled in one job, unless a single sample is more


def job_length(engine: TissueEngine, cells: int, timeline: Timeline, width: int) -> int:
    """How many steps a job may have, when a sample holds `width` values."""
    usual = min(max(JOB_UPDATES // cells, FEWEST_STEPS), MOST_STEPS)
    steps = engine.longest_job or usual
    if timeline.regular and width:
        return min(steps, timeline.regular.step * max(JOB_VALUES // width, 1))
    return steps


def cut(whole: Job, timeline: Timeline, pacer: Pacer, length: int) -> Iterator[tuple[int, Job]]:
    """Each job of a run, with its first step. `whole` has all of the run but its pacing."""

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


def _inputs(job: Job, begin: int, steps: int) -> dict[str, Values]:
    return {name: values[begin : begin + steps + 1].copy() for name, values in job.inputs.items()}
