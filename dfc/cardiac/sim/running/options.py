"""Checks the values that a user gives to a run, and puts them in the engine's formats."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Values
from dfc.cardiac.kernel.geometry_parameters import INSIDE, LINK, geometry_values
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.model.step import ACTIVATION_TIMER, DIFFUSION, REPOLARISATION_TIMER, TIMERS
from dfc.cardiac.model.stimulus import Near, Stimulus, as_stimuli, refuse_shocks
from dfc.cardiac.sim.encoding import from_engine, not_finite, to_engine
from dfc.cardiac.sim.results.result import Result, Snapshot
from dfc.cardiac.sim.running.history import as_users_know, first_history, usable_snapshot
from dfc.cardiac.sim.running.per_cell_conditions import own_initial, unit_scale
from dfc.cardiac.sim.setup import Range, Setup
from dfc.cardiac.tissue.anatomy import named_cells
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.live_cells import ByName, compacted
from dfc.ir import REAL, Format
from dfc.util.errors import DfcError
from dfc.util.lazy_mapping import LazyMapping
from dfc.util.names import by_full_name

Formats = Mapping[Port, Format]


def resumed(setup: Setup, resume: Any) -> Snapshot | None:
    """The snapshot of the option `resume`, if it suits this model and shape."""
    if resume is None:
        return None
    if not isinstance(resume, Result):
        raise DfcError(f"resume must be the result of a run, not a {type(resume).__name__}.")
    held = usable_snapshot(resume, setup.dt)
    if odd := sorted(({*as_users_know(held.values)} ^ setup.initial.keys()) - {*TIMERS}):
        raise DfcError(f"Cannot resume a run of another model: only one has the state {odd[0]!r}.")
    if held.shape != setup.grid.shape:
        raise DfcError(
            f"Cannot resume a run of shape {held.shape} on a tissue of shape {setup.grid.shape}. "
            "To start every cell from one cell's state, pass initial=result.final."
        )
    return held


def first_state(
    setup: Setup,
    formats: Formats,
    initial: Any,
    held: Snapshot | None,
    parameters: Any = None,
    *,
    lazy: bool = False,
) -> Mapping[str, Values]:
    """The states to start from: `initial`, else the resumed run's, else the model's own.

    One that is the same in every cell is a read-only view of a single value. If `lazy`, none is
    kept: each is made, and checked, whenever it is looked up.
    """
    given = by_full_name(initial, setup.initial, "state", "initial")
    if held and REPOLARISATION_TIMER in setup.initial and not given.keys() & {*TIMERS}:
        _refuse_missed_repolarisation(held)
    own = own_initial(setup, parameters)

    def first(name: str) -> Values:
        format, what = formats[Port.state(name)], f"The initial value of {name}"
        if held is not None and name not in given and name in held.values:
            return _carried_over(held, name, format)
        real = _per_cell(given[name] if name in given else own[name], setup.grid, what)
        return np.broadcast_to(to_engine(real, format, what), setup.grid.cells)

    history = first_history(formats, setup.grid.cells, held, given)
    states = LazyMapping(setup.initial, first) | history
    return states if lazy else compacted(setup.grid, states)


def _refuse_missed_repolarisation(held: Snapshot) -> None:
    """Raises if a first beat's activation could be paired with a later beat's repolarisation."""
    only_activation = ACTIVATION_TIMER in held.values and REPOLARISATION_TIMER not in held.values
    if only_activation and held.values[ACTIVATION_TIMER].any():
        raise DfcError(
            "The resumed run timed activations but no repolarisation, so the end of its beats may "
            'have been missed. To time the next beat, pass initial={"activation": 0}.'
        )


def _carried_over(held: Snapshot, name: str, format: Format) -> Values:
    values, old = held.values[name], held.formats[name]
    if not_finite(values, old).any():
        raise DfcError(f"Cannot resume a run that diverged: its {name} is not finite.")
    if old == format:
        return values
    return to_engine(from_engine(values, old), format, f"The resumed value of {name}")


def parameter_values(setup: Setup, formats: Formats, parameters: Any) -> ByName:
    """Every parameter of the engine: as given, else the tissue's own."""
    known = [*setup.parameters, *setup.constants]
    given = by_full_name(parameters, known, "parameter", "parameters")
    for name in given:
        if name not in setup.parameters:
            raise DfcError(
                f"The parameter {name} is built into this design. To set it for a run, "
                f"compile with runtime={{{name!r}: (low, high)}}, or --runtime {name}=LOW:HIGH."
            )
    values = {}
    for name, default in setup.parameters.items():
        format, what = formats[Port.parameter(name)], f"The parameter {name}"
        own = setup.regional[name].reshape(setup.grid.shape) if name in setup.regional else default
        real = _per_cell(given.get(name, own), setup.grid, what)
        if name == DIFFUSION and setup.grid.weights and (real.size > 1 or real.min() < 0):
            raise DfcError("The diffusion is one number for all cells, from 0 up.")
        _check_range(real, setup.ranges[name], format, what, "runtime=")
        values[name] = to_engine(real, format, what)
    fixed = Kind.PARAMETER.by_name({x: x for x in formats if x == INSIDE or x.startswith(LINK)})

    def geometry(name: str) -> Values:
        return geometry_values(setup.grid, {fixed[name]: formats[fixed[name]]})[name]

    return compacted(setup.grid, values | LazyMapping(fixed, geometry) | unit_scale(formats))


