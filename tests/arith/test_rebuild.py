import random

import numpy as np

from dfc.arith.rebuild import integer_of, primitive, rebuild
from dfc.ir import verify
from dfc.ir.operator_table import PRIMITIVES
from dfc.sim.golden import evaluate
from tests import oracle
from tests.arith.random_graphs import RandomBlock


def remake_some(block, rng):
    def rule(circuit, index, operands):
        node = block[index]
        if node.op in PRIMITIVES and rng.random() < 0.5:
            return primitive(circuit, block, node, operands, integer_of(node))
        return None

    return verify(rebuild(block, rule))


def test_kept_and_remade_nodes_mix():
    for seed in range(100):
        rng = random.Random(seed)
        block = RandomBlock(rng, fixed=False).graph
        columns = oracle.operands([arg.format for _, arg in block.find("arg")], 50, seed)
        got = evaluate(remake_some(block, rng), columns)
        assert all(map(np.array_equal, evaluate(block, columns), got)), seed
