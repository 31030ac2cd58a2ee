import math

import pytest

from dfc.arith.functions import expand_functions
from dfc.ir import Builder, Fix, Float, Level, Origin, verify
from dfc.ir.values import decode, encode
from dfc.sim.golden import evaluate
from dfc.util.errors import FormatError

SINGLE = Float(8, 24)


def block_of(op, format, name="inner"):
    builder = Builder(name)
    builder.origin = Origin("cell.py:7")
    result = builder.add(op, [builder.add("arg", (), format, label="x")], format)
    builder.ret("y", builder.give_name(result, "rate"))
    return builder.finish()


def calling(inner):
    builder = Builder("outer")
    (y,) = builder.call(inner, [builder.add("arg", (), SINGLE, label="x")])
    builder.ret("y", builder.add("log", [y], SINGLE))
    return builder.finish()


def test_functions_become_calls_at_every_depth():
    graph = expand_functions(calling(block_of("exp", SINGLE)))
    verify(graph, Level.EXPANDED)
    assert [block.name for block in graph.blocks()] == ["exp_f8_24", "inner", "log_f8_24"]
    assert [node.attrs.get("function") for _, node in graph.find("call")] == [None, "log"]
    (y,) = evaluate(graph, [encode([3.0, -math.inf], SINGLE)])
    assert decode(y, SINGLE).tolist() == pytest.approx([3, -math.inf], rel=2**-22)


def test_a_shared_block_stays_shared():
    inner = block_of("exp", SINGLE)
    assert expand_functions(calling(inner)).blocks() == expand_functions(calling(inner)).blocks()


def test_a_graph_with_no_functions_is_kept():
    graph = block_of("neg", SINGLE)
    assert expand_functions(graph) is graph


def test_the_result_keeps_its_name_and_origin():
    graph = expand_functions(block_of("tanh", Fix(-1, 9)))
    ((_, pick),) = graph.find("pick")
    assert (pick.name, pick.origin.place) == ("rate", "cell.py:7")
    assert graph.blocks()[0].name == "tanh_sm1_9_sm1_9"


def test_very_wide_fixed_point_is_refused():
    with pytest.raises(FormatError) as error:
        expand_functions(block_of("exp", Fix(100, 100)))
    assert str(error.value) == (
        "exp takes fixed point of up to 128 bits, not dfeFix(100, 100) at cell.py:7. "
        "Cast to a narrower format first."
    )
