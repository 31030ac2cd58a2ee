"""The size of binary32 operators by Yosys, beside the smallest open ones.

    python benchmarks/operators.py [add mul div sqrt exp log tanh cable]

Each is scheduled for the ULX3S at its default clock, and its Verilog module is synthesised alone.
`cable` is a whole core made of them: 8192 cells of the Minimal model, in one pipe.
"""

import sys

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

# By Yosys 0.69 `synth_ecp5`: the library, its size and its latency. FloPoCo's format has two extra
# bits for exceptions and zkf has no NaN, which saves both some logic.
PEERS = {
    "add": ("FloPoCo", Resources(logic=473), 6),
    "mul": ("zkf", Resources(logic=241, dsp=4), 3),
    "div": ("FloPoCo", Resources(logic=2292), 9),
    "exp": ("zkf 2^x", Resources(logic=518, dsp=5, bram=3), 4),
}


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


def show_cable(target: Target) -> None:
    cable = dfc.Tissue(dfc.models.minimal("epi"), shape=(8192,), dx=0.25, diffusion=0.1171)
    design = dfc.compile(cable, dt=0.0125, method="euler", precision=BINARY32, target=target)
    size = synthesise(design.verilog, design.report["top"], target)
    for name, sizes in (("cable", size), ("device", target.capacity)):
        print(f"{name:8} {sizes.logic:6} {sizes.ff:5} {sizes.dsp:4} {sizes.bram:5}")


def main() -> None:
    target = find_target("ulx3s-85f")
    print(f"Synthesised for {target.name}, scheduled for {target.clock_mhz} MHz.")
    print("Operator  Logic    FF  DSP  BRAM  Latency | Peer     Logic  DSP  BRAM  Latency | Ratio")
    for op in sys.argv[1:] or PEERS:
        if op == "cable":
            show_cable(target)
            continue
        size, latency = measure(op, target)
        line = f"{op:8} {size.logic:6} {size.ff:5} {size.dsp:4} {size.bram:5} {latency:8}"
        if op in PEERS:
            name, peer, clocks = PEERS[op]
            line += f" | {name:8} {peer.logic:5} {peer.dsp:4} {peer.bram:5} {clocks:8}"
            line += f" | {size.logic / peer.logic:5.2f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
