"""Populations of models: runs and measures each member."""

import inspect
import math
import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfc.cardiac.model.model import Model
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.simulation import simulate, simulator
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.driver.designs.tissue import TissueDesign
from dfc.driver.engines.registry import find_engine
from dfc.util.errors import DfcError, warn
from dfc.util.files import save_arrays
from dfc.util.hashing import key_of
from dfc.util.keywords import check_keywords, suggests_keywords
from dfc.util.names import Named
from dfc.util.pool import FailedItem, Pool
from dfc.util.progress import progress

MAX_MEMBERS = 100_000
SPREAD = 16  # members, evenly spaced, that help to choose the step

Arrays = dict[str, NDArray[np.float64]]


class Population(Named):
    """Each measure by name, with the members along its first axis. One that failed has NaN."""

    def __init__(self, measures: Arrays, failures: Mapping[int, str]) -> None:
        super().__init__(measures, "measure")
        self.failures = failures  # by member


@suggests_keywords
def population(
    source: Model | Tissue | TissueDesign,
    parameters: Mapping[Any, ArrayLike],
    measure: Callable[[Result], Mapping[str, ArrayLike]],
    *,
    keep: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Population:
    """Runs a model, a tissue or a design once for each member, and calls `measure` on the result.

    Each of `parameters` has the members along its first axis. The other options are those of the
    run. With `keep`, a folder, finished members are saved there and are not run again.
    """
    pool, columns = Pool.of(workers, scheduler), _columns(parameters)
    if not callable(measure):
        raise DfcError(f"measure must be a function of a result, not {measure!r}.")
    run = source.run if isinstance(source, TissueDesign) else simulate
    check_keywords(options, inspect.signature(run).parameters, "population")
    runs: Any
    if isinstance(source, TissueDesign):
        engine = find_engine(options.get("engine", "native"))
        runs = source.to_json(), source.verilog if engine.runs_verilog else ""
    else:
        runs = as_tissue(source)
    largest = {name: values.max() for name, values in columns.items()}
    members = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    files = []
    if keep:
        # A kept member serves any population with the same largest diffusion, which dt must suit.
        diffusion = [x for name, x in largest.items() if "diffusion" in str(name)]
        common = key_of(runs, options, diffusion)
        files = [Path(keep, f"{key_of(common, member)}.npz") for member in members]
    found = {index: kept for index, file in enumerate(files) if (kept := _kept(file))}

    missing = [index for index in range(len(members)) if index not in found]
    work = _Work(runs, largest, [members[i] for i in _tried(columns)], measure, options)
    outcomes, failures = pool.completed(work, [members[index] for index in missing]), {}
    with progress(f"Running {len(members):,} members", len(missing)) as advance, closing(outcomes):
        for number, outcome in outcomes:
            index = missing[number]
            if isinstance(outcome, FailedItem):
                failures[index] = outcome.message
            else:
                found[index] = outcome
                if keep:
                    save_arrays(files[index], outcome)
            advance(1)
    failures = dict(sorted(failures.items()))
    if failures:
        first = "Member {} said: {}".format(*next(iter(failures.items())))
        if not found:
            raise DfcError(f"Every member failed. {first}")
        text = f"{len(failures):,} of {len(members):,} members failed, and have NaN. {first}"
        warn(text)
    return Population(_stacked(found, len(members)), failures)


@dataclass
class _Work:
    """Runs and measures one member. Each worker gets a copy."""

    source: Any  # a tissue, or a saved design and its Verilog
    largest: Mapping[Any, float]
    tried: Sequence[Mapping[Any, Any]]  # the members from which the step is chosen
    measure: Callable[[Result], Any]
    options: Mapping[str, Any]

    @cached_property
    def _run(self) -> Callable[..., Result]:
        """The function that runs a member, which each worker compiles once."""
        if not isinstance(self.source, Tissue):
            design = TissueDesign.from_json(*self.source)
            return partial(design.run, **{"check": False, **self.options})
        options = dict(self.options)
        stepping = {name: options.pop(name, None) for name in ("dt", "method")}
        stepping["device"] = options.pop("device", "cpu")
        widest, *runs = (
            continued(self.source, {**options, "parameters": member})
            for member in (self.largest, *self.tried)
        )
        run = simulator(self.source, parameters=widest["parameters"], runs=runs, **stepping)
        return partial(run, **options)

    def __call__(self, member: Mapping[Any, Any]) -> Arrays:
        measured = self.measure(self._run(parameters=member))
        if not isinstance(measured, Mapping) or not measured:
            raise DfcError(f'measure must give a dict, such as {{"apd": 250}}, not {measured!r}.')
        return {str(name): np.array(value, np.float64) for name, value in measured.items()}


def _tried(columns: Mapping[Any, NDArray[np.float64]]) -> list[int]:
    """The members at each parameter's ends, and a spread of the others."""
    sums = [values.reshape(len(values), -1).sum(axis=1) for values in columns.values()]
    ends = [int(find(values)) for values in sums for find in (np.argmin, np.argmax)]
    spread = range(0, len(sums[0]), math.ceil(len(sums[0]) / SPREAD))
    return list(dict.fromkeys([*ends, *spread]))


def _columns(parameters: Any) -> dict[Any, NDArray[np.float64]]:
    example = 'one value for each member, as in {"g_Na": [3, 4, 5]}'
    try:
        columns = {name: np.array(values, np.float64) for name, values in parameters.items()}
        sizes = {name: len(values) for name, values in columns.items()}
    except (AttributeError, TypeError, ValueError):
        raise DfcError(f"parameters must give each name {example}.") from None
    if len(set(sizes.values())) != 1:
        raise DfcError(f"parameters must give each name {example}. Their lengths are {sizes}.")
    if not 1 <= (members := max(sizes.values())) <= MAX_MEMBERS:
        raise DfcError(
            f"A population has from 1 to {MAX_MEMBERS:,} members, not {members:,}. For more, make "
            "each member a tissue of many independent cells."
        )
    return columns


def _kept(file: Path) -> Arrays | None:
    """A member's measures from an earlier call, or None if its file is missing or damaged."""
    try:
        with np.load(file, allow_pickle=False) as saved:
            return dict(saved)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def _stacked(found: Mapping[int, Arrays], members: int) -> Arrays:
    first = min(found)
    shapes = {name: values.shape for name, values in found[first].items()}
    stacked = {name: np.full((members, *shape), np.nan) for name, shape in shapes.items()}
    for index, measures in sorted(found.items()):
        if (own := {name: values.shape for name, values in measures.items()}) != shapes:
            raise DfcError(
                f"measure gave names and shapes {shapes} for member {first}, and {own} for member "
                f"{index}. Make them the same. If it has changed, use a new folder for keep."
            )
        for name, values in measures.items():
            stacked[name][index] = values
    return stacked
