"""What each operation must give, by MPFR and Fractions, and operands that are hard to get right.

Everything here works on patterns, as Python integers, and shares no code with dfc's arithmetic.
"""

import itertools
import math
import operator
import random
from fractions import Fraction

import gmpy2
import numpy as np

from dfc.ir import Fix, Float

_COMPARE = {"eq": operator.eq, "lt": operator.lt, "le": operator.le}
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": operator.invert}
_BITWISE = {*_LOGIC, "shl", "shr", "slice", "concat"}


def array(patterns, format):
    return np.array(list(patterns), dtype=np.uint64 if format.width <= 64 else object)


def integer(pattern, format):
    negative = isinstance(format, Fix) and format.signed and pattern >> (format.width - 1)
    return pattern - (1 << format.width) if negative else pattern


def fraction(pattern, format):
    return integer(pattern, format) * Fraction(2) ** -format.fraction


def to_mpfr(pattern, format):
    """The exact value of a pattern."""
    with gmpy2.context(precision=format.width + 2):
        if isinstance(format, Fix):
            return integer(pattern, format) * _two(-format.fraction)
        upper, rest = divmod(pattern, 1 << (format.mantissa - 1))
        negative, exponent = divmod(upper, 1 << format.exponent)
        if exponent == (1 << format.exponent) - 1:
            size = gmpy2.nan() if rest else gmpy2.inf()
        else:
            digits = rest + (1 << (format.mantissa - 1)) if exponent else 0
            size = digits * _two(exponent - format.bias - format.mantissa + 1)
        return -size if negative else size


def _two(power):
    return gmpy2.exp2(gmpy2.mpfr(power, 32))


def from_mpfr(value, format, rounding=gmpy2.RoundToNearest):
    """The float pattern of a value, rounded with no bound on the exponent and then flushed."""
    if gmpy2.is_nan(value):
        return format.nan
    with gmpy2.context(precision=format.mantissa, round=rounding):
        value = gmpy2.mpfr(value, format.mantissa)
    sign = gmpy2.is_signed(value) << (format.width - 1)
    if value == 0 or gmpy2.is_infinite(value):
        return sign | (format.infinity if value else 0)
    digits, scale = map(int, value.as_mantissa_exp())
    exponent = scale + format.mantissa - 1 + format.bias
    if not 0 < exponent < (1 << format.exponent) - 1:
        return sign | (format.infinity if exponent > 0 else 0)
    return sign | ((exponent - 1 << format.mantissa - 1) + abs(digits))


def expect(op, operands, operand_formats, format, **attrs):
    """The results for arrays of patterns. The signature is that of `dfc.sim.golden.apply`."""
    rows = zip(*([int(pattern) for pattern in column] for column in operands), strict=True)
    return array((expect_one(op, row, operand_formats, format, **attrs) for row in rows), format)


def expect_one(op, patterns, formats, format, **attrs):
    if op in _BITWISE:
        return _bitwise(op, patterns, formats, attrs) % (1 << format.width)
    if op == "select":
        return patterns[1] if patterns[0] else patterns[2]
    if op == "rom":
        return attrs["contents"][patterns[0]] if patterns[0] < len(attrs["contents"]) else 0
    if op == "overflows":
        return _overflows(patterns[0], formats[0], attrs)
    if op in _COMPARE:
        return int(_COMPARE[op](*map(to_mpfr, patterns, formats)))
    if isinstance(format, Float):
        return _float(op, patterns, formats, format)
    if isinstance(formats[0], Float):
        units = _float_in_units(patterns[0], formats[0], format)
        return 0 if units != units else _fit(units, format, "saturate")
    return _fixed(op, list(map(fraction, patterns, formats)), format, attrs)


def _bitwise(op, patterns, formats, attrs):
    x, *rest = map(integer, patterns, formats)
    if op in _LOGIC:
        return _LOGIC[op](x, *rest)
    if op == "concat":
        fields = [f"{p:0{f.width}b}" for p, f in zip(patterns, formats, strict=True)]
        return int("".join(reversed(fields)), 2)
    left = -attrs["low"] if op == "slice" else min(rest[0], 1 << 14) * (1 if op == "shl" else -1)
    return x << left if left >= 0 else x >> -left


def _float(op, patterns, formats, format):
    sign = 1 << (format.width - 1)
    if op in ("neg", "abs"):
        return patterns[0] ^ sign if op == "neg" else patterns[0] & ~sign
    values = list(map(to_mpfr, patterns, formats))
    if op == "cast":
        return from_mpfr(values[0], format)
    with gmpy2.context(precision=format.mantissa):
        return from_mpfr(getattr(gmpy2, "rint_floor" if op == "floor" else op)(*values), format)


