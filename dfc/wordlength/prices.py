"""What hardware costs, in units of one look-up table. The widths may be arrays."""

import numpy as np
from numpy.typing import ArrayLike

from dfc.ir.device import Device
from dfc.wordlength.spans import Array

BIT = 1.5  # of an adder or a choice, with its share of the pipeline's registers
WIRE = 0.5  # a bit that is only carried along
# A DSP or a block RAM counts as this much of the logic that is an equal share of the device.
_SHARE = 0.5
# The scheduler builds a product or a table from logic if that takes less than these shares.
_ROWS_SHARE, _LOGIC_TABLE_SHARE = 0.3, 0.25
_SHALLOW = 32


def product(a: ArrayLike, b: ArrayLike, target: Device) -> Array:
    """A multiplier of signed operands, tiled from DSPs and from rows of logic."""
    wide, narrow = np.maximum(a, b), np.minimum(a, b)
    total = np.zeros(wide.shape)
    for count, length in _strips(wide, target.dsp_shape[0]):
        for others, width in _strips(narrow, target.dsp_shape[1]):
            rows = np.maximum(2 * np.minimum(length, width) - 1, 0) * np.maximum(length, width)
            tile = np.where(rows < _ROWS_SHARE * target.dsp_worth, rows, _SHARE * target.dsp_worth)
            total += count * others * (tile + BIT * (length + width) * (rows > 0))
    return total - BIT * (wide + narrow) * (narrow > 0)


def table(depth: int, width: Array, target: Device) -> tuple[Array, Array]:
    """The price of a table, and the block RAMs that it takes."""
    logic = width * -(-depth // 2**target.lut_inputs)
    depth = 1 << (depth - 1).bit_length()
    counts = [-(-depth // rows) * -(-width // bits) for rows, bits in target.bram_shapes]
    brams = np.min(counts, axis=0)
    worth = brams * target.bram_worth
    in_ram = (depth > _SHALLOW) & (logic > _LOGIC_TABLE_SHARE * worth)
    return np.where(in_ram, _SHARE * worth, logic), brams * in_ram


def _strips(width: Array, most: int) -> list[tuple[Array, Array]]:
    """(how many, how wide): the full strips below the sign, and the rest."""
    full = np.maximum(width - 2, 0) // (most - 1)
    return [(full, np.full_like(width, most)), (np.ones_like(width), width - full * (most - 1))]
