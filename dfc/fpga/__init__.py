"""From a core's Verilog to a running board.

A target is a device, a flow that builds for it, and perhaps a board with its transports. Imports
run down this list:

- `engine` runs a core on a board, and `target` finds a target by its name.
- `flow` synthesises, places and routes, or writes a project for a vendor's tools.
- `board` fits a core to a board: its clock, its pins and the logic around it.
- `transport` connects a host to the core.
- `realtime` locks a core to the wall clock.
- `core`, `gateware`, `platforms` and `pins` hold what those share.
"""
