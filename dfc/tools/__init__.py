"""Programs on top of the compiler: the command line, the viewer, exploration and cocotb."""
