"""How time and memory grow with a tissue's size, for each kind of stencil.

Each row runs the Minimal model on a sheet, or with --axes 3 on a cube. The figures are for each
cell of the grid, so linear growth keeps them level. Times are CPU times on one thread, and memory
is the peak that Python and NumPy allocate. "Allowed for" is what dfc reckons with, when it decides
whether a tissue is too large for the machine.
"""

import argparse
import os
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.cardiac.tissue.memory_use import bytes_a_cell

STEPPING = {"dt": 0.05, "method": "euler"}
MODEL = dfc.models.minimal()
KINDS = ("plain", "periodic", "masked", "fibres")
TABLE = Table(
    "growth",
    "python benchmarks/growth.py",
    "measured",
    {
        "kind": "Tissue",
        "shape": "Shape",
        "engine": "Engine",
        "making": "ns to make a cell",
        "running": "ns per update",
        "bytes": "Bytes per cell",
        "allowed": "Allowed for",
    },
    keys=3,
)


def tissue_of(kind: str, shape: tuple[int, ...]) -> dfc.Tissue:
    options: dict[str, Any] = {"diffusion": 0.1171, "periodic": kind == "periodic"}
    places = np.ogrid[tuple(slice(-1, 1, side * 1j) for side in shape)]
    if kind == "masked":  # a hollow ball, as a heart is
        options["mask"] = np.abs(np.sqrt(sum(x**2 for x in places)) - 0.85) < 0.15
    if kind == "fibres":
        options["fibres"] = np.stack(np.broadcast_arrays(*(np.cos(3 * x) for x in places)), -1)
        options["diffusion"] = (0.1171, 0.03)
    pulse = dfc.Stimulus(1, duration=1, region=np.s_[: shape[0] // 4])
    return dfc.Tissue(MODEL, shape, dx=0.25, stimuli=pulse, **options)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def measure(kind: str, shape: tuple[int, ...], engine: str, steps: int) -> None:
    tracemalloc.start()
    tissue, making = timed(partial(tissue_of, kind, shape))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()  # it would slow the compilers down
    run = partial(dfc.simulate, tissue, **STEPPING)
    if engine == "native":
        run = dfc.compile(tissue, **STEPPING, target="vu9p").run
    run(duration=0, sample=None)  # compiles the engine's code
    _, running = timed(partial(run, duration=steps * STEPPING["dt"], sample=None))

    held = len(tissue.grid.medium.packed) if tissue.grid.medium else 0
    train = dfc.Stimulus(1, duration=0.05, period=0.1, region=tissue.stimuli[0].region)
    tracemalloc.start()
    run(duration=0.2, sample=0.1, probes=[(0,) * len(shape)], stimuli=train)
    peak = max(peak, held + tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    cells, links = tissue.grid.cells, len(shape) ** 2 * bool(held)
    TABLE.record(
        kind=kind,
        shape=" × ".join(map(str, shape)),
        engine=engine,
        making=significant(1e9 * making / cells),
        running=significant(1e9 * running / steps / cells),
        bytes=round(peak / cells),
        allowed=bytes_a_cell(len(tissue.model.initial), links),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=float, nargs="+", default=[2.7e5, 2.7e6])
    parser.add_argument("--axes", type=int, choices=(2, 3), default=2)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--engine", choices=("reference", "native"), default="reference")
    parser.add_argument("--steps", type=int, default=256)
    given = parser.parse_args()
    os.environ["DFC_THREADS"] = "1"
    for kind in given.kinds:
        tissue_of(kind, (30,) * given.axes)  # imports what it needs
        for cells in given.cells:
            shape = (round(cells ** (1 / given.axes)),) * given.axes
            measure(kind, shape, given.engine, given.steps)


if __name__ == "__main__":
    main()
