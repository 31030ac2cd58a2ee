import pytest

import dfc
from dfc.arith.lower import lower
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.emit import verilog
from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.synthesis import synthesise
from dfc.ir import Fix, Float
from dfc.lang.stream.functions import select
from dfc.lang.stream.kernel import kernel
from dfc.schedule.estimate import estimate
from dfc.schedule.scheduler import schedule
from dfc.targets import find_target


@kernel
def echo(k):
    """A table, products, a loop and a long delay."""
    word = Fix(2, 22)
    x = k.input("x", word)
    address = x[14:24].cast(Fix(10, 0, signed=False))
    gain = k.rom([(n * n % 1021) / 1024 for n in range(1024)], word)[address]
    edge = k.feedback(word)
    y = select(x < 0, x, x * gain) + edge.offset(-2000) * k.scalar("decay", word)
    edge.connect(y)
    k.output("y", y * y - x.offset(3))


@kernel
def quotient(k, divisor=None):
    single = Float(8, 24)
    k.output("y", k.input("x", single) / (divisor or k.input("d", single)))


def figures(source, target, interval=1):
    pipeline = schedule(lower(source.trace()), find_target(target), interval=interval)
    return pipeline.latency, *estimate(pipeline, find_target(target)).counts().values()


@pytest.mark.parametrize(
    ("source", "target", "interval", "frozen"),  # latency, logic, flip-flops, DSP, block RAM
    [
        (echo, "ulx3s-85f", 1, (12, 987, 1105, 7, 4)),
        (echo, "ulx3s-85f", 3, (11, 844, 1023, 4, 4)),
        (echo, "icebreaker", 1, (4, 985, 649, 7, 15)),
        (echo, "vu9p", 1, (7, 436, 766, 5, 4)),
        (quotient, "ulx3s-85f", 1, (14, 1668, 1357, 0, 0)),
    ],
)
def test_frozen_figures(source, target, interval, frozen):
    assert figures(source, target, interval) == frozen


def test_constants_shrink_the_blocks_that_they_reach():
    assert figures(quotient(divisor=3), "generic")[1] < 0.6 * figures(quotient, "generic")[1]


def test_a_square_shares_only_the_partial_products_that_yosys_merges():
    @kernel
    def square(k):
        x = k.input("x", Float(11, 53))
        k.output("y", x * x)

    assert figures(square, "ulx3s-85f")[3] == 7  # of 9, by Yosys 0.71


def test_a_pipeline_is_the_same_every_time():
    generic = find_target("generic")
    first, second = (schedule(lower(echo.trace()), generic, interval=2) for _ in range(2))
    assert (first.start, first.units, first.ram_shift_registers) == (
        second.start,
        second.units,
        second.ram_shift_registers,
    )


@pytest.mark.slow
@pytest.mark.parametrize(("target", "interval"), [("ulx3s-85f", 1), ("icebreaker", 3)])
def test_the_estimate_is_close_to_yosys(target, interval):
    graph = echo.trace()
    pipeline = schedule(lower(graph), find_target(target), interval=interval)
    real = synthesise(verilog(pipeline, CorePorts.of(graph), "echo"), top_name("echo"), target)
    estimated = estimate(pipeline, find_target(target))
    assert estimated.logic == pytest.approx(real.logic, rel=0.2)
    assert (estimated.dsp, estimated.bram) == pytest.approx((real.dsp, real.bram), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "cells"), [("ulx3s-85f", 30_000), ("vu9p", 300_000)])
def test_a_long_cable_pays_for_the_choice_among_its_block_rams(target, cells):
    cable = dfc.Tissue(dfc.models.minimal(), shape=cells, dx=0.25, diffusion=0.1)
    design = dfc.compile(cable, dt=0.0125, target=target)
    real = synthesise(design.verilog, design.report["top"], target)
    assert design.report["estimate"]["logic"] == pytest.approx(real.logic, rel=0.2)
