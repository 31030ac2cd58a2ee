"""What diffusion adds to dV/dt, for a recorded variable whose equation reads that derivative."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.job import Job
from dfc.cardiac.model.step import DIFFUSION, PARAMETER
from dfc.cardiac.sim.coding import from_engine
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from dfc.ir import Format
from dfc.util.errors import DfcError

_matrix = lru_cache(maxsize=1)(diffusion_matrix)  # each job of a run needs it


def diffusion_term(
    setup: Setup, formats: Mapping[str, Format], job: Job, voltages: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each sample of the job, and each cell."""
    if job.probes is not None:
        raise DfcError(
            f"A recorded variable reads the derivative of {setup.voltage}, which depends on the "
            "neighbours' voltages. Leave out probes= to record it."
        )
    term = np.asarray(_matrix(setup.grid) @ voltages.T).T
    if DIFFUSION not in job.parameters:
        return term
    value = from_engine(job.parameters[DIFFUSION], formats[PARAMETER + DIFFUSION])
    return term * (value / setup.parameters[DIFFUSION])
