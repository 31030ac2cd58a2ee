"""The setup of a run: all that it needs besides its engine and its options."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.pacing.formulas import Formulas
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.provenance import Description, describe, plain
from dfc.cardiac.tissue.grid import Grid, from_text, to_text
from dfc.ir import Graph
from dfc.util.checks import decimal, finite
from dfc.util.errors import DfcError
from dfc.util.names import by_full_name
from dfc.util.serial import AS_IT_IS, UNLESS_DEFAULT, Data, from_data, saved_as, saved_with

if TYPE_CHECKING:
    from dfc.cardiac.tissue.tissue import Tissue

Range = tuple[float, float]
# These mappings are saved as lists of pairs, which keep their order under any writer.
_Numbers = Annotated[Mapping[str, float], "pairs"]
_Ranges = Annotated[Mapping[str, Range | None], "pairs"]
_Sources = Annotated[Mapping[str, tuple[str, ...]], "pairs", UNLESS_DEFAULT]


@dataclass(frozen=True)
class Setup:
    """A tissue at one dt and method, as plain data. It holds no model, so it can be saved."""

    name: str
    grid: Grid
    dx: float | None
    dt: float
    method: str
    voltage: str | None
    initial: _Numbers  # every state, in the model's order
    stimuli: tuple[Stimulus, ...]  # for a run that names none
    inputs: _Ranges
    outputs: tuple[str, ...]
    parameters: _Numbers  # those that a run can set, and their values if it does not
    ranges: _Ranges  # of those parameters
    constants: tuple[str, ...]  # the other parameters
    observer: Graph  # computes every named variable from the states
    # The parameters whose values, if a run sets none, differ from cell to cell. They are flattened.
    regional: Annotated[Mapping[str, NDArray[np.float64]], AS_IT_IS] = field(default_factory=dict)
    type_states: tuple[_Numbers, ...] = ()  # the initial state of each cell type
    # Only in a design that was saved without `formulas`: by label, what it worked out beforehand
    # from some of `parameters`, and from which.
    derived: _Sources = field(default_factory=dict)
    # The model and the tissue, for provenance.
    source: Annotated[Mapping[str, Any], UNLESS_DEFAULT] = field(default_factory=dict)
    # For each cell type, unless no start or pacing differs with the type or `parameters`.
    formulas: Annotated[tuple[Formulas, ...], UNLESS_DEFAULT] = ()
    bidomain: Annotated[bool, UNLESS_DEFAULT] = False  # then `grid` is the intracellular space

    @staticmethod
    def of(tissue: "Tissue", dt: float, method: str, runtime: Any = None) -> "Setup":
        """The setup of a tissue.

        `runtime` maps each parameter that a run can set to its range, or to None for any value.
        """
        # A saved design runs without sympy.
        from dfc.cardiac.model.integrators.step_equations import sampled_variables

        model = tissue.model
        ranges = runtime_ranges(runtime, model.parameters, tissue.regional)
        dt = tissue.check_dt(dt)
        return Setup(
            model.name,
            tissue.grid,
            tissue.dx,
            dt,
            method,
            model.voltage,
            dict(model.initial),
            tissue.stimuli,
            dict(model.inputs),
            tuple(model.outputs),
            {name: model.parameters[name] for name in ranges},
            ranges,
            tuple(name for name in model.parameters if name not in ranges),
            sampled_variables(model, tuple(ranges), decimal(dt), bool(tissue.grid.weights)),
            tissue.regional,
            tissue.type_states,
            source=describe(tissue),
            formulas=tissue.formulas(ranges),
            bidomain=tissue.extracellular is not None,
        )

    @property
    def description(self) -> Description:
        """The model and the tissue. For a design saved without `source`, what is known of them."""
        return self.source or {
            "model": {"name": self.name, "hash": None, "parameters": dict(self.parameters)},
            "tissue": {
                "dx": self.dx,
                "stimuli": plain(self.stimuli),
                "paces_itself": not self.stimuli,
            },
        }


def _write_setup(data: Data) -> Data:
    """Puts the grid's entries among the setup's own, and packs the arrays."""
    regional = [[x, to_text(v.astype("<f8").tobytes())] for x, v in data["regional"].items()]
    grid = data.pop("grid")
    return {"name": data["name"], **grid, **data, "regional": regional}


def _read_setup(data: Data) -> Data:
    size = 8 * math.prod(from_data(data["shape"], tuple[int, ...]))
    packed = data.get("regional", ())
    regional = {name: np.frombuffer(from_text(text, size), "<f8") for name, text in packed}
    return data | {"grid": data, "regional": regional}


saved_as(_Numbers, list[tuple[str, float]], lambda x: x.items(), dict)
saved_as(_Ranges, list[tuple[str, Range | None]], lambda x: x.items(), dict)
saved_as(_Sources, list[tuple[str, tuple[str, ...]]], lambda x: x.items(), dict)
saved_with(Setup, _write_setup, _read_setup)


def runtime_ranges(
    runtime: Any, parameters: Mapping[str, float], regional: Mapping[str, NDArray[np.float64]]
) -> dict[str, Range | None]:
    """The range of each parameter that `runtime=` names or that is regional, by full name."""
    spans = {name: (float(values.min()), float(values.max())) for name, values in regional.items()}
    given = spans | by_full_name(runtime or None, parameters, "parameter", "runtime")
    return {
        name: _range(name, given[name], value, spans.get(name, ()))
        for name, value in parameters.items()
        if name in given
    }


def _range(name: str, bounds: Any, value: float, span: tuple[float, ...]) -> Range | None:
    if bounds is None:
        return None
    what = f"The run-time range of {name}"
    ends = [finite(end, f"Each end of {name}'s range") for end in np.array(bounds, object).flat]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise DfcError(f"{what} must be (low, high), not {bounds!r}.")
    if not all(ends[0] <= end <= ends[1] for end in span):
        raise DfcError(
            f"{what}, {ends[0]:g} to {ends[1]:g}, leaves out some of its values in the tissue, "
            f"{span[0]:g} to {span[1]:g}. Widen the range."
        )
    if not ends[0] <= value <= ends[1]:
        raise DfcError(
            f"{what}, {ends[0]:g} to {ends[1]:g}, leaves out its value in the model, {value:g}. "
            "Widen the range, or change the value with with_parameters."
        )
    return ends[0], ends[1]
