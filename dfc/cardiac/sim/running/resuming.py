"""The options of a resumed run: those that it is given, and the earlier run's for the rest.

A value also counts as given if it differs between the earlier run's model, tissue or design and
this run's.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dfc.cardiac.model.step import DIFFUSION
from dfc.cardiac.sim.provenance import Description, describe, own_value, plain
from dfc.cardiac.sim.results.conditions import Conditions
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import Timeline, in_steps, times
from dfc.util.checks import not_negative
from dfc.util.errors import DfcError
from dfc.util.names import by_full_name

if TYPE_CHECKING:
    from dfc.cardiac.tissue.tissue import Tissue


def continued(source: "Tissue | Setup", options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with `parameters`, `inputs` and `stimuli` filled in from `resume`.

    Doing so twice changes nothing. Without a `duration`, inputs that were series are left out.
    """
    resume = options.get("resume")
    if not isinstance(resume, Result) or resume.conditions is None:
        return dict(options)
    kept, before = resume.conditions, resume.provenance
    if isinstance(source, Setup):
        now, inputs = source.description, source.inputs
        settable, built_in = [*source.parameters], [*source.constants]
        built_in += [DIFFUSION] if source.grid.weights and DIFFUSION not in settable else []
    else:
        now, inputs = describe(source), source.model.inputs
        settable, built_in = [*source.model.parameters], []
        settable += [DIFFUSION] if source.grid.weights and DIFFUSION not in settable else []
    given = options.get("stimuli")
    return {
        **options,
        "parameters": _parameters(kept, before, now, options.get("parameters"), settable, built_in),
        "inputs": _inputs(kept, resume.dt, options.get("duration"), options.get("inputs"), inputs),
        "stimuli": _stimuli(kept, before["tissue"], now["tissue"]) if given is None else given,
    }


def _parameters(
    kept: Conditions,
    before: Description,
    now: Description,
    given: Any,
    settable: list[str],
    built_in: list[str],
) -> Any:
    if not kept.parameters:
        return given
    values = by_full_name(given, settable + built_in, "parameter", "parameters")
    for name, value in kept.parameters.items():
        own = own_value(now, name)
        changed = None not in (own, earlier := own_value(before, name)) and own != earlier
        if name in settable and not changed:
            values.setdefault(name, value)
        elif name in built_in and name in values:
            if plain(values[name]) == own:  # the way to ask for the design's own value
                del values[name]
        elif name in built_in and not changed and plain(value) != own:
            raise _built_in(name, value, own)
    return values


def _built_in(name: str, value: Any, own: Any) -> DfcError:
    """The error for a kept parameter that a design cannot set."""
    had = f"{name} = {value:g}" if np.ndim(value) == 0 else f"its own {name} in each cell"
    other = "To start afresh from its state, pass initial=result.final in place of resume."
    if isinstance(own, int | float):
        other = f"To go on with the design's value, pass parameters={{{name!r}: {own!r}}}, or "
        other += f"--set {name}={own!r}."
    return DfcError(
        f"The run to resume had {had}, but that parameter is built into this design. To keep it, "
        f"compile with runtime={{{name!r}: (low, high)}}, or --runtime {name}=LOW:HIGH. {other}"
    )


def _inputs(kept: Conditions, dt: float, duration: Any, given: Any, known: Any) -> Any:
    if not kept.inputs:
        return given
    values = by_full_name(given, known, "input", "inputs")
    for name, value in kept.inputs.items():
        if name not in known or name in values:
            continue
        if not value.ndim:
            values[name] = value
        elif duration is not None:
            steps = math.ceil(in_steps(not_negative(duration, "duration"), dt))
            if steps >= len(value):
                left = f"only {times(len(value) - 1, dt):.12g} ms" if value[1:].size else "nothing"
                raise DfcError(
                    f"The input {name} was a series, of which {left} is left. Give this run its "
                    f"own, with inputs={{{name!r}: ...}} or --input {name}=...: a number, or one "
                    "value a step."
                )
            values[name] = value[: steps + 1]
    return values


def _stimuli(kept: Conditions, before: Mapping[str, Any], now: Mapping[str, Any]) -> Any:
    """The stimuli to keep, or None for the tissue's. A model's own pacing is not newly given."""
    if now["paces_itself"]:
        return kept.stimuli
    unchanged = now["stimuli"] == before["stimuli"]
    return kept.stimuli if unchanged and plain(kept.stimuli) != now["stimuli"] else None


def sampled_as_before(line: Timeline, resume: Any, dt: float, record_from: float) -> Timeline:
    """Shifts the samples of a run that was interrupted to where they would have fallen."""
    left = resume.conditions.unfinished if resume and resume.conditions else None
    if not left or not line.count or resume.dt != dt or left.stride != line.regular.step:
        return line
    begin = max(line.first, math.ceil(in_steps(record_from, dt)))
    regular = range(begin + (left.first_sample - begin) % left.stride, line.last + 1, left.stride)
    return replace(line, regular=regular, closing=line.last not in regular)
