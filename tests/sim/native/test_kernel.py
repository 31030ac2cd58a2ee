from dataclasses import replace

import numpy as np
import pytest

from dfc.ir import BOOL, VOID, Fix, Float, Memory
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import decode, encode
from dfc.schedule.causal import make_causal
from dfc.sim import golden
from dfc.sim.native import NativeKernel, tick_loop
from dfc.util.errors import KernelError
from tests.sim.golden.ticking import BYTE, Sketch, random_kernel


def listed(outputs):
    streams = {label: [x.tolist() for x in fields] for label, fields in outputs.streams.items()}
    return replace(outputs, streams=streams)


def check(graph, inputs):
    assert listed(NativeKernel(graph).run(inputs)) == listed(golden.run(graph, inputs))


def buildable_kernels(seeds):
    """Golden also runs some that hardware cannot: all of a memory's ports must lag alike."""
    for graph, inputs in map(random_kernel, seeds):
        try:
            make_causal(graph)
        except KernelError:
            continue
        yield graph, inputs


@pytest.mark.parametrize("seeds", [range(16), pytest.param(range(16, 120), marks=pytest.mark.slow)])
def test_random_kernels_agree_with_golden(seeds, monkeypatch):
    monkeypatch.setattr(tick_loop, "MAX_CHUNK", 7)
    kernels = list(buildable_kernels(seeds))
    assert len(kernels) > len(seeds) / 2
    for graph, inputs in kernels:
        check(graph, inputs)


def test_a_run_goes_on_when_it_is_given_more_tokens():
    k, single = Sketch("smooth"), Float(8, 24)
    x = k.input("x", format=single)
    k.output("y", k.add("add", [k.offset(x, -1), k.offset(x, 1)], single))
    process, found = NativeKernel(k.finish()).start(KernelInputs({})), []
    for tokens in ([], [1.0], [2.0, 4.0], [8.0]):
        process.give("x", [encode(tokens, single)])
        found += decode(process.advance(100)["y"][0], single).tolist()
        assert process.starved == ["x"]
    assert (found, process.taken) == ([2, 5, 10], {"x": 4})
    process.end()
    assert decode(process.advance(1)["y"][0], single).tolist() == [4]


@pytest.mark.parametrize("width", [1, 8, 33, 64, 65, 200])
def test_every_kind_of_storage_holds_any_width(width):
    k, signed, unsigned = Sketch("wide"), Fix(width, 0), Fix(width, 0, signed=False)
    k.memories["ram"] = Memory(signed, 3, contents=(1, 1), host=True)
    port = k.add("input", [k.always()], VOID, label="x", formats=(unsigned, signed))
    address, x = (k.add("pick", [port], f, index=i) for i, f in enumerate((unsigned, signed)))
    total = k.add("add", [k.offset(x, -2), k.add("scalar", (), signed, label="s")], signed)
    k.add("write", [k.always(), address, total], VOID, memory="ram")
    read = k.add("read", [address], signed, memory="ram")
    count = k.add("counter", [k.always(), address], unsigned, step=1 << (width - 1))
    moved = k.add("offset_by", [x, x], signed, low=-2, high=1)
    k.add("output", [k.always(), read, count, moved], VOID, label="y")
    k.add("status", [k.always(), total], VOID, label="last", sticky=False)
    most, half = (1 << width) - 1, 1 << (width - 1)
    dtype = np.uint64 if width <= 64 else object
    fields = [np.array([0, most, 1, most, half, 0, 1, 1][::way], dtype) for way in (1, -1)]
    check(k.finish(), KernelInputs({"x": fields}, {"s": half}, {"ram": np.array([most], dtype)}))


def test_the_idle_timeout_counts_the_ticks_without_a_token():
    k = Sketch("slow")
    k.output("y", k.input("x", k.add("eq", [k.counter(100), k.constant(0, BYTE)], BOOL)))
    engine, streams = NativeKernel(k.finish()), {"x": [np.array([1, 2], np.uint64)]}
    assert engine.run(KernelInputs(streams, idle_timeout_ticks=100)).ticks == 200
    assert engine.run(KernelInputs(streams, ticks=150, idle_timeout_ticks=5)).ticks == 150
    assert engine.run(KernelInputs(streams, ticks=0)).streams["y"][0].size == 0
    with pytest.raises(
        KernelError, match="Kernel slow took no token for 99 ticks, so it may never"
    ):
        engine.run(KernelInputs(streams, idle_timeout_ticks=99))
