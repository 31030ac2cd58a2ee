"""What the language builds for counts and constant factors, against golden."""

import pytest

import dfc
from dfc.arith.functions import expand_functions
from dfc.driver.running.random_data import random_inputs
from dfc.sim import golden
from tests.backends.maxj.test_operations import card_of
from tests.lang.stream.test_arithmetic import counting

pytestmark = pytest.mark.xdist_group("maxj")


def test_counts_and_constant_factors(server):
    graph = expand_functions(dfc.kernel(counting).trace())
    card, inputs = card_of(server, [graph]), random_inputs(graph, 1500, 0)
    card.check(golden.run(graph, inputs), card.run(inputs))
