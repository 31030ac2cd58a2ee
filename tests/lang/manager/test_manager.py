"""Kernels joined by links, against plain Python, on every engine."""

import re
import warnings
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from amaranth.hdl import Fragment

import dfc
from dfc.fpga.flow.yosys import run_yosys
from tests.backends.verilog.kernels import lint

INT = dfc.dfeInt(16)
engines = pytest.mark.parametrize("engine", ["golden", "native", "verilator"])
pytestmark = pytest.mark.filterwarnings("ignore:.*The rest were dropped")


@dfc.kernel
def scale(k):
    k.output("y", k.input("x", INT) * k.scalar("by", INT))


@dfc.kernel
def add(k):
    k.output("y", k.input("a", INT) + k.input("b", INT))


@dfc.kernel
def plus_next(k):
    x = k.input("x", INT)
    k.watch("negative", x, when=x < 0)
    k.output("y", x + x.offset(1))


@dfc.kernel
def first_three(k):
    """Its second input ends it early, with tokens still coming on the first."""
    k.output("y", k.input("x", INT) + k.input("three", INT) + k.host_rom("table", INT, 2)[1])


@cache
def plumbing():
    manager = dfc.Manager("plumbing")
    x = manager.input("x", INT)
    even, odd = manager.split(x, 2, run=2)
    up = manager.add(scale, {"x": even}, name="up")["y"]
    down = manager.add(scale, {"x": odd.buffered(1)}, name="down")["y"]
    joined = manager.join([up, down], run=2)
    manager.output("joined", joined)
    manager.output("x", x)
    manager.output("pairs", manager.add(plus_next, {"x": joined})["y"])
    few = manager.add(first_three, {"x": joined.buffered(2), "three": manager.input("three", INT)})
    manager.output("few", few["y"])
    return dfc.compile(manager)


def run_plumbing(design, engine, count=1001):
    return design.run(
        {"x": range(1, count + 1), "three": [0, 0, 0]},
        scalars={"up.by": 10, "down.by": -1},
        memories={"first_three.table": [0, 5]},
        engine=engine,
    )


@engines
def test_fan_out_split_and_join(engine):
    result = run_plumbing(plumbing(), engine)
    joined = [x * (10 if (x - 1) % 4 < 2 else -1) for x in range(1, 1002)]
    assert result["x"].tolist() == list(range(1, 1002))
    assert result["joined"].tolist() == joined
    assert result["pairs"].tolist() == np.add(joined, [*joined[1:], 0]).tolist()
    assert result["few"].tolist() == [15, 25, 2]
    assert result.watches["plus_next.negative"].ticks[:3].tolist() == [2, 3, 6]
    assert list(result) == ["joined", "pairs", "few", "x"]
    assert [result.kernel_ticks[x] for x in ("split", "up", "down")] == [1001, 501, 500]


@pytest.mark.parametrize("engine", ["golden", "native"])
def test_too_few_tokens_for_a_later_kernel_are_warned_of(engine):
    manager = dfc.Manager()
    scaled = manager.add(scale, {"x": manager.input("x", INT)})["y"]
    manager.output("y", manager.add(add, {"a": scaled, "b": manager.input("b", INT)})["y"])
    run = partial(dfc.compile(manager).run, scalars={"scale.by": 1}, engine=engine)
    with pytest.warns(dfc.DfcWarning, match=r"add took 2 of the 900 tokens on scale\.y -> add\.a"):
        run({"x": range(900), "b": [1, 2]})
    with warnings.catch_warnings(action="error"):
        run({"x": range(900), "b": [1, 2]}, ticks=900)
        run({"x": [1, 2], "b": [1, 2]})
        run_tangle(engine, hold=0, wait=1)


def test_it_is_saved_loaded_and_cosimulated(tmp_path):
    loaded = dfc.load_design(plumbing().save(tmp_path))
    assert (loaded.verilog, loaded.report) == (plumbing().verilog, plumbing().report)
    assert run_plumbing(loaded, "golden", 4)["joined"].tolist() == [10, 20, -3, -4]
    assert loaded.cosim(ticks=700) > 4 * 700
    assert "Kernels and links" in (tmp_path / "report.html").read_text()


