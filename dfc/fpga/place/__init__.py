"""Timing-driven placement for the ECP5, between nextpnr's packer and its router.

`placer.place` is the entry. It reads the device (`fabric`) and the packed netlist (`macros`,
`connections`), spreads the macros analytically (`global_placement`), and then legalises and refines
them by simulated annealing (`annealer`). `criticality` steers both by static timing analysis.
"""
