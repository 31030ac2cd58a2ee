"""Cell updates a second in software: dfc's reference and native engines beside two peers.

All run the same model on the same sheet while a plane wave crosses it. Each first runs until
the wave is well inside, which also compiles its code; the rate is then the best of the next few
stretches. One thread is timed in CPU time, and more by the wall clock. The exit status is 1 if a
goal is missed.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from myokit_model import as_mmt
from peers import FINITEWAVE, MYOKIT
from result_tables import Table, significant, this_processor

import dfc

PRECISIONS = {"tuned": "auto", "binary32": dfc.dfeFloat(8, 24), "binary64": dfc.dfeFloat(11, 53)}
# For each model, the least ratio of one rate to another.
GOALS = {
    "minimal": {
        ("reference", "finitewave"): 4,
        ("tuned", "finitewave"): 22,
        ("binary32", "reference"): 0.5,
        ("binary64", "reference"): 0.25,
    },
    "tp06": {
        ("reference", "finitewave"): 4,
        ("tuned", "finitewave"): 8,
        ("reference", "myokit"): 4,
        ("tuned", "myokit"): 9,
    },
}
TABLE = Table(
    "software",
    "python benchmarks/software.py",
    "measured",
    {
        "sheet": "Sheet",
        "processor": "Processor",
        "threads": "Threads",
        "finitewave": "finitewave",
        "myokit": "Myokit, float32",
        "reference": "Reference",
        "tuned": "Native, tuned",
    },
    keys=3,
)
BY_PRECISION = Table(
    "software-precisions",
    "python benchmarks/software.py",
    "measured",
    {
        "sheet": "Sheet",
        "precision": "Precision",
        "rate": "Wave along the first axis",
        "ratio": "Against the reference",
        "across": "Wave along the last axis",
    },
    keys=2,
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


def plane_wave(sheet: Sheet, axis: int = 0) -> dfc.Stimulus:
    """The pulse that sends a wave along an axis."""
    region = (slice(None),) * axis + (slice(sheet.paced),) + (slice(None),) * (1 - axis)
    return dfc.Stimulus(amplitude=sheet.amplitude, start=0, duration=1, region=region)


def runners(sheet: Sheet, precisions: Sequence[str]) -> dict[str, Callable[..., Any]]:
    """The reference, and a design in each precision on the native engine."""
    tissue = dfc.Tissue(
        getattr(dfc.models, sheet.model)("epi"),
        shape=(sheet.side, sheet.side),
        dx=sheet.dx,
        diffusion=sheet.diffusion,
        stimuli=[plane_wave(sheet)],
    )
    stepping = {"dt": sheet.dt, "method": sheet.method}
    found = {"reference": partial(dfc.simulate, tissue, **stepping)}
    for name in precisions:
        design = dfc.compile(tissue, **stepping, precision=PRECISIONS[name], target="vu9p")
        found[name] = partial(design.run, engine="native")
    return found


def compare(sheet: Sheet, python: Path | None) -> bool:
    """Records the rates, in millions of updates a second, and says whether the goals are met."""
    runs = runners(sheet, [*PRECISIONS] if sheet.threads == 1 else ["tuned"])
    found = {
        "finitewave": FINITEWAVE.run(asdict(sheet), python, NUMBA_NUM_THREADS=str(sheet.threads)),
        **{name: measure(sheet, run) for name, run in runs.items()},
    }
    if sheet.model == "tp06":  # Myokit has no tanh, which the Minimal model needs
        mmt = as_mmt(dfc.models.tp06("epi"), sheet.amplitude)
        found["myokit"] = MYOKIT.run(asdict(sheet) | {"mmt": mmt})
    rates = {name: row["rate"] / 1e6 for name, row in found.items()}
    place = {"sheet": f"{sheet.model}, {sheet.side} × {sheet.side}", "processor": this_processor()}
    shown = {name: significant(rates[name]) for name in TABLE.columns if name in rates}
    TABLE.record(**place, threads=sheet.threads, **{"myokit": None} | shown)
    for name, run in runs.items() if sheet.threads == 1 else ():
        across = measure(sheet, partial(run, stimuli=[plane_wave(sheet, axis=1)]))
        BY_PRECISION.record(
            sheet=place["sheet"],
            precision=name,
            rate=significant(rates[name]),
            ratio=significant(rates[name] / rates["reference"], 2),
            across=significant(across["rate"] / 1e6),
        )
    print("Excited:", *(f"{name} {row['excited']:.0%}" for name, row in found.items()))
    goals = {pair: goal for pair, goal in GOALS[sheet.model].items() if pair[0] in rates}
    for (own, other), goal in goals.items():
        print(f"{own} against {other}: {rates[own] / rates[other]:.2f} times; the goal is {goal}")
    return all(rates[own] >= goal * rates[other] for (own, other), goal in goals.items())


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
