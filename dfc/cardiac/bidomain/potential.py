"""The extracellular potential of a bidomain tissue, and the current that it drives into cells."""

from functools import lru_cache

import numpy as np

from dfc.cardiac.model.stimulus import Shock
from dfc.cardiac.tissue.extracellular import Extracellular
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import Array, diffusion_matrix
from dfc.cardiac.tissue.volume_conductor import VolumeConductor, WarmStart
from dfc.util.errors import DfcError

# Differences of voltage below this share of its size are not worth an iteration. They are all that
# tissue at rest has.
NEGLIGIBLE = 1e-11
SHOCK_TOLERANCE = 1e-9  # a shock's field is found once, and may dwarf the tissue's own
KEPT_SHOCKS = 16


@lru_cache(maxsize=1)
def _conductor(intracellular: Grid, extracellular: Grid) -> VolumeConductor:
    """The last tissue's conductor is kept, so that a run which resumes has its preconditioner."""
    return VolumeConductor(intracellular, extracellular)


class Potential:
    """Solves ∇·((D_i + D_e) ∇φ) = −∇·(D_i ∇V) − injected current, for one source at a time.

    The equation is linear, so φ is the voltage's part plus each shock's unit field times its level.
    """

    def __init__(self, space: Extracellular) -> None:
        self._space = space
        self.conductor = _conductor(space.tissue, space.grid)
        self._intracellular = diffusion_matrix(space.tissue)
        self._rate = float(np.abs(self._intracellular.diagonal()).mean())
        self.of_shock = lru_cache(KEPT_SHOCKS)(self._of_shock)

    def diffusion(self, values: Array) -> Array:
        """∇·(D_i ∇x). For V + φ, this is what the tissue adds to dV/dt."""
        return np.asarray(self._intracellular @ values)

    def of_voltage(self, voltage: Array, start: WarmStart | None) -> Array:
        """The potential with no shock. It is NaN if the voltage has diverged."""
        with np.errstate(over="ignore", invalid="ignore"):
            size = float(np.linalg.norm(voltage)) * self._rate
            if not np.isfinite(np.square(size / NEGLIGIBLE)):  # the solve's products would overflow
                return np.full_like(voltage, np.nan)
        currents = self.diffusion(voltage)
        currents *= self.conductor.volumes
        return self.conductor.potential(currents, start=start, floor=NEGLIGIBLE * size)

    def _of_shock(self, shock: Shock) -> Array:
        """The potential of a shock's electrodes at an amplitude of 1."""
        conductor = self.conductor
        anode, cathode = (
            conductor.volumes * (cells & conductor.conducts)
            for cells in self._space.electrodes(shock)
        )
        for name, volumes in (("anode", anode), ("cathode", cathode)):
            if not volumes.any():
                raise DfcError(f"A shock's {name} has no cell that conducts. Move or resize it.")
        smaller = min(anode.sum(), cathode.sum())
        currents = anode * (smaller / anode.sum()) - cathode * (smaller / cathode.sum())
        if not conductor.is_balanced(currents):
            raise DfcError(
                "Not all of a shock's current can flow from its anode to its cathode, since they "
                "touch parts that nothing joins. Put both on one part, or give a bath=."
            )
        return conductor.potential(currents, tolerance=SHOCK_TOLERANCE)
