"""The error of one run: that of its step, against half the step, and that of its precision.

`dfc.check` measures both on the whole run. A design also checks the precision of a run that its
trials did not cover, on a reduced copy of that run.
"""
