"""The size of binary32 operators by Yosys. baselines.json has those of open libraries.

    python benchmarks/operators.py [add mul div sqrt exp log tanh cable]

Each is scheduled for the ULX3S at its default clock, and its Verilog module is synthesised alone.
`cable` is a whole core made of them: 8192 cells of the Minimal model, in one pipe.
"""

import sys

from result_tables import Table

import dfc
from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.emit import verilog
from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.synthesis import synthesise
from dfc.ir import BOOL, VOID, Builder, Float, Graph
from dfc.ir.operator_table import OPERATORS
from dfc.ir.resources import Resources
from dfc.schedule.scheduler import schedule
from dfc.targets import Target, find_target

BINARY32 = Float(8, 24)
USUAL = ("add", "mul", "div", "sqrt", "exp", "cable")
TABLE = Table(
    "operators",
    "python benchmarks/operators.py",
    "synthesised",
    {
        "operator": "Operator",
        "logic": "Logic",
        "ff": "FF",
        "dsp": "DSP",
        "bram": "Block RAM",
        "latency": "Latency, clocks",
    },
)


def kernel_of(op: str) -> Graph:
    builder = Builder("bench")
    always, count = builder.constant(1, BOOL), OPERATORS[op].least
    token = builder.add("input", [always], VOID, label="x", formats=(BINARY32,) * count)
    operands = [builder.add("pick", [token], BINARY32, index=index) for index in range(count)]
    builder.add("output", [always, builder.add(op, operands, BINARY32)], VOID, label="y")
    return expand_functions(builder.finish())


def measure(op: str, target: Target) -> tuple[Resources, int]:
    """The operator's size and latency."""
    kernel = kernel_of(op)
    pipeline = schedule(lower(kernel), target, target.clock_mhz)
    [block] = pipeline.blocks.values()
    text = verilog(pipeline, CorePorts.of(kernel), kernel.name)
    return synthesise(text, f"{top_name(kernel.name)}__{block.graph.name}", target), block.latency


def measure_cable(target: Target) -> Resources:
    cable = dfc.Tissue(dfc.models.minimal("epi"), shape=(8192,), dx=0.25, diffusion=0.1171)
    design = dfc.compile(cable, dt=0.0125, method="euler", precision=BINARY32, target=target)
    return synthesise(design.verilog, design.report["top"], target)


def main() -> None:
    target = find_target("ulx3s-85f")
    for op in sys.argv[1:] or USUAL:
        size, latency = (measure_cable(target), None) if op == "cable" else measure(op, target)
        TABLE.record(operator=op, **vars(size), latency=latency)


if __name__ == "__main__":
    main()
