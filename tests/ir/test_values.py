import math
import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dfc
from dfc.ir import Fix, Float
from dfc.ir.values import decode, decode_naturally, decode_number, encode, encode_number

SINGLE, DOUBLE = Float(8, 24), Float(11, 53)
formats = st.builds(Float, st.integers(4, 16), st.integers(4, 64))


@given(st.floats(allow_nan=False, allow_subnormal=False))
def test_binary64_is_ieee(x):
    (pattern,) = struct.unpack("<Q", struct.pack("<d", x))
    assert encode_number(x, DOUBLE) == encode([x], DOUBLE)[0] == pattern
    assert decode(np.array([pattern], np.uint64), DOUBLE)[0] == x


@given(st.floats(1e-37, 1e39) | st.floats(-1e39, -1e-37))
def test_binary32_rounds_as_numpy_does(x):
    with np.errstate(over="ignore"):
        expected = np.float32(x).view(np.uint32)
    assert encode_number(x, SINGLE) == encode([x], SINGLE)[0] == expected


@given(formats, st.lists(st.floats(), min_size=1, max_size=8))
def test_arrays_and_single_numbers_agree(format, values):
    patterns = encode(values, format)
    assert patterns.tolist() == [encode_number(x, format) for x in values]
    for pattern, decoded in zip(patterns.tolist(), decode(patterns, format), strict=True):
        exact = decode_number(pattern, format)
        if math.isnan(decoded):
            assert math.isnan(exact)
        elif abs(exact) < 1e308:
            assert decoded == float(exact)


def test_subnormals_flush_after_rounding():
    least = 2.0**-126
    assert decode(encode([least * (1 - 2**-26), least * 0.9], SINGLE), SINGLE).tolist() == [
        least,
        0,
    ]


def test_fixed_point_takes_ties_to_even():
    assert encode([0.125, 0.375, -0.25], Fix(2, 2)).tolist() == [0, 2, 15]
    assert encode_number(Fraction(48), Fix(8, -4)) == 3


@pytest.mark.parametrize("format", [dfc.dfeInt(64), dfc.dfeUInt(64), dfc.dfeInt(100)])
def test_large_integers_stay_exact(format):
    values = np.array([format.min_int, format.max_int, 2**53 + 1], object)
    assert decode_naturally(encode(values, format), format).tolist() == values.tolist()


@pytest.mark.parametrize("value", [128, -129, math.nan, math.inf])
def test_a_value_outside_a_fixed_format_is_refused(value):
    with pytest.raises(dfc.DfcError, match=r"does not fit dfeInt\(8\), which holds -128 to 127"):
        encode([0, value], dfc.dfeInt(8))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dfc.dfeFloat(3, 24), "exponent bits must be a whole number from 4 to 16, not 3"),
        (lambda: dfc.dfeFloat(8, 65), "mantissa bits must be a whole number from 4 to 64, not 65"),
        (lambda: dfc.dfeFloat(8.0, 24), "not 8.0"),
        (lambda: dfc.dfeFix(4, -4), "integer and fraction bits together"),
        (lambda: dfc.dfeUInt(0), "from 1 to 4096, not 0"),
    ],
)
def test_illegal_formats(make, message):
    with pytest.raises(dfc.DfcError, match=message):
        make()
