"""The golden model: what a graph means, computed with NumPy from the definitions in `ops.py`."""

from dfc.sim.golden.process import Process, run
from dfc.sim.golden.program import apply, evaluate

__all__ = ["Process", "apply", "evaluate", "run"]
