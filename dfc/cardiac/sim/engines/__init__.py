"""Tissue engines: the float64 reference, golden, native, and the host of any kernel engine."""
