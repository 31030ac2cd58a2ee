import math

import numpy as np
import pytest

import dfc
from dfc.arith.functions import expand_functions
from dfc.ir import Float
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import decode, encode
from tests.backends.maxj.test_operations import card_of
from tests.ir.elementary.erf import ERF
from tests.ir.elementary.registering import table_with

pytestmark = [pytest.mark.xdist_group("maxj"), pytest.mark.slow]


def test_a_function_that_is_only_registered_runs_in_maxj(server):
    format, x = Float(6, 12), np.arange(-40, 41) / 8

    @dfc.kernel
    def f(k):
        k.output("y", dfc.erf(k.input("x", format)))

    with table_with(ERF):
        graph = expand_functions(f.trace())
    (y,) = card_of(server, [graph]).run(KernelInputs({"x": [encode(x, format)]})).streams["y"]
    assert decode(y, format) == pytest.approx([*map(math.erf, x)], abs=2**-12)
