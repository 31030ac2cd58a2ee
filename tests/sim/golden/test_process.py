import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from dfc.ir import BOOL, VOID, Affine, Builder, Fix, Float, Length, Memory
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import decode, encode
from dfc.sim.golden import GoldenProcess, run
from dfc.sim.golden.program import BlockProgram
from dfc.util.errors import KernelError
from tests.sim.golden.ticking import BYTE, Sketch, random_kernel, run_by_definition


def tokens(*values):
    return [np.array(values, np.uint64)]


def check_random_kernel(seed):
    graph, inputs = random_kernel(seed)
    outputs = run(graph, inputs)
    streams = {label: fields[0].tolist() for label, fields in outputs.streams.items()}
    assert (streams, outputs.status, outputs.ticks, outputs.taken) == run_by_definition(
        graph, inputs
    )


@pytest.mark.parametrize("seed", range(25))
def test_random_kernels(seed):
    check_random_kernel(seed)


@pytest.mark.slow
def test_many_random_kernels():
    for seed in range(25, 400):
        check_random_kernel(seed)


@pytest.mark.parametrize("seed", range(10))
def test_tokens_given_a_few_at_a_time_change_nothing(seed):
    (graph, inputs), rng = random_kernel(seed), random.Random(seed)
    process, left, parts = (
        GoldenProcess(graph, replace(inputs, streams={})),
        dict(inputs.streams),
        [],
    )
    while not (parts and process.ended):
        process.advance()
        parts.append(process.take_outputs())
        for label in process.waiting:
            count = rng.randint(1, 9)
            process.give(label, [left[label][0][:count]])
            if len(left[label][0]) == 0:
                process.close(label)
            left[label] = [left[label][0][count:]]
    whole = run(graph, inputs)
    assert replace(parts[-1], streams={}) == replace(whole, streams={})
    for label, (expected,) in whole.streams.items():
        assert np.array_equal(np.concatenate([h.streams[label][0] for h in parts]), expected)


def test_a_moving_average():
    k, single = Sketch("smooth"), Float(8, 24)
    x = k.input("x", format=single)
    total = k.add("add", [k.add("add", [k.offset(x, -1), x], single), k.offset(x, 1)], single)
    k.output("y", k.add("div", [total, k.constant(3, single)], single))
    outputs = run(k.finish(), KernelInputs({"x": [encode([3.0, 6.0, 9.0], single)]}))
    assert decode(outputs.streams["y"][0], single).tolist() == [3, 6, 5]


def test_fields_calls_and_wide_values():
    wide, pair = Fix(100, 0, signed=False), Builder("pair")
    a, b = (pair.add("arg", (), wide, label=label) for label in "ab")
    pair.ret("sum", pair.add("add", [a, b], wide))
    pair.ret("before", b)
    k = Sketch("fibonacci")
    port = k.add("input", [k.always()], VOID, label="x", formats=(BOOL, wide))
    flag, x = (k.add("pick", [port], f, index=i) for i, f in enumerate((BOOL, wide)))
    total = k.wire(wide)
    results = k.call(pair.finish(), [x, k.offset(total, -1)])
    k.connect(total, results[0])
    k.add("output", [flag, *results], VOID, label="y")
    inputs = KernelInputs({"x": [*tokens(1, 0, 1), np.array([1 << 90, 2, 3], object)]})
    sums, befores = run(k.finish(), inputs).streams["y"]
    assert (sums.tolist(), befores.tolist()) == ([1 << 90, (1 << 90) + 5], [0, (1 << 90) + 2])


def test_a_histogram_loops_through_its_memory():
    k = Sketch("histogram")
    k.memories["counts"] = Memory(BYTE, 4)
    x = k.input("x")
    seen = k.add("read", [x], BYTE, memory="counts")
    k.add("write", [k.always(), x, k.add("add", [seen, k.always()], BYTE)], VOID, memory="counts")
    k.output("seen", seen)
    outputs = run(k.finish(), KernelInputs({"x": tokens(1, 1, 3, 1, 4, 4, 3)}))
    assert outputs.streams["seen"][0].tolist() == [0, 1, 0, 2, 0, 0, 1]


def ring():
    """Each token is the sum of the three around it a lap ago, plus a count."""
    k = Sketch("ring")
    k.lengths["lap"] = Length(2, 10_000)
    new = k.wire(BYTE)
    old = k.offset(new, -Affine.of("lap"))
    around = k.add("add", [k.offset(old, -1), k.offset(old, 1)], BYTE)
    k.connect(new, k.add("add", [k.add("add", [around, old], BYTE), k.counter(7)], BYTE))
    k.add("status", [k.always(), new], VOID, label="last", sticky=False)
    return k.finish()


def test_a_loop_runs_a_lap_at_a_time(monkeypatch):
    counts, call = [], BlockProgram.__call__
    monkeypatch.setattr(
        BlockProgram, "__call__", lambda *args: counts.append(args[2]) or call(*args)
    )
    graph = ring()
    for lap in (2, 200):
        counts.clear()
        inputs = KernelInputs({}, {"lap": lap}, ticks=lap * 20)
        assert run(graph, inputs).status == run_by_definition(graph, inputs)[1]
    assert len(counts) < 40


def test_memory_does_not_grow_with_the_run():
    graph, peaks = ring(), []
    for ticks in (50_000, 200_000):
        tracemalloc.start()
        run(graph, KernelInputs({}, {"lap": 5000}, ticks=ticks))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_the_idle_timeout_counts_the_ticks_without_a_token():
    k = Sketch("slow")
    k.output("y", k.input("x", k.add("eq", [k.counter(100), k.constant(0, BYTE)], BOOL)))
    graph, streams = k.finish(), {"x": tokens(1, 2)}
    assert run(graph, KernelInputs(streams, idle_timeout_ticks=100)).ticks == 200
    assert run(graph, KernelInputs(streams, ticks=150, idle_timeout_ticks=5)).ticks == 150
    message = "Kernel slow took no token for 99 ticks, so it may never end. Give `ticks`, or keep"
    with pytest.raises(KernelError, match=message):
        run(graph, KernelInputs(streams, idle_timeout_ticks=99))


@pytest.mark.parametrize("by", [0, 1])
def test_a_loop_with_no_delay_is_refused(by):
    k = Sketch("knot")
    total = k.wire(BYTE)
    k.connect(total, k.add("add", [k.input("x"), k.offset(total, by)], BYTE))
    k.output("y", total)
    with pytest.raises(KernelError, match=r"In kernel knot, a loop at \w+ needs its own result"):
        run(k.finish(), KernelInputs({"x": tokens(1)}))


def test_an_enable_that_looks_ahead_is_refused():
    k = Sketch("seer")
    k.output("y", k.input("y", k.bit(k.offset(k.input("x"), 1))))
    with pytest.raises(KernelError, match="an input's enable depends on a later tick"):
        run(k.finish(), KernelInputs({"x": tokens(*[1] * 9), "y": tokens(1)}))
