"""Graphs and networks drawn as SVG. `dfc.backends.drawing` draws them once scheduled."""
