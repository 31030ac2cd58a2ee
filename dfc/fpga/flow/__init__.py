"""From a core's Verilog to a bitstream, or to a vendor's project."""
