"""The extracellular space of a bidomain tissue, with the bath round it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.stimulus import Shock
from dfc.cardiac.tissue import diffusion_tensor, option_checks
from dfc.cardiac.tissue.conduction import conducting, follows_fibres
from dfc.cardiac.tissue.grid import Grid, Mask, PerCell
from dfc.cardiac.tissue.laplacian import diffusion_matrix, greatest_rates
from dfc.cardiac.tissue.live_cells import LiveCells
from dfc.cardiac.tissue.regions import place
from dfc.util.checks import require_memory
from dfc.util.errors import DfcError

# About the memory that a run takes for each cell that conducts. benchmarks/bidomain.py measures it.
CELL_BYTES = 1500


@dataclass(frozen=True, eq=False)
class Extracellular:
    """How the space between the cells conducts. With a bath, its grid has no mask."""

    diffusion: tuple[PerCell, ...]  # in the tissue, for each axis or each direction of the fibres
    grid: Grid
    tissue: Grid

    @staticmethod
    def of(tissue: Grid, dx: float | None, given: dict[str, Any]) -> "Extracellular | None":
        """The space that the arguments of a `Tissue` describe, or None for a monodomain."""
        fibres, sheets, bath = given["fibres"], given["sheets"], given["bath"]
        if given["extracellular"] is None:
            if bath is not None:
                raise DfcError("A bath joins the extracellular space. Give extracellular= too.")
            return None
        if not tissue.weights or not greatest_rates(tissue)[0]:
            raise DfcError(
                "A bidomain tissue needs cells that are coupled. Give diffusion= too, which is the "
                "intracellular one, and a shape of several cells."
            )
        assert dx
        cells = tissue.live_cells if bath is None else tissue.cells
        what = f"A bidomain tissue of shape {tissue.shape}"
        require_memory(CELL_BYTES * cells, what, "Use fewer cells.")
        plain = replace(tissue, weights=(), medium=None)
        rates = option_checks.diffusion_rates(
            given["extracellular"], plain, fibres, sheets, "extracellular"
        )
        if bath is None:
            grid = conducting(plain, dx, rates, fibres, sheets)
        else:
            grid = _bathed(plain, dx, rates, _bath_rate(bath, plain), fibres, sheets)
        if not grid.weights or not any(map(np.any, rates)):
            raise DfcError("extracellular is zero, so no current could flow. Give a value above 0.")
        return Extracellular(rates, grid, tissue)

    def in_series(self, intracellular: Sequence[PerCell]) -> tuple[PerCell, ...]:
        """The equivalent monodomain's diffusion: D_i D_e / (D_i + D_e) in each direction."""
        count = max(len(intracellular), len(self.diffusion))  # a mesh's sheets may go unused
        inner, outer = ((*x, x[-1])[:count] for x in (intracellular, self.diffusion))
        return tuple(i * e / (i + e + (i + e == 0)) for i, e in zip(inner, outer, strict=True))

    @cached_property
    def stable_dt(self) -> float:
        """What this space adds to the longest stable dt of the intracellular one.

        The two are in series, so their time constants add up. The bound is Gershgorin's, with the
        bath held at zero, which can only make the decay quicker.
        """
        live = LiveCells(self.tissue).numbers
        fastest = float(abs(diffusion_matrix(self.grid)[live][:, live]).sum(axis=1).max())
        return 2 / fastest if fastest else math.inf

    def electrodes(self, shock: Shock) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The cells of a shock's anode and of its cathode. One that is left out has all others."""
        placed = {}
        for name, region in (("anode", shock.anode), ("cathode", shock.cathode)):
            try:
                if region is not None:
                    placed[name] = place(region, self.grid).cells(self.grid)
            except DfcError as error:
                bath = " Only a bath= conducts outside the mask." if self.grid.mask else ""
                raise DfcError(f"A shock's {name} cannot be placed. {error}{bath}") from None
        others = ~np.any([*placed.values()], axis=0)
        anode, cathode = placed.get("anode", others), placed.get("cathode", others)
        if (anode & cathode).any():
            raise DfcError("A shock's anode and cathode share cells. Move them apart.")
        return anode, cathode


def _bath_rate(bath: Any, tissue: Grid) -> PerCell:
    if tissue.mask is None:
        raise DfcError(
            "The bath fills what lies outside the mask, but every cell is tissue. Give a larger "
            "shape, and a mask= that marks the tissue in it."
        )
    outside = Grid(tissue.shape, mask=Mask.of(~tissue.inside))
    rate = option_checks.per_cell(bath, outside, "bath")
    if np.min(rate) < 0:
        raise DfcError(f"bath must be from 0 up, not {np.min(rate):g}.")
    return rate


def _bathed(
    tissue: Grid, dx: float, rates: Sequence[PerCell], bath: PerCell, fibres: Any, sheets: Any
) -> Grid:
    """The whole grid, with those rates in the tissue and an isotropic bath outside it."""
    live, every = LiveCells(tissue), LiveCells(replace(tissue, mask=None))
    filled = [np.where(tissue.inside, rate, bath).ravel() / dx / dx for rate in rates]
    if not follows_fibres(rates, fibres):
        return diffusion_tensor.by_axis(every, filled if fibres is None else filled[:1] * 3)
    units = option_checks.unit_directions(fibres, sheets if rates[2:] else None, live)
    spread = [[live.spread(np.full(live.count, part)) for part in unit] for unit in units]
    return diffusion_tensor.by_fibres(every, filled, spread)
