"""How the estimated size of one pipe of a Beeler-Reuter cable follows the tolerance, on the ECP5.

python benchmarks/tolerances.py
"""

import numpy as np
from result_tables import Table

import dfc

TOLERANCES = (2e-2, 5e-3, 2e-3, 1e-3, 5e-4, 2e-4, 1e-4)
KINDS = {"logic": "Logic", "dsp": "DSP", "bram": "Block RAM"}
TABLE = Table(
    "tolerances",
    "python benchmarks/tolerances.py",
    "estimated",
    {"tolerance": "Tolerance", **KINDS},
)

if __name__ == "__main__":
    pulse = dfc.Stimulus(50, duration=2, region=np.s_[:5])
    cable = dfc.Tissue(dfc.models.beeler_reuter(), 64, dx=0.25, diffusion=0.1, stimuli=[pulse])
    for tolerance in TOLERANCES:
        size = dfc.compile(cable, dt=0.02, tolerance=tolerance).report["estimate"]
        TABLE.record(tolerance=tolerance, **{kind: size[kind] for kind in KINDS})
