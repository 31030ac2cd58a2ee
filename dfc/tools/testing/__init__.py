"""The cocotb testbench behind `dfc.testing`."""
