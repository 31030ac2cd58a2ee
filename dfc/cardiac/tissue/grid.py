"""A tissue's grid: where its cells lie, how they are coupled, and regions of them."""

import base64
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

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

    @property
    def links(self) -> dict[Direction, NDArray[np.float64]]:
        """Each cell's conductance in each direction. It is zero where there is no neighbour."""
        rows = np.frombuffer(self.packed, "<f8").reshape(len(self.directions), -1)
        return dict(zip(self.directions, rows, strict=True))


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

    @property
    def cells(self) -> int:
        """The number of cells, those outside the mask included."""
        return math.prod(self.shape)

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

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {"shape": list(self.shape), "weights": [*map(list, self.weights)]}
        if self.periodic:
            data["periodic"] = list(self.periodic)
        if self.mask:
            data["mask"] = to_text(self.mask.packed)
        if self.medium:
            data["medium"] = {
                "directions": [*map(list, self.medium.directions)],
                "conductances": to_text(self.medium.packed),
                "range": [self.medium.weakest, self.medium.strongest],
            }
        return data

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Grid":
        shape, mask, medium = tuple(data["shape"]), None, None
        cells = math.prod(shape)
        if "mask" in data:
            mask = Mask(from_text(data["mask"], -(-cells // 8)))
        if saved := data.get("medium"):
            directions = tuple(map(tuple, saved["directions"]))
            packed = from_text(saved["conductances"], 8 * cells * len(directions))
            weakest, strongest = map(float, saved["range"])
            medium = Medium(directions, packed, weakest, strongest)
        weights = tuple((axis, weight) for axis, weight in data["weights"])
        return Grid(shape, weights, tuple(data.get("periodic", ())), mask, medium)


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

    def cells(self, grid: Grid) -> NDArray[np.bool_]:
        """Whether each cell of the grid is in the region, flattened."""
        return np.unpackbits(np.frombuffer(self.packed, np.uint8), count=grid.cells).astype(bool)


Region = Box | Mask


def to_text(packed: bytes) -> str:
    """Bytes as compressed base64 text, for JSON."""
    return base64.b64encode(zlib.compress(packed, 1)).decode()


def from_text(text: str, size: int) -> bytes:
    """The bytes that `to_text` was given. It raises ValueError unless there are `size`."""
    try:
        packed = zlib.decompressobj().decompress(base64.b64decode(text), size + 1)
    except zlib.error as error:
        raise ValueError(f"an array cannot be unpacked: {error}") from None
    if len(packed) != size:
        raise ValueError("an array does not have one entry for each cell")
    return packed
