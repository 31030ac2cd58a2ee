"""Each instruction in C, against Python's integers and NumPy's floats."""

import itertools
import operator
import random

import numpy as np
import pytest

from dfc.sim.gpu.translation import c_type, translate
from dfc.sim.jit.code import BIT, Function, Module, Type, Value
from tests.sim.gpu.devices import gpu


def applied(element, write, a, b):
    """The bytes of each result of `write`, for operands that are given as arrays of bytes."""
    code = Function(Module(simd=False), [], name="main")
    results = write(*(code.external(Type(element), name, []) for name in ("first", "second")))
    for number, result in enumerate(results):
        code.external(Type("void"), "put", [code.constant(Type("i32"), number), result])
    source, type, count = translate(code.module, code), c_type(element), len(a)
    kernel = f"""{source.definitions}
        #define first() a[GROUP]
        #define second() b[GROUP]
        #define put(number, value) out[number * {count} + GROUP] = value
        KERNEL(1, 1) apply(GLOBAL {type} *a, GLOBAL {type} *b, GLOBAL {type} *out) {{
            {source.body}
        }}"""
    found = np.zeros((len(results), *a.shape), a.dtype)
    buffers = [gpu().upload(array, "a test", "") for array in (a, b, found)]
    gpu().kernel(kernel, "apply")(count, 1, *buffers)
    buffers[2].read(found)
    return found


@pytest.mark.parametrize("bits", [8, 32, 64, 128, 192])
def test_integers(bits):
    size, draw = 1 << bits, random.Random(bits)
    edges = [(1 << k) + d for k in {0, bits // 2, bits - 1, *range(0, bits, 64)} for d in (-1, 0)]
    numbers = [*edges, *(-x % size for x in edges), *(draw.getrandbits(bits) for _ in range(12))]
    pairs = list(itertools.product(numbers, numbers))

    def signed(x):
        return x - (x >> bits - 1 << bits)

    def places(y):
        return (y & 127) + (y & 64) if bits > 128 else y & bits - 1

    same = [operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor]
    cases = [(op, op) for op in same] + [
        (lambda x, y: x << places(y), lambda x, y: x << places(y)),
        (lambda x, y: x >> places(y), lambda x, y: signed(x) >> places(y)),
        (lambda x, y: x.unsigned_shift(places(y)), lambda x, y: x >> places(y)),
        (lambda x, y: (x < y).resize(bits), lambda x, y: signed(x) < signed(y)),
        (lambda x, y: (x >= y).resize(bits, signed=True), lambda x, y: -(signed(x) >= signed(y))),
        (lambda x, y: x.unsigned_below(y).choose(x, y), min),
        (lambda x, y: x.intrinsic("umax", y), max),
        (lambda x, y: (~x.equals(y) ^ x.resize(1)).resize(bits), lambda x, y: (x != y) ^ x & 1),
        (lambda x, y: x.resize(8).resize(bits, True), lambda x, y: (x + 128) % 256 - 128),
        (
            lambda x, y: ((x.resize(256, True) * y.resize(256)) >> 37).resize(bits),
            lambda x, y: signed(x) * y >> 37,
        ),
        (lambda x, y: x * -3 + 5, lambda x, y: x * -3 + 5),
    ]
    if bits > 8:
        leading = lambda x, y: x.intrinsic("ctlz", x.code.constant(BIT, 0))  # noqa: E731
        cases.append((leading, lambda x, y: bits - x.bit_length()))
    operands = (
        np.array([list(x.to_bytes(bits // 8, "little")) for x in side], np.uint8)
        for side in zip(*pairs, strict=True)
    )
    found = applied(f"i{bits}", lambda x, y: [write(x, y) for write, _ in cases], *operands)
    for number, (row, (_, meaning)) in enumerate(zip(found, cases, strict=True)):
        wanted = [meaning(x, y) % size for x, y in pairs]
        assert [int.from_bytes(x, "little") for x in row] == wanted, number


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_floats_are_rounded_once_each_and_keep_subnormals(element, dtype):
    limits, draw = np.finfo(dtype), np.random.default_rng(0)
    edges = [0, 1, 1.5, limits.max, limits.tiny, 3 * limits.smallest_subnormal, np.inf, np.nan]
    numbers = np.array([*edges, *np.negative(edges), *draw.normal(size=20)], dtype)
    a, b = (np.ravel(x) for x in np.meshgrid(numbers, numbers))
    tenth, same = float(dtype(0.1)), [operator.add, operator.sub, operator.mul, operator.truediv]
    same += [lambda x, y: x * y + x, lambda x, y: x / tenth - y * -np.inf, lambda x, y: -x / 3.0]
    cases = [(op, op) for op in same] + [
        (lambda x, y: x.intrinsic("sqrt"), lambda x, y: np.sqrt(x)),
        (lambda x, y: x.intrinsic("floor"), lambda x, y: np.floor(x)),
        (lambda x, y: x.intrinsic("fabs").intrinsic("copysign", -x.like(1)), lambda x, y: -abs(x)),
        (lambda x, y: (x <= y).choose(x, y), lambda x, y: np.where(x <= y, x, y)),
        (lambda x, y: Value.differs(x, y).convert("uitofp", element), lambda x, y: (x != y) * 1),
    ]
    found = applied(element, lambda x, y: [write(x, y) for write, _ in cases], a, b)
    for number, (row, (_, meaning)) in enumerate(zip(found, cases, strict=True)):
        with np.errstate(all="ignore"):
            wanted = meaning(a, b).astype(dtype)
        known = ~np.isnan(wanted)
        assert np.isnan(row[~known]).all() and row[known].tobytes() == wanted[known].tobytes(), (
            number
        )


def test_a_function_of_the_c_library_is_refused():
    with pytest.raises(NotImplementedError, match=r"nothing that gives the bits of llvm\.tan"):
        applied("double", lambda x, y: [x.intrinsic("tan")], np.zeros(1), np.zeros(1))
