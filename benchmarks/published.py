"""Compiles the published model files with default settings, and cosimulates each.

    python benchmarks/published.py [--no-cosim] [FILE ...]

Each is one cell at initiation interval 1. Sizes are estimated for the ECP5, and the time is the
CPU's for loading, tuning and scheduling. Set DFC_CACHE to a new folder, or the time leaves out a
remembered tuning. The rows go to benchmarks/results/published.json.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from result_tables import Table

import dfc

FILES = Path(__file__).resolve().parents[2] / "shared/models/files"
COSIMULATED_STEPS = 200
SEARCHED_MS = 2000
TABLE = Table(
    "published",
    "python benchmarks/published.py",
    "estimated",
    {
        "file": "File",
        "states": "States",
        "method": "Method",
        "dt": "dt, ms",
        "error_over_bound": "Error ÷ bound",
        "logic": "Logic",
        "dsp": "DSP",
        "bram": "Block RAM",
        "cpu_seconds": "CPU s",
    },
)


def cosimulate_an_upstroke(design) -> None:
    """Cosimulates the steps around the voltage's steepest rise."""
    whole = design.run(duration=SEARCHED_MS, sample=10 * design.dt, check=False)
    steepest = whole.t[np.argmax(np.diff(whole.voltage))]
    stretch = COSIMULATED_STEPS * design.dt
    before = design.run(duration=max(steepest - stretch / 2, 0), sample=None, check=False)
    design.cosim(duration=stretch, resume=before)


def measure(path: Path, cosimulated: bool) -> None:
    """Compiles one file, and records its row."""
    begun = time.process_time()
    model = dfc.load(path)
    design = dfc.compile(model, interval=1)
    seconds = time.process_time() - begun
    if design.report["precision"] != "auto":
        raise dfc.DfcError(design.evidence.note)
    if cosimulated:
        cosimulate_an_upstroke(design)
    TABLE.record(
        file=path.name,
        states=len(model.initial),
        method=design.method,
        dt=design.dt,
        error_over_bound=round(max(x.error / x.bound for x in design.evidence.errors), 2),
        **{kind: design.report["estimate"][kind] for kind in ("logic", "dsp", "bram")},
        cpu_seconds=round(seconds),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--no-cosim", action="store_true", help="skip the cosimulation")
    asked, failures = parser.parse_args(), []
    for path in asked.files or sorted(FILES.iterdir()):
        try:
            measure(path, not asked.no_cosim)
        except dfc.DfcError as error:
            failures.append(f"{path.name}: {error}")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
