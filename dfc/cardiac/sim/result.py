"""What a run gives back."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.job import Values
from dfc.cardiac.model.step import history_owner
from dfc.cardiac.sim.coding import from_engine
from dfc.cardiac.sim.compressed import CompressedTraces
from dfc.cardiac.sim.conditions import Conditions
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Format
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.names import Named, UnknownName, full_name


@dataclass(frozen=True)
class Snapshot:
    """Every state of every cell at one time, as the engine held it."""

    time: float
    shape: tuple[int, ...]
    values: Mapping[str, Values]  # by name, (cells,)
    formats: Mapping[str, Format]


@suggests_keywords
@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The samples of a run, and its last state. `result[name]` is a recorded variable."""

    t: NDArray[np.float64]  # the time of each sample, in ms
    traces: Mapping[str, NDArray[np.float64]]  # by full name, with time on the first axis
    snapshot: Snapshot  # what `resume=` goes on from
    dt: float
    method: str
    voltage_name: str | None
    dx: float | None
    probes: NDArray[np.int64] | None  # the number of each recorded cell, or None for all
    saturated: tuple[str, ...] = ()  # the variables that left their range, or were not finite
    clocks: int | None = None  # counted by an engine that has a clock
    grid: Grid | None = None  # which cells are tissue, and how they are coupled
    conditions: Conditions | None = None  # a file need not have them
    compressed: CompressedTraces | None = None  # the voltage, from a software engine's every step

    @property
    def provenance(self) -> dict[str, Any]:
        """dfc's version, the model, the tissue, the design and every option, as plain data."""
        return self.conditions.described() if self.conditions else {}

    @property
    def voltage(self) -> NDArray[np.float64]:
        if self.voltage_name is None:
            raise DfcError(
                f"This model has no voltage. Use result[name], with: {', '.join(self.traces)}."
            )
        return self.traces[self.voltage_name]

    @cached_property
    def final(self) -> Mapping[str, Any]:
        """Each state at the end: an array of the tissue's shape, or a number for one cell."""
        held = self.snapshot
        decoded = {
            name: np.array(from_engine(values, held.formats[name])).reshape(held.shape)[()]
            for name, values in held.values.items()
            if not history_owner(name)
        }
        return Named(decoded, "state")

    def __getitem__(self, name: Any) -> NDArray[np.float64]:
        try:
            return self.traces[full_name(name, self.traces, "recorded variable")]
        except UnknownName as error:
            raise UnknownName(f"{error} To record more, pass record= to the run.") from None

    def __contains__(self, name: Any) -> bool:
        return name in Named(self.traces, "recorded variable")

    def __repr__(self) -> str:
        return (
            f"<Result at {self.snapshot.time:g} ms: {len(self.t)} samples of "
            f"{', '.join(self.traces)}; dt = {self.dt:g} ms, {self.method}>"
        )

    def _repr_html_(self) -> str:
        from dfc.cardiac.analysis.display import result_html

        return result_html(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .npz file with `t`, `voltage` and the rest, which `dfc.load_result` reads."""
        from dfc.cardiac.sim.saving import save_result

        save_result(self, path)
