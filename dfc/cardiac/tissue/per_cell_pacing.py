"""The pacing that each cell of a tissue gets from its own type and its own parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.pacing.formulas import Formulas, Parameters
from dfc.cardiac.model.step import CELL_TYPE
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.regions import place
from dfc.util.errors import DfcError
from dfc.util.progress import progress

FEW_REGIONS = 16
MOST_REGIONS = 4096  # each costs a flag for every cell
MOST_FLAGS = 1 << 28

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]


def by_type(values: Parameters, grid: Grid, types: int) -> Iterator[tuple[int, Flags, Parameters]]:
    """Each type that some cell of the tissue has: its number, its cells, and their values."""
    kinds = np.clip(np.floor(values.get(CELL_TYPE, np.zeros(1)) + 0.5), 0, max(types - 1, 0))
    for number in np.unique(kinds):
        cells = (kinds == number) & grid.inside.ravel()
        if cells.any():
            yield int(number), cells, _at(values, cells)


class PerCellPacing:
    """The stimuli that give each cell the pacing of its own model and parameters.

    `formulas` has an entry for each cell type, and `values` has the cells' parameters.
    """

    def __init__(self, formulas: Sequence[Formulas], values: Parameters, grid: Grid) -> None:
        self._grid, self._inside = grid, grid.inside.ravel()
        # By train, at an amplitude of 1: some cells that get it, and their amplitudes.
        self._trains: dict[Stimulus, list[tuple[NDArray[np.intp], Numbers]]] = {}
        for number, flags, own in by_type(values, grid, len(formulas)):
            self._add_type(formulas[number], np.flatnonzero(flags), own)

    @cached_property
    def is_simple(self) -> bool:
        """Whether each train has so few amplitudes that each can have a region."""
        sizes = (np.unique(amplitudes).size for _, _, amplitudes in self._pooled())
        return max(sizes, default=0) <= FEW_REGIONS

    def stimuli(self) -> tuple[Stimulus, ...]:
        """The pacing as one stimulus for each train and amplitude."""
        return self._by_region(np.ones(self._grid.cells))

    def factored(self) -> tuple[tuple[Stimulus, ...], Numbers]:
        """The pacing as fewer stimuli, and each cell's factor on them, from -1 to 1."""
        scale = np.zeros(self._grid.cells)
        for _, cells, amplitudes in reversed(list(self._pooled())):  # the first train decides
            scale[cells] = amplitudes / amplitudes[np.abs(amplitudes).argmax()]
        return self._by_region(scale), scale

    def _add_type(self, formulas: Formulas, cells: NDArray[np.intp], values: Parameters) -> None:
        if formulas.fixed is not None:
            for stimulus in formulas.fixed:
                reached = cells[place(stimulus.region, self._grid).cells(self._grid)[cells]]
                self._add(replace(stimulus, amplitude=1, region=None), reached, stimulus.amplitude)
            return
        timings = np.zeros((len(cells), 1 + len(formulas.timing_parameters)))
        for column, name in enumerate(formulas.timing_parameters):
            timings[:, column] = values[name]
        groups = np.unique(timings, axis=0, return_inverse=True)[1].ravel()
        self._check_regions(groups.max() + 1)
        with progress("Working out each cell's pacing", int(groups.max()) + 1) as advance:
            for group in range(groups.max() + 1):
                for train, amplitudes in formulas.pulses(_at(values, groups == group)):
                    self._add(train, cells[groups == group], amplitudes)
                advance(1)

    def _add(self, train: Stimulus, cells: NDArray[np.intp], amplitudes: Numbers | float) -> None:
        sizes = np.broadcast_to(amplitudes, cells.shape)
        if not np.isfinite(sizes).all():
            raise DfcError(
                "With these parameters, the amplitude of the model's own pacing is not finite. "
                "Is a capacitance 0?"
            )
        if sizes.any():
            self._trains.setdefault(train, []).append((cells[sizes != 0], sizes[sizes != 0]))

    def _pooled(self) -> Iterator[tuple[Stimulus, NDArray[np.intp], Numbers]]:
        """Each train, its cells and their amplitudes. A cell that gets it twice gets the sum."""
        for train, parts in self._trains.items():
            listed, amplitudes = map(np.concatenate, zip(*parts, strict=True))
            cells, which = np.unique(listed, return_inverse=True)
            total = np.bincount(which, amplitudes)
            if total.any():
                yield train, cells[total != 0], total[total != 0]

    def _by_region(self, scale: Numbers) -> tuple[Stimulus, ...]:
        stimuli: list[Stimulus] = []
        for train, cells, amplitudes in self._pooled():
            levels = amplitudes / scale[cells]
            # Levels that differ only by the rounding of that quotient are one.
            keys = np.round(levels / np.abs(levels).max(), 12)
            _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
            self._check_regions(len(stimuli) + len(firsts))
            for group, first in enumerate(firsts):
                region = self._region(cells[groups == group], spare=scale == 0)
                stimuli.append(replace(train, amplitude=float(levels[first]), region=region))
        return tuple(stimuli)

    def _region(self, cells: NDArray[np.intp], spare: Flags) -> Flags | None:
        """A mask of the cells, or None if it would leave out only cells that feel no stimulus."""
        flags = np.zeros(self._grid.cells, bool)
        flags[cells] = True
        return None if (flags | spare | ~self._inside).all() else flags.reshape(self._grid.shape)

    def _check_regions(self, count: int) -> None:
        most = max(min(MOST_REGIONS, MOST_FLAGS // self._grid.cells), FEW_REGIONS)
        if count > most:
            raise DfcError(
                f"These parameters give the cells {count:,} different pacings, and at most "
                f"{most:,} are followed. Give the tissue or the run its own stimuli."
            )


def _at(values: Parameters, cells: Flags) -> Parameters:
    return {name: x if len(x) == 1 else x[cells] for name, x in values.items()}
