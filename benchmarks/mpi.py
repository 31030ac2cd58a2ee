"""Two MPI ranks against one process, the cost of a message, and a projection for a cluster of GPUs.

    python benchmarks/mpi.py [TISSUE ...]

Each run is in fresh processes with one thread each, and is timed by the wall clock from the call to
the result, so the machine needs two idle cores. The baseline has no `comm`. The exit status is 1 if
the results differ or the goal is missed.
"""

import argparse
import hashlib
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.cardiac.sim.engines.divided import engine
from dfc.cardiac.sim.results import disk_arrays

GOAL = 1.7
COMMAND = "python benchmarks/mpi.py"
SPEED = Table(
    "mpi",
    COMMAND,
    "measured",
    {
        "tissue": "Tissue",
        "alone": "Alone, s",
        "divided": "Two ranks, s",
        "speedup": "Speed-up",
        "memory": "Alone, MiB",
        "first": "Rank 0, MiB",
        "second": "Rank 1, MiB",
    },
)
MESSAGES = Table(
    "mpi-messages",
    COMMAND,
    "measured",
    {
        "path": "Between",
        "latency": "Latency, µs",
        "bandwidth": "Bandwidth, GB/s",
        "round": "One round with no work, µs",
    },
)
PROJECTION = Table(
    "mpi-projection",
    COMMAND,
    "estimated",
    {
        "assumed": "Assumed rate of one GPU, in million updates/s",
        "round": "Exchange",
        "ideal": "GPUs for real time, with free messages",
        "gpus": "With messages",
        "least": "Least time ÷ real time",
    },
    keys=2,
)


@dataclass(frozen=True)
class Case:
    title: str
    model: str
    shape: tuple[int, ...]
    duration: float
    tuned: bool = False


# Sized for about 20 s alone. A run of a few seconds is mostly compiling, and not worth dividing.
CASES = {
    "tuned": Case("Minimal, 1024 × 1024, tuned", "minimal", (1024, 1024), 200, tuned=True),
    "ventricle": Case("TP06, a ventricle with fibres, float64", "tp06", (128, 112, 112), 24),
}
# The diffusion, the amplitude of a stimulus of 1 ms, and the method.
MODELS = {"minimal": (0.1171, 1, "euler"), "tp06": (0.154, 52, "rush-larsen")}
DT, DX = 0.02, 0.25


def tissue_of(case: Case) -> dfc.Tissue:
    """A sheet, or half of a hollow ellipsoid. Its wave crosses the cut, so both ranks see it."""
    diffusion, amplitude, _ = MODELS[case.model]
    given = {"diffusion": diffusion, "region": np.s_[:, :5]}
    if len(case.shape) == 3:
        z, y, x = np.ogrid[tuple(slice(0, 1, size * 1j) for size in case.shape)]
        radius = np.sqrt(z**2 + (2 * y - 1) ** 2 + (2 * x - 1) ** 2)
        given = {"diffusion": (diffusion, diffusion / 4), "fibres": (1, 2, 3)}
        given |= {"mask": (radius > 0.8) & (radius < 1), "region": np.s_[:, :16]}
    pulse = dfc.Stimulus(amplitude, duration=1, region=given.pop("region"))
    return dfc.Tissue(getattr(dfc.models, case.model)(), case.shape, dx=DX, stimuli=pulse, **given)


def one_run(case: Case, folder: Path, divided: bool) -> None:
    """Prints the time, each rank's peak memory and a hash of the result."""
    from mpi4py import MPI

    comm, stepping = MPI.COMM_WORLD, {"dt": DT, "method": MODELS[case.model][2]}
    if case.tuned:
        run = partial(dfc.load_design(folder).run)
    else:
        run = partial(dfc.simulate, tissue_of(case) if comm.rank == 0 else None, **stepping)
    comm.Barrier()
    began = time.perf_counter()
    result = run(duration=case.duration, comm=comm if divided else None)
    seconds = time.perf_counter() - began
    peaks = comm.gather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
    if comm.rank == 0:
        digest = hashlib.sha256()
        for array in (result.voltage, *result.snapshot.values.values()):
            for _, rows in disk_arrays.blocks(array):
                digest.update(rows.tobytes())
        found = {"seconds": seconds, "peaks": peaks, "hash": digest.hexdigest()}
        print(json.dumps(found))


