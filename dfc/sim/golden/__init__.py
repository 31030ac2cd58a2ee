"""The golden model: what a graph means, computed with NumPy.

It implements each basic operator by itself from the rules that the operator table states, and
shares no code with the circuits that it checks.
"""

from dfc.sim.golden.process import GoldenProcess, run
from dfc.sim.golden.program import apply, evaluate

__all__ = ["GoldenProcess", "apply", "evaluate", "run"]
