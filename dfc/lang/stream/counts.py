"""Range analysis of counts: bits, counters and the whole numbers computed from them.

A count's format is dfc's to choose. Its range is known while a kernel is built, so each result gets
a format that holds it.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dfc.ir import BOOL, Fix, Format
from dfc.ir.formats import MAX_WIDTH, integer_format
from dfc.ir.interval import rounded
from dfc.ir.operator_table import real_meaning

FUNCTION_BITS = 64  # a power or an exponential saturates beyond this

_AT_THE_ENDS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
# Of a whole number, these are no further from zero than that number, or than 1.
_NEVER_GROWING = ("sqrt", "floor", "log", "tanh", "sin", "cos")


@dataclass(frozen=True)
class Count:
    """The least and the greatest value that a count can have."""

    low: int
    high: int
    base: Fix  # the format of the widest bit or counter that it is computed from

    @staticmethod
    def filling(format: Fix) -> "Count":
        """The range of every value of an integer format."""
        return Count(format.min_int, format.max_int, format)

    def fits(self, format: Format) -> bool:
        """Whether a format holds every value exactly."""
        if not isinstance(format, Fix) or format.fraction < 0:
            return False
        return format.min_int <= self.low / format.ulp and self.high / format.ulp <= format.max_int

    def format(self, usual: Format) -> Fix:
        """The usual format if that holds every value, else the narrowest that does."""
        if isinstance(usual, Fix) and self.fits(usual):
            return usual
        return integer_format(self.low, self.high)


BIT = Count.filling(BOOL)


def spanning(values: Sequence[int | Fraction], operands: Sequence[Count]) -> Count:
    """The range of a count that is computed from `operands`, and whose extremes are in `values`."""
    base = max((x.base for x in operands), key=lambda format: format.width)
    return Count(math.floor(min(values)), math.ceil(max(values)), base)


def either(choices: Sequence[Count]) -> Count:
    """The range of a count that is any one of the choices."""
    return spanning([end for x in choices for end in (x.low, x.high)], choices)


def outcome(op: str, operands: Sequence[Count]) -> Count:
    """Bounds on the result of an arithmetic operation or a shift, unless it divides by zero."""
    x, y = operands[0], operands[-1]
    pairs = [(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
    size = max(-x.low, x.high)
    ends: Sequence[int | Fraction]
    if op in _AT_THE_ENDS:
        ends = [_AT_THE_ENDS[op](a, b) for a, b in pairs]
    elif op in ("shl", "shr"):
        shift = operator.lshift if op == "shl" else operator.rshift
        return spanning([shift(a, min(b, MAX_WIDTH)) for a, b in pairs], [x])
    elif op == "div" and y.low * y.high > 0:
        ends = [Fraction(a, b) for a, b in pairs]
    elif op == "div":
        ends = [-size if min(x.low, y.low) < 0 else 0, size]
    elif op == "neg":
        ends = [-x.high, -x.low]
    elif op == "abs":
        ends = [0, size]
    elif op in ("pow", "exp", "expm1"):
        bits = y.high * math.log2(max(size, 1)) if op == "pow" else x.high / math.log(2)
        most = (1 << min(max(math.floor(bits), 0) + 1, FUNCTION_BITS)) - 1
        # A function takes its operands in the format of its result.
        ends = [-most if x.low < 0 else 0, most, x.low, x.high, y.low, y.high]
    elif op in _NEVER_GROWING:
        ends = [-1 if op in ("sin", "cos") else 0, 1, x.low, x.high]
    else:
        ends = [*_from_interval(op, operands), x.low, x.high, y.low, y.high]
    return spanning(ends, operands)


def _from_interval(op: str, operands: Sequence[Count]) -> tuple[Fraction, Fraction]:
    """The bounds that the operator table proves, within `FUNCTION_BITS` bits."""
    most = (1 << FUNCTION_BITS) - 1
    if any(max(-x.low, x.high) > most for x in operands):
        return Fraction(-most), Fraction(most)
    with np.errstate(all="ignore"):
        y = real_meaning(op).bounds(*(rounded(float(x.low), float(x.high)) for x in operands))
    low, high = float(y.low), float(y.high)  # NaN fails both comparisons
    return Fraction(min(low, most) if low > -most else -most), Fraction(
        max(high, -most) if high < most else most
    )