def message_costs() -> None:
    """Prints the best one-way times of a small message and a large one, and a round's time."""
    from mpi4py import MPI

    comm = MPI.COMM_WORLD

    def one_way(size: int, repeats: int) -> float:
        data, times = np.zeros(size, np.uint8), []
        for _ in range(repeats):
            began = time.perf_counter()
            for action in (comm.Recv, comm.Send) if comm.rank else (comm.Send, comm.Recv):
                action(data, 1 - comm.rank)
            times.append((time.perf_counter() - began) / 2)
        return min(times)

    small, large = one_way(8, 1000), one_way(1 << 24, 10)
    engine.CPU_ROUND = replace(engine.CPU_ROUND, longest=0)  # a round for each step
    sheet = dfc.Tissue(dfc.models.tp06(), (4, 4), dx=1, diffusion=0.1, stimuli=[])

    def run(steps: int) -> float:
        began = time.perf_counter()
        dfc.simulate(
            sheet, duration=steps * DT, dt=DT, method="rush-larsen", sample=None, comm=comm
        )
        return time.perf_counter() - began

    _, short, long = run(1), run(100), run(1100)
    if comm.rank == 0:
        costs = {"latency": small, "bandwidth": (1 << 24) / large, "round": (long - short) / 1000}
        print(json.dumps(costs))


def launch(ranks: int, *arguments: object) -> dict:
    mpiexec = Path(sys.executable).with_name("mpiexec")
    command = [mpiexec, "-n", ranks, sys.executable, __file__, "--rank", *arguments]
    threads = {"DFC_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([*map(str, command)], env=os.environ | threads, timeout=600)
    return json.loads(printed)


def compare(name: str) -> bool:
    case = CASES[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "design")
        if case.tuned:
            stepping = {"dt": DT, "method": MODELS[case.model][2]}
            dfc.compile(tissue_of(case), pipes=1, target="generic", **stepping).save(folder)
        alone, divided = launch(1, name, folder, ""), launch(2, name, folder, "divided")
    speedup = alone["seconds"] / divided["seconds"]
    SPEED.record(
        tissue=case.title,
        alone=round(alone["seconds"], 1),
        divided=round(divided["seconds"], 1),
        speedup=round(speedup, 2),
        memory=round(alone["peaks"][0]),
        first=round(divided["peaks"][0]),
        second=round(divided["peaks"][1]),
    )
    if alone["hash"] != divided["hash"]:
        raise SystemExit(f"{case.title}: the two results differ.")
    return speedup >= GOAL


# The projection, whose assumptions docs/reference/figures.md states. None is a GPU rate of dfc's.
CARDIOID_CELLS, STEP_SECONDS = 400e6, 20e-6
ASSUMED = {  # updates a second, and the bytes of a state
    "294, published for TorchCor on an H100": (294e6, 4),
    "3,000, a goal for float64": (3000e6, 8),
    "8,000, a goal for a tuned design": (8000e6, 4),
}
STATES = 19
LAUNCH_SECONDS, FACES = 5e-6, 6  # of a round with no Python in it
EDGES = np.arange(1, math.ceil(CARDIOID_CELLS ** (1 / 3)))  # of a GPU's box, in cells


def step_seconds(rate: float, cell_seconds: float, overhead: float, deepest: int) -> np.ndarray:
    """The time of a step for each of `EDGES`, at the halo's best depth."""
    edge, depth = EDGES[:, None], np.arange(1, deepest + 1)
    held = (edge + 2 * depth) ** 3
    return (held / rate + (overhead + (held - edge**3) * cell_seconds) / depth).min(axis=1)


def project(costs: dict) -> None:
    gpus = CARDIOID_CELLS / EDGES**3
    exchanges = {  # the states that are sent, the fixed time of a round, and the deepest halo
        "As built": (STATES, costs["round"], 200),
        "Lean, not built": (1, LAUNCH_SECONDS + FACES * costs["latency"], 1),
    }
    for kind, (states, overhead, deepest) in exchanges.items():
        for assumed, (rate, size) in ASSUMED.items():
            seconds = step_seconds(rate, states * size / costs["bandwidth"], overhead, deepest)
            enough = gpus[seconds <= STEP_SECONDS]
            PROJECTION.record(
                assumed=assumed,
                round=kind,
                ideal=significant(CARDIOID_CELLS / STEP_SECONDS / rate, 2),
                gpus=f"{significant(enough.min(), 2):,.0f}" if enough.size else "None suffice",
                least=significant(seconds.min() / STEP_SECONDS, 2),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="TISSUE", help=", ".join([*CASES, "messages"]))
    parser.add_argument("--rank", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.rank == ["messages"]:
        return message_costs()
    if given.rank:
        name, folder, divided = given.rank
        return one_run(CASES[name], Path(folder), bool(divided))
    names = given.names or [*CASES, "messages"]
    if "messages" in names:
        costs = launch(2, "messages")
        MESSAGES.record(
            path="Two ranks of one machine",
            latency=significant(costs["latency"] * 1e6, 2),
            bandwidth=significant(costs["bandwidth"] / 1e9, 2),
            round=significant(costs["round"] * 1e6, 2),
        )
        project(costs)
    if missed := [name for name in names if name != "messages" and not compare(name)]:
        raise SystemExit(f"Below {GOAL} times: {', '.join(missed)}")


if __name__ == "__main__":
    main()
