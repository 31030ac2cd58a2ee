"""From a run's options to its first states and its jobs, with every value checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfc.cardiac.jobs.interface import Job, Pacing, TissueEngine
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.step import TIMERS
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.memory import require_run_memory
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running import options
from dfc.cardiac.sim.running.checkpoints import Checkpoint, CheckpointedSession
from dfc.cardiac.sim.running.job_cutting import cut, job_length
from dfc.cardiac.sim.running.pacing import Pacer
from dfc.cardiac.sim.running.per_cell_conditions import scaled_pacing
from dfc.cardiac.sim.running.recording import Selection
from dfc.cardiac.sim.running.resuming import continued, sampled_as_before
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import Timeline, timeline
from dfc.ir import REAL

NO_PACING = Pacing((), np.ones(1, np.int64), np.zeros((1, 0)))


@dataclass(frozen=True)
class RunPlan:
    """What a run will do."""

    start: Checkpoint
    jobs: Iterator[tuple[int, Job]]  # each with its first step
    line: Timeline
    selection: Selection
    pulses: tuple[Stimulus, ...]
    continued: Mapping[str, Any]  # the options that a resumed run takes from the one before


def read_first(setup: Setup, engine: TissueEngine) -> list[str]:
    """The states that a whole run reads at its end, if it leaves the others on a remote engine.

    A tissue with timers is run for its maps, and on a slow link the rest would take longer.
    """
    return [name for name in TIMERS if name in setup.initial] if engine.remote else []


def plan_run(
    setup: Setup,
    engine: TissueEngine,
    session: CheckpointedSession | None = None,
    /,
    *,
    duration: float,
    sample: float | str | None = "auto",
    probes: Any = None,
    record_from: float = 0.0,
    record: Any = None,
    initial: Mapping[Any, Any] | None = None,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    stimuli: Any = None,
    resume: Result | None = None,
) -> RunPlan:
    """Plans a run with the options of `simulate`. States that `session` holds are not read."""
    formats, held = engine.formats, options.resumed(setup, resume)
    asked = {"parameters": parameters, "inputs": inputs, "stimuli": stimuli}
    merged = continued(setup, {**asked, "duration": duration, "resume": resume})
    parameters, inputs, stimuli = (merged[name] for name in asked)
    selection = Selection.of(setup, record, options.probe_cells(probes, setup.grid))
    line = timeline(
        setup.dt,
        start=held.time if held else 0.0,
        duration=duration,
        sample=sample,
        record_from=record_from,
        width=selection.cells * len(selection.names),
    )
    line = sampled_as_before(line, resume, setup.dt, record_from)
    values = options.parameter_values(setup, formats, parameters)
    derived, scale = scaled_pacing(setup, formats, parameters) if stimuli is None else ((), {})
    start = session.point_of(held.values) if session and held and not initial else None
    if not engine.divided:
        require_run_memory(setup.grid, formats)
    start = start or Checkpoint(
        options.first_state(setup, formats, initial, held, parameters, lazy=engine.divided)
    )
    whole = Job(
        line.last - line.first,
        NO_PACING,
        record=selection.ports if line.count else (),
        probes=selection.probes,
        inputs=options.input_values(setup, formats, inputs, line.last - line.first),
        parameters=values | scale,
    )
    pulses = options.run_stimuli(setup, derived if stimuli is None else stimuli)
    pacer = Pacer(pulses, setup.grid, setup.dt, formats.get(Port.stimulus(), REAL), line.first)
    length = job_length(engine, setup.grid.cells, line, selection.cells * len(selection.ports))
    return RunPlan(start, cut(whole, line, pacer, length), line, selection, pulses, merged)
