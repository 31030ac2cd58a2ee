"""Smooth functions of a fixed-point value, as piecewise polynomials in lookup tables.

Each segment interpolates at Chebyshev nodes, and is evaluated by Horner's rule.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, count
from typing import Any

import mpmath as mp

from dfc.ir.elementary.signals import Signal
from dfc.ir.formats import integer_format

Function = Callable[[Any], Any]  # of an mpmath number
Polynomial = list[Any]  # its coefficients, the constant first

RAM_ADDRESS = 9  # bits: a block RAM is at its widest with 512 entries
RAM_WIDTH = 36
LOGIC_ADDRESS = 5  # bits: a table this short is cheap in logic


def nearest(value: Any, fraction: int) -> int:
    """The nearest whole number of units of 2**-fraction."""
    return int(mp.nint(mp.ldexp(value, fraction)))


def multiple_of_ln2(whole: Signal, fraction: int) -> Signal:
    """whole × ln 2 to within half of 2**-fraction, for up to twice `RAM_ADDRESS` bits."""
    if whole.format.width <= RAM_ADDRESS:
        parts = [whole]
    else:
        parts, fraction = [whole.within(0, 1 << RAM_ADDRESS), whole.cut(-RAM_ADDRESS)], fraction + 1

    def term(part: Signal) -> Signal:
        return part.look_up(lambda n: nearest(n * mp.ln2, fraction - part.fraction), fraction)

    with mp.workprec(fraction + 64):
        terms = list(map(term, parts))
    return sum(terms[1:], terms[0])


def approximate(
    functions: Sequence[Function], u: Signal, bits: int, which: Signal | None = None
) -> Signal:
    """`functions[which](u)` for 0 <= u < 1, to within 2**-bits.

    Half of that error goes to shortening the widest multiplier's operand, a quarter to the
    polynomials themselves and a quarter to all other rounding.
    """
    spare = RAM_ADDRESS - (len(functions) - 1).bit_length()
    with mp.workprec(bits + 64):
        if u.fraction <= spare:

            def entry(address: int) -> int:
                section, units = divmod(address, 1 << u.fraction)
                return nearest(functions[section](mp.ldexp(units, -u.fraction)), bits)

            return _address(u, u.fraction, which).look_up(entry, bits)
        split, polynomials = _cheapest_fit(functions, spare, mp.ldexp(1, -bits - 2))
        place = u.scaled(split).within(0, 1).centred()
        return _horner(polynomials, _address(u, split, which), place, bits)


def _address(u: Signal, split: int, which: Signal | None) -> Signal:
    segment = u.cut(split).scaled(split)
    return segment if which is None else which.above(segment.within(0, 1 << split))


def _cheapest_fit(
    functions: Sequence[Function], spare: int, tolerance: Any
) -> tuple[int, list[Polynomial]]:
    """The lowest degree that will do: in a short table if possible, else in a full block RAM."""
    splits = [*range(1, spare - RAM_ADDRESS + LOGIC_ADDRESS + 1), spare]
    fits = ((split, _fit(functions, split, n, tolerance)) for n in count(1) for split in splits)
    return next((split, polynomials) for split, polynomials in fits if polynomials)


def _fit(
    functions: Sequence[Function], split: int, degree: int, tolerance: Any
) -> list[Polynomial]:
    """A polynomial on -1 to 1 for each of 2**split segments, or none if one is not close enough."""
    nodes = [mp.cospi(mp.mpf(2 * i + 1) / (2 * degree + 2)) for i in range(degree + 1)]
    solution = mp.inverse([[node**power for power in range(degree + 1)] for node in nodes]).tolist()
    polynomials = []
    for function in functions:
        for segment in range(1 << split):
            left, right, *values = (
                function(mp.ldexp(2 * segment + 1 + at, -split - 1)) for at in (-1, 1, *nodes)
            )
            polynomial = [mp.fdot(row, values) for row in solution]
            even, odd = mp.fsum(polynomial[::2]), mp.fsum(polynomial[1::2])
            # Interpolation at Chebyshev's nodes is at its worst at one end or the other.
            if max(abs(even - odd - left), abs(even + odd - right)) > tolerance:
                return []
            polynomials.append(polynomial)
    return polynomials


def _horner(polynomials: list[Polynomial], address: Signal, place: Signal, bits: int) -> Signal:
    """Evaluates each segment's polynomial at `place`, by Horner's rule in fixed point."""
    degree = len(polynomials[0]) - 1
    # A coefficient errs by half a unit, and so does each product and each cut of `place`.
    fraction = bits + 1 + (3 * degree + 1).bit_length()
    # Cuts round down, so each coefficient holds half of what the cuts next to it take away.
    lifts = [mp.ldexp(power < degree, -fraction - 1) for power in range(degree + 1)]
    lifts[1] += mp.ldexp(1, -bits - 1) - mp.ldexp(1, -fraction - 1)
    columns = [
        [nearest(polynomial[power] + lift, fraction) for polynomial in polynomials]
        for power, lift in enumerate(lifts)
    ]
    *lower, total = _read_columns(address, columns, fraction)
    for power, coefficient in reversed(list(enumerate(lower))):
        factor = total if power else total.cut(bits)
        needed = min(place.fraction, max(factor.top + fraction + 1, 0))
        product = factor.times(place.cut(needed), fraction + 1 + degree.bit_length())
        total = coefficient + product.cut(fraction)
    return total


def _read_columns(address: Signal, columns: list[list[int]], fraction: int) -> list[Signal]:
    """Neighbouring columns share a table while they fit in one block RAM's width."""
    groups: list[list[tuple[list[int], int]]] = []
    for column in (column[: address.high + 1] for column in columns):
        width = integer_format(min(column), max(column)).width
        if not groups or width + sum(taken for _, taken in groups[-1]) > RAM_WIDTH:
            groups.append([])
        groups[-1].append((column, width))
    signals = []
    for group in groups:
        words, starts = [0] * (address.high + 1), [0, *accumulate(width for _, width in group)]
        for (column, width), start in zip(group, starts, strict=False):
            words = [
                w | entry % (1 << width) << start for w, entry in zip(words, column, strict=True)
            ]
        word = address.look_up(words.__getitem__, 0)
        for (column, _), start in zip(group, starts, strict=False):
            signals.append(word.sliced(start, min(column), max(column), fraction))
    return signals


def over_x(function: Function) -> Function:
    """f(x) / x, for an f that leaves zero with slope 1. Times x, it keeps its relative accuracy."""
    return lambda x: function(x) / x if x else mp.mpf(1)


def in_binade(function: Function, exponent: int) -> Function:
    """A function from 2**exponent to twice that, as a function of the mantissa's fraction."""
    return lambda u: function(mp.ldexp(1 + u, exponent))
