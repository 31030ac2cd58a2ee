"""Kernels and tissues on which the scheduler's models of size and delay are tried."""

import runpy
from collections.abc import Callable
from pathlib import Path

import numpy as np

import dfc
from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.emit import verilog
from dfc.backends.verilog.ports import CorePorts
from dfc.ir import Fix, Float, Graph
from dfc.lang.stream.functions import select
from dfc.lang.stream.kernel import Kernel
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.scheduler import schedule
from dfc.targets import find_target

EXAMPLES = Path(__file__).resolve().parents[1] / "examples" / "kernels"


def example(name: str) -> Callable[[], Graph]:
    return lambda: runpy.run_path(str(EXAMPLES / f"{name}.py"))[name].trace()


def cable(model: str, cells: int, dt: float, **options) -> Callable[[], Graph]:
    def graph() -> Graph:
        tissue = dfc.Tissue(getattr(dfc.models, model)(), shape=cells, dx=0.25, diffusion=0.1)
        return dfc.compile(tissue, dt=dt, **options).hardware.graph

    return graph


def gates(count: int, cells: int, entries: int) -> Callable[[], Graph]:
    """A kernel like a tuned cell circuit: states that relax at rates read from tables."""
    state, narrow = Fix(1, 27), Fix(1, 15)
    bits = entries.bit_length() - 1

    def kernel(k):
        random = np.random.default_rng(0)
        x = k.input("x", state)
        address = x[27 - bits : 27].cast(Fix(bits, 0, signed=False))
        rest = x[11 - bits : 27 - bits].cast(narrow)
        total = x
        for _ in range(count):
            base, slope = (k.rom(random.random(entries), narrow)[address] for _ in range(2))
            rate = base + slope * rest
            edge = k.feedback(state)
            gate = edge.offset(-cells)
            gap = select(x < 0.3, -gate, x - gate).cast(narrow, rounding="floor")
            change = (gap.cast(Fix(2, 30)) * rate.cast(Fix(2, 30))) >> 4
            edge.connect((gate.cast(Fix(2, 30)) + change).cast(state, overflow="saturate"))
            total = total + (gate.cast(narrow) * rate).cast(state)
        k.output("y", total)

    return Kernel(kernel, "gates").trace


def formula(format: Float, function: Callable) -> Callable[[], Graph]:
    def kernel(k):
        k.output("y", function(k.input("a", format), k.input("b", format)))

    return Kernel(kernel, "formula").trace


def build(graph: Graph, target: str, mhz: float | None, interval: int) -> tuple[Pipeline, str, str]:
    """The pipeline, its Verilog and the name of its top module."""
    graph = expand_functions(graph)
    pipeline = schedule(lower(graph), find_target(target), mhz, interval)
    return pipeline, verilog(pipeline, CorePorts.of(graph), "design"), top_name("design")
