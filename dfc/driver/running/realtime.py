"""Runs of a tissue that are locked to the wall clock."""

from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Job, Outcome, States
from dfc.cardiac.kernel.counters import REALTIME_STEP_FORMAT
from dfc.cardiac.kernel.host import TissueHost
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.stimulus_table import PACING_ROWS
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.stateless import StatelessEngine
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running import run as driver
from dfc.cardiac.sim.running.job_cutting import JOB_VALUES
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import in_steps
from dfc.driver.hardware import Hardware
from dfc.fpga.realtime.plan import RIG_CLOCKS, SENSED, RealtimePlan
from dfc.ir.kernel_io import KernelEngine
from dfc.util.errors import CoreError, DfcError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RealtimeResult(Result):
    """The result of a run in real time, which has the sensed cells at the samples that arrived."""

    dropped: int  # how many did not
    paced: NDArray[np.bool_]  # the pace pins at each sample


def check_keeps_up(clocks: int, dt: float, mhz: float) -> None:
    """Raises an error unless a step of so many clocks ends within `dt` of the wall clock."""
    if clocks + RIG_CLOCKS > (allowed := dt * 1000 * mhz):
        raise DfcError(
            f"A step takes {clocks + RIG_CLOCKS:,} clocks, and at {mhz:g} MHz there are only "
            f"{int(allowed):,} in dt = {dt:g} ms. For real time use more pipes, a faster clock, a "
            "longer dt or fewer cells."
        )


def pin_figures(layout: Layout, hardware: Hardware) -> dict[str, object]:
    """The report's entries for the pins: their widths, and the latency from input to output."""
    plan = hardware.realtime_plan
    if not plan or not layout.electrodes:
        return {}
    slot = int(layout.places()[[*layout.electrodes.cells]].max()) // layout.pipes
    clocks = (slot + layout.reach) * hardware.interval + hardware.figures["latency"] + RIG_CLOCKS
    waiting = float(plan.step_seconds) * 1e6  # for the next step to read the pins
    pins = {pin.name: pin.width for pin in plan.pins}
    return {"pins": pins, "pin_latency_us": waiting + clocks / hardware.running_mhz}


def run_in_real_time(
    setup: Setup,
    layout: Layout,
    host: TissueHost,
    plan: RealtimePlan,
    run: KernelEngine,
    **options: Any,
) -> RealtimeResult:
    """Runs a tissue by the wall clock on `run`, an engine for the ports that the host drives."""
    assert layout.electrodes
    cells = np.unravel_index(layout.electrodes.cells, setup.grid.shape or (1,))
    engine = _RealtimeEngine(
        setup, layout, host, plan, run, in_steps(options["duration"], setup.dt)
    )
    result = driver.run(
        setup,
        engine,
        probes=np.transpose(cells).tolist() if setup.grid.shape else None,
        record=setup.outputs,
        inputs={name: ends[0] if ends else 0 for name, ends in setup.inputs.items()},  # unused
        on_overflow="flag",  # what the pins did cannot be run again, to find the step
        **options,
    )
    arrived = engine.arrived
    kept = {field.name: getattr(result, field.name) for field in fields(result)}
    kept |= {"t": result.t[arrived], "traces": {x: v[arrived] for x, v in result.traces.items()}}
    kept["conditions"] = result.conditions and result.conditions.from_pins()
    return RealtimeResult(**kept, dropped=engine.dropped, paced=engine.paced)


class _RealtimeEngine(StatelessEngine):
    """A tissue engine that takes its samples from the sensed stream, which has no backpressure."""

    longest_job = REALTIME_STEP_FORMAT.max_int - 1

    def __init__(
        self,
        setup: Setup,
        layout: Layout,
        host: TissueHost,
        plan: RealtimePlan,
        run: KernelEngine,
        steps: Fraction,
    ) -> None:
        self.formats = host.formats
        self._setup, self._layout, self._host, self._plan = setup, layout, host, plan
        self._run, self._steps = run, steps

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        if job.steps != self._steps or (job.samples and job.steps not in job.samples):
            raise DfcError(
                "A run in real time cannot pause. It must be whole samples and under 2**32 steps "
                f"long, its stimuli can switch at most {PACING_ROWS - 1} times, and it can record "
                f"at most {JOB_VALUES:,} values. Use a shorter duration or a longer sample."
            )
        unsampled = replace(self._layout.arranged(job, self.formats), samples=range(0), record=())
        inputs = self._host.feed(states, unsampled)
        scalars = {"sensing": int(bool(job.samples)), "sense_every": job.samples.step}
        outputs = self._run(replace(inputs, scalars={**inputs.scalars, **scalars}))

        sensed = self._plan.split(outputs.streams[SENSED])
        self.arrived = sensed.step.astype(np.int64) // job.samples.step
        self.dropped = outputs.dropped
        if len(self.arrived) + self.dropped != len(job.samples):
            raise CoreError("Some samples neither came nor were counted. Build the design again.")
        self.paced = (
            np.array(sensed.triggers, bool).reshape(self._plan.triggers, len(self.arrived)).T
        )
        columns = {Port.state(str(self._setup.voltage)): sensed.values}
        columns |= dict(zip(map(Port.output, self._plan.outputs), sensed.outputs, strict=True))
        samples, shape = {}, (len(job.samples), self._plan.channels)
        for label in job.record:
            samples[label] = np.zeros(shape, columns[label][0].dtype)
            samples[label][self.arrived] = np.stack(columns[label], axis=1)
        after, outcome = self._host.outcome(unsampled, outputs)
        return after, replace(outcome, samples=samples)