def input_values(setup: Setup, formats: Formats, inputs: Any, steps: int) -> dict[str, Values]:
    """Each input on every step, and on the one after the last."""
    given = by_full_name(inputs, setup.inputs, "input", "inputs")
    values = {}
    for name, bounds in setup.inputs.items():
        format, what = formats[Port.input(name)], f"The input {name}"
        if name not in given:
            raise DfcError(
                f"{what} has no value. Pass inputs={{{name!r}: ...}}: a number, or one a step."
            )
        real = _numbers(given[name], what)
        if real.shape not in ((), (steps,), (steps + 1,)) or not real.size:
            raise DfcError(
                f"{what} has shape {real.shape}, but the run has {steps} steps. "
                "Give a number, or one value a step."
            )
        _check_range(real, bounds, format, what, "the input's range=")
        held = to_engine(real.ravel(), format, what)
        if real.shape == (steps,):
            held = np.append(held, held[-1:])
        values[name] = np.broadcast_to(held, steps + 1)
    return values


def run_stimuli(setup: Setup, stimuli: Any) -> tuple[Stimulus, ...]:
    """The option `stimuli`, or the setup's if it is None."""
    chosen = setup.stimuli if stimuli is None else as_stimuli(stimuli)
    if chosen and setup.voltage is None:
        raise DfcError("This model has no voltage for a stimulus to act on. Leave out stimuli=.")
    return chosen if setup.bidomain else refuse_shocks(chosen)


def copied(values: Any, known: Collection[str], kind: str) -> dict[str, NDArray[np.float64]]:
    """Checked values by full name, in arrays of their own."""
    given = by_full_name(values, known, kind, kind)
    return {name: _numbers(value, f"The {kind} {name}") for name, value in given.items()}


def probe_cells(probes: Any, grid: Grid) -> NDArray[np.int64] | None:
    """The number of each probed cell. On one axis a probe is an index, else a tuple of them.

    A tag or a `Near` stands for all its cells, in the order of their numbers.
    """
    if probes is None:
        return None
    listed = [probes] if isinstance(probes, str | Near) else probes
    if isinstance(listed, list | tuple) and any(isinstance(x, str | Near) for x in listed):
        named = (named_cells(x, grid) if isinstance(x, str | Near) else None for x in listed)
        return np.concatenate(
            [
                _indexed_cells([probe], grid) if flags is None else np.flatnonzero(flags)
                for probe, flags in zip(listed, named, strict=True)
            ]
        )
    return _indexed_cells(probes, grid)


def _indexed_cells(probes: Any, grid: Grid) -> NDArray[np.int64]:
    shape = grid.shape or (1,)
    places = np.array(probes, dtype=object)
    if len(shape) == 1 and places.ndim == 1:
        places = places[:, None]
    whole = all(isinstance(i, int | np.integer) and not isinstance(i, bool) for i in places.flat)
    if not whole or not places.size or places.shape[1:] != (len(shape),):
        example = [0, 1] if len(shape) == 1 else [(0,) * len(shape), (1,) * len(shape)]
        raise DfcError(
            f"probes must list cells of a tissue of shape {grid.shape}, as in probes={example}."
        )
    outside = ((places >= shape) | (places < np.negative(shape))).any(axis=1)
    if outside.any():
        shown = ", ".join(map(str, places[outside][0]))
        raise DfcError(f"The probe [{shown}] is outside a tissue of shape {grid.shape}.")
    numbers = np.ravel_multi_index(tuple(places.T.astype(np.int64)), shape, mode="wrap")
    return np.asarray(numbers, np.int64)


def _numbers(value: Any, what: str) -> NDArray[np.float64]:
    try:
        real = np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise DfcError(f"{what} must be a number or an array of numbers.") from None
    if not np.isfinite(real).all():
        raise DfcError(f"{what} must be finite, not {real[~np.isfinite(real)][0]}.")
    return real


def _per_cell(value: Any, grid: Grid, what: str) -> NDArray[np.float64]:
    real = _numbers(value, what)
    if real.shape not in ((), grid.shape):
        raise DfcError(
            f"{what} has shape {real.shape}. Give a number, or an array of the tissue's shape, "
            f"{grid.shape}."
        )
    return real.ravel()


def _check_range(
    real: NDArray[np.float64], bounds: Range | None, format: Format, what: str, option: str
) -> None:
    """Refuses values beyond the range that a design was compiled for. float64 takes any."""
    if bounds is not None and format != REAL:
        outside = real[(real < bounds[0]) | (real > bounds[1])]
        if outside.size:
            raise DfcError(
                f"{what} is {outside[0]:g}, but the design was compiled for {bounds[0]:g} to "
                f"{bounds[1]:g}. Widen {option} and compile again."
            )
