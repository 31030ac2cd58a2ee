"""Cell updates a second in software: dfc's reference and native engines beside finitewave.

All three run the same model on the same sheet while a plane wave crosses it. Each first runs until
the wave is well inside, which also compiles its code; the rate is then the best of the next few
stretches. One thread is timed in CPU time, and more by the wall clock. The exit status is 1 if a
goal is missed.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import FINITEWAVE
from result_tables import Table, significant, this_processor

import dfc

GOALS = {"reference": 4, "native": 8}  # times finitewave's rate
TABLE = Table(
    "software",
    "python benchmarks/software.py",
    "measured",
    {
        "sheet": "Sheet",
        "processor": "Processor",
        "threads": "Threads",
        "finitewave": "finitewave",
        "reference": "Reference",
        "native": "Native, tuned",
    },
    keys=3,
)


@dataclass(frozen=True)
class Sheet:
    model: str
    peer_model: str
    method: str
    side: int
    diffusion: float
    amplitude: float  # for 1 ms
    threshold: float  # above which a cell counts as excited
    warm_up: float  # ms
    timed: float  # ms in each stretch
    dx: float = 0.25
    dt: float = 0.02
    paced: int = 5  # rows
    repeats: int = 3
    threads: int = 1
    clock: str = "process_time"


SHEETS = {
    "minimal": Sheet("minimal", "BuenoOrovio", "euler", 256, 0.1171, 1, 0.3, 20, 12),
    "tp06": Sheet("tp06", "TenTusscherPanfilov2006", "rush-larsen", 128, 0.154, 52, -40, 10, 25),
}


def measure(sheet: Sheet, run: Callable[..., Any]) -> dict[str, float]:
    result = run(duration=sheet.warm_up, sample=sheet.warm_up)
    excited = float(np.mean(np.asarray(result.voltage)[-1] > sheet.threshold))
    clock, seconds = getattr(time, sheet.clock), []
    for _ in range(sheet.repeats):
        start = clock()
        result = run(duration=sheet.timed, sample=None, resume=result)
        seconds.append(clock() - start)
    updates = sheet.side**2 * round(sheet.timed / sheet.dt)
    return {"rate": updates / min(seconds), "excited": excited}


def compare(sheet: Sheet, python: Path | None) -> bool:
    """Records the rates, in millions of updates a second, and says whether the goals are met."""
    pulse = dfc.Stimulus(
        amplitude=sheet.amplitude, start=0, duration=1, region=np.s_[: sheet.paced, :]
    )
    tissue = dfc.Tissue(
        getattr(dfc.models, sheet.model)("epi"),
        shape=(sheet.side, sheet.side),
        dx=sheet.dx,
        diffusion=sheet.diffusion,
        stimuli=[pulse],
    )
    design = dfc.compile(tissue, dt=sheet.dt, method=sheet.method, target="vu9p")
    simulate = partial(dfc.simulate, tissue, dt=sheet.dt, method=sheet.method)
    found = {
        "finitewave": FINITEWAVE.run(asdict(sheet), python, NUMBA_NUM_THREADS=str(sheet.threads)),
        "reference": measure(sheet, simulate),
        "native": measure(sheet, partial(design.run, engine="native")),
    }
    TABLE.record(
        sheet=f"{sheet.model}, {sheet.side} × {sheet.side}",
        processor=this_processor(),
        threads=sheet.threads,
        **{name: significant(row["rate"] / 1e6) for name, row in found.items()},
    )
    print("Excited:", *(f"{name} {row['excited']:.0%}" for name, row in found.items()))
    ratios = {name: row["rate"] / found["finitewave"]["rate"] for name, row in found.items()}
    return all(ratios[name] >= goal for name, goal in GOALS.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=SHEETS, help="by default, each")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--finitewave", type=Path, help="a Python that has it already")
    options = parser.parse_args()
    os.environ["DFC_THREADS"] = str(options.threads)
    clock = "process_time" if options.threads == 1 else "perf_counter"
    sheets = [SHEETS[options.model]] if options.model else SHEETS.values()
    sheets = [replace(sheet, threads=options.threads, clock=clock) for sheet in sheets]
    met = [compare(sheet, options.finitewave) for sheet in sheets]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
