"""How a tissue is laid out in hardware: its cells in slots, and its stimuli in fixed places."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Job, Pacing
from dfc.cardiac.model.signature import Port
from dfc.cardiac.tissue.grid import Box, Grid, Mask, Region
from dfc.ir import Fix, Format
from dfc.ir.values import Patterns, to_ints
from dfc.util.errors import DfcError
from dfc.util.serial import key, saved_with

DEFAULT_BOXES = 4


@dataclass(frozen=True)
class Electrodes:
    """The cells that the pace and sense pins of a real-time design are connected to."""

    regions: tuple[Region, ...]  # one for each pace pin
    amplitudes: tuple[float, ...]
    cells: tuple[int, ...]  # one for each sense pin
    threshold: float


@dataclass(frozen=True)
class Layout:
    """How a tissue's cells are divided among pipes and ticks, and which stimulus regions exist.

    A slot is the cells that the pipes take on one tick. Each row is padded to whole slots. A place
    is a cell's position in the padded stream.
    """

    grid: Grid
    pipes: int
    boxes: int  # how many stimulus boxes the host can set
    masks: tuple[Mask, ...] = ()  # compiled in, after the boxes
    electrodes: Electrodes | None = None
    # How many sweeps are in the cascade, with the state in external memory; else 0.
    cascade: Annotated[int, key("chain")] = 0

    @staticmethod
    def of(grid: Grid, regions: Iterable[Region], boxes: int | None) -> "Layout":
        """A one-pipe layout for the regions, with `boxes` boxes: by default four or more."""
        distinct = dict.fromkeys(regions)
        masks = tuple(region for region in distinct if isinstance(region, Mask))
        needed = len(distinct) - len(masks)
        if boxes is None:
            boxes = max(needed, DEFAULT_BOXES)
        elif boxes < needed:
            raise DfcError(
                f"The stimuli have {needed} different regions, which max_stimuli={boxes} cannot "
                "hold. Raise it, or leave it out."
            )
        # All stimuli of a lone cell are added up by the host.
        return Layout(grid, 1, 1 if grid.cells == 1 else boxes, masks)

    @property
    def row(self) -> int:
        """The number of cells along the last axis."""
        return self.grid.shape[-1] if self.grid.shape else 1

    @property
    def slot_shape(self) -> tuple[int, ...]:
        """The grid's shape, with its last axis counted in slots."""
        return (*self.grid.shape[:-1], -(-self.row // self.pipes))

    @property
    def slots(self) -> int:
        return math.prod(self.slot_shape)

    @property
    def last_pipe(self) -> int:
        """The pipe that takes the last cell of a row."""
        return (self.row - 1) % self.pipes

    @property
    def resizable(self) -> bool:
        """Whether the host sets the number of cells, up to the compiled one."""
        grid = self.grid
        plain = not (grid.periodic or grid.mask or grid.medium)
        return plain and len(grid.shape) == 1 and grid.cells > 1

    @property
    def reach(self) -> int:
        """The stencil's look-ahead: how many slots ahead a cell's furthest neighbour is."""
        grid, places = self.grid, [0]
        for way in grid.medium.directions if grid.medium else map(grid.along, grid.axes):
            ahead, behind = (self._furthest([sign * step for step in way]) for sign in (1, -1))
            # In a medium the cell behind hands on a flux, for which it has looked ahead itself.
            places += [ahead, behind + ahead if grid.medium else behind]
        return -(-max(places) // self.pipes)

    def _furthest(self, direction: Iterable[int]) -> int:
        """The most places by which the neighbour in that direction can be ahead."""
        return sum(
            self.stride(axis) * (self.grid.wrap(axis) or -1 if step < 0 else step)
            for axis, step in enumerate(direction)
        )

    def box_settings(self, name: str, box: Box) -> dict[str, int]:
        """A box's bounds as the hardware takes them: along a row, as a slot and a pipe."""
        settings = {}
        for axis, bounds in enumerate(box.bounds):
            per_slot = self.pipes if axis == len(box.bounds) - 1 else 1
            for end, bound in zip(("start", "stop"), bounds, strict=True):
                place = f"{name}_{end}{axis}"
                settings[place], settings[f"{place}_pipe"] = divmod(bound, per_slot)
        return settings

    def stride(self, axis: int) -> int:
        """The number of places between neighbours along an axis, padding included."""
        inner = self.slot_shape[axis + 1 :]
        return math.prod(inner) * self.pipes if inner else 1

    def places(self) -> NDArray[np.int64]:
        """Each cell's place in the stream: slot * pipes + pipe."""
        row, column = np.divmod(np.arange(self.grid.cells), self.row)
        return row * self.slot_shape[-1] * self.pipes + column

    def spread(self, values: Patterns) -> Patterns:
        """Arranges a value for each cell, or one for all, as (slots, pipes), padded with zeros."""
        padded = np.zeros(self.slots * self.pipes, values.dtype)
        padded[self.places()] = values
        return padded.reshape(self.slots, self.pipes)

    def arranged(self, job: Job, formats: Mapping[Port, Format]) -> Job:
        """The job, with its pacing as `arrange` gives it."""
        if Port.stimulus() not in formats:
            return job
        return replace(job, pacing=self.arrange(job.pacing, formats[Port.stimulus()]))

    def arrange(self, pacing: Pacing, format: Format) -> Pacing:
        """The pacing with a column for each of the hardware's regions. An error if it has more."""
        boxes = [region for region in pacing.regions if isinstance(region, Box)]
        if len(boxes) > self.boxes:
            raise DfcError(
                f"The stimuli have {len(boxes)} different regions, and this design holds "
                f"{self.boxes}. Compile it again with max_stimuli={len(boxes)}."
            )
        if any(region not in (*boxes, *self.masks) for region in pacing.regions):
            raise DfcError(
                "A stimulus has a mask that this design was not compiled with. Give its region "
                "as a box of slices, or compile again with that stimulus in the tissue."
            )
        unused = Box(((0, 0),) * len(self.grid.shape))
        regions: tuple[Region, ...] = (*boxes, *[unused] * (self.boxes - len(boxes)), *self.masks)
        levels = np.zeros((len(pacing.ends), len(regions)), pacing.levels.dtype)
        for column, region in enumerate(pacing.regions):
            levels[:, regions.index(region)] = pacing.levels[:, column]
        arranged = replace(pacing, regions=regions, levels=levels)
        if isinstance(format, Fix):
            self._check_overlaps(arranged, format)
        return arranged

    def _check_overlaps(self, pacing: Pacing, format: Fix) -> None:
        """Refuses overlapping stimuli whose sum overflows, which the hardware does not check."""
        regions, levels = pacing.regions, to_ints(pacing.levels, format).astype(object)
        if self.electrodes:
            # At worst, all the pins that push one way are high at once.
            regions += self.electrodes.regions
            pins = np.array([round(x / format.ulp) for x in self.electrodes.amplitudes], object)
            levels = np.array(
                [[*row, *pins * (pins * way > 0)] for row in levels for way in (1, -1)]
            )
        if np.abs(levels).sum(axis=1).max() <= format.max_int:
            return
        inside = np.array([region.cells(self.grid) for region in regions])
        totals = levels @ np.unique(inside, axis=1).astype(object)
        for total in (totals.min(), totals.max()):
            if not format.min_int <= total <= format.max_int:
                raise DfcError(
                    f"Overlapping stimuli add up to {float(total * format.ulp):.6g}, which this "
                    f"design's {format} does not hold. Weaken them, or compile again with such a "
                    "run in calibrate=."
                )


# A layout is saved without its grid, which a design has in its setup.
saved_with(
    Layout,
    write=lambda data: {x: data[x] for x in ("pipes", "chain", *data) if x != "grid"},
    read=lambda data: data | {"grid": {"shape": [], "weights": []}},
)
