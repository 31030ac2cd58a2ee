"""Runs a tissue on any engine. It defines the options of `simulate` and `design.run`."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dfc.cardiac.jobs.interface import Job, TissueEngine
from dfc.cardiac.jobs.pending_samples import PendingSamples
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.encoding import not_finite, remedy
from dfc.cardiac.sim.provenance import as_text, plain, version
from dfc.cardiac.sim.results.conditions import Conditions
from dfc.cardiac.sim.results.result import Result, Snapshot, attach_result
from dfc.cardiac.sim.running import options
from dfc.cardiac.sim.running.checkpoints import (
    Checkpoint,
    CheckpointedSession,
    FailedStep,
)
from dfc.cardiac.sim.running.history import as_users_know
from dfc.cardiac.sim.running.plan import plan_run, read_first
from dfc.cardiac.sim.running.recording import Recorder
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import Timeline, times
from dfc.ir import REAL, Float, Format
from dfc.util.errors import ConvergenceError, DfcError, DivergenceError, RunError, SaturationError
from dfc.util.files import cache_folder
from dfc.util.hashing import sha256
from dfc.util.keywords import suggests_keywords
from dfc.util.names import by_full_name
from dfc.util.progress import progress

MOST_NAMES = 5  # in one message
REFERENCE: Mapping[str, Any] = {"design": None, "engine": "reference"}


@suggests_keywords
def run(
    setup: Setup,
    engine: TissueEngine,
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
    on_overflow: str = "raise",
    origin: Mapping[str, Any] = REFERENCE,
    compress: bool = True,
    session: CheckpointedSession | None = None,
) -> Result:
    """Runs a tissue for `duration` ms. The options up to `on_overflow` are those of `simulate`.

    `origin` names the design and the engine. Without `compress` no compressed traces are kept,
    which suits a trial that reads only its samples. A `session` of the engine is left open, so that
    a run that resumes this one finds the states in it.
    """
    if on_overflow not in ("raise", "flag"):
        raise DfcError(f'on_overflow must be "raise" or "flag", not {on_overflow!r}.')
    every = {"duration": duration, "sample": sample, "probes": probes, "record_from": record_from}
    every |= {"initial": initial, "parameters": parameters, "inputs": inputs, "stimuli": stimuli}
    plan = plan_run(setup, engine, session, **every, record=record, resume=resume)
    formats, line = engine.formats, plan.line
    compress = compress and engine.sees_every_step
    recorder = Recorder(setup, formats, plan.selection, line, compress, engine.divided)
    every |= {**plan.continued, "record": plan.selection.names, "on_overflow": on_overflow}
    conditions = _conditions(setup, every, plan.pulses, origin)
    first = [] if session else read_first(setup, engine)
    if first:  # the result keeps this session, which holds nothing open, to read the rest
        session = CheckpointedSession(engine)
    with nullcontext(session) if session else closing(CheckpointedSession(engine)) as opened:
        tally = _Tally(setup, formats, opened, recorder, line, conditions, plan.start)
        try:
            with progress(f"Running {setup.name}", line.last - line.first) as advance:
                for step, job in plan.jobs:
                    tally.do(step, job, strict=on_overflow == "raise")
                    advance(job.steps)
            tally.finish_recording()
            if not tally.reached.saturated:
                recorder.warn_of_gaps()
            result = tally.result(deferred=session is not None)
            if first:
                opened.fetch(result.snapshot.values, first)
            return result
        except ConvergenceError as error:
            kept = tally.result()
            when = f"The run stopped at t = {kept.snapshot.time:.12g} ms."
            raise ConvergenceError(f"{when} {error}", kept) from None
        except KeyboardInterrupt as stop:
            kept = tally.result()
            note = (
                f"The run up to {kept.snapshot.time:.12g} ms is this exception's .result: "
                "at a prompt, sys.last_value.result."
            )
            attach_result(stop, kept, note)
            raise


def _conditions(
    setup: Setup, every: dict[str, Any], pulses: tuple[Stimulus, ...], origin: Mapping[str, Any]
) -> Conditions:
    """The conditions at the start of a run, from all its options once they are checked."""
    parameters = options.copied(every["parameters"], setup.parameters, "parameter")
    inputs = options.copied(every["inputs"], setup.inputs, "input")
    initial = by_full_name(every["initial"], setup.initial, "state", "initial")
    used = every | {"parameters": parameters, "inputs": inputs, "initial": initial}
    used |= {"stimuli": pulses, "engine": origin["engine"], "chosen": origin.get("chosen", ())}
    used |= {"ranks": origin["ranks"]} if origin.get("ranks") else {}
    used["device"] = origin.get("device", "cpu")
    about = _provenance(setup, used, every["resume"], origin["design"])
    own = every["stimuli"] is None and setup.description["tissue"]["paces_itself"]
    return Conditions(about, parameters, inputs, None if own else pulses)


def _provenance(
    setup: Setup, used: Mapping[str, Any], earlier: Result | None, design: Mapping[str, str] | None
) -> str:
    """A run's provenance as JSON. One that it resumes is known by a hash, to keep this small."""
    source = setup.description
    resume = earlier and {
        "time": earlier.snapshot.time,
        "provenance": earlier.conditions and sha256(earlier.conditions.provenance),
    }
    return as_text(
        {
            "version": version(),
            "model": source["model"],
            "tissue": {**source["tissue"], "shape": setup.grid.shape},
            "design": design,
            "options": plain({**used, "dt": setup.dt, "method": setup.method, "resume": resume}),
        }
    )


