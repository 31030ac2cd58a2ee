"""Every operation against golden, with the loop lengths that the stand-in chose."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.arith.functions import expand_functions
from dfc.backends import maxj
from dfc.driver.running.random_data import random_bits, random_inputs
from dfc.ir import BOOL, VOID, Builder, Fix, Float, Raw, verify
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.operator import Level
from dfc.ir.operator_table import ARITHMETIC, BITWISE, OPERATORS, legal_at
from dfc.ir.values import encode, pattern_dtype
from dfc.lang.manager.labels import relabel
from dfc.sim import golden
from tests.backends.maxj.card import Card
from tests.fuzz.programs import random_program

pytestmark = pytest.mark.xdist_group("maxj")

SINGLE, SMALL, FIX = Float(8, 24), Float(5, 7), Fix(6, 6)
FIXES = [Fix(3, 2), Fix(2, 3, False), Fix(1, 0), Fix(-2, 6), Fix(7, -3, False), Fix(40, 30)]
FLOATS = [Float(4, 4), SINGLE, Float(15, 64)]
PARTS = ("streams", "scalars", "memories")
FITS = list(itertools.product(["nearest", "floor"], ["wrap", "saturate"]))


def card_of(server, graphs, slowness=1):
    ports = maxj.MaxjPorts(graphs, tick_limited=range(len(graphs)))
    return Card(server, maxj.project_files("test", ports, 200, ""), ports, slowness)


@dfc.kernel
def everything(k):
    x, y, n = k.input("x", SINGLE), k.input("y", FIX), k.input("n", dfc.dfeUInt(4))
    rare = k.input("rare", [dfc.dfeRawBits(70), BOOL], enable=n == 3)
    small = x.cast(SMALL)
    k.output("floats", [abs(-x), dfc.sqrt(x), dfc.floor(x / 3), x * x - x, x.cast(FIX), x <= 1])
    k.output("special", [x + np.inf, x * -0.0, dfc.minimum(x, np.nan)])
    k.output("functions", [dfc.exp(small), dfc.log(y), dfc.expm1(small), dfc.tanh(small)])
    k.output("more", [dfc.sin(small), dfc.cos(small), dfc.power(small, 2.5)])
    k.output("bits", [y << n, y >> n, ~y & y | y ^ 1, dfc.concat(y[2:5], n), *rare], enable=n > 1)

    width = k.offset_parameter("width", 1, 9)
    moving = y.offset(n.cast(dfc.dfeInt(6)) - 5, bounds=(-3, 6))
    k.output("offsets", [y.offset(2), y.offset(-width), y.offset(2 * width - 7), moving])
    wide = k.scalar("wide", dfc.dfeUInt(100))
    k.output("counters", [k.counter(n, step=3), k.counter(5, enable=n > 4), k.counter(width), wide])

    loop, earlier = k.autoloop("loop", minimum=2), k.feedback(SINGLE)
    with k.pipelining(0.5):
        total = earlier + x
    earlier.connect(total.offset(-loop))
    k.output("loop", [total, loop.stream()])

    table = k.rom([1 / 3, -2, 5], Float(11, 64))
    shared = k.ram("shared", dfc.dfeUInt(100), 5, contents=[1, 2**90, 3])
    shared.write(n, wide + k.counter(format=wide.format), enable=y > 0)
    shared.write(n.offset(-1), ~wide, enable=x > 0)
    k.output("memories", [table[n], shared[n], k.host_rom("loaded", FIX, 1)[n]])
    k.scalar_output("last", rare[0], enable=x > 2)
    k.scalar_output("never", y, enable=x > 99)
    k.scalar_output("seen", n, enable=n < 4, sticky=True)


def test_a_kernel_with_every_operation_of_the_language(server):
    traced = everything.trace()
    graph = expand_functions(traced)
    used = {node.op for part in (traced, graph, *graph.blocks()) for node in part.nodes}
    assert used >= legal_at(Level.KERNEL) - {"overflows"}  # which only tuning makes
    card = card_of(server, [graph])
    for seed, tokens, ticks in [(0, 150, None), (1, 150, 60), (2, 1, None), (3, 0, None)]:
        kernel_inputs = replace(random_inputs(graph, tokens, seed), ticks=ticks)
        actual = card.run(kernel_inputs)
        card.check(golden.run(card.settled(graph), kernel_inputs), actual)
    assert card.autoloops == {"loop": 6}  # the stand-in's adder takes 12 ticks, here halved


def edge_values(format, count, random):
    width = format.width
    ends = [0, 1, (1 << width) - 1, 1 << width - 1, (1 << width - 1) - 1]
    if isinstance(format, Float):
        ends += [format.infinity, format.infinity - 1, format.nan]
        ends += encode(np.arange(-40, 41) / 8, format).tolist()[::3]
    pool = np.array(ends, pattern_dtype(format))
    chosen = random.random(count) < 0.4
    return np.where(chosen, random.choice(pool, count), random_bits(random, format, count))


def operator_table():
    """Operands and results of different formats, as tuning makes them and the language does not."""
    b, random = Builder("table"), np.random.default_rng(0)
    true, formats = b.constant(1, BOOL), [*FIXES, *FLOATS, Raw(9)]
    ports = [b.add("input", [true], VOID, label=x, formats=tuple(formats)) for x in "xy"]
    x, y = ({f: b.add("pick", [p], f, index=i) for i, f in enumerate(formats)} for p in ports)

    def give(op, args, format, **attrs):
        label = f"{len(b.nodes)} {op} {[b[arg].format for arg in args]} {format} {attrs}"
        b.add("output", [true, b.add(op, args, format, **attrs)], VOID, label=label)

    def any_of(choices):
        return choices[random.integers(len(choices))]

    for op, first, (rounding, overflow) in itertools.product(ARITHMETIC, FIXES, FITS):
        args = [x[first], y[any_of(FIXES)]][: OPERATORS[op].least]
        give(op, args, any_of(FIXES), rounding=rounding, overflow=overflow)
    for first in [*FIXES, *FLOATS]:
        second = y[any_of(FIXES) if first in FIXES else first]
        for op in ("eq", "lt", "le"):
            give(op, [x[first], second], BOOL)
        for to in FIXES[::2]:
            give("overflows", [x[first]], BOOL, to=to)
        for to in [*FLOATS, *(FIXES if first in FLOATS else [])]:
            give("cast", [x[first]], to)
    for op, format in itertools.product([op for op in ARITHMETIC if op != "cast"], FLOATS):
        give(op, [x[format], y[format]][: OPERATORS[op].least], format)
    for op, first in itertools.product(BITWISE, [*FIXES[:2], FIXES[-1], FLOATS[0], Raw(9)]):
        second = y[FIXES[1] if op in ("shl", "shr") else any_of(formats)]
        attrs = {"low": int(random.integers(-12, 12))} if op == "slice" else {}
        give(op, [x[first], second][: min(OPERATORS[op].most, 2)], any_of(formats), **attrs)
    streams = {name: [edge_values(f, 300, random) for f in formats] for name in "xy"}
    return verify(b.finish()), KernelInputs(streams)


def test_each_operator_on_mixed_formats_and_edge_values(server):
    graph, kernel_inputs = operator_table()
    card = card_of(server, [graph])
    card.check(golden.run(graph, kernel_inputs), card.run(kernel_inputs))


@pytest.mark.parametrize("format", [Float(8, 12), SINGLE, Float(11, 53)], ids=str)
def test_exp_and_log_are_maxcompilers_own_and_within_two_units(server, format):
    @dfc.kernel
    def functions(k):
        x = k.input("x", format)
        k.output("y", [dfc.exp(x), dfc.log(abs(x))])

    graph = expand_functions(functions.trace())
    card, kernel_inputs = card_of(server, [graph]), random_inputs(graph, 500, 0)
    text = card.files["src/dfe/FunctionsKernel.java"]
    assert "KernelMath.exp(x)" in text and "KernelMath.log(" in text
    assert not any("Block" in path for path in card.files)
    expected, actual = (
        golden.run(graph, kernel_inputs).streams["y"],
        card.run(kernel_inputs).streams["y"],
    )
    assert np.abs(np.array(expected, object) - np.array(actual, object)).max() <= 2


def alone(graph, name):
    inputs = {x: f"{name}.{x}" for x in graph.labelled("input")}
    outputs = {x: [f"{name}.{x}"] for x in graph.labelled("output")}
    return expand_functions(relabel(graph, name, inputs, outputs))


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(first, marks=pytest.mark.slow) for first in range(40, 320, 40))]
)
def test_random_kernels(server, first):
    traced = {seed: random_program(seed).kernel().trace() for seed in range(first, first + 40)}
    graphs = [alone(graph, f"seed{seed}") for seed, graph in traced.items()]
    feeds = [random_inputs(graph, 60, first) for graph in graphs]
    card = card_of(server, graphs, slowness=0)  # the loops were written for dfc's latencies
    joined = ({k: v for x in feeds for k, v in getattr(x, part).items()} for part in PARTS)
    actual = card.run(KernelInputs(*joined))
    for graph, kernel_inputs in zip(graphs, feeds, strict=True):
        expected = golden.run(card.settled(graph), replace(kernel_inputs, ticks=None))
        streams = {x: actual.streams[x] for x in expected.streams if x in actual.streams}
        status = {x: actual.status[x] for x in expected.status}
        card.check(expected, replace(expected, streams=streams, status=status))
