"""The scheduler's cost model, memoised and applied to arrays of word lengths."""

from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from dfc.ir.device import Device
from dfc.schedule.cost_model import adder_bit_area, product_area, register_bit_area, rom_area
from dfc.wordlength.spans import Array


class BitAreas:
    """What word lengths cost on one device."""

    def __init__(self, device: Device) -> None:
        self.adder_bit, self.register_bit = adder_bit_area(device), register_bit_area()
        self._product = cache(partial(product_area, device=device))
        self._rom = cache(partial(rom_area, device=device))

    def products(self, widths: NDArray[np.int64], other: int) -> Array:
        """The area of a multiplier for each width of one operand."""
        return np.array([self._product(width, other) for width in widths.tolist()])

    def roms(self, depth: int, widths: NDArray[np.int64]) -> tuple[Array, Array]:
        """The area of a ROM of each width, and the block RAMs that it takes."""
        areas, brams = np.array([self._rom(depth, width) for width in widths.tolist()], float).T
        return areas, brams
