"""What each kind of tissue costs in hardware: one pipe of the tuned Minimal model, on a VU9P.

The figures are estimates, and the clocks are those of the schedule.
"""

import numpy as np
from result_tables import Table

import dfc

SHEET, SLAB = (128, 128), (32, 32, 16)
ALONG, ACROSS = 0.1171, 0.03
ANGLE = np.linspace(-1, 1, SLAB[-1]) + np.zeros(SLAB)  # it turns through the wall
TYPES = {dfc.models.minimal("endo"): np.s_[:40], dfc.models.minimal("m"): np.s_[40:80]}
CASES = {
    "5 points": {},
    "with a mask": {"mask": np.hypot(*np.indices(SHEET) - 64) > 20},
    "periodic": {"periodic": True},
    "with timers": {"activation": 0.5},
    "three cell types": {"cell_types": TYPES},
    "varying diffusion": {"diffusion": np.linspace(ACROSS, ALONG, SHEET[-1]) + np.zeros(SHEET)},
    "9 points": {"diffusion": (ALONG, ACROSS), "fibres": (np.cos(np.pi / 6), np.sin(np.pi / 6))},
    "7 points": {"shape": SLAB},
    "19 points": {
        "shape": SLAB,
        "diffusion": (ALONG, ACROSS),
        "fibres": np.stack([np.cos(ANGLE), np.sin(ANGLE), ANGLE / 4], -1),
    },
}
TABLE = Table(
    "stencils",
    "python benchmarks/stencils.py",
    "estimated",
    {
        "tissue": "Tissue",
        "clocks": "Clocks per step",
        "logic": "Logic",
        "ff": "FF",
        "dsp": "DSP",
        "bram": "Block RAM",
    },
)


def main() -> None:
    for name, options in CASES.items():
        given = {"shape": SHEET, "dx": 0.25, "diffusion": ALONG} | options
        tissue = dfc.Tissue(dfc.models.minimal(), **given)
        report = dfc.compile(tissue, dt=0.05, method="euler", target="vu9p").report
        TABLE.record(tissue=name, clocks=report["cycles_per_step"], **report["estimate"])


if __name__ == "__main__":
    main()