def test_its_ports_are_those_of_a_kernel():
    component = plumbing().component()
    Fragment.get(component, None)  # it elaborates
    members = component.signature.members
    streams = [
        "s_axis_x",
        "s_axis_three",
        *(f"m_axis_{x}" for x in ("joined", "pairs", "few", "x")),
    ]
    assert set(members) == {"s_axil", "irq", "m_axis_plus_next_negative", *streams}


@pytest.mark.slow
def test_the_reported_latency_counts_the_links():
    def slack(*kernels):
        manager = dfc.Manager()
        channel = manager.input("x", INT)
        for kernel in kernels:
            channel = manager.add(kernel, {"x": channel})["y"]
        manager.output("y", channel)
        design = dfc.compile(manager)
        return design.run({"x": [1] * 9}, engine="verilator").clocks - design.report["latency"]

    double = dfc.kernel(lambda k: k.output("y", k.input("x", INT) * 2))
    assert slack(double) == slack(double, double, double)


@pytest.mark.slow
def test_the_verilog_is_clean_whatever_the_names(tmp_path):
    manager = dfc.Manager("module")
    channel = manager.input("clk", INT)
    for name in ("reg", "REG", "τ", "a.b", "run", "link"):
        channel = manager.add(plus_next, {"x": channel}, name=name)["y"]
    manager.output("class", channel)
    design = dfc.compile(manager)
    assert lint(tmp_path, design.verilog) == (0, "")
    top = design.report["top"]
    run_yosys(design.verilog, top, f"hierarchy -check -top {top}; proc; flatten; check -assert")


def test_a_run_leaves_nothing_in_the_links_for_the_next():
    design = plumbing()
    simulate = design.hardware.simulator(stalls=0.2)
    for seed in range(3):
        inputs = design._random_inputs(50, seed)
        # `first_three` takes every token of the host's, so no reset is needed, and drops others.
        inputs = replace(
            inputs, ticks=None, streams={**inputs.streams, "three": [np.arange(3, dtype="u8")]}
        )
        expected, actual = design._golden(inputs), simulate(inputs)
        assert np.array_equal(expected.streams["few"], actual.streams["few"])
    assert simulate.__self__.resets == 1


@dfc.kernel
def accumulate(k):
    wait = k.scalar("wait", dfc.dfeUInt(32))
    k.output("y", k.input("x", INT) + k.input("back", INT, enable=k.counter() >= wait))


@dfc.kernel
def late(k):
    """Gives nothing until it has taken `hold` tokens."""
    k.output("y", k.input("x", INT), enable=k.counter() >= k.scalar("hold", dfc.dfeUInt(32)))


@cache
def tangle():
    """Two paths that meet again, and then a ring."""
    manager = dfc.Manager("tangle")
    source = manager.add(scale, {"x": manager.input("x", INT)})["y"]
    both = manager.add(add, {"a": source.buffered(8), "b": manager.add(late, {"x": source})["y"]})
    total = manager.add(accumulate, {"x": both["y"]})
    total.connect("back", manager.add(scale, {"x": total["y"]}, name="echo")["y"])
    manager.output("y", total["y"])
    return dfc.compile(manager)


def run_tangle(engine, hold, wait):
    scalars = {"scale.by": 1, "echo.by": 1, "late.hold": hold, "accumulate.wait": wait}
    return tangle().run({"x": range(100)}, scalars=scalars, engine=engine)


@engines
def test_a_ring_and_a_queue_that_is_just_deep_enough(engine):
    sums = np.arange(92) + np.arange(8, 100)
    assert run_tangle(engine, hold=8, wait=1)["y"].tolist() == np.cumsum(sums).tolist()


@engines
def test_a_ring_with_no_first_token_says_who_waits_for_whom(engine):
    with pytest.raises(dfc.DfcError) as caught:
        run_tangle(engine, hold=0, wait=0)
    assert str(caught.value).splitlines() == [
        "The manager 'tangle' is deadlocked:",
        "  accumulate, after 0 ticks, waits for echo to send a token on echo.y -> accumulate.back",
        "  echo, after 0 ticks, waits for accumulate to send a token on accumulate.y -> echo.x",
        "A ring needs a first token: let one kernel send before it takes, by disabling its input "
        "on the first tick, as with enable=k.counter() > 0.",
    ]


