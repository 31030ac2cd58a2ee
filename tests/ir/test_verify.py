from dataclasses import replace

import pytest

import dfc
from dfc.arith import simplify
from dfc.ir import (
    BOOL,
    REAL,
    VOID,
    Affine,
    Builder,
    Fix,
    Float,
    Graph,
    Level,
    compiler_pass,
    verify,
)
from dfc.ir.verify import MalformedGraph, UnknownOperator
from dfc.util.serial import IllFormedData, from_data, to_data

BYTE, FIX = Fix(8, 0), Fix(4, 4)


def block(op, format=BYTE, **attrs):
    b = Builder("block")
    b.ret("y", b.add(op, [b.add("arg", [], format, label="x")], format, **attrs))
    return b.finish()


@pytest.mark.parametrize(
    ("op", "attrs", "fault"),
    [
        ("neg", {"rounding": "flor"}, "rounding must be 'nearest' or 'floor', not 'flor'"),
        ("neg", {"overflow": True}, "overflow must be 'wrap' or 'saturate', not True"),
        ("neg", {"round": "floor"}, "it has no attribute 'round'"),
        ("not", {"rounding": "floor"}, "it has no attribute 'rounding'"),
        ("slice", {"low": 1.0}, "low must be a whole number"),
        ("slice", {"low": True}, "low must be a whole number"),
        ("rom", {"contents": (1, 256)}, "other than patterns"),
        ("rom", {"contents": (-1, 2)}, "other than patterns"),
        ("offset", {"by": -1}, "by must be an Affine"),
        ("offset", {"by": Affine(-1), "loose": False}, "loose must be True, or left out"),
        ("offset", {"by": Affine.of("row")}, "names a length that the graph does not have"),
        ("read", {"memory": "absent"}, "cannot take operands"),
        ("pick", {"index": 0}, "cannot take operands"),
    ],
)
def test_a_wrong_attribute_fails_in_memory_and_in_a_file(op, attrs, fault):
    with pytest.raises(MalformedGraph, match=fault):
        verify(block(op, **attrs))
    with pytest.raises(IllFormedData, match=fault):
        from_data(to_data(block(op, **attrs)), Graph)


def test_a_file_with_an_unknown_operator_names_it():
    with pytest.raises(IllFormedData, match="there is no operator 'gamma'") as raised:
        from_data(to_data(block("gamma", REAL)), Graph)
    assert isinstance(raised.value.__cause__, UnknownOperator)


@pytest.mark.parametrize(
    ("graph", "legal"),
    [
        (block("exp", REAL), "STEP"),
        (block("exp", Float(8, 24)), "KERNEL"),
        (block("neg", FIX), "KERNEL EXPANDED"),
        (block("not", FIX), "KERNEL EXPANDED"),
        (block("not", BOOL), "STEP KERNEL EXPANDED BITS CAUSAL"),
        (block("offset", by=Affine(1)), "KERNEL EXPANDED BITS"),
        (block("delay", by=Affine(1)), "CAUSAL"),
    ],
)
def test_the_levels_at_which_a_graph_is_legal(graph, legal):
    for level in Level:
        if level.name in legal.split():
            verify(graph, level)
        else:
            with pytest.raises(MalformedGraph, match=f"at the {level.name.title()} level"):
                verify(graph, level)


def test_integer_primitives_have_no_modes():
    b = Builder("block")
    x = b.add("arg", [], BYTE, label="x")
    b.ret("y", b.add("add", [x, x], BYTE, overflow="saturate"))
    with pytest.raises(MalformedGraph, match="overflow does not belong at the Bits level"):
        verify(b.finish(), Level.BITS)


def test_a_pass_is_named_for_a_fault_in_a_block_that_it_calls():
    @compiler_pass(Level.EXPANDED)
    def wrap_in_a_call(inner):
        b = Builder("outer")
        b.ret("y", *b.call(inner, [b.add("arg", [], FIX, label="x")]))
        return b.finish()

    wrap_in_a_call(block("neg", FIX))
    with pytest.raises(MalformedGraph, match=r"pass wrap_in_a_call made .* block: %1.* = exp"):
        wrap_in_a_call(block("exp", FIX))


def test_compiling_names_a_broken_pass(monkeypatch):
    def broken(graph):
        nodes = (replace(n, args=n.args[::-1]) if n.format == VOID else n for n in graph.nodes)
        return replace(graph, nodes=tuple(nodes))

    @dfc.kernel
    def f(k):
        k.output("y", k.input("x", BYTE) + 1)

    monkeypatch.setattr(simplify, "_narrow", broken)
    with pytest.raises(MalformedGraph, match=r"The pass simplify made a malformed graph.*output"):
        dfc.compile(f)
