"""A run that is steered as it goes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim.results.conditions import Conditions
from dfc.cardiac.sim.results.result import Result, result_so_far
from dfc.cardiac.sim.running import run
from dfc.cardiac.sim.running.checkpoints import CheckpointedSession
from dfc.cardiac.sim.running.per_cell_conditions import own_pacing
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.sim.setup import Setup
from dfc.util.errors import DfcError, RunError
from dfc.util.keywords import suggests_keywords
from dfc.util.names import by_full_name


@dataclass(frozen=True)
class _Settings:
    """What a live run has been given, which holds until it is changed."""

    parameters: Mapping[str, Any]
    inputs: Mapping[str, Any]
    stimuli: tuple[Stimulus, ...] | None  # None leaves them to the design
    added: tuple[Stimulus, ...] = ()  # by `stimulate`


@suggests_keywords
class LiveRun:
    """A run that is advanced a stretch at a time, and can be changed in between.

    It gives the same bits as one run with the same stimuli. A refused change changes nothing. The
    states stay in one session of the engine, which is given only those that are set. On a board
    they stay unread until `state`, or a result's `final`, is looked at.
    """

    def __init__(
        self,
        setup: Setup,
        engine: TissueEngine,
        /,
        *,
        initial: Mapping[Any, Any] | None = None,
        parameters: Mapping[Any, Any] | None = None,
        inputs: Mapping[Any, Any] | None = None,
        stimuli: Any = None,
        resume: Result | None = None,
        on_overflow: str = "raise",
        origin: Mapping[str, Any] = run.REFERENCE,
    ) -> None:
        asked = {"parameters": parameters, "inputs": inputs, "stimuli": stimuli}
        merged = continued(setup, {**asked, "resume": resume})
        parameters, inputs, stimuli = (merged[name] for name in asked)
        self._setup, self._engine = setup, engine
        self._settings = _Settings({}, {}, None if stimuli is None else as_stimuli(stimuli))
        self._closed = False
        self._latest: Result
        self._session = CheckpointedSession(engine)
        self._always = {"on_overflow": on_overflow, "origin": origin, "session": self._session}
        try:
            self._change(resume, initial, parameters, inputs)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Live run of {self._setup.name} at {self.time:g} ms>"

    @property
    def time(self) -> float:
        """The time that the run has reached, in ms."""
        return self._latest.snapshot.time

    @property
    def state(self) -> Mapping[str, Any]:
        """Each state now, as in `result.final`."""
        return self._latest.final

    def advance(
        self,
        duration: float,
        *,
        sample: float | str | None = "auto",
        probes: Any = None,
        record: Any = None,
        inputs: Mapping[Any, Any] | None = None,
    ) -> Result:
        """Runs on for `duration` ms, and gives that stretch. `inputs` hold for it alone."""
        given = by_full_name(inputs, self._setup.inputs, "input", "inputs")
        settings = replace(self._settings, inputs={**self._settings.inputs, **given})
        options = {"duration": duration, "sample": sample, "probes": probes, "record": record}
        try:
            self._latest = self._run(settings, self._latest, **options)
        except (RunError, KeyboardInterrupt) as stop:
            self._latest = result_so_far(stop) or self._latest  # the last sound step
            raise
        return self._latest

    def set(
        self,
        values: Mapping[Any, Any] | None = None,
        /,
        *,
        initial: Mapping[Any, Any] | None = None,
        parameters: Mapping[Any, Any] | None = None,
        inputs: Mapping[Any, Any] | None = None,
        stimuli: Any = None,
        **named: Any,
    ) -> None:
        """Changes run-time parameters, inputs or states by name, or any of those run options."""
        setup = self._setup
        known = [*setup.parameters, *setup.constants, *setup.inputs, *setup.initial]
        loose = by_full_name(values, known, "name", "What to set")
        loose |= by_full_name(named, known, "name", "What to set")

        def merged(option: Any, names: Any, kind: str, title: str) -> dict[str, Any]:
            mine = {name: value for name, value in loose.items() if name in names}
            return by_full_name(option, names, kind, title) | mine

        self._change(
            self._latest,
            merged(initial, setup.initial, "state", "initial"),
            merged(parameters, [*setup.parameters, *setup.constants], "parameter", "parameters"),
            merged(inputs, setup.inputs, "input", "inputs"),
            **({} if stimuli is None else {"stimuli": as_stimuli(stimuli), "added": ()}),
        )

    def stimulate(self, stimulus: Any = None, /, **options: Any) -> None:
        """Adds a `Stimulus`, or one made from the same arguments. Its start counts from now."""
        if not isinstance(stimulus, Stimulus):
            amplitude = options.pop("amplitude", stimulus)
            stimulus = Stimulus(amplitude, duration=options.pop("duration", None), **options)
        elif options:
            raise DfcError("Give stimulate a Stimulus, or the arguments for one, but not both.")
        added = replace(stimulus, start=[self.time + start for start in stimulus.start])
        pending = self._pending(self._settings.added)
        self._change(self._latest, None, None, None, added=(*pending, added))

    def close(self) -> None:
        """Frees what the engine holds. The results so far, `time` and `state` stay valid."""
        if not self._closed:
            self._closed = True
            self._session.close()

    def _change(
        self, resume: Any, initial: Any, parameters: Any, inputs: Any, **pacing: Any
    ) -> None:
        """Adopts settings and states, once a run of no steps has checked every value."""
        setup, old = self._setup, self._settings
        known = [*setup.parameters, *setup.constants]
        new = _Settings(
            {
                **old.parameters,
                **_copied(by_full_name(parameters, known, "parameter", "parameters")),
            },
            {**old.inputs, **_copied(by_full_name(inputs, setup.inputs, "input", "inputs"))},
            pacing.get("stimuli", old.stimuli),
            pacing.get("added", old.added),
        )
        unset = {name: ends[0] if ends else 0.0 for name, ends in setup.inputs.items()}
        checked = replace(new, inputs=unset | dict(new.inputs))
        self._latest = self._run(checked, resume, duration=0, sample=None, initial=initial)
        self._settings = new

    def _run(self, settings: _Settings, resume: Any, **options: Any) -> Result:
        if self._closed:
            raise DfcError("This live run is closed. Start another with design.open().")
        if isinstance(resume, Result) and resume.conditions:  # the settings say all that is kept
            resume = replace(resume, conditions=Conditions(resume.conditions.provenance))
        options |= {"resume": resume, **self._always}
        options |= {"parameters": settings.parameters, "inputs": settings.inputs}
        stimuli = settings.stimuli
        if added := self._pending(settings.added):
            planned = own_pacing(self._setup, settings.parameters) if stimuli is None else stimuli
            stimuli = (*self._pending(planned), *added)
        return run.run(self._setup, self._engine, stimuli=stimuli, **options)

    def _pending(self, stimuli: tuple[Stimulus, ...]) -> tuple[Stimulus, ...]:
        """The stimuli that are not over. The hardware holds few regions, so others make room."""
        return tuple(stimulus for stimulus in stimuli if _end(stimulus) > self.time)


def _copied(values: Mapping[str, Any]) -> dict[str, Any]:
    """Copies the arrays, which the user may go on to change."""
    return {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in values.items()}


def _end(stimulus: Stimulus) -> float:
    """The time at which a stimulus's last pulse ends."""
    repeats = (
        0.0 if stimulus.period is None else stimulus.period * ((stimulus.count or math.inf) - 1)
    )
    return float(stimulus.start[-1] + repeats + stimulus.duration)
