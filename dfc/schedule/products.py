"""Maps each product to DSP tiles, an array multiplier or shifts and adds, whichever is smallest.

The cost model chooses the DSP tiling, which covers a wide product with rectangles. Multiplication
by a constant uses its canonical signed digit (CSD) form.
"""

from typing import NamedTuple

from dfc.arith.integers import Int, select
from dfc.ir import Fix
from dfc.schedule.cost_model import DspModel, OperandSlice, tile_product


class _PartialProduct(NamedTuple):
    """One term of a product's sum: value * 2**shift, or minus that."""

    value: Int
    shift: int
    negative: bool = False


def product(a: Int, b: Int, width: int, dsp: DspModel) -> Int:
    """Builds a number whose lowest `width` bits are those of a * b."""
    if a.constant is not None:
        a, b = b, a
    if a.constant is not None:
        return a * b
    zeros = a.zeros + b.zeros
    terms = _partial_products(a >> a.zeros, b >> b.zeros, width - zeros, dsp)
    return _adder_tree(terms, width - zeros) << zeros if terms else a.lift(0)


def csd_digits(value: int) -> list[tuple[int, bool]]:
    """A value's CSD form, as (position, negative): the fewest digits, with no two adjacent."""
    digits, position = [], 0
    while value:
        if value & 1:
            digits.append((position, value & 3 == 3))
            value += 1 if value & 3 == 3 else -1
        value >>= 1
        position += 1
    return digits


def _partial_products(a: Int, b: Int, width: int, dsp: DspModel) -> list[_PartialProduct]:
    """The terms whose sum has the lowest `width` bits of a * b."""
    if width <= 0:
        return []
    a, b = _low_bits(a, width), _low_bits(b, width)
    tiling = tile_product(_operand(a), _operand(b), dsp)
    if b.constant is not None:
        digits = [digit for digit in csd_digits(b.constant) if digit[0] < width]
        if (len(digits) - 1) * (a.width + 2) <= tiling.area or tiling.kind == "rows":
            return [_PartialProduct(a, *digit) for digit in digits]
    if tiling.kind == "dsp":
        return [_PartialProduct(a * b, 0)]
    if tiling.kind == "rows":
        return _rows(a, b) if a.width >= b.width else _rows(b, a)
    cut = tiling.cut
    halves = [(a[:cut], b), (a >> cut, b)] if tiling.kind == "a" else [(a, b[:cut]), (a, b >> cut)]
    upper = _partial_products(*halves[1], width - cut, dsp)
    return _partial_products(*halves[0], width, dsp) + [
        t._replace(shift=t.shift + cut) for t in upper
    ]


def _operand(x: Int) -> OperandSlice:
    return OperandSlice(x.width, x.format.signed)


def _low_bits(x: Int, width: int) -> Int:
    return x.wrap(Fix(width, 0, x.format.signed)) if x.width > width else x


def _rows(wide: Int, narrow: Int) -> list[_PartialProduct]:
    """The rows of an array multiplier: one partial product for each bit of the narrower operand."""
    sign = narrow.width - 1 if narrow.format.signed else None
    return [
        _PartialProduct(select(narrow[bit], wide, 0), bit, bit == sign)
        for bit in range(narrow.width)
    ]


def _adder_tree(terms: list[_PartialProduct], width: int) -> Int:
    """Sums terms in a balanced tree. Pairing those of like weight keeps the adders short."""
    terms = sorted(terms, key=lambda term: term.shift)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [_add_terms(low, high, width) for low, high in pairs] + terms[len(terms) & ~1 :]
    value, shift, negative = terms[0]
    return (-value if negative else value) << shift


def _add_terms(low: _PartialProduct, high: _PartialProduct, width: int) -> _PartialProduct:
    """Adds two terms. It keeps the lower one's sign, so that its lowest bits bypass the adder."""
    above = high.value << high.shift - low.shift
    value = low.value + above if low.negative == high.negative else low.value - above
    return low._replace(value=_low_bits(value, width - low.shift))
