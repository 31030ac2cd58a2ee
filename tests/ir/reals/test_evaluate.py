import mpmath
import numpy as np

from dfc.ir import REAL, Builder
from dfc.ir.reals.evaluate import evaluate, evaluate_precisely


def quotient():
    """(e^x - 1) / x, as written."""
    builder = Builder("quotient")
    x = builder.add("arg", (), REAL, label="x")
    top = builder.add("sub", (builder.add("exp", (x,), REAL), builder.constant(1, REAL)), REAL)
    builder.ret("y", builder.add("div", (top, x), REAL))
    return builder.finish(), top


def test_arrays_by_label_and_from_a_cut():
    graph, top = quotient()
    np.testing.assert_allclose(evaluate(graph, {"x": [0, 1]}, ["y"])[0], [np.nan, np.e - 1])
    assert evaluate(graph, {"x": 4, top: 2}, ["y"]) == [0.5]


def test_precision_beyond_float64_and_nan_for_no_value():
    graph, _ = quotient()
    assert float(evaluate_precisely(graph, {"x": 1e-20}, ["y"])[0]) == 1
    assert mpmath.isnan(evaluate_precisely(graph, {"x": 0}, ["y"])[0])
