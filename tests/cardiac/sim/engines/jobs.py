"""Small steps and jobs for the tests of the compiled engines."""

import numpy as np

from dfc.cardiac.jobs.interface import Job, Pacing
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import REAL, Builder

UNPACED = Pacing((), np.array([1 << 40]), np.zeros((1, 0)))
GRIDS = [
    Grid(),
    Grid((1500,)),
    Grid((2,), ((0, 0.25),)),
    Grid((37,), ((0, 0.25),)),
    Grid((5, 19), ((0, 0.1), (1, 0.2))),
    Grid((9, 1, 7), ((0, 0.1),)),
    Grid((3, 2, 11), ((0, 0.1), (1, 0.05), (2, 0.15))),
]


def apply_real(op, *operands, **attrs):
    """One operation of the reference, on arrays."""
    b = Builder(op)
    args = [b.add("arg", [], REAL, label=f"parameter:{i}") for i in range(len(operands))]
    b.ret("output:y", b.add(op, args, REAL, **attrs))
    parameters = {str(i): np.array(x) for i, x in enumerate(operands)}
    job = Job(0, UNPACED, range(1), (Port("output:y"),), parameters=parameters)
    _, outcome = Reference(b.finish(), Grid((len(operands[0]),)), None).run({}, job)
    return outcome.samples["output:y"][0]
