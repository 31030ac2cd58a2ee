"""Word-length optimisation: function tables and a fixed-point format for each value of a block.

`problem.py` defines what the caller gives, `optimise.py` lists the stages, and `constants.py` holds
the numbers that steer them.
"""