def _float_in_units(pattern, source, to):
    value = to_mpfr(pattern, source)
    if not gmpy2.is_finite(value):
        return float(value)
    return round(Fraction(*map(int, value.as_integer_ratio())) * Fraction(2) ** to.fraction)


def _overflows(pattern, source, attrs):
    to = attrs["to"]
    if isinstance(source, Float):
        units = _float_in_units(pattern, source, to)
    else:
        units = _in_units(fraction(pattern, source), to, attrs)
    return int(not to.min_int <= units <= to.max_int)


def _in_units(value, format, attrs):
    half = Fraction(attrs.get("rounding", "nearest") == "nearest", 2)
    return math.floor(value * Fraction(2) ** format.fraction + half)


def _fit(units, format, overflow):
    if overflow == "saturate":
        units = min(max(units, format.min_int), format.max_int)
    return units % (1 << format.width)


_EXACT = {
    "add": lambda *terms: sum(terms),
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "floor": math.floor,
    "cast": operator.pos,
}


def _fixed(op, values, format, attrs):
    if op == "div" and values[1] == 0:
        return _fit(-math.inf if values[0] < 0 else math.inf, format, "saturate")
    if op == "sqrt":
        square = max(values[0], 0)
        bits = square.numerator.bit_length() + abs(format.fraction) + 64
        with gmpy2.context(precision=bits, round=gmpy2.RoundDown):
            exact = Fraction(*map(int, gmpy2.sqrt(gmpy2.mpq(square)).as_integer_ratio()))
    else:
        exact = _EXACT[op](*values)
    return _fit(_in_units(exact, format, attrs), format, attrs.get("overflow"))


def every(*formats):
    """Every combination of patterns: one array for each format."""
    return _columns(itertools.product(*(range(1 << f.width) for f in formats)), formats)


def edges(format):
    """Zeros, ones and the ends of the range; for floats also subnormals, infinities and NaNs."""
    top = 1 << (format.width - 1)
    if not isinstance(format, Float):
        one = 1 << min(max(getattr(format, "fraction", 0), 0), format.width)
        near = (base + step for base in (0, top, one, -one, one // 2) for step in (-1, 0, 1))
        return sorted({pattern % (2 * top) for pattern in near})
    hidden = 1 << (format.mantissa - 1)
    bases = (hidden, format.bias * hidden, format.infinity)
    sizes = {base + step for base in bases for step in (-1, 0, 1)}
    sizes |= {0, 2 * hidden, (format.bias + 1) * hidden, format.bias * hidden + hidden // 2}
    return sorted(sign | size for sign in (0, top) for size in {*sizes, format.nan})


def operands(formats, count=200, seed=0):
    """Every combination of edges (of at most two operands), then `count` awkward random rows."""
    rng = random.Random(seed)
    rows = [
        (*pair, *(rng.choice(edges(format)) for format in formats[2:]))
        for pair in itertools.product(*map(edges, formats[:2]))
    ]
    for _ in range(count):
        row = [random_pattern(rng, format) for format in formats]
        if len(formats) == 2 and formats[0] == formats[1] and isinstance(formats[0], Float):
            row[1] = _partner(rng, *row, formats[0])
        rows.append(row)
    return _columns(rows, formats)


def _columns(rows, formats):
    return [array(*pair) for pair in zip(zip(*rows, strict=True), formats, strict=True)]


def _random_bits(rng, width):
    """Plain random bits, or ones with long runs, which make ties and carries likely."""
    bits, cut = rng.getrandbits(width), rng.randrange(width)
    choices = (bits, bits, bits >> cut, bits >> cut << cut, ~(bits >> cut), bits | (1 << cut) - 1)
    return rng.choice(choices) % (1 << width)


def random_pattern(rng, format):
    if not isinstance(format, Float):
        return _random_bits(rng, format.width)
    spread = rng.choice((2, 8, format.mantissa + 4, format.bias + 1))
    exponent = (format.bias + rng.randint(-spread, spread)) % (1 << format.exponent)
    upper = rng.getrandbits(1) << format.exponent | exponent
    return upper << (format.mantissa - 1) | _random_bits(rng, format.mantissa - 1)


def _partner(rng, first, other, format):
    """A second operand that cancels the first, overlaps it, or takes it to an end of the range."""
    hidden = 1 << (format.mantissa - 1)
    end = to_mpfr(rng.choice((hidden, format.infinity - 1)), format)
    with gmpy2.context(precision=format.mantissa):
        x = to_mpfr(first, format)
        aimed = [from_mpfr(end / x, format), from_mpfr(x / end, format)]
    overlapping = (first // hidden - rng.randint(0, format.mantissa + 2)) * hidden + other % hidden
    pattern = rng.choice((other, other, overlapping, overlapping, first, *aimed))
    flipped = (pattern + rng.randint(-1, 1)) ^ rng.getrandbits(1) << (format.width - 1)
    return flipped % (1 << format.width)
