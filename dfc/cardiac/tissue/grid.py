"""A tissue's grid: where its cells lie, how they are coupled, and regions of them."""

import math
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from dfc.util.lazy_mapping import LazyMapping
from dfc.util.serial import from_data, saved_as, to_data

Direction = tuple[int, ...]  # from a cell to a neighbour: -1, 0 or 1 on each axis
PerCell = float | NDArray[np.float64]  # one value for all cells, or an array of the grid's shape
SPARE_LINK_BITS = 3


@dataclass(frozen=True)
class Medium:
    """Diffusion that varies in space or follows fibres, as a conductance for each pair of cells.

    A pair is held once, by the cell from which its direction's first step is forward.
    """

    directions: tuple[Direction, ...]
    packed: bytes = field(repr=False)  # float64 in 1/ms, (directions, cells)
    # The range of D / dx**2 that waves meet, for which a design must be accurate.
    weakest: float
    strongest: float
    bits: int = 12  # in fixed point, a link's last bit is so far below the weakest diffusion
    # If `packed` holds only some cells: a grid whose mask says which. The others have zeros.
    held: "Grid | None" = field(default=None, repr=False)

    @property
    def rows(self) -> dict[Direction, NDArray[np.float64]]:
        """The conductances in each direction of the cells that are held."""
        rows = np.frombuffer(self.packed, "<f8").reshape(len(self.directions), -1)
        return dict(zip(self.directions, rows, strict=True))

    @property
    def links(self) -> Mapping[Direction, NDArray[np.float64]]:
        """Each cell's conductance in each direction. It is zero where there is no neighbour."""
        rows, held = self.rows, self.held
        if held is None:
            return rows

        def spread(direction: Direction) -> NDArray[np.float64]:
            links = np.zeros(held.cells)
            links[held.inside.ravel()] = rows[direction]
            return links

        return LazyMapping(rows, spread)


@dataclass(frozen=True)
class Anatomy:
    """Where a grid lies in space, and its named regions. Engines have no use for it."""

    origin: tuple[float, ...]  # of the first cell, in mm
    dx: float | None
    tags: "tuple[tuple[str, Mask], ...]" = field(default=(), repr=False)


