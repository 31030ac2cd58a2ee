"""When a resumed run keeps the earlier run's dt, and how inputs follow a change of dt."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfc.cardiac.bench.runner import RunOptions
from dfc.cardiac.model.integrators.methods import known_method
from dfc.cardiac.model.step import DIFFUSION
from dfc.cardiac.model.stimulus import as_stimuli
from dfc.cardiac.sim.provenance import describe, plain
from dfc.cardiac.sim.results.conditions import Conditions
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running import options
from dfc.cardiac.sim.time_points import in_steps
from dfc.cardiac.timestep.constants import HORIZON_MS
from dfc.cardiac.timestep.representative_cells import series_of
from dfc.cardiac.tissue.tissue import Tissue
from dfc.util.checks import not_negative
from dfc.util.names import Named


def left_to_dfc(dt: float | None, method: str | None, resume: Any) -> tuple[str, ...]:
    """Which of "dt" and "method" the user gave neither to this run nor to the one it resumes."""
    left = tuple(name for name, value in (("dt", dt), ("method", method)) if value is None)
    if not isinstance(resume, Result) or dt is not None:
        return left
    if method is not None and known_method(method) != resume.method:
        return left
    before = resume.provenance.get("options", {}).get("chosen", ())
    return tuple(name for name in left if name in before)


def is_covered(tissue: Tissue, run: RunOptions, resume: Result) -> bool:
    """Whether a resumed run only finishes the earlier one, or adds a short stretch of the same.

    A series of short stretches is tried again once in each `HORIZON_MS`. The trials of a system
    with no voltage may have ended with the earlier run.
    """
    earlier = resume.conditions
    if earlier is None or not _is_same(tissue, run, earlier):
        return False
    start = resume.snapshot.time
    end = start + not_negative(run.get("duration", 0), "duration")
    if earlier.unfinished and in_steps(end, resume.dt) <= earlier.unfinished.last:
        return True
    began = (resume.provenance["options"]["resume"] or {}).get("time", 0)
    return tissue.model.voltage is not None and end <= (began // HORIZON_MS + 1) * HORIZON_MS


def _is_same(tissue: Tissue, run: RunOptions, earlier: Conditions) -> bool:
    """Whether a run has the tissue and the conditions of the earlier one."""
    before, model = earlier.described(), tissue.model
    if any(
        x != before[part].get(name)
        for part, now in describe(tissue).items()
        for name, x in now.items()
    ):
        return False
    parameters = options.copied(run.get("parameters"), [*model.parameters, DIFFUSION], "parameter")
    inputs = options.copied(run.get("inputs"), model.inputs, "input")
    stimuli, record = run.get("stimuli"), run.get("record")
    listed = record if np.iterable(record) and not isinstance(record, str) else [record]
    recorded = Named(dict.fromkeys(before["options"]["record"]), "variable")
    return (
        not run.get("initial")
        and plain(parameters) == plain(earlier.parameters)
        and all(
            np.array_equal(x.ravel(), np.ravel(earlier.inputs.get(name, ()))[: x.size])
            for name, x in inputs.items()
        )
        and (stimuli is None or plain(as_stimuli(stimuli)) == before["options"]["stimuli"])
        and (record is None or all(name in recorded for name in listed))
    )


def at_step(run: RunOptions, dt: float) -> dict[str, Any]:
    """A run's options, with inputs that were given for a longer step resampled at dt.

    Each value is held until the next: a zero-order hold.
    """
    changed, duration = dict(run), run.get("duration", 0)
    if isinstance(run.get("inputs"), Mapping):
        changed["inputs"] = inputs = dict(run["inputs"])
        for name, values in run["inputs"].items():
            series = series_of(values, 0, duration, None)
            if series and series.interval > dt:
                inputs[name] = series.on_steps(0, duration, dt)
    return changed
