"""The Verilog backend: from a scheduled pipeline to an AXI core, by way of Amaranth.

`core.py` assembles one kernel from its datapath, flow control, line buffers and AXI ports, and
`network.py` joins several. `emit.py` prints them. `ports.py` describes the result to its drivers.
"""
