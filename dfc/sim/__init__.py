"""Simulation of any kernel or network: the golden model, native code, and Verilator."""
