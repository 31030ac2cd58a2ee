"""Merges several models into one, with a parameter that says which of them each cell is."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from dfc.cardiac.model.expressions import exact, symbol
from dfc.cardiac.model.model import Model, dependencies
from dfc.cardiac.model.pacing.file_derivation import FileDerivation, with_time
from dfc.cardiac.model.step import CELL_TYPE, TIME
from dfc.cardiac.tissue.anatomy import named_cells
from dfc.cardiac.tissue.grid import Grid
from dfc.util.errors import DfcError

MOST_TYPES = 16


def placed_types(
    model: Model, cell_types: Any, grid: Grid
) -> tuple[list[Model], NDArray[np.float64]]:
    """The models that some cell has, and each cell's number among them."""
    if not isinstance(cell_types, Mapping) or not all(isinstance(x, Model) for x in cell_types):
        raise DfcError(
            "cell_types must be a dict from models to their regions, as in "
            '{dfc.models.tp06("endo"): np.s_[:20]}.'
        )
    if len(cell_types) >= MOST_TYPES:
        raise DfcError(
            f"A tissue has at most {MOST_TYPES} cell types. For a smooth change, use parameters=."
        )
    numbers, inside = np.zeros(grid.shape, np.int8), grid.inside
    for number, (other, region) in enumerate(cell_types.items(), 1):
        _check_alike(model, other)
        flags = _region(region, grid, other.name)
        if not (flags & inside).any():
            raise DfcError(
                f"The region of the cell type {other.name} touches no cell of the tissue."
            )
        numbers[flags] = number
    used = np.unique(numbers[inside])
    models = [model, *cell_types]
    ranks = np.searchsorted(used, range(len(models))).astype(np.float64)
    return [models[n] for n in used], ranks[numbers * inside]


def with_their_pacing(model: Model, types: Sequence[Model]) -> list[Model]:
    """Copies of the types, each with the stimuli that its cells get.

    A type keeps stimuli that were assigned to it, or else takes those assigned to `model`. One with
    neither has its file's or, if it has no file, those of `model`.
    """
    paced = [each.copy() for each in types]
    for each in paced:
        if each.has_file_pacing and (each.derive is None or not model.has_file_pacing):
            each.stimuli = model.stimuli
    return paced


def counting_alike(models: Sequence[Model]) -> list[Model]:
    """The models, each with the state that counts time if any of them has that state."""
    counted = any(TIME in each.initial for each in models)
    return [with_time(each) if counted else each for each in models]


def merged(models: Sequence[Model], overridden: Iterable[str]) -> Model:
    """One model in which whatever differs between the models is a choice by the cell's type.

    The rest is shared, in hardware too. So are the `overridden` parameters, whose values the tissue
    gives.
    """
    first = models[0]
    if len(models) == 1:
        return first
    whole = first.copy()
    kind = whole.parameter(CELL_TYPE, 0)
    whole.derivatives = {x: by for each in models for x, by in each.derivatives.items()}
    definitions = [_definitions(model) for model in models]
    # A name that serves only the pacing or the initial state is no longer needed.
    unneeded = _deriving(first).difference(*map(_in_use, models))
    for name in [*unneeded, *overridden]:
        for each in definitions:
            each.pop(name, None)
    names = list(dict.fromkeys(name for each in definitions for name in each))
    differing = {x for x in names if len({each[x] for each in definitions if x in each}) > 1}
    # With its own constants in place, a function of one state stays one, and becomes a table.
    fixed = differing - {first.stimulus_variable}  # a stimulus still enters through that
    constants = [
        {symbol(name): each[name] for name in fixed if name in each and each[name].is_number}
        for each in definitions
    ]

    def choice(name: str, tables: Sequence[Mapping[str, sp.Expr]]) -> sp.Expr:
        options = [
            (table[name].xreplace(own), kind < number + sp.Rational(1, 2))
            for number, (table, own) in enumerate(zip(tables, constants, strict=True))
            if name in table
        ]
        if len({option for option, _ in options}) == 1:
            return options[0][0]
        return sp.Piecewise(*options[:-1], (options[-1][0], True), evaluate=False)

    for name in names:
        if name in differing or name not in first.parameters:
            whole.parameters.pop(name, None)
            whole.variables[name] = choice(name, definitions)
    whole.rates = {name: choice(name, [x.rates for x in models]) for name in first.rates}
    whole.outputs = {name: choice(name, [x.outputs for x in models]) for name in first.outputs}
    return whole


def _deriving(model: Model) -> set[str]:
    """The names from which a file has derived its pacing and start."""
    derivation = model.derive
    if not isinstance(derivation, FileDerivation):
        return set()
    pacing = [derivation.stimulus] if derivation.is_taken_out(model) else []
    return dependencies(model, *pacing, *derivation.starts.values())


def _in_use(model: Model) -> set[str]:
    deriving = _deriving(model)
    others = (x for name, x in model.variables.items() if name not in deriving)
    return dependencies(model, *model.rates.values(), *model.outputs.values(), *others)


def _definitions(model: Model) -> dict[str, sp.Expr]:
    numbers = {name: sp.Rational(exact(value)) for name, value in model.parameters.items()}
    return numbers | model.variables


def _check_alike(model: Model, other: Model) -> None:
    for kind, ours, theirs in (
        ("state", {*model.initial, TIME}, {*other.initial, TIME}),
        ("input", model.inputs, other.inputs),
        ("output", model.outputs, other.outputs),
        ("voltage", [model.voltage], [other.voltage]),
        ("stimulus variable", [model.stimulus_variable], [other.stimulus_variable]),
    ):
        if odd := sorted(map(str, {*ours} ^ {*theirs})):
            raise DfcError(
                f"The cell types {model.name} and {other.name} cannot share a tissue: only one has "
                f"the {kind} {odd[0]!r}. Use variants of one model."
            )


def _region(region: Any, grid: Grid, name: str) -> NDArray[np.bool_]:
    if (named := named_cells(region, grid)) is not None:
        return named
    flags = np.zeros(grid.shape, bool)
    listed = isinstance(region, np.ndarray | list)
    try:
        if listed and (np.shape(region) != grid.shape or np.asarray(region).dtype != bool):
            raise IndexError(f"it has shape {np.shape(region)} and type {np.asarray(region).dtype}")
        flags[region] = True
    except (IndexError, TypeError, ValueError) as error:
        raise DfcError(
            f"The region of the cell type {name} must be slices, such as np.s_[:20], or a boolean "
            f"mask of shape {grid.shape}: {error}."
        ) from None
    return flags
