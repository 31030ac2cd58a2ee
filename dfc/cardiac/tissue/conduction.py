"""From a tissue's diffusion, fibres and sheets to the weights or conductances of its grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfc.cardiac.tissue import diffusion_tensor, option_checks
from dfc.cardiac.tissue.grid import Grid, PerCell
from dfc.cardiac.tissue.live_cells import LiveCells, MeshDirections
from dfc.util.checks import not_negative
from dfc.util.errors import DfcError


def conducting(
    grid: Grid, dx: float | None, diffusion: Sequence[PerCell], fibres: Any, sheets: Any
) -> Grid:
    """The grid, coupled by a `diffusion` that `option_checks.diffusion_rates` has given."""
    if not (most := float(max(map(np.max, diffusion), default=0))):
        return grid
    if dx is None:
        raise DfcError("A tissue with diffusion needs dx, the distance between cells in mm.")
    not_negative(most / dx / dx, "diffusion / dx²")
    cells = LiveCells(grid)
    rates = [cells.take(rate) / dx / dx for rate in diffusion]
    if not follows_fibres(diffusion, fibres):
        return diffusion_tensor.by_axis(cells, rates if fibres is None else rates[:1] * 3)
    directions = option_checks.unit_directions(fibres, sheets if rates[2:] else None, cells)
    return diffusion_tensor.by_fibres(cells, rates, directions)


def follows_fibres(diffusion: Sequence[PerCell], fibres: Any) -> bool:
    """Whether the fibres are used. A mesh's are not, if diffusion is the same in all directions."""
    if isinstance(fibres, MeshDirections):
        return not all(np.array_equal(rate, diffusion[0]) for rate in diffusion)
    return fibres is not None
