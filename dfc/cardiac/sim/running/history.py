"""The history states that a two-step method adds. A run carries them, but does not show them."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

import numpy as np

from dfc.cardiac.jobs.interface import Values
from dfc.cardiac.model.signature import Kind, Port, history_owner
from dfc.cardiac.model.step import TIMERS
from dfc.cardiac.sim.encoding import from_engine, to_engine
from dfc.cardiac.sim.results.result import Result, Snapshot
from dfc.ir import REAL, Format
from dfc.util.lazy_mapping import LazyMapping


def usable_snapshot(resume: Result, dt: float) -> Snapshot:
    """The snapshot to resume from. At another dt its history is dropped and its timers rescaled."""
    held = resume.snapshot
    if resume.dt == dt:
        return held
    kept = {name: x for name, x in held.values.items() if not history_owner(name)}
    timers = [name for name in TIMERS if name in kept]
    for name in timers:
        counts = from_engine(kept[name], held.formats[name])
        kept[name] = np.where(counts > 0, (counts - 1) * resume.dt / dt + 1, 0)
    return replace(held, values=kept, formats={**held.formats, **dict.fromkeys(timers, REAL)})


def first_history(
    formats: Mapping[Port, Format], cells: int, held: Snapshot | None, replaced: Container[str]
) -> Mapping[str, Values]:
    """An engine's history: that of the resumed run, but 0 for the states that are `replaced`.

    From 0 the first step is of first order, which leaves the run of second order.
    """
    states = Kind.STATE.by_name(formats)
    own = {name: format for name, format in states.items() if history_owner(name)}
    before = {} if held is None else held.values
    if held is not None and any(x not in before or held.formats[x] != own[x] for x in own):
        before = {}

    def first(name: str) -> Values:
        if name in before and history_owner(name) not in replaced:
            return before[name]
        return np.broadcast_to(to_engine(np.zeros(1), own[name], name), cells)

    return LazyMapping(own, first)


def as_users_know(names: Iterable[str]) -> tuple[str, ...]:
    """The names, with each history state replaced by the model's state that it belongs to."""
    return tuple(dict.fromkeys(history_owner(name) or name for name in names))
