import itertools
import random
import warnings
from dataclasses import replace

import pytest

from dfc.arith.lower import lower
from dfc.arith.operator_blocks import float_block
from dfc.ir import Float
from dfc.ir.verify import MalformedGraph
from dfc.schedule.scheduler import schedule
from dfc.schedule.timing import TimingModel
from dfc.targets import find_target
from dfc.util.errors import DfcError, DfcWarning, KernelError
from tests.schedule.checker import check, longest_path
from tests.schedule.kernels import Bits, assert_same_as_golden, random_kernel, sint, uint
from tests.schedule.ticks import evaluate

ECP5 = find_target("ulx3s-85f")
TARGETS = [ECP5, find_target("icebreaker"), find_target("vu9p")]


def test_random_kernels_keep_their_meaning_and_every_rule():
    scheduled = 0
    for seed in range(54):
        target, interval = TARGETS[seed // 3 % 3], [1, 1, 1, 3][seed % 4]
        bits, mhz = random_kernel(seed), target.clock_mhz * [0.5, 1][seed // 9 % 2]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DfcWarning)
                pipeline = schedule(bits, target, mhz, interval)
        except KernelError:
            continue
        check(pipeline, target, mhz)
        assert_same_as_golden(bits, pipeline.graph, pipeline.flush, seed=seed)
        scheduled += 1
    assert scheduled > 30


def small_block(seed):
    rng, k = random.Random(seed), Bits("small")
    values = [k.arg(name, sint(rng.choice([4, 20, 40]))) for name in "ab"]
    unread = set(values)
    for _ in range(6):
        operands = [values[-1], rng.choice(values[:-1])]
        width = max(k[x].format.width for x in operands) + 1
        op = rng.choice(["add", "sub", "lt"])
        values.append(k.op(op, *operands, format=None if op == "lt" else sint(width)))
        unread = unread - set(operands) | {values[-1]}
    for value in sorted(unread):
        k.ret(f"r{value}", value)
    return k.finish()


def register_bits(graph, stages):
    lasts = {}
    for index, node in enumerate(graph.nodes):
        for arg in node.args:
            lasts[arg] = max(lasts.get(arg, 0), stages[index])
    return sum(graph[i].format.width * (last - stages[i]) for i, last in lasts.items())


def legal_schedules(pipeline, clock, latency):
    graph = pipeline.graph
    choices = [{"arg": [0], "ret": [latency]}.get(n.op, range(latency + 1)) for n in graph.nodes]
    for stages in itertools.product(*choices):
        if all(stages[a] <= stages[i] for i, node in enumerate(graph.nodes) for a in node.args):
            trial = replace(pipeline, start=stages, ready=stages, latency=latency)
            if longest_path(trial, clock) <= clock.budget:
                yield stages


@pytest.mark.parametrize("seed", range(6))
def test_no_schedule_is_shorter_or_has_fewer_register_bits(seed):
    pipeline, clock = schedule(small_block(seed), ECP5), TimingModel(ECP5, 100)
    assert pipeline.latency > 0 and not pipeline.static
    assert not any(legal_schedules(pipeline, clock, pipeline.latency - 1))
    legal = list(legal_schedules(pipeline, clock, pipeline.latency))
    assert pipeline.start in legal
    fewest = min(register_bits(pipeline.graph, stages) for stages in legal)
    assert register_bits(pipeline.graph, pipeline.start) == fewest


def test_the_checker_sees_a_missing_register():
    pipeline = schedule(float_block("add", Float(8, 24)), ECP5)
    early = tuple(max(stage - 1, 0) for stage in pipeline.start)
    with pytest.raises(AssertionError):
        check(replace(pipeline, start=early, ready=early, latency=pipeline.latency - 1), ECP5)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
@pytest.mark.parametrize("op", ["add", "mul", "div"])
def test_technology_mapping_for_a_fast_clock_changes_no_bit(op, target):
    block, rng = float_block(op, Float(11, 53)), random.Random(1)
    mhz = target.clock_mhz * (1.1 if op == "mul" else 1.8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DfcWarning)
        pipeline = check(schedule(block, target, mhz), target, mhz)
    for _ in range(10):
        operands = [rng.getrandbits(56) | 0x3F << 56 | rng.getrandbits(1) << 63 for _ in "xy"]
        assert evaluate(pipeline.graph, operands) == evaluate(block, operands)


def test_a_slower_clock_never_needs_more_stages():
    block = lower(float_block("div", Float(8, 24)))
    latencies = [schedule(block, ECP5, mhz).latency for mhz in (1, 25, 50, 100, 150)]
    assert latencies == sorted(latencies) and latencies[0] == 0


@pytest.mark.parametrize("mhz", [0, -5, 1000, float("nan"), "100"])
def test_a_clock_that_no_logic_can_meet(mhz):
    with pytest.raises(DfcError, match=r"clock_mhz must be a number from 0.001 to 307 for ulx3s"):
        schedule(small_block(0), ECP5, mhz)


def test_a_clock_too_fast_for_one_operator_names_it_and_a_clock_that_works():
    k = Bits()
    k.line(7, "y = a * b")
    k.output("y", k.op("mul", k.input("a", uint(16)), k.input("b", uint(16)), format=uint(32)))
    with pytest.warns(DfcWarning, match=r"200 MHz is too fast for the mul at k.py:7: y = a \* b"):
        schedule(k.finish(), ECP5, 200)
    with pytest.warns(DfcWarning, match="Expect about 114 MHz"):
        schedule(k.finish(), ECP5, 115)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check(schedule(k.finish(), ECP5, 114), ECP5, 114)


def test_a_pass_that_breaks_the_graph_is_named(monkeypatch):
    def with_a_stray_attribute(graph, rule):
        first = replace(graph[0], attrs={**graph[0].attrs, "stray": 1})
        return replace(graph, nodes=(first, *graph.nodes[1:]))

    monkeypatch.setattr("dfc.schedule.techmap.rebuild", with_a_stray_attribute)
    with pytest.raises(MalformedGraph, match=r"The pass map_products_and_roms .*stray"):
        schedule(float_block("add", Float(5, 8)), ECP5)
