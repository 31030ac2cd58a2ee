"""The cost of a bidomain step in monodomain steps, and how it grows with the size.

Each row is a cube of TP06 with rotating fibres, 0.25 mm between cells, and a bath on two faces.
Waves spread from sites all over it, so the solver has fronts to follow at every size. The baseline
is the equivalent monodomain tissue, from the same state. Times are CPU times on one thread, and
memory is the peak that Python and NumPy allocate. The goal is at most 15 monodomain steps.
"""

import argparse
import os
import time
import tracemalloc

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.cardiac.bidomain.potential import Potential

GOAL = 15
DT, METHOD = 0.02, "rush-larsen"
SPREAD_MS = 3.0  # of monodomain, in which the waves form
FEW, MANY = 8, 32  # steps; their difference leaves out the start of a run, and its first solves
SITES_APART = 30  # cells
CAPACITANCE = 1.4  # µF for each mm³, which turns S/m into mm²/ms
MODEL = dfc.models.tp06()
TABLE = Table(
    "bidomain",
    "python benchmarks/bidomain.py",
    "measured",
    {
        "nodes": "Nodes",
        "setup": "µs to prepare a node",
        "iterations": "Iterations a step",
        "bidomain": "Bidomain, ns a node",
        "monodomain": "Monodomain, ns a node",
        "ratio": "Ratio",
        "bytes": "Bytes a node",
    },
)


def slab(side: int) -> dfc.Tissue:
    x, y, z = np.indices((side,) * 3, sparse=True)
    angle = np.radians(120 * z / (side - 1) - 60)
    fibres = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=-1)
    near = [(axis + 18) % SITES_APART < 8 for axis in (x, y, z)]
    return dfc.Tissue(
        MODEL,
        (side,) * 3,
        dx=0.25,
        mask=np.broadcast_to(np.abs(z / (side - 1) - 0.5) < 0.45, (side,) * 3),
        fibres=np.broadcast_to(fibres, (side, side, side, 3)),
        diffusion=np.array([0.174, 0.019]) / CAPACITANCE,
        extracellular=np.array([0.625, 0.236]) / CAPACITANCE,
        bath=1 / CAPACITANCE,
        stimuli=dfc.Stimulus(80, duration=1, region=near[0] & near[1] & near[2]),
    )


def seconds(tissue: dfc.Tissue, start, steps: int) -> float:
    began = time.process_time()
    dfc.simulate(tissue, duration=round(steps * DT, 9), resume=start, sample=None)
    return time.process_time() - began


def measure(side: int) -> float:
    """Records a row, and gives its ratio."""
    nodes, plain = side**3, slab(side).monodomain()
    start = dfc.simulate(plain, duration=SPREAD_MS, dt=DT, method=METHOD, sample=None)
    monodomain = (seconds(plain, start, FEW + 2 * MANY) - seconds(plain, start, FEW)) / (2 * MANY)
    del plain

    tracemalloc.start()
    began = time.process_time()
    tissue = slab(side)
    seconds(tissue, start, 1)
    setup, peak = time.process_time() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    conductor = Potential(tissue.extracellular).conductor
    counts, times = [conductor.iterations], []
    for steps in (FEW, MANY):
        times.append(seconds(tissue, start, steps))
        counts.append(conductor.iterations)
    bidomain = (times[1] - times[0]) / (MANY - FEW)
    TABLE.record(
        nodes=nodes,
        setup=significant(1e6 * setup / nodes, 2),
        iterations=round(float(np.diff(counts, 2)[0]) / (MANY - FEW), 1),
        bidomain=significant(1e9 * bidomain / nodes),
        monodomain=significant(1e9 * monodomain / nodes),
        ratio=round(bidomain / monodomain, 1),
        bytes=round(peak / nodes),
    )
    return bidomain / monodomain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[46, 68, 100])
    sides = parser.parse_args().sides
    os.environ["DFC_THREADS"] = "1"
    for tissue in (slab(24), slab(24).monodomain()):  # imports and compiles what they need
        dfc.simulate(tissue, duration=DT, dt=DT, method=METHOD, sample=None)
    if max(map(measure, sides)) > GOAL:
        raise SystemExit(f"A bidomain step costs more than {GOAL} monodomain steps.")


if __name__ == "__main__":
    main()
