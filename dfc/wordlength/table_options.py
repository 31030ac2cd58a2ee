"""The shapes that a table could take, with the area and the predicted error of each."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dfc.wordlength import constants
from dfc.wordlength.allocate import Options
from dfc.wordlength.areas import BitAreas
from dfc.wordlength.error_model import BACKGROUND_COLUMN, Effects, Noise, squared_errors
from dfc.wordlength.settings import TableShape
from dfc.wordlength.spans import Array
from dfc.wordlength.tables import FunctionTable


class _Approximation(NamedTuple):
    """A table's shape, but for the fraction bits of its result."""

    degree: int
    level: int
    bits: int
    squared_error: Array  # by group


def table_options(
    table: FunctionTable,
    x: Array,
    effects: Effects,
    results: Options,
    costs: BitAreas,
    background: float,
) -> Options:
    """The options for a table whose argument is x. `results` are those for its fraction bits.

    A relative error of `background`, anywhere that the argument was seen, counts as one bound.
    """
    fractions, stride = np.array(results.values), constants.TABLE_STRIDE
    x = np.clip(x, table.axis.span.low, np.nextafter(table.axis.span.high, -np.inf))
    ulps, noise = np.exp2(-fractions.astype(float)), effects.noise(table.axis.position(x))
    sizes = np.minimum(ulps[::stride, None] / constants.ROUNDING_DIVISOR, np.abs(table.values(x)))

    @cache
    def rounding_at(level: int) -> Array:
        """The squared errors of rounding each entry on its own."""
        known = noise.predicted_error(sizes, 2.0**-level)
        return squared_errors(known, fractions, stride) + results.squared_errors

    shapes, columns, balance = [], [], constants.ROUNDING_BALANCE
    for degree, level, bits, error in _approximations(table, x, noise, background):
        rounding = rounding_at(level)
        # Rounding far finer or far coarser than the approximation's own error is never the best.
        ratios = np.sum(rounding, axis=1) / (error.sum() + constants.NEGLIGIBLE_ERROR**2)
        apt = (ratios < balance) & (np.roll(ratios, 1) > 1 / balance)
        apt[np.argmin(np.abs(np.log(ratios + 1e-300)))] = True
        shapes += [TableShape(degree, level, bits, each) for each in fractions[apt].tolist()]
        areas, brams = _areas(table, degree, level, bits, ulps[apt], costs)
        columns.append((results.areas[apt] + areas, rounding[apt] + error, brams))
    return Options(shapes, *map(np.concatenate, zip(*columns, strict=True)))


def _approximations(
    table: FunctionTable, x: Array, noise: Noise, background: float
) -> Iterator[_Approximation]:
    """Each degree, number of segments and number of offset bits that is worth considering."""
    axis, negligible = table.axis, constants.NEGLIGIBLE_ERROR**2

    def squared(errors: Array, level: int, relative: float) -> Array:
        found = noise.predicted_error(np.abs(errors)[None], 2.0**-level)[0]
        found[BACKGROUND_COLUMN] += relative / background
        return found**2

    @cache
    def fitting_error(degree: int, level: int) -> Array:
        peak = constants.PEAK_FITTING_ERROR * table.error(degree, level)
        return squared(table.fit(degree, level).error_at(x), level + 1, peak)

    @cache
    def argument_error(fraction: int) -> Array:
        """The squared error of using only so many fraction bits of the position."""
        ulp = 2.0**-fraction
        return squared(
            slopes * ulp / constants.ROUNDING_DIVISOR, fraction, table.steepest * ulp / 2
        )

    slopes = table.slopes(x) * axis.stretch(x)
    for degree, choices in constants.OFFSET_BITS.items():
        address_bits = range(constants.FEWEST_ADDRESS_BITS, constants.MOST_ADDRESS_BITS[degree] + 1)
        for level in sorted({axis.level(bits) for bits in address_bits}):
            fitting = fitting_error(max(degree, 1), level)
            for bits in choices:
                steps = argument_error(level + bits)
                yield _Approximation(degree, level, bits, fitting + steps)
                if steps.sum() < max(fitting.sum() / constants.NEGLIGIBLE_OFFSET, negligible):
                    break
            if degree and fitting.sum() < negligible:
                break


def _areas(
    table: FunctionTable, degree: int, level: int, bits: int, ulps: Array, costs: BitAreas
) -> tuple[Array, Array]:
    """The area of the ROM and of Horner's rule, and the block RAMs, for each last bit."""
    coefficients = table.fit(max(degree, 1), level).coefficients[:, : degree + 1]
    sizes = np.abs(coefficients).max(axis=0)
    signed = (coefficients.min(axis=0) < 0)[:, None]
    widths = np.ceil(np.log2(sizes[:, None] / ulps + 1)).astype(int) + signed
    areas, brams = costs.roms(len(coefficients), widths.sum(axis=0))
    areas += costs.register_bit * widths[0]
    for lower, upper in pairwise(widths):
        areas += costs.products(upper, bits) + costs.adder_bit * lower + costs.register_bit * bits
    return areas, brams
