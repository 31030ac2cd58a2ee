"""Bits, counters and what is computed from them: whole numbers whose format is dfc's to choose.

Their bounds are known while a kernel is built, so each result gets a format that holds it.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from dfc.ir import BOOL, Fix, Format
from dfc.ir.formats import MAX_WIDTH, integer_format

FUNCTION_BITS = 64  # a power or an exponential saturates beyond this

_AT_THE_ENDS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


@dataclass(frozen=True)
class Count:
    low: int
    high: int
    base: Fix  # the format of the widest bit or counter that it is computed from

    @staticmethod
    def filling(format: Fix) -> "Count":
        return Count(format.min_int, format.max_int, format)

    def fits(self, format: Format) -> bool:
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
    """The count that is computed from these operands, and rounds to somewhere among the values."""
    base = max((x.base for x in operands), key=lambda format: format.width)
    return Count(math.floor(min(values)), math.ceil(max(values)), base)


def either(choices: Sequence[Count]) -> Count:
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
    else:  # no other function of a whole number is further from zero than that number, or than 1
        ends = [-1 if op in ("sin", "cos") else 0, 1, x.low, x.high]
    return spanning(ends, operands)
