"""Whole tissues: their passes, and how the scheduler's work grows with them."""

from functools import cache

import pytest

from dfc import models
from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.on_chip import PASS, make_on_chip_kernel
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tuning.uniform_float import uniform_cell
from dfc.ir import Float
from dfc.schedule import graph_scheduler
from dfc.schedule.scheduler import schedule
from dfc.targets import find_target
from tests.schedule.checker import check

ECP5 = find_target("ulx3s-85f")
WEIGHTS = ((0, 1.6),)


@cache
def cell(model, format):
    step = make_step(getattr(models, model)(), dt=0.01, method="euler", weights=WEIGHTS, runtime=())
    return expand_functions(uniform_cell(step.graph, format)), step.voltage


def cable(cells, pipes, model="minimal", format=Float(8, 24)):  # noqa: B008
    graph, voltage = cell(model, format)
    layout = Layout(Grid((cells,), WEIGHTS), pipes, 4 if cells > 1 else 1)
    return lower(make_on_chip_kernel(graph, layout, voltage, "tissue"))


def pass_ticks(pipeline):
    return pipeline.graph.lengths[PASS].low


@pytest.mark.parametrize("pipes", [1, 3, 16])
def test_a_long_cable_keeps_every_pipe_busy(pipes):
    assert pass_ticks(check(schedule(cable(8192, pipes), ECP5), ECP5)) <= 1.02 * 8192 / pipes


def test_a_short_cable_waits_for_its_latency_at_any_interval():
    alone, shared = (check(schedule(cable(4, 1), ECP5, interval=n), ECP5) for n in (1, 4))
    assert alone.latency - 15 < pass_ticks(alone) <= alone.latency + 3
    assert pass_ticks(shared) < pass_ticks(alone) / 2


@pytest.fixture
def work(monkeypatch):
    """The size of each graph that is turned into constraints."""
    sizes, stages = [], graph_scheduler.SdcProblem

    def counted(graph, *rest):
        sizes.append(len(graph.nodes))
        return stages(graph, *rest)

    monkeypatch.setattr(graph_scheduler, "SdcProblem", counted)
    return sizes


def test_a_block_is_scheduled_once_however_often_it_is_called(work):
    pipeline = schedule(cable(4096, 2, "beeler_reuter", Float(11, 53)), ECP5)
    assert len(work) == len(pipeline.graph.blocks()) + 1
    check(pipeline, ECP5)


@pytest.mark.parametrize("pipes", [18, pytest.param(256, marks=pytest.mark.slow)])
def test_work_grows_no_faster_than_the_pipes(work, pipes):
    """Passes as short as the latency are the hard case: every pipe's loop is too short at first."""
    schedule(cable(40 * 6, 6), ECP5)
    few, rounds = sum(work), len(work)
    work.clear()
    schedule(cable(40 * pipes, pipes), ECP5)
    assert len(work) <= rounds + 2 and sum(work) < few * pipes / 6
