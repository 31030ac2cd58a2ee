"""From Verilog to a running board: flows, transports and the board engine."""
