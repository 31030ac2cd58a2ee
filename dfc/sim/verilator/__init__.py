"""Runs a core's Verilog in Verilator, clock by clock, through its real ports."""

from dfc.sim.verilator.simulator import Simulator

__all__ = ["Simulator"]
