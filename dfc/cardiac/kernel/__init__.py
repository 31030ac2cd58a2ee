"""A tissue as a kernel in the stream language, and the host's side of that kernel.

`sweep` wraps a cell block in a `stencil`, which gives one time step of all cells. `on_chip` closes
the loop round a sweep with the state in on-chip memory. `external_memory` streams the state through
a cascade of sweeps instead. Each of those two has a host, which turns jobs into tokens.
"""
