"""sin and cos, with Payne-Hanek range reduction, which is exact enough for every operand."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import mpmath as mp
import numpy as np

from dfc.ir.elementary.define import elementary_function
from dfc.ir.elementary.floating import FloatFields, Scaled, one, pack
from dfc.ir.elementary.signals import Signal
from dfc.ir.elementary.tables import RAM_ADDRESS, RAM_WIDTH, approximate
from dfc.ir.formats import Float
from dfc.ir.interval import ROUNDING, Interval, rounded
from dfc.ir.operator import chain_rule

_LOWEST = -2  # up to this exponent an angle is within an eighth of a turn, and needs no reduction


def sin(x: FloatFields) -> Signal:
    """Generates the sine."""
    return _sine(x, x.negative, quarters=0)


def cos(x: FloatFields) -> Signal:
    """Generates the cosine, as the sine a quarter of a turn later."""
    plus = x.zero.constant(0)
    return x.zero.choose(one(plus, x.format), _sine(x, plus, quarters=1))


def _sine(x: FloatFields, negative: Signal, quarters: int) -> Signal:
    """±sin(|x| + quarters * pi / 2)."""
    format, bits = x.format, x.format.mantissa + 2
    lost = _cancelled_bits(format)
    tiny = x.exponent < _LOWEST
    row = tiny.choose(0, x.exponent - _LOWEST).within(0, format.bias - _LOWEST + 1)
    turns = _quarter_turns(x.mantissa, row, lost + bits + 1)
    past = turns.bit(-1)  # whether the nearest quarter is the next one
    quadrant = turns.cut(0) + past + quarters
    rest = turns.flipped(past).within(0, 0.5)
    angle = Scaled(past, rest, tiny.choose(x.exponent - _LOWEST, 0)).normalised(-lost - 1, bits + 2)
    cosine = quadrant.bit(0)
    sections = [lambda u: mp.sincpi(u / 4) * mp.pi / 2, lambda u: mp.cospi(u / 4)]
    table = approximate(sections, angle.size(-1, bits + 2).scaled(1), bits, cosine)
    value = Scaled(
        negative ^ quadrant.bit(1) ^ (past & ~cosine),
        cosine.choose(1, angle.mantissa).times(table.cut(bits + 3), bits + 4),
        cosine.choose(0, angle.exponent),
    )
    never = x.zero.constant(0)
    return pack(
        value.rounded(-1, format), format, zero=x.zero, infinite=never, nan=x.nan | x.infinite
    )


def _two_over_pi(fraction: int) -> int:
    with mp.workprec(fraction + 64):
        return int(mp.ldexp(2 / mp.pi, fraction))


def _quarter_turns(mantissa: Signal, row: Signal, fraction: int) -> Signal:
    """mantissa * 2**(row + _LOWEST) * 2 / pi, modulo 4, to within 2**-fraction.

    Only a window of the constant's bits matters. It is multiplied a piece at a time.
    """
    highest = mantissa.fraction + 2  # bits above this add whole turns
    pieces = -(-(highest + fraction + 2) // RAM_WIDTH)
    kept = fraction + 1 + pieces.bit_length()
    # With more exponents than a block RAM has entries, each entry is wider and serves several.
    fine = max(row.format.width - RAM_ADDRESS, 0)
    extra = (1 << fine) - 1
    known = row.high + pieces * RAM_WIDTH + extra
    constant = _two_over_pi(known)

    def entry(places: int, width: int, coarse: int) -> int:
        return constant >> (known - places - (coarse << fine) - _LOWEST) & (1 << width) - 1

    total = mantissa.constant(0)
    for piece in range(pieces):
        top = highest - piece * RAM_WIDTH
        places = min(RAM_WIDTH - top, fraction + 2)
        window = row.cut(-fine).look_up(
            partial(entry, places + extra, top + places + extra), places + extra
        )
        if fine:
            window = window.within(0, 2.0**top).shifted_left(row.within(0, 1 << fine)).cut(places)
        product = mantissa * window
        term = product.within(0, min(4, 2.0**product.top)).cut(kept)
        total = (total + term).within(0, 4) if piece else term
    return total


@cache
def _cancelled_bits(format: Float) -> int:
    """No operand of 1/4 or more is within 2**-this quarter turns of a multiple of pi / 2.

    For each exponent, Euclid's algorithm finds the closest that any mantissa comes.
    """
    places = 4 * format.mantissa + 128
    known = format.bias + places
    constant, closest = _two_over_pi(known), 1 << places
    for exponent in range(_LOWEST, format.bias + 1):
        step = constant >> (format.bias - exponent + format.mantissa - 1) & (1 << places) - 1
        before, distance, previous, mantissa = 1 << places, step, 0, 1
        while mantissa >> format.mantissa == 0:
            times, rest = divmod(before, distance)
            before, distance = distance, rest
            previous, mantissa = mantissa, previous + times * mantissa
        closest = min(closest, before)
    return places - closest.bit_length() + 1


def _wave_bounds(wave: Callable[[Any], Any], x: Interval) -> Interval:
    """By the mean value theorem: neither sin nor cos is steeper than 1."""
    middle, radius = x.low / 2 + x.high / 2, x.high / 2 - x.low / 2
    reach, centre = radius + np.abs(middle) * ROUNDING, wave(middle)
    y = rounded(centre, centre) + Interval(-reach, reach)
    return Interval(np.fmax(y.low, -1), np.fmin(y.high, 1)).only_where(x.low <= x.high)


SIN = elementary_function(
    "sin",
    "The sine of an angle in radians.",
    numpy=np.sin,
    mpmath=mp.sin,
    derivative=chain_rule(lambda a, x, y: a.apply("cos", x)),
    bounds=partial(_wave_bounds, np.sin),
    generator=sin,
)
COS = elementary_function(
    "cos",
    "The cosine of an angle in radians.",
    numpy=np.cos,
    mpmath=mp.cos,
    derivative=chain_rule(lambda a, x, y: a.scale(-1, a.apply("sin", x))),
    bounds=partial(_wave_bounds, np.cos),
    generator=cos,
)
