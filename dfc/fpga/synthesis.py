"""Counts what some Verilog takes on a target, by synthesis with Yosys."""

from dfc.fpga.target import Target, find_target
from dfc.ir.resources import Resources


def synthesise(verilog: str, top: str, target: Target | str) -> Resources:
    """The resources after synthesis, before place and route."""
    return find_target(target).flow.synthesis.area(verilog, top)
