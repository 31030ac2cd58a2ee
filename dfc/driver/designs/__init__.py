"""Compiled kernels, managers and tissues, as `dfc.compile` and `dfc.load_design` give them."""