@dataclass(frozen=True)
class _Reached:
    """Where a run stands. It is replaced whole, so Ctrl-C never finds it half changed."""

    step: int
    point: Checkpoint
    saturated: frozenset[str] = frozenset()
    clocks: int | None = None


class _Tally:
    """What the jobs of a run have given so far."""

    def __init__(
        self,
        setup: Setup,
        formats: Mapping[Port, Format],
        session: CheckpointedSession,
        recorder: Recorder,
        line: Timeline,
        conditions: Conditions,
        start: Checkpoint,
    ) -> None:
        self.setup, self.formats, self.session = setup, formats, session
        self.recorder, self.line, self.conditions = recorder, line, conditions
        self.reached = _Reached(line.first, start)
        self._recording: tuple[_Reached, Callable[[], None]] | None = None  # from where, and how

    def do(self, step: int, job: Job, *, strict: bool) -> None:
        """Does the job that starts at `step`. If `strict`, a fault is an error."""
        before = self.reached
        job = replace(job, compressor=self.recorder.compressor)
        done = self.session.advance(before.point, job)
        outcome = done.outcome
        self.finish_recording()
        record = partial(self.recorder.add, job, outcome)
        if isinstance(outcome.samples, PendingSamples) and not done.faults:
            worker = ThreadPoolExecutor(1)
            self._recording = before, worker.submit(record).result
            worker.shutdown(wait=False)
        else:
            self._recording = before, record
            self.finish_recording()
        if done.faults and strict:
            raise self._stop(step, self.session.first_failure(before.point, job, done))
        clocks = before.clocks if outcome.clocks is None else (before.clocks or 0) + outcome.clocks
        self.reached = _Reached(
            step + job.steps, done.end, before.saturated | {*done.faults}, clocks
        )

    def finish_recording(self) -> None:
        """Waits until the last job's samples are recorded. A GPU's are, beside the next job."""
        if not self._recording:
            return
        (before, finish), self._recording = self._recording, None
        try:
            finish()
        except OSError as error:
            self.reached, when = before, times(before.step, self.setup.dt)
            raise RunError(
                f"Cannot record past t = {when:.12g} ms: {error.strerror}. "
                f"Make room in {cache_folder()}, and resume.",
                self.result(),
            ) from error

    def result(self, *, deferred: bool = False) -> Result:
        """The result up to the end of the last job that was completed.

        If `deferred`, a remote engine's states are left unread until they are looked at.
        """
        self.finish_recording()
        setup, reached = self.setup, self.reached
        names = [*dict.fromkeys([*setup.initial, *reached.point.states])]
        state = self.session.states_at(reached.point, names, deferred=deferred)
        formats = {name: self.formats[Port.state(name)] for name in state}
        t, traces = self.recorder.until(reached.step)
        return Result(
            t,
            traces,
            Snapshot(float(times(reached.step, setup.dt)), setup.grid.shape, state, formats),
            setup.dt,
            setup.method,
            setup.voltage,
            setup.dx,
            self.recorder.selection.probes,
            tuple(sorted(as_users_know(reached.saturated))),
            reached.clocks,
            setup.grid,
            self.conditions.at(reached.step, self.line),
            self.recorder.compressed(reached.step, state),
        )

    def _stop(self, first: int, failure: FailedStep) -> RunError:
        """The error for a bad step, with the result up to the step before."""
        names, clocks = as_users_know(failure.faults), self.reached.clocks
        self.reached = _Reached(first + failure.step, failure.before, frozenset(names), clocks)
        result = self.result()
        when = f"at t = {times(first + failure.step + 1, self.setup.dt):.12g} ms"
        for name, values in failure.after.items():
            lost = np.flatnonzero(not_finite(values, self.formats[Port.state(name)]))
            if lost.size:
                return DivergenceError(self._divergence(name, int(lost[0]), when), result)
        shown = ", ".join(names[:MOST_NAMES]) + (" and others" if names[MOST_NAMES:] else "")
        format = self.formats.get(Port.state(names[0]), REAL)
        return SaturationError(
            f"{shown} left the range that the design holds {when}. {remedy(format)} "
            'To go on regardless, pass on_overflow="flag".',
            result,
        )

    def _divergence(self, name: str, cell: int, when: str) -> str:
        setup = self.setup
        (name,) = as_users_know([name])
        index = [int(i) for i in np.unravel_index(cell, setup.grid.shape)]
        where = f" in cell {index}" if index else ""
        remedies = [f"a dt below {setup.dt:g} ms"]
        if setup.method.startswith("euler"):
            remedies.append('method="rush-larsen"')
        if isinstance(format := self.formats[Port.state(name)], Float):
            remedies.append(f"a wider format than {format}")
        return (
            f"The run diverged {when}: {name} is not finite{where}. Try {', or '.join(remedies)}."
            " If a stimulus was on, check that its amplitude suits the model's voltage."
        )
