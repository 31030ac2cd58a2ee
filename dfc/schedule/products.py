"""Maps each product to DSP tiles, an array multiplier or shifts and adds, whichever is smallest.

DSP tiling covers a wide product with DSP-sized rectangles, by dynamic programming. Multiplication
by a constant uses its canonical signed digit (CSD) form.
"""

from functools import cache
from typing import NamedTuple

from dfc.arith.integers import Int, select
from dfc.ir import Fix
from dfc.ir.device import Device

# Logic spent to save a DSP brings registers and latency too, so it has to be well below the DSP's
# share of the device.
_DSP_SHARE = 0.3


class DspModel(NamedTuple):
    """A device's DSP block: its operand widths, and the `area` in LUTs of one product on it."""

    shape: tuple[int, int]
    unsigned: bool
    area: float

    @staticmethod
    def of(device: Device, interval: int) -> "DspModel":
        """The model at an initiation interval. Sharing divides the DSP, but adds multiplexers."""
        multiplexers = sum(device.dsp_shape) * (interval - 1)
        area = (device.dsp_worth * _DSP_SHARE + multiplexers) / interval
        return DspModel(device.dsp_shape, device.dsp_unsigned, area)


class _PartialProduct(NamedTuple):
    """One term of a product's sum: value * 2**shift, or minus that."""

    value: Int
    shift: int
    negative: bool = False


class _Operand(NamedTuple):
    """The shape of an operand, or of a slice of one. Only the top slice can be signed."""

    width: int
    signed: bool

    def split(self, low_width: int) -> tuple["_Operand", "_Operand"]:
        return _Operand(low_width, False), _Operand(self.width - low_width, self.signed)


class DspTiling(NamedTuple):
    """The best first step in covering a product, with the cost of the whole cover."""

    cost: float  # in LUTs
    kind: str  # "dsp", "rows", or the operand to cut: "a" or "b"
    cut: int = 0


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
    tiling = _tiling(_operand(a), _operand(b), dsp)
    if b.constant is not None:
        digits = [digit for digit in csd_digits(b.constant) if digit[0] < width]
        if (len(digits) - 1) * (a.width + 2) <= tiling.cost or tiling.kind == "rows":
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


def _operand(x: Int) -> _Operand:
    return _Operand(x.width, x.format.signed)


def _low_bits(x: Int, width: int) -> Int:
    return x.wrap(Fix(width, 0, x.format.signed)) if x.width > width else x


def _rows(wide: Int, narrow: Int) -> list[_PartialProduct]:
    """The rows of an array multiplier: one partial product for each bit of the narrower operand."""
    sign = narrow.width - 1 if narrow.format.signed else None
    return [
        _PartialProduct(select(narrow[bit], wide, 0), bit, bit == sign)
        for bit in range(narrow.width)
    ]


@cache
def _tiling(a: _Operand, b: _Operand, dsp: DspModel) -> DspTiling:
    """The smallest cover of a product, found by cutting DSP-sized strips off its operands."""
    narrow, wide = sorted((a.width, b.width))
    options = [DspTiling((2 * narrow - 1) * wide, "rows")]
    if _fits_dsp(a, b, dsp):
        options.append(DspTiling(dsp.area, "dsp"))
        return min(options) if narrow > 1 else options[0]
    for cut in _cuts(a, b, dsp):
        cost = sum(_tiling(half, b, dsp).cost for half in a.split(cut))
        options.append(DspTiling(cost + a.width - cut + b.width, "a", cut))
    for cut in _cuts(b, a, dsp):
        cost = sum(_tiling(a, half, dsp).cost for half in b.split(cut))
        options.append(DspTiling(cost + b.width - cut + a.width, "b", cut))
    return min(options)


def _fits_dsp(a: _Operand, b: _Operand, dsp: DspModel) -> bool:
    whole = dsp.unsigned and not (a.signed or b.signed)
    narrow, wide = sorted(operand.width + (not operand.signed and not whole) for operand in (a, b))
    return wide <= dsp.shape[0] and narrow <= dsp.shape[1]


def _cuts(operand: _Operand, other: _Operand, dsp: DspModel) -> list[int]:
    """The widths of the low strips that are worth cutting off an operand."""
    whole = dsp.unsigned and not other.signed
    strips = sorted({width - (not whole) for width in dsp.shape})
    if operand.width > 4 * strips[-1]:  # there are too many ways to try them all, so halve it
        return [operand.width // 2 // strips[0] * strips[0]]
    return [strip for strip in strips if strip < operand.width]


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
