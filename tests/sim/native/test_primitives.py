"""Blocks of every width, in vectors and alone, against the golden model."""

import itertools
import random

import numpy as np
import pytest

from dfc.arith.functions import expand_functions, float_block
from dfc.cardiac.jobs.interface import Job
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines import native as native_tissue
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import BOOL, Builder, Fix, Float
from dfc.ir.values import encode
from dfc.sim import golden
from tests import oracle
from tests.arith.cases import block_of, float_case
from tests.arith.random_graphs import RandomBlock
from tests.cardiac.sim.engines.jobs import UNPACED
from tests.cardiac.sim.small import tissue_engine

WIDTHS = (1, 1, 2, 7, 8, 9, 18, 31, 32, 33, 47, 63, 64, 65, 127, 128, 130)


class AnyWidths(RandomBlock):
    def format(self):
        return Fix(self.rng.choice(WIDTHS), 0, self.rng.random() < 0.5)

    def operation(self, op):
        if op == "slice":
            return self.builder.add(op, [self.operand()], self.format(), low=self.place())
        if op in ("shl", "shr"):
            count = self.operand(Fix(self.rng.choice((5, 6, 7, 8, 70)), 0, signed=False))
            return self.builder.add(op, [self.operand(), count], self.format())
        return super().operation(op)

    def place(self):
        return self.rng.choice(WIDTHS) * self.rng.choice((0, 1, 1, -1))


def check_blocks(blocks, cells, seed=0):
    """Runs them on random patterns."""
    rng = random.Random(seed)

    def column(format):
        return oracle.array([oracle.random_pattern(rng, format) for _ in range(cells)], format)

    check_calls([(block, [*map(column, block.argument_formats)]) for block in blocks])


def check_calls(calls, placed=lambda engine: engine):
    """Runs blocks side by side as one cell, whose parameters are the columns of their arguments."""
    b, parameters, wanted, cells = Builder("cell"), {}, [], len(calls[0][1][0])
    for block, columns in calls:
        args = []
        for format, column in zip(block.argument_formats, columns, strict=True):
            name = str(len(parameters))
            args.append(b.add("arg", (), format, label=f"parameter:{name}"))
            parameters[name] = column
        for result, want in zip(b.call(block, args), golden.evaluate(block, columns), strict=True):
            b.ret(f"output:{len(wanted)}", result)
            wanted.append(want.tolist())
    labels = tuple(Port.output(str(index)) for index in range(len(wanted)))
    job = Job(0, UNPACED, range(1), labels, parameters=parameters)
    samples = placed(tissue_engine(b.finish(), Grid((cells,)), None)).run({}, job)[1].samples
    assert [samples[label][0].tolist() for label in labels] == wanted


def check_random_blocks(seed, monkeypatch):
    if seed % 2:  # lowering would hide some of the cases
        monkeypatch.setattr(native_tissue, "lower_plainly", lambda graph: graph)
    rng = random.Random(seed)
    blocks = [AnyWidths(rng, fixed=False).graph for _ in range(8)]
    check_blocks(blocks, 1 if seed % 5 == 0 else 37, seed)


@pytest.mark.parametrize("seed", range(10))
def test_random_blocks(seed, monkeypatch):
    check_random_blocks(seed, monkeypatch)


@pytest.mark.parametrize("seed", range(4))
def test_random_fixed_point_blocks(seed):
    rng = random.Random(seed)
    check_blocks([RandomBlock(rng, fixed=True).graph for _ in range(10)], 37, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10, 50))
def test_many_random_blocks(seed, monkeypatch):
    check_random_blocks(seed, monkeypatch)


