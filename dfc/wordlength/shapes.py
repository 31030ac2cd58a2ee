"""The shapes that a table could take, with the price and the harm of each."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dfc.cardiac.tuning import goals
from dfc.ir.device import Target
from dfc.wordlength import prices
from dfc.wordlength.allocate import Options
from dfc.wordlength.curves import Array
from dfc.wordlength.effects import Effects, Noise, squared_harms
from dfc.wordlength.settings import Shape
from dfc.wordlength.tables import Table

ADDRESS_BITS = range(3, 14)
MOST_ADDRESS_BITS = {0: 13, 1: 13, 2: 11, 3: 9}
OFFSET_BITS = {
    0: (0,),
    1: (1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 24),
    2: (8, 12, 17, 24, 32),
    3: (17, 24, 32),
}
_STRIDE = 4  # rounding is worked out for every so many widths, and interpolated for the others
_ENOUGH = 1e-4  # a harm so small that no finer table is worth a look


class _Candidate(NamedTuple):
    degree: int
    level: int
    bits: int
    harm: Array  # by group, squared


def table_options(
    table: Table,
    x: Array,
    effects: Effects,
    results: Options,
    target: Target,
    unseen: float,
) -> Options:
    """`results` are the fraction bits that its value could have.

    A relative error of `unseen` anywhere counts as one tolerance.
    """
    fractions = np.array(results.values)
    x = np.clip(x, table.axis.span.low, np.nextafter(table.axis.span.high, -np.inf))
    ulps, y = np.exp2(-fractions.astype(float)), table.values(x)
    noise, sizes = effects.noise(table.axis.position(x)), np.minimum(ulps[:, None] / 3, np.abs(y))

    @cache
    def rounding_at(level: int) -> Array:
        """Each entry is rounded on its own."""
        known = noise.harm(sizes[::_STRIDE], 2.0**-level)
        return squared_harms(known, fractions, _STRIDE) + results.harms

    shapes, columns = [], []
    for degree, level, bits, harm in _candidates(table, x, noise, unseen):
        rounding = rounding_at(level)
        # Rounding far finer or far coarser than the shape's own error is never the best.
        ratios = np.sum(rounding, axis=1) / (harm.sum() + _ENOUGH**2)
        apt = (ratios < 1e5) & (np.roll(ratios, 1) > 1e-5)
        apt[np.argmin(np.abs(np.log(ratios + 1e-300)))] = True
        shapes += [Shape(degree, level, bits, int(fraction)) for fraction in fractions[apt]]
        price, brams = _price(table, degree, level, bits, ulps[apt], target)
        columns.append((results.prices[apt] + price, rounding[apt] + harm, brams))
    return Options(shapes, *map(np.concatenate, zip(*columns, strict=True)))


def _candidates(table: Table, x: Array, noise: Noise, unseen: float) -> Iterator[_Candidate]:
    axis = table.axis

    def harm(errors: Array, level: int, relative: float) -> Array:
        found = noise.harm(np.abs(errors)[None], 2.0**-level)[0]
        found[goals.BACKGROUND] += relative / unseen
        return found**2

    levels = sorted({axis.level(bits) for bits in ADDRESS_BITS})
    slopes, steepest = table.slopes(x) * axis.stretch(x), table.steepest
    # The stairs that come from using only so many fraction bits of the position.
    stairs: dict[int, Array] = {}
    for degree, choices in OFFSET_BITS.items():
        for level in levels:
            if level > axis.level(MOST_ADDRESS_BITS[degree]):
                break
            smooth = max(degree, 1)
            fitting = harm(
                table.fit(smooth, level).error_at(x), level + 1, 2 * table.error(smooth, level)
            )
            for bits in choices:
                fine = level + bits
                if fine not in stairs:
                    stairs[fine] = harm(slopes * 2.0**-fine / 3, fine, steepest * 2.0**-fine / 2)
                yield _Candidate(degree, level, bits, fitting + stairs[fine])
                if stairs[fine].sum() < max(fitting.sum() / 1000, _ENOUGH**2):
                    break
            if degree and fitting.sum() < _ENOUGH**2:
                break


def _price(
    table: Table, degree: int, level: int, bits: int, ulps: Array, target: Target
) -> tuple[Array, Array]:
    coefficients = table.fit(max(degree, 1), level).coefficients[:, : degree + 1]
    sizes = np.abs(coefficients).max(axis=0)
    signed = (coefficients.min(axis=0) < 0)[:, None]
    widths = np.ceil(np.log2(sizes[:, None] / ulps + 1)).astype(int) + signed
    price, brams = prices.table(len(coefficients), widths.sum(axis=0), target)
    price += prices.WIRE * widths[0]
    for lower, upper in pairwise(widths):
        price += prices.product(upper, bits, target) + prices.BIT * lower + prices.WIRE * bits
    return price, brams
