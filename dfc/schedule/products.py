"""Products as DSP tiles, rows of logic, or shifts and adds: whichever is cheapest."""

from functools import cache
from typing import NamedTuple

from dfc.arith.integers import Int, select
from dfc.ir import Fix
from dfc.ir.device import Device

# Logic spent to save a DSP brings registers and latency too, so it has to be well below the DSP's
# share of the device.
_DSP_SHARE = 0.3


class Multiplier(NamedTuple):
    """A target's DSP, and what one product on it is worth in logic."""

    shape: tuple[int, int]
    unsigned: bool
    price: float

    @staticmethod
    def of(target: Device, interval: int) -> "Multiplier":
        """A shared DSP costs each of its users less, but needs multiplexers."""
        multiplexers = sum(target.dsp_shape) * (interval - 1)
        price = (target.dsp_worth * _DSP_SHARE + multiplexers) / interval
        return Multiplier(target.dsp_shape, target.dsp_unsigned, price)


class Term(NamedTuple):
    """One of the things to add up: value * 2**shift, or minus that."""

    value: Int
    shift: int
    negative: bool = False


class Part(NamedTuple):
    """Some neighbouring bits of an operand. Only the top of a signed operand is signed."""

    width: int
    signed: bool

    def split(self, low_width: int) -> tuple["Part", "Part"]:
        return Part(low_width, False), Part(self.width - low_width, self.signed)


class Tiling(NamedTuple):
    cost: float  # in logic
    kind: str  # "dsp", "rows", or the operand to cut: "a" or "b"
    cut: int = 0


def product(a: Int, b: Int, width: int, dsp: Multiplier) -> Int:
    """A number whose lowest `width` bits are those of a * b."""
    if a.constant is not None:
        a, b = b, a
    if a.constant is not None:
        return a * b
    zeros = a.zeros + b.zeros
    terms = _terms(a >> a.zeros, b >> b.zeros, width - zeros, dsp)
    return _total(terms, width - zeros) << zeros if terms else a.lift(0)


def signed_digits(value: int) -> list[tuple[int, bool]]:
    """The fewest (position, negative) digits that add up to a value: no two are neighbours."""
    digits, position = [], 0
    while value:
        if value & 1:
            digits.append((position, value & 3 == 3))
            value += 1 if value & 3 == 3 else -1
        value >>= 1
        position += 1
    return digits


def _terms(a: Int, b: Int, width: int, dsp: Multiplier) -> list[Term]:
    if width <= 0:
        return []
    a, b = _low_bits(a, width), _low_bits(b, width)
    tiling = _tiling(_part(a), _part(b), dsp)
    if b.constant is not None:
        digits = [digit for digit in signed_digits(b.constant) if digit[0] < width]
        if (len(digits) - 1) * (a.width + 2) <= tiling.cost or tiling.kind == "rows":
            return [Term(a, *digit) for digit in digits]
    if tiling.kind == "dsp":
        return [Term(a * b, 0)]
    if tiling.kind == "rows":
        return _rows(a, b) if a.width >= b.width else _rows(b, a)
    cut = tiling.cut
    halves = [(a[:cut], b), (a >> cut, b)] if tiling.kind == "a" else [(a, b[:cut]), (a, b >> cut)]
    upper = _terms(*halves[1], width - cut, dsp)
    return _terms(*halves[0], width, dsp) + [t._replace(shift=t.shift + cut) for t in upper]


def _part(x: Int) -> Part:
    return Part(x.width, x.format.signed)


def _low_bits(x: Int, width: int) -> Int:
    return x.wrap(Fix(width, 0, x.format.signed)) if x.width > width else x


def _rows(wide: Int, narrow: Int) -> list[Term]:
    sign = narrow.width - 1 if narrow.format.signed else None
    return [Term(select(narrow[bit], wide, 0), bit, bit == sign) for bit in range(narrow.width)]


@cache
def _tiling(a: Part, b: Part, dsp: Multiplier) -> Tiling:
    """The cheapest way to cover a product, by cutting DSP-sized strips off its operands."""
    narrow, wide = sorted((a.width, b.width))
    options = [Tiling((2 * narrow - 1) * wide, "rows")]
    if _fits_dsp(a, b, dsp):
        options.append(Tiling(dsp.price, "dsp"))
        return min(options) if narrow > 1 else options[0]
    for cut in _cuts(a, b, dsp):
        cost = sum(_tiling(half, b, dsp).cost for half in a.split(cut))
        options.append(Tiling(cost + a.width - cut + b.width, "a", cut))
    for cut in _cuts(b, a, dsp):
        cost = sum(_tiling(a, half, dsp).cost for half in b.split(cut))
        options.append(Tiling(cost + b.width - cut + a.width, "b", cut))
    return min(options)


def _fits_dsp(a: Part, b: Part, dsp: Multiplier) -> bool:
    whole = dsp.unsigned and not (a.signed or b.signed)
    narrow, wide = sorted(part.width + (not part.signed and not whole) for part in (a, b))
    return wide <= dsp.shape[0] and narrow <= dsp.shape[1]


def _cuts(part: Part, other: Part, dsp: Multiplier) -> list[int]:
    whole = dsp.unsigned and not other.signed
    strips = sorted({width - (not whole) for width in dsp.shape})
    if part.width > 4 * strips[-1]:  # too many ways to try them all, so halve it
        return [part.width // 2 // strips[0] * strips[0]]
    return [strip for strip in strips if strip < part.width]


def _total(terms: list[Term], width: int) -> Int:
    """A balanced tree over terms of neighbouring weight, which keeps the adders short."""
    terms = sorted(terms, key=lambda term: term.shift)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [_pair(low, high, width) for low, high in pairs] + terms[len(terms) & ~1 :]
    value, shift, negative = terms[0]
    return (-value if negative else value) << shift


def _pair(low: Term, high: Term, width: int) -> Term:
    """Keeps the lower term's sign, so that its lowest bits go round the adder."""
    above = high.value << high.shift - low.shift
    value = low.value + above if low.negative == high.negative else low.value - above
    return low._replace(value=_low_bits(value, width - low.shift))