@dataclass(frozen=True)
class Grid:
    """Cells on up to three axes, numbered in NumPy's order. One cell alone has shape ()."""

    shape: tuple[int, ...] = ()
    # (axis, D / dx**2) for each axis that diffuses and has at least two cells. A medium has just
    # one, for the current from all sides, and its weight is only the unit of that current.
    weights: tuple[tuple[int, float], ...] = ()
    periodic: tuple[int, ...] = ()  # the axes whose ends are joined; others have Neumann ends
    mask: "Mask | None" = None  # the cells that are tissue, unless all are
    medium: Medium | None = None
    anatomy: Anatomy | None = None

    @property
    def cells(self) -> int:
        """The number of cells, those outside the mask included."""
        return math.prod(self.shape)

    @property
    def live_cells(self) -> int:
        """The number of cells inside the mask."""
        return self.cells if self.mask is None else int.from_bytes(self.mask.packed).bit_count()

    @property
    def inside(self) -> NDArray[np.bool_]:
        """Whether each cell is tissue, in the grid's shape."""
        flags = np.ones(self.cells, bool) if self.mask is None else self.mask.cells(self)
        return flags.reshape(self.shape)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes along which current may flow."""
        if self.medium:
            return tuple(axis for axis, size in enumerate(self.shape) if size > 1)
        return tuple(axis for axis, _ in self.weights)

    @property
    def strongest(self) -> float:
        """The greatest D / dx**2 in any direction."""
        return self.medium.strongest if self.medium else max(dict(self.weights).values(), default=0)

    def stride(self, axis: int) -> int:
        """How far apart the numbers of two neighbours along an axis are."""
        return math.prod(self.shape[axis + 1 :])

    def wrap(self, axis: int) -> int:
        """How many cells the last is from the first along a periodic axis, and 0 on any other."""
        return self.shape[axis] - 1 if axis in self.periodic else 0

    def along(self, axis: int) -> Direction:
        """The direction of the next cell along an axis."""
        return tuple(int(other == axis) for other in range(len(self.shape)))

    def within(self, tolerance: float) -> "Grid":
        """The grid, with conductances so precise that their rounding is well within a tolerance."""
        bits = SPARE_LINK_BITS - math.floor(math.log2(tolerance))
        return replace(self, medium=replace(self.medium, bits=bits)) if self.medium else self


@dataclass(frozen=True)
class Box:
    """A region: the cells from a start up to a stop on each axis."""

    bounds: tuple[tuple[int, int], ...]

    def cells(self, grid: Grid) -> NDArray[np.bool_]:
        """Whether each cell of the grid is in the region, flattened."""
        inside = np.zeros(grid.shape, bool)
        inside[tuple(slice(*bound) for bound in self.bounds)] = True
        return inside.ravel()


@dataclass(frozen=True)
class Mask:
    """A region: any set of cells."""

    packed: bytes  # np.packbits of one flag a cell

    @staticmethod
    def of(flags: NDArray[np.bool_]) -> "Mask":
        """The region of the cells whose flags are set."""
        return Mask(np.packbits(flags.ravel()).tobytes())

    def cells(self, grid: Grid) -> NDArray[np.bool_]:
        """Whether each cell of the grid is in the region, flattened."""
        return np.unpackbits(np.frombuffer(self.packed, np.uint8), count=grid.cells).view(bool)


Region = Box | Mask


def to_text(packed: bytes) -> str:
    """Bytes as compressed base64 text, for JSON."""
    return b64encode(zlib.compress(packed, 1)).decode()


def from_text(text: str, size: int) -> bytes:
    """The bytes that `to_text` was given. It raises ValueError unless there are `size`."""
    try:
        packed = zlib.decompressobj().decompress(b64decode(text), size + 1)
    except zlib.error as error:
        raise ValueError(f"an array cannot be unpacked: {error}") from None
    if len(packed) != size:
        raise ValueError("an array does not have one entry for each cell")
    return packed


class _SavedMedium(TypedDict):
    """A `Medium` as a saved file holds it."""

    directions: tuple[Direction, ...]
    conductances: str
    range: tuple[float, float]
    live_only: NotRequired[bool]  # whether it leaves out the cells outside the grid's mask


class _SavedAnatomy(TypedDict):
    """An `Anatomy` as a saved file holds it."""

    origin: tuple[float, ...]
    dx: float | None
    tags: list[tuple[str, str]]


class _SavedGrid(TypedDict):
    """A `Grid` as a saved file holds it."""

    shape: tuple[int, ...]
    weights: tuple[tuple[int, float], ...]
    periodic: NotRequired[tuple[int, ...]]
    mask: NotRequired[str]
    medium: NotRequired[_SavedMedium]
    anatomy: NotRequired[_SavedAnatomy]


def _write_grid(grid: Grid) -> _SavedGrid:
    saved: _SavedGrid = {"shape": grid.shape, "weights": grid.weights}
    if grid.periodic:
        saved["periodic"] = grid.periodic
    if grid.mask:
        saved["mask"] = to_text(grid.mask.packed)
    if medium := grid.medium:
        live_only = medium.held == Grid(grid.shape, mask=grid.mask)
        packed = medium.packed
        if medium.held and not live_only:
            packed = b"".join(links.tobytes() for links in medium.links.values())
        text, ends = to_text(packed), (medium.weakest, medium.strongest)
        saved["medium"] = {"directions": medium.directions, "conductances": text, "range": ends}
        if live_only:
            saved["medium"]["live_only"] = True
    if anatomy := grid.anatomy:
        tags = [(name, to_text(mask.packed)) for name, mask in anatomy.tags]
        saved["anatomy"] = {"origin": anatomy.origin, "dx": anatomy.dx, "tags": tags}
    return saved


def _read_grid(saved: _SavedGrid) -> Grid:
    def read_mask(text: str) -> Mask:
        return Mask(from_text(text, -(-math.prod(saved["shape"]) // 8)))

    grid = Grid(saved["shape"], mask=read_mask(saved["mask"]) if "mask" in saved else None)
    medium, anatomy = None, None
    if kept := saved.get("medium"):
        held = grid if kept.get("live_only") else None
        size = 8 * (held.live_cells if held else grid.cells) * len(kept["directions"])
        packed = from_text(kept["conductances"], size)
        medium = Medium(kept["directions"], packed, *kept["range"], held=held)
    if placed := saved.get("anatomy"):
        if len(placed["origin"]) != len(grid.shape):
            raise ValueError("the origin does not have one entry for each axis")
        tags = tuple((name, read_mask(text)) for name, text in placed["tags"])
        anatomy = Anatomy(placed["origin"], placed["dx"], tags)
    return Grid(grid.shape, saved["weights"], saved.get("periodic", ()), grid.mask, medium, anatomy)


def _read_region(data: object) -> Region:
    return from_data(data, Mask) if isinstance(data, str) else from_data(data, Box)


saved_as(Grid, _SavedGrid, _write_grid, _read_grid)
saved_as(Box, tuple[tuple[int, int], ...], lambda box: box.bounds, Box)
saved_as(Mask, str, lambda x: b64encode(x.packed).decode(), lambda x: Mask(b64decode(x)))
saved_as(Region, Any, to_data, _read_region)
