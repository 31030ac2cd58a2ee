"""The comparisons that the published design's thesis makes, on its cable of Minimal cells.

    python benchmarks/thesis.py [--picture FILE]

They are the time for one second against the number of cells, one cell's speed, and the largest
cable at each precision. Designs are for the thesis's device and clock. Their clocks are the
schedule's and their sizes are estimated: nothing here is routed.
"""

import argparse
import bisect
import os
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from result_tables import Table, baselines, significant

import dfc
from dfc.driver.fitting import shortage

MODEL = dfc.models.minimal()
STEPPING = {"dt": 0.0125, "method": "euler"}
STEPS = 80_000  # in one second
MHZ = 120
PRECISIONS = {"binary64": dfc.dfeFloat(11, 53), "binary32": dfc.dfeFloat(8, 24), "tuned": "auto"}

LENGTHS = (1, 16, 128, 1024, 8192, 65_536, 524_288)
# The precision and the pipes of each column of TIMES.
DESIGNS = {"binary32": ("binary32", 1), "tuned": ("tuned", 1), "wide": ("tuned", 64)}
TIMED_UPDATES = 2e8
TWO_DIGITS = [digits * 10**power for power in range(4, 6) for digits in range(10, 100)]
EXTERNAL_CELLS = 10_000_000

TIMES = Table(
    "thesis-times",
    "python benchmarks/thesis.py",
    "estimated",
    {
        "cells": "Cells",
        "binary32": "binary32, 1 pipe",
        "tuned": "Tuned, 1 pipe",
        "wide": "Tuned, 64 pipes",
        "reference": "Reference, one thread",
    },
)
ONE_CELL = Table(
    "thesis-cell",
    "python benchmarks/thesis.py",
    "estimated",
    {"design": "One cell", "clocks": "Clocks per step", "ms": "ms for one second"},
)
LARGEST = Table(
    "thesis-largest",
    "python benchmarks/thesis.py",
    "estimated",
    {
        "design": "Largest cable",
        "chip": "Cells on the chip",
        "external": "Million cells in external memory",
    },
)


def cable(cells: int) -> dfc.Model | dfc.Tissue:
    if cells == 1:
        return MODEL
    pulse = dfc.Stimulus(amplitude=0.66, start=0, duration=1, region=np.s_[:5])
    return dfc.Tissue(MODEL, cells, dx=0.25, diffusion=0.1171, stimuli=[pulse])


def design(cells: int, precision: str, **options):
    device = {"target": "vu9p", "clock_mhz": MHZ, "precision": PRECISIONS[precision]}
    return dfc.compile(cable(cells), **STEPPING, **device, **options)


def hardware_seconds(cells: int, precision: str, pipes: int) -> float:
    report = design(cells, precision, pipes=min(pipes, cells)).report
    return STEPS * report["cycles_per_step"] / (MHZ * 1e6)


def software_seconds(cells: int) -> float:
    """The reference's time for one second, extrapolated where the whole would take long."""
    source, steps = cable(cells), min(STEPS, round(TIMED_UPDATES / cells))
    dfc.simulate(source, duration=0, sample=None, **STEPPING)  # compiles the engine's code
    start = time.process_time()
    dfc.simulate(source, duration=steps * STEPPING["dt"], sample=None, **STEPPING)
    return (time.process_time() - start) * STEPS / steps


def largest_on_chip(precision: str) -> int:
    def too_long(cells: int) -> bool:
        return not design(cells, precision, memory="chip", interval=1).fits()

    fitting = bisect.bisect_left(TWO_DIGITS, True, key=too_long)
    if not 0 < fitting < len(TWO_DIGITS):
        raise SystemExit(f"The largest {precision} cable is outside the lengths that were tried.")
    return TWO_DIGITS[fitting - 1]


def largest_in_external_memory(precision: str) -> float:
    """The longest cable, scaled from a shorter one, since it is too large for most hosts."""
    long = design(EXTERNAL_CELLS, precision, memory="external", interval=1)
    if short := shortage(long.hardware.total_area, long.hardware.target.capacity):
        raise SystemExit(f"A {precision} cable in external memory needs {short}.")
    return EXTERNAL_CELLS * long.hardware.target.external_bytes / long.report["external_bytes"]


def draw(curves: dict[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, seconds), style in zip(curves.items(), ("o-", "s-", "^-", "x--"), strict=True):
        axes.loglog(LENGTHS, seconds, style, ms=4, label=TIMES.columns[name])
    published = [(8192, row["seconds"], row["hardware"]) for row in baselines("headline")]
    published += [(1, row["ms"] / 1000, "MAX5C") for row in baselines("thesis-cell")]
    axes.plot(*list(zip(*published, strict=True))[:2], "kD", ms=5, label="published")
    for cells, seconds, name in published:
        side = {"xytext": (7, 0)} if cells == 1 else {"xytext": (-7, 0), "ha": "right"}
        axes.annotate(name, (cells, seconds), textcoords="offset points", va="center", **side)
    axes.axhline(1, color="0.7", lw=1, zorder=0, label="real time")
    axes.set(xlabel="cells", ylabel="seconds for one second of the cable")
    axes.legend(frameon=False, loc="upper left")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def time_against_cells(picture: Path) -> None:
    curves = {
        name: [hardware_seconds(cells, precision, pipes) for cells in LENGTHS]
        for name, (precision, pipes) in DESIGNS.items()
    }
    curves["reference"] = [software_seconds(cells) for cells in LENGTHS]
    for row, cells in enumerate(LENGTHS):
        TIMES.record(cells=cells, **{name: significant(x[row], 2) for name, x in curves.items()})
    draw(curves, picture)


def one_cell() -> None:
    for name in PRECISIONS:
        clocks = design(1, name, interval=1).report["cycles_per_step"]
        ONE_CELL.record(design=name, clocks=clocks, ms=round(STEPS * clocks / (MHZ * 1e3)))


def largest_cables() -> None:
    for name in PRECISIONS:
        external = round(largest_in_external_memory(name) / 1e6)
        LARGEST.record(design=name, chip=largest_on_chip(name), external=external)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", type=Path, default=Path("build/thesis.png"))
    picture = parser.parse_args().picture
    os.environ["DFC_THREADS"] = "1"
    time_against_cells(picture)
    one_cell()
    largest_cables()
