"""Refuses a run whose states do not fit the machine, before they are made."""

from collections.abc import Mapping

from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.memory_use import bytes_a_cell
from dfc.ir import Format
from dfc.util.checks import require_memory


def require_run_memory(grid: Grid, formats: Mapping[Port, Format], copies: int = 1) -> None:
    """Raises unless this machine can run so many `copies` of the grid, with a step's ports."""
    links = len(grid.medium.directions) if grid.medium else 0
    size = copies * grid.live_cells * bytes_a_cell(len(Kind.STATE.by_name(formats)), links)
    remedy = "Use fewer cells, or divide them among more machines with comm= or --mpi."
    require_memory(size, f"Running {copies * grid.live_cells:,} cells", remedy)
