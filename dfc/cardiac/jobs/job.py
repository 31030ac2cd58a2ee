"""What an engine is asked to do with a tissue, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.compression import Compressor
from dfc.cardiac.tissue.grid import Region
from dfc.ir import Format

Values = NDArray[Any]  # float64 where the format is REAL, else patterns


@dataclass(frozen=True)
class Pacing:
    """The stimulus as a table: row r holds from step `ends[r - 1]` until before `ends[r]`.

    A cell gets the sum of the levels of the regions that hold it, added in their order. The last
    row ends past the job's last step. With no regions there is one row, and the stimulus is zero.
    """

    regions: tuple[Region, ...]
    ends: NDArray[np.int64]
    levels: Values  # (rows, regions)


@dataclass(frozen=True)
class Job:
    """Some steps of a tissue, counted from 0. Cells are flattened. Engines change no array."""

    state: Mapping[str, Values]  # by name, (cells,)
    steps: int  # may be 0
    pacing: Pacing
    # The steps *before* which to take a sample. It may include `steps`, the job's end.
    samples: range = range(0)
    record: tuple[str, ...] = ()  # labels: "state:V", "output:I"
    probes: NDArray[np.int64] | None = None  # the cells to sample, in this order; None for all
    inputs: Mapping[str, Values] = field(default_factory=dict)  # (steps + 1,)
    parameters: Mapping[str, Values] = field(default_factory=dict)  # (1,), or (cells,)
    # A software engine gives it the voltage after every step. Other engines leave it alone.
    compressor: Compressor | None = None


@dataclass(frozen=True)
class Outcome:
    state: Mapping[str, Values]  # after the last step
    samples: Mapping[str, Values]  # by label, (samples, probes)
    overflows: tuple[str, ...] = ()  # the variables whose flag any of the steps raised
    clocks: int | None = None  # from start to done, where the engine has a clock


class TissueEngine(Protocol):
    """Runs jobs on one grid with one step or cell. It keeps nothing from one job to the next."""

    @property
    def formats(self) -> Mapping[str, Format]:
        """The format of every argument and result of the step or cell, by label."""

    def run(self, job: Job) -> Outcome: ...
