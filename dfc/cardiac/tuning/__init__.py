"""Precision tuning: from a step on real numbers to a cell block with a format on every value.

`accuracy` says what a tolerance means for a cell, and measures a cell block against it. `choose` is
the entry point. It searches for fixed-point word lengths or for the narrowest floating-point
format, and `evidence` is what the report then says of the result.
"""
