"""Names, sizes, managers and the folder as a whole."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.arith.functions import expand_functions
from dfc.backends import maxj
from dfc.driver.running.random_data import random_inputs
from dfc.ir import Builder
from dfc.sim import golden
from tests.backends.maxj.card import Card, Refused, maxj_files
from tests.examples.twelve import CASES

pytestmark = pytest.mark.xdist_group("maxj")

WORD = dfc.dfeUInt(16)
AWKWARD = ["reg", "class", "τ", "a.b", "a_b", "V", "v", 'say "*/"', "\\u000a", "x\ny", "9", "_"]
AWKWARD += ["run", "constant", "Bitwise", "Tables", "dfc_ticks", "dfcPart1", "this", "\0", "😀"]


def checked(server, graph, tokens=20):
    ports = maxj.MaxjPorts([graph])
    card = Card(server, maxj.project_files(graph.name, ports, 200, ""), ports)
    inputs = random_inputs(graph, tokens, 0)
    actual = card.run(inputs)
    card.check(golden.run(card.settled(graph), inputs), actual)
    return card, inputs


def test_any_text_serves_as_a_name(server):
    def body(k):
        for name in AWKWARD:
            x = k.input(name, WORD) + k.scalar(name, WORD)  # \u000a */ stays in its comment
            x = x.named(name).offset(-k.autoloop(name + "!"))
            k.output(name, x + k.host_rom(name, WORD, 2)[x[0]])
        first = k.counter() == 0
        k.print('100% "{:x}" \\u000a τ', k.constant(7, WORD), when=first)
        k.watch("%d\\", [k.constant(8, WORD), k.constant(9, WORD)], when=first)

    body.__name__ = "new \\u000a */"
    card, _ = checked(server, dfc.kernel(body).trace())
    text = card.files["src/dfe/NewU000aKernel.java"]
    assert all(f'new Input(run, "{x}", 16)' in text for x in ("reg", "class", "tau", "a_b", "V"))
    printed = (card.folder / "printed.txt").read_text("utf-8").splitlines()
    assert sorted(printed) == ["%d\\ on tick 0.0: 8.0 9.0", '100% "7.0" \\u000a τ']


@pytest.mark.slow
def test_large_kernels_blocks_and_tables_fit_javas_limits(server):
    b = Builder("many")
    values = [b.add("arg", (), WORD, label=f"x{i}") for i in range(300)]
    for _ in range(15):
        values = [
            b.add("add", [x, y], WORD)
            for x, y in zip(values, np.roll(values, 7).tolist(), strict=True)
        ]
    for i, value in enumerate(values):
        b.ret(f"y{i}", value)
    block = b.finish()

    @dfc.kernel
    def large(k):
        x, edge = k.input("x", [WORD] * 300), k.feedback(WORD)
        table = k.rom(np.arange(40_000) * 7 % 65521, WORD)[x[0]] + edge
        results = list(k.call(block, {f"x{i}": each for i, each in enumerate(x)}).values())
        for _ in range(12):
            results = [(each ^ table) + x[1] for each in results]
        edge.connect(results[0].offset(-k.autoloop("loop")))
        k.output("y", results)

    card, _ = checked(server, large.trace(), tokens=40)
    assert all(
        "class Part3" in card.files[f"src/dfe/{x}.java"] for x in ("LargeKernel", "ManyBlock")
    )


@dfc.kernel
def thin(k, every, ahead=0):
    x = k.input("x", WORD)
    k.output("y", x + x.offset(ahead), enable=k.counter(every) == 0)


@dfc.kernel
def pair(k):
    k.output("y", k.input("a", WORD) - k.input("b", WORD, enable=k.counter(3) == 0))


@pytest.mark.filterwarnings("ignore:.*The rest were dropped")
def test_a_manager_that_splits_joins_and_leaves_tokens_in_its_links(server, tmp_path):
    manager = dfc.Manager("a b")
    host = manager.input("x", WORD)
    left, right = manager.split(host, 2, run=3)
    halves = [
        manager.add(thin(every=1, ahead=n), {"x": x})["y"] for n, x in [(2, left), (-1, right)]
    ]
    joined = manager.join(halves, run=3)
    fewer = manager.add(thin(every=3), {"x": host})["y"]
    manager.output("y", manager.add(pair, {"a": joined, "b": fewer})["y"])
    manager.output("joined", joined)
    manager.output("short", manager.add(pair, {"a": manager.input("few", WORD), "b": fewer})["y"])
    compiled = dfc.compile(manager, target="max5c")
    design = dfc.load_design(compiled.save(tmp_path))
    card = Card.of(server, design)
    assert card.files == maxj_files(compiled)
    for tokens in (1, 50, 3001):  # the last is more than the stand-in's queues hold
        inputs = design._random_inputs(tokens, tokens)
        streams = {**inputs.streams, "few": [inputs.streams["few"][0][:20]]}
        inputs = replace(inputs, streams=streams, ticks=None)
        card.check(design._golden(inputs), card.run(inputs))


def test_a_ring_runs_while_it_holds_tokens_and_is_warned_of(server):
    @dfc.kernel
    def accumulate(k):
        earlier = k.input("back", WORD, enable=k.counter() >= 8)
        k.output("y", k.input("x", WORD) + earlier)

    manager = dfc.Manager()
    first = manager.add(accumulate, {"x": manager.input("x", WORD)})
    first.connect("back", manager.add(thin(every=1), {"x": first["y"]})["y"])
    manager.output("y", first["y"])
    design = dfc.compile(manager, target="max5c")
    with pytest.warns(dfc.DfcWarning, match="thin -> accumulate form a ring"):
        card = Card.of(server, design)
    inputs = design._random_inputs(50, 0)
    card.check(design._golden(inputs), card.run(inputs))


def test_a_deep_link_holds_its_tokens(server):
    @dfc.kernel
    def late(k):
        k.output("y", k.input("x", WORD), enable=k.counter() >= 1500)

    def two_paths(depth):
        manager = dfc.Manager()
        x = manager.input("x", WORD)
        few = manager.add(thin(every=3), {"x": manager.add(late, {"x": x})["y"]})["y"]
        manager.output("y", manager.add(pair, {"a": x.buffered(depth), "b": few})["y"])
        return dfc.compile(manager, target="max5c")

    design = two_paths(1600)
    inputs = design._random_inputs(2000, 0)
    card = Card.of(server, design)
    card.check(design._golden(inputs), actual := card.run(inputs))
    assert len(actual.streams["y"][0]) == 501
    with pytest.raises(Refused, match="stalls for ever"):
        Card.of(server, two_paths(256)).run(inputs)
    with pytest.raises(dfc.DfcError, match=r"x\.out -> pair\.a is 16,385 tokens deep"):
        maxj_files(two_paths(16_385))


def test_only_the_card_gets_the_folder():
    assert maxj_files(CASES["2"].design("vu9p")) == {}


@pytest.mark.slow
def test_the_files_are_the_same_from_run_to_run():
    script = (
        "from tests.backends.maxj.test_operations import *\n"
        "graph = expand_functions(everything.trace())\n"
        "ports = maxj.MaxjPorts([graph])\n"
        "job = maxj.job_text(ports, random_inputs(graph, 9, 0))\n"
        "print(maxj.project_files('x', ports, 200, job))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": x}
        )
        for x in "12"
    )
    assert first == second and os.getcwd().encode() not in first


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda k: dfc.tanh(k.input("x", dfc.dfeFix(32, 32))), "cast to 62 bits or fewer"),
        (lambda k: k.counter(format=dfc.dfeUInt(40), step=2**31), "count by 1 and multiply"),
    ],
)
def test_what_maxcompiler_cannot_hold_is_refused(body, words):
    graph = expand_functions(dfc.kernel(lambda k: k.output("y", body(k))).trace())
    with pytest.raises(dfc.DfcError, match=words):
        maxj.project_files("x", maxj.MaxjPorts([graph]), 200, "")