@engines
def test_a_queue_that_is_too_short_says_who_waits_for_whom(engine):
    with pytest.raises(dfc.DfcError) as caught:
        run_tangle(engine, hold=50, wait=1)
    # Hardware has a little more room, so it gets further.
    assert re.sub(r"after [1-9]\d* ticks", "after N ticks", str(caught.value)).splitlines() == [
        "The manager 'tangle' is deadlocked:",
        "  scale, after N ticks, waits for add to take a token from the full link scale.y -> add.a",
        "  late, after N ticks, waits for scale to send a token on scale.y -> late.x",
        "  add, after 0 ticks, waits for late to send a token on late.y -> add.b",
        "Make room with .buffered(depth) on the channel of scale.y -> add.a, whose depth is 8; "
        "or let the kernels take tokens at the rates at which they are sent.",
    ]


def test_random_scalars_that_deadlock_a_sound_manager_do_not_fail_its_check():
    with pytest.warns(dfc.DfcWarning, match="so a shorter run is checked instead"):
        assert tangle().cosim(ticks=600, seed=1) > 0


@pytest.mark.parametrize(
    "engine", ["golden", "native", pytest.param("verilator", marks=pytest.mark.slow)]
)
def test_a_run_that_would_never_end_is_stopped(engine):
    @dfc.kernel
    def count(k):
        k.output("y", k.counter().cast(INT))

    @dfc.kernel
    def sated(k):
        k.scalar_output("y", k.input("x", INT, enable=k.counter() < k.scalar("n", dfc.dfeUInt(32))))

    manager = dfc.Manager("greedy")
    manager.add(sated, {"x": manager.add(count)["y"]})
    design = dfc.compile(manager)
    assert design.run(scalars={"sated.n": 99}, ticks=5, engine=engine)["sated.y"] == 4
    with pytest.raises(dfc.DfcError, match="Kernel count has no input to run out of"):
        design.run(scalars={"sated.n": 2}, engine=engine)
    inputs = replace(design._kernel_inputs({}, {"sated.n": 2}, {}, 5), idle_timeout_ticks=100_000)
    with pytest.raises(dfc.DfcError, match="'greedy' go on without taking a token from the host"):
        design._engine(engine, None)(inputs)


def clashing_names(m, x):
    @dfc.kernel
    def dotted(k):
        k.output("y", k.input("x", INT) + k.scalar("b.by", INT))

    first = m.add(dotted, {"x": x}, name="a")
    m.output("y", m.add(scale, {"x": first["y"]}, name="a.b")["y"])


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda m, x: m.add(add, {"a": x}), "Nothing feeds add.b. Call .connect('b', channel)"),
        (lambda m, x: m.add(scale, {"x": x}), "Nothing takes the tokens of scale.y"),
        (lambda m, x: m.add(scale, {"X": x}), "no input of scale called 'X'. Choose from: x."),
        (lambda m, x: m.add(scale)["z"], "There is no output of scale called 'z'"),
        (lambda m, x: m.add(scale, {"x": x}).connect("x", x), "scale.x is fed by x already"),
        (
            lambda m, x: m.add(scale, {"x": m.input("f", dfc.dfeFloat(8, 24))}),
            "scale.x takes dfeInt(16), but f gives dfeFloat(8, 24). A link never converts",
        ),
        (lambda m, x: m.add(lambda k: None), "is not a kernel. Put @dfc.kernel above"),
        (lambda m, x: m.add(scale, x), "Give the inputs by name"),
        (lambda m, x: m.output("y", m.add(scale)), "<Instance scale> is not a channel"),
        (lambda m, x: dfc.Manager().output("y", x), "x is not a channel of the manager"),
        (lambda m, x: m.input("x", INT), "The manager has an input called 'x' already"),
        (lambda m, x: m.input("z", int), "<class 'int'> is not a format"),
        (lambda m, x: x.buffered(0), "A link's depth must be a whole number from 1"),
        (lambda m, x: m.split(x, 0), "The number of ways must be a whole number from 1"),
        (lambda m, x: m.join([]), "join takes a list of channels"),
        (lambda m, x: None, "The manager 'm' is empty"),
        (clashing_names, "Two things in the manager are called 'a.b.by'"),
    ],
)
def test_a_mistake_in_a_manager(mistake, words):
    manager = dfc.Manager("m")
    with pytest.raises(dfc.DfcError, match=re.escape(words)):
        mistake(manager, manager.input("x", INT))
        dfc.compile(manager)
