"""The worst error in the nine activation times of examples/niederer.py, on the benchmark's file.

python benchmarks/niederer.py [DX ...]
"""

import runpy
import sys
from pathlib import Path

import numpy as np
from result_tables import Table

import dfc

ROOT = Path(__file__).resolve().parents[1]
MODEL = ROOT.parent / "shared/models/files/ten_tusscher_model_2006_epi.cellml"
TABLE = Table(
    "niederer",
    "python benchmarks/niederer.py",
    "measured",
    {
        "dx": "dx, mm",
        "reference": "Float64 against the other program, %",
        "tuned": "Tuned against float64, %",
    },
)


def worst_percent(times: np.ndarray, expected: np.ndarray) -> float:
    return round(100 * np.abs(times / expected - 1).max(), 2)


def main() -> None:
    example = runpy.run_path(str(ROOT / "examples/niederer.py"))
    for dx in map(float, sys.argv[1:] or (0.5, 0.2)):
        slab = example["slab"](dfc.load(MODEL), dx)
        design = dfc.compile(slab, **example["STEPPING"], target="vu9p")
        reference = example["nine_points"](example["reference_map"](slab))
        tuned = example["nine_points"](example["activation_map"](design.run))
        TABLE.record(
            dx=dx,
            reference=worst_percent(reference, example["EXPECTED"][dx]),
            tuned=worst_percent(tuned, reference),
        )


if __name__ == "__main__":
    main()
