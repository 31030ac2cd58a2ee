"""Shared operators and delay lines in RAM give golden's bits in Verilator, under stalls."""

from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.arith.lower import lower
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.emit import verilog
from dfc.backends.verilog.ports import CorePorts
from dfc.driver.running.random_data import random_inputs
from dfc.ir import Fix, Float
from dfc.ir.analysis.lags import causal_lengths
from dfc.lang.stream.kernel import kernel
from dfc.schedule.estimate import estimate
from dfc.schedule.scheduler import schedule
from dfc.sim import golden
from dfc.sim.verilator import Simulator
from dfc.targets import find_target
from dfc.util.errors import DfcError, KernelError
from tests.backends.verilog.kernels import lint
from tests.schedule.checker import check
from tests.schedule.kernels import random_kernel

ECP5, ICE40 = find_target("ulx3s-85f"), find_target("icebreaker")
HALF = Float(5, 11)


def same_as_golden(graph, target, interval, *, mhz=None, ticks=300):
    """Gives the pipeline, and the clocks that a further tick takes."""
    pipeline = check(schedule(lower(graph), target, mhz, interval), target, mhz)
    graph = replace(graph, lengths=pipeline.graph.lengths)
    ports = CorePorts.of(graph)
    text, clocks = verilog(pipeline, ports, "shared"), []
    for stalls, count in ((0.0, ticks), (0.0, 2 * ticks), (0.3, ticks), (0.85, ticks)):
        inputs = random_inputs(graph, count, seed=interval)
        expected = golden.run(graph, inputs)
        actual = Simulator(text, top_name("shared"), ports, stalls=stalls, seed=1).run(inputs)
        for label, fields in expected.streams.items():
            assert [f.tolist() for f in actual.streams[label]] == [f.tolist() for f in fields]
        assert (actual.status, actual.taken) == (expected.status, expected.taken)
        clocks.append(actual.clocks)
    return pipeline, (clocks[1] - clocks[0]) / ticks


@kernel
def mixed(k):
    """Products of every sign and size, float blocks, and loops in registers and in RAM."""
    a, b = k.input("a", Fix(16, 0)), k.input("b", Fix(32, 0, signed=False))
    wide = a.cast(Fix(48, 0))
    k.output("products", [a * a, b * b, wide * b.cast(wide.format), a * k.scalar("s", a.format)])
    x = k.input("x", HALF, enable=a > 0)
    k.output("floats", ((x * x + x) * x + x.offset(2)) * x + 3 - x.offset(-1), enable=b > 9)
    for name, distance in (("auto", k.autoloop("loop")), ("near", 9), ("far", 200)):
        edge = k.feedback(a.format)
        total = edge.offset(-distance) * a + 1
        edge.connect(total)
        k.output(name, total)


@pytest.mark.parametrize(
    ("target", "interval"),
    [(ICE40, 3), pytest.param(ECP5, 2, marks=pytest.mark.slow)],
    ids=["ice40", "ecp5"],
)
def test_the_same_bits_at_one_tick_an_interval(target, interval):
    pipeline, clocks = same_as_golden(mixed.trace(), target, interval)
    assert clocks == interval
    assert {pipeline.graph[unit[0]].op for unit in pipeline.units} == {"mul", "call"}


@kernel
def polynomial(k, format=Fix(2, 14), degree=12):  # noqa: B008
    x = y = k.input("x", format)
    for power in range(degree):
        y = y * x + (power + 1) / 16
    k.output("y", y)


@pytest.mark.parametrize(("interval", "dsp"), [(1, 12), (2, 6), (3, 4), (5, 3), (12, 1), (64, 1)])
def test_no_more_multipliers_than_the_interval_needs(interval, dsp):
    pipeline = check(schedule(lower(polynomial.trace()), ECP5, interval=interval), ECP5)
    assert estimate(pipeline, ECP5).dsp == dsp


def test_shared_float_operators_save_logic_and_registers():
    bits = lower(polynomial(format=Float(8, 24)).trace())
    alone, shared = (estimate(schedule(bits, ECP5, interval=n), ECP5) for n in (1, 6))
    assert shared.logic < alone.logic / 2 and shared.ff < alone.ff / 2


def test_each_tick_of_an_offset_gives_a_loop_an_initiation_interval():
    @kernel
    def accumulate(k):
        edge = k.feedback(HALF)
        edge.connect(edge.offset(-1) + k.input("x", HALF))
        k.output("sum", edge)

    with pytest.raises(KernelError, match=r"add up to -[2-4] or beyond"):
        schedule(lower(accumulate.trace()), ECP5, interval=3)
    assert same_as_golden(accumulate.trace(), ECP5, 12)[1] == 12


@pytest.mark.parametrize(("interval", "in_block_ram"), [(1, True), (4, False)])
def test_narrow_delay_lines_share_one_ram(interval, in_block_ram):
    @kernel
    def slow(k):
        narrow = [k.input(f"n{i}", Fix(6, 0)) for i in range(5)]
        y = k.input("x", Fix(16, 0))
        for step in range(40):
            y = y * y + (step | 1)
        k.output("y", [y, *narrow])

    pipeline, _ = same_as_golden(slow.trace(), ECP5, interval)
    (ram,) = pipeline.ram_shift_registers
    assert ram.in_block_ram == in_block_ram and len(ram.segments) >= 5


@pytest.mark.parametrize(
    ("shape", "pipes", "precision"),
    [
        ((300,), 1, "auto"),
        pytest.param((), 1, Float(6, 14), marks=pytest.mark.slow),
        pytest.param((5, 6), 1, Float(6, 14), marks=pytest.mark.slow),
        pytest.param((9,), 2, Float(6, 14), marks=pytest.mark.slow),
    ],
)
def test_a_tissue(shape, pipes, precision, tmp_path):
    model = dfc.Model("cubic")
    v, w = model.state("v", 0.25), model.state("w", 0.125)
    model.ode(v, v * (1 - v) * (v - w) - v * w)
    model.ode(w, (v * v - w) * w / 8)
    pulse = dfc.Stimulus(amplitude=0.25, start=0.25, duration=0.5, region=np.s_[:3])
    source = (
        dfc.Tissue(model, shape=shape, dx=1, diffusion=0.5, stimuli=[pulse]) if shape else model
    )
    options = {"dt": 0.125, "method": "euler", "precision": precision, "pipes": pipes}
    design = dfc.compile(source, interval=3, **options)
    assert design.hardware.pipeline.units
    assert design.cosim(duration=2) > 0
    assert lint(tmp_path, design.hardware.verilog) == (0, "")


@pytest.mark.parametrize("interval", [0, -1, 65, 2.0, "2", True])
def test_a_bad_interval(interval):
    with pytest.raises(DfcError, match="interval must be a whole number from 1 to 64"):
        schedule(lower(polynomial.trace()), ECP5, interval=interval)


@pytest.mark.slow
def test_random_kernels():
    tried = 0
    for seed in range(18):
        graph, interval = random_kernel(seed), 1 + seed % 3
        try:
            graph = replace(graph, lengths=causal_lengths(graph))  # as tracing a kernel does
            schedule(lower(graph), ECP5, interval=interval)
        except KernelError:  # one of its loops is too short
            continue
        same_as_golden(graph, ECP5, interval, ticks=60)
        tried += 1
    assert tried > 8
