"""Each cell's own initial state and pacing, at the values that its parameters have in a run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.jobs.interface import Values
from dfc.cardiac.model.pacing.formulas import Parameters
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.encoding import to_engine
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.per_cell_pacing import PerCellPacing, by_type
from dfc.cardiac.tissue.regions import place
from dfc.ir import Builder, Fix, Format, Graph, Node, Origin, rewrite, verify
from dfc.util.errors import warn
from dfc.util.lazy_mapping import LazyMapping
from dfc.util.names import by_full_name

# A parameter that users do not set. It multiplies each cell's stimulus, so that pulses which
# differ only in size need no regions.
SCALE = "tissue.stimulus_scale"
SCALE_PORT = Port.parameter(SCALE)
SCALE_FORMAT = Fix(2, 16)


def own_initial(setup: Setup, parameters: Any) -> Mapping[str, Any]:
    """Each state's initial value: a number, or one for each cell in the grid's shape."""
    _warn_if_saved_without_formulas(setup, parameters)
    if not setup.type_states and not setup.formulas:
        return dict(setup.initial)
    values, types = _values(setup, parameters), []
    for number, cells, own in by_type(values, setup.grid, len(setup.type_states)):
        starts: dict[str, Any] = dict(setup.type_states[number]) if setup.type_states else {}
        starts |= setup.formulas[number].starts(own) if setup.formulas else {}
        types.append((cells.reshape(setup.grid.shape), starts))

    def initial(name: str) -> Any:
        usual = setup.initial[name]
        if all(np.all(starts.get(name, usual) == usual) for _, starts in types):
            return usual
        whole = np.full(setup.grid.shape, usual, np.float64)
        for cells, starts in types:
            whole[cells] = starts.get(name, usual)
        return whole

    return LazyMapping(setup.initial, initial)


def own_pacing(setup: Setup, parameters: Any) -> tuple[Stimulus, ...]:
    """The stimuli of a run that names none."""
    pacing = _followed(setup, parameters)
    return setup.stimuli if pacing is None else pacing.stimuli()


def scaled_pacing(
    setup: Setup, formats: Mapping[Port, Format], parameters: Any
) -> tuple[tuple[Stimulus, ...], dict[str, Values]]:
    """`own_pacing` in the fewest regions that the engine allows, and `SCALE` if that is used."""
    pacing = _followed(setup, parameters)
    if pacing is None or SCALE_PORT not in formats:
        return (setup.stimuli if pacing is None else pacing.stimuli()), {}
    if pacing.is_simple:  # hardware has room for the regions of the setup, and for all cells
        known = {place(s.region, setup.grid) for s in setup.stimuli} | {place(None, setup.grid)}
        if all(place(s.region, setup.grid) in known for s in pacing.stimuli()):
            return pacing.stimuli(), {}
    stimuli, scale = pacing.factored()
    return stimuli, {SCALE: to_engine(scale, formats[SCALE_PORT], "The stimulus")}


def unit_scale(formats: Mapping[Port, Format]) -> dict[str, Values]:
    """The value of `SCALE` that changes nothing, for an engine that has it."""
    format = formats.get(SCALE_PORT)
    return {} if format is None else {SCALE: to_engine([1.0], format, SCALE)}


def with_stimulus_scale(setup: Setup, block: Graph) -> tuple[Setup, Graph]:
    """Adds `SCALE` to a run's setup and its step or cell block, if pulses can differ in size."""
    if setup.grid.cells == 1 or not any(each.pacing_parameters for each in setup.formulas):
        return setup, block
    return replace(setup, observer=_scaled(setup.observer)), _scaled(block)


def _scaled(block: Graph) -> Graph:
    def rule(b: Builder, node: Node, args: list[int]) -> int | None:
        if node.op != "arg" or node["label"] != Port.stimulus():
            return None
        stimulus, b.origin = b.copy(node, args), Origin(SCALE)
        fixed = isinstance(node.format, Fix)
        scale = b.add("arg", [], SCALE_FORMAT if fixed else node.format, label=SCALE_PORT.label)
        return b.add("mul", [stimulus, scale], node.format)

    return verify(rewrite(block, rule), after="with_stimulus_scale")


def _followed(setup: Setup, parameters: Any) -> PerCellPacing | None:
    """The pacing that follows the parameters, or None if the setup's holds for all values."""
    if not any(each.paces for each in setup.formulas):
        return None
    return PerCellPacing(setup.formulas, _values(setup, parameters), setup.grid)


def _warn_if_saved_without_formulas(setup: Setup, parameters: Any) -> None:
    """Warns that such a design keeps its saved start and pacing, whatever the parameters."""
    for name in dict.fromkeys(name for names in setup.derived.values() for name in names):
        if (_values(setup, parameters)[name] != setup.parameters[name]).any():
            warn(
                f"An earlier dfc saved this design, with the file's pacing and start for {name} = "
                f"{setup.parameters[name]:g}. Compile it again, and they follow other values."
            )


def _values(setup: Setup, parameters: Any) -> Parameters:
    given = by_full_name(parameters, setup.parameters, "parameter", "parameters")
    every = {**setup.parameters, **setup.regional, **given}
    return {name: np.ravel(np.asarray(value, np.float64)) for name, value in every.items()}
