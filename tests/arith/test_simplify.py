import random

import numpy as np
import pytest

from dfc.arith.simplify import simplify
from dfc.ir import BOOL, Builder, Fix, Level, graph_text, verify
from dfc.sim.golden import evaluate
from tests import oracle
from tests.arith.cases import bits_of
from tests.arith.random_graphs import RandomBlock


def check_random_blocks(seeds, *, fixed):
    for seed in seeds:
        rng = random.Random(seed)
        block = RandomBlock(rng, fixed=fixed).graph
        smaller = bits_of(block) if fixed else verify(simplify(block), Level.BITS)
        columns = oracle.operands([arg.format for _, arg in block.find("arg")], 100, seed)
        same = map(np.array_equal, evaluate(block, columns), evaluate(smaller, columns))
        assert all(same), f"seed {seed}\n{graph_text(block)}{graph_text(smaller)}"


@pytest.mark.parametrize("fixed", [False, True], ids=["bits", "fixed"])
def test_no_result_changes(fixed):
    check_random_blocks(range(150), fixed=fixed)


@pytest.mark.slow
@pytest.mark.parametrize("fixed", [False, True], ids=["bits", "fixed"])
def test_no_result_changes_in_many_more_blocks(fixed):
    check_random_blocks(range(150, 1200), fixed=fixed)


def block(formats, body):
    builder = Builder("block")
    args = [builder.add("arg", (), f, label=str(i)) for i, f in enumerate(formats)]
    for label, value in enumerate(body(builder, *args)):
        builder.ret(str(label), value)
    return builder.finish()


def logic(graph):
    """The operations that are more than wiring, each with its width, once checked by golden."""
    bits = bits_of(graph)
    columns = oracle.operands([arg.format for _, arg in graph.find("arg")])
    assert all(map(np.array_equal, evaluate(graph, columns), evaluate(bits, columns)))
    wiring = ("arg", "ret", "const", "slice", "concat")
    return [(node.op, node.format.width) for node in bits.nodes if node.op not in wiring]


def test_a_product_by_a_power_of_two_is_wiring():
    def body(b, x):
        return [b.add("mul", [x, b.constant(0.25, Fix(2, 16))], Fix(6, 14))]

    assert logic(block([Fix(8, 8)], body)) == []


def test_low_zeros_stay_out_of_adders_and_multipliers():
    def body(b, x, y):
        finer = b.add("cast", [y], Fix(4, 24))
        return [b.add("add", [x, finer], Fix(5, 24)), b.add("mul", [x, finer], Fix(8, 48))]

    assert logic(block([Fix(4, 24), Fix(4, 8)], body)) == [("add", 13), ("mul", 40)]


def test_bits_that_nothing_reads_are_not_computed():
    def body(b, x, y):
        product = b.add("mul", [x, y], Fix(64, 0))
        return [b.add("cast", [b.add("add", [product, x], Fix(65, 0))], Fix(10, 0))]

    assert logic(block([Fix(32, 0)] * 2, body)) == [("mul", 10), ("add", 10)]


@pytest.mark.parametrize("op", ["add", "sub"])
def test_the_next_adder_rounds_a_product(op):
    def body(b, x, y):
        return [b.add(op, [x, b.add("mul", [y, y], Fix(4, 12))], Fix(5, 12))]

    assert [op for op, _ in logic(block([Fix(4, 12), Fix(2, 16)], body))] == ["mul", op]


def test_an_adder_rounds_its_own_sum():
    def body(b, x, y):
        return [
            b.add("add", [x, y], Fix(5, 8)),
            b.add("add", [y, b.constant(0.3, Fix(1, 20))], Fix(5, 4)),
        ]

    assert [op for op, _ in logic(block([Fix(4, 8), Fix(4, 20)], body))] == ["add", "add"]


def test_a_saturating_cast_shares_its_test_with_the_flag():
    def value(b, x):
        return [b.add("cast", [x], Fix(4, 8), overflow="saturate")]

    def both(b, x):
        return [*value(b, x), b.add("overflows", [x], BOOL, to=Fix(4, 8))]

    alone = logic(block([Fix(8, 12)], value))
    assert sorted(logic(block([Fix(8, 12)], both))) == sorted([*alone, ("not", 1)])


def test_a_cast_that_cannot_saturate_costs_nothing():
    def body(b, x):
        wide = b.add("cast", [x], Fix(20, 8))
        narrow = b.add("cast", [wide], Fix(5, 8), overflow="saturate")
        return [narrow, b.add("overflows", [wide], BOOL, to=Fix(5, 8))]

    assert logic(block([Fix(4, 8)], body)) == []
