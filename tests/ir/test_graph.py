import json
from dataclasses import replace
from fractions import Fraction

import pytest

from dfc.ir import (
    BOOL,
    REAL,
    VOID,
    Affine,
    Builder,
    Fix,
    Graph,
    Length,
    graph_text,
    rewrite,
    verify,
)
from dfc.ir.verify import MalformedGraph
from dfc.util.serial import from_data, to_data

BYTE = Fix(8, 0)


def accumulator():
    block = Builder("plus")
    block.ret("sum", block.add("add", [block.add("arg", [], BYTE, label=x) for x in "ab"], BYTE))
    b = Builder("accumulate")
    b.lengths["loop"] = Length(1, 9, auto=True)
    always = b.constant(1, BOOL)
    x = b.add("pick", [b.add("input", [always], VOID, label="x", formats=(BYTE,))], BYTE, index=0)
    b.add("neg", [x], BYTE)
    earlier = b.wire(BYTE)
    (total,) = b.call(block.finish(), [x, earlier])
    b.connect(earlier, b.add("offset", [b.give_name(total, "τ")], BYTE, by=-Affine.of("loop")))
    b.add("output", [always, total], VOID, label="y")
    return b.finish()


def test_the_text_of_a_graph_without_its_dead_node():
    assert graph_text(verify(accumulator())).splitlines()[5:] == [
        "accumulate:",
        "  length loop 1..9",
        "  %0: dfeBool() = const(value=1)",
        "  %1 = input(%0, label=x, formats=(dfeInt(8),))",
        "  %2: dfeInt(8) = pick(%1, index=0)",
        "  %3: dfeInt(8) = wire(%6)",
        "  %4 = call(%2, %3, block=plus)",
        "  %5: dfeInt(8) = pick(%4, index=0)  # τ",
        "  %6: dfeInt(8) = offset(%5, by=-loop)",
        "  %7 = output(%0, %5, label=y)",
    ]


def test_rewriting_and_saving_keep_a_loop():
    graph = accumulator()
    assert rewrite(graph, lambda *_: None).nodes == graph.nodes
    loaded = from_data(json.loads(json.dumps(to_data(graph))), Graph)
    assert graph_text(loaded) == graph_text(graph)
    assert loaded.lengths == graph.lengths


def test_real_constants_are_saved_exactly():
    b = Builder("third")
    b.ret("y", b.constant(Fraction(1, 3) ** 9000, REAL))
    saved = json.dumps(to_data(b.finish()))
    assert from_data(json.loads(saved), Graph)[0]["value"] == Fraction(1, 3) ** 9000


@pytest.mark.parametrize(
    ("index", "change", "fault"),
    [
        (0, {"attrs": {"value": 2}}, "other than patterns"),
        (2, {"args": (5,)}, "not an earlier node"),
        (6, {"format": BOOL}, "cannot take operands"),
        (6, {"attrs": {}}, "needs the attribute by"),
        (7, {"args": (0,)}, "wrong number of operands"),
        (7, {"op": "launch"}, "there is no operator 'launch'"),
    ],
)
def test_the_verifier_finds_each_fault(index, change, fault):
    graph = accumulator()
    nodes = list(graph.nodes)
    nodes[index] = replace(nodes[index], **change)
    with pytest.raises(MalformedGraph, match=fault):
        verify(replace(graph, nodes=tuple(nodes)))


def test_bounds_of_an_affine_offset():
    offset = Affine.of("row") * -2 + Affine.of("loop") + 1
    assert offset.bounds({"row": Length(3, 10), "loop": Length(1, 4)}) == (-18, -1)
    assert str(offset) == "loop - 2*row + 1"
    assert offset - offset == Affine()