@pytest.mark.parametrize(
    ("format", "cells"),
    [
        (Float(8, 24), 1),
        (Float(11, 53), 50),
        pytest.param(Float(16, 64), 50, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_float_operators_called_from_several_places(format, cells, monkeypatch):
    monkeypatch.setattr(native_tissue, "isolate_float_operators", lambda graph: graph)
    blocks = [block_of(float_case(op, format)) for op in ("add", "mul", "div")]
    check_blocks(blocks * 3, cells)


@pytest.mark.parametrize("lanes", [2, 4, 8, 32])
def test_slices_of_products_and_tables_in_vectors_of_any_length(lanes, monkeypatch):
    monkeypatch.setattr(native_tissue, "SMALL_COST", 0)
    monkeypatch.setattr(native_tissue, "vector_bits", lambda: 32 * lanes)
    b = Builder("products")
    sizes = [(32, True), (32, False), (31, False), (18, True)]
    args = [b.add("arg", (), Fix(width, 0, signed), label="x") for width, signed in sizes]
    for x, y in itertools.combinations_with_replacement(args, 2):
        signed = b[x].format.signed or b[y].format.signed
        product = b.add("mul", [x, y], Fix(b[x].format.width + b[y].format.width, 0, signed))
        for low, width in [(1, 32), (5, 40), (17, 20), (33, 32), (60, 8)]:
            b.ret("y", b.add("slice", [product], Fix(width, 0, low % 3 > 0), low=low))
    check_blocks([b.finish(), tables(5, 20)], 40)


@pytest.mark.parametrize("function", ["exp", "log", "tanh"])
def test_functions_in_vectors(function):
    check_blocks([float_block(function, Float(8, 24))], 300)


@pytest.mark.parametrize("function", ["exp", "log", "tanh"])
def test_products_past_64_bits_in_vectors(function):
    check_blocks([float_block(function, Float(11, 53))], 300)


@pytest.mark.parametrize("signed", [False, True])
def test_slices_of_sums_of_wide_products(signed):
    b = Builder("wide")
    x, y, z = (b.add("arg", (), Fix(width, 0, signed), label="x") for width in (64, 47, 20))
    products = [
        b.add("mul", [p, q], Fix(b[p].format.width + b[q].format.width, 0, signed))
        for p, q in ((x, x), (x, y), (y, z))
    ]
    raised = b.add("slice", [products[2]], Fix(107, 0, signed), low=-40)
    for wide in (*products, b.add("add", [products[1], raised], Fix(112, 0, signed))):
        for low, width in [(0, 64), (1, 70), (29, 30), (30, 64), (61, 64), (100, 9), (140, 8)]:
            b.ret("y", b.add("slice", [wide], Fix(width, 0, signed), low=low))
    check_blocks([b.finish()], 400)


def test_a_function_that_some_vectors_do_not_need():
    format, b = Float(8, 24), Builder("either")
    x, y = (b.add("arg", (), format, label=label) for label in "xy")
    less = b.add("lt", [x, y], BOOL)
    tanh, exp, both = (b.add(op, [z], format) for op, z in (("tanh", x), ("exp", y), ("log", x)))
    b.ret("one", b.add("select", [less, b.add("add", [tanh, both], format), exp], format))
    b.ret("other", b.add("select", [less, x, both], format))
    wave = np.sin(np.arange(700) / 60) + 2  # whole vectors on each side of 2, and some across it
    columns = [encode(wave, format), encode(np.full(700, 2.0), format)]
    check_calls([(expand_functions(b.finish()), columns)])


@pytest.mark.parametrize("depth", [16, 33, 300, 512])
def test_tables_at_addresses_that_lie_close_together(depth):
    """They drift at every rate from none to two rows a lane, and pass both ends."""
    addresses = np.cumsum(np.linspace(-2, 2, 3000)).astype(np.int64) % 512
    check_calls([(tables(9, depth), [addresses.astype(np.uint64)])])


def tables(address_bits, depth):
    rng, b = random.Random(depth), Builder("tables")
    address = b.add("arg", (), Fix(address_bits, 0, signed=False), label="address")
    for index, width in enumerate((1, 5, 9, 14, 18, 18, 32, 40, 64, 70)):
        contents = tuple(rng.getrandbits(width) for _ in range(depth - index % 3))
        word = b.add("rom", [address], Fix(width, 0, index % 2 == 0), contents=contents)
        b.ret(str(index), word)
        b.ret(f"part {index}", b.add("slice", [word], Fix(9, 0, index % 3 == 0), low=index * 4 - 3))
    return b.finish()


@pytest.mark.parametrize(("address_bits", "depth"), [(3, 8), (7, 70), (8, 256), (9, 300), (70, 5)])
def test_tables_that_share_an_address(address_bits, depth):
    check_blocks([tables(address_bits, depth)], 600)
