"""The mesh automaton: a cellular automaton with one timer for each point of a heart mesh.

This package gives its kernel, the host's inputs to that kernel, and a software reference. It never
compiles or runs a design: `dfc.Automaton`, in the driver, adds that.
"""
