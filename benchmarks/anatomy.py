"""Whether time and memory follow a heart's live cells, and not its bounding box.

The first table runs the built-in ventricles beside a full cube of as many cells. The second makes
and runs them at ten times the cells, and in a box that is far too large. Times are CPU times on
one thread, of whole runs from the call to the result. Memory is the peak that NumPy allocates.
"""

import argparse
import copy
import os
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.cardiac.simulation import simulator

GOAL = 70  # % of the cube's rate
MODELS = {  # how each is made, its step, and the steps of a run
    "Minimal": (dfc.models.minimal, {"dt": 0.05, "method": "euler"}, 400),
    "TP06": (dfc.models.tp06, {"dt": 0.02, "method": "rush-larsen"}, 64),
}
DIFFUSIONS = {"isotropic": 0.12, "orthotropic": (0.12, 0.06, 0.03)}
USUAL_DX = 0.9  # a quarter of a million cells
SIZES = {"usual": (USUAL_DX, 0), "ten times the box": (USUAL_DX, 49)}
SIZES["ten times the cells"] = (USUAL_DX / 10 ** (1 / 3), 0)
RATES = Table(
    "anatomy",
    "python benchmarks/anatomy.py",
    "measured",
    {
        "model": "Model",
        "diffusion": "Diffusion",
        "engine": "Engine",
        "heart": "Ventricles, million live updates/s",
        "cube": "Cube, million updates/s",
        "share": "Share, %",
    },
    keys=3,
)
GROWTH = Table(
    "anatomy-growth",
    "python benchmarks/anatomy.py",
    "measured",
    {
        "size": "Size",
        "live": "Live cells",
        "box": "Cells in the box",
        "making": "ns to make a live cell",
        "running": "ns per update",
        "bytes": "Bytes per live cell",
    },
)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def cube_like(heart: dfc.Tissue, diffusion: Any) -> dfc.Tissue:
    """A full cube with as many cells, whose fibres turn along its last axis."""
    shape = (round(heart.grid.live_cells ** (1 / 3)),) * 3
    options = {}
    if np.ndim(diffusion):
        angle = np.broadcast_to(np.linspace(1, -1, shape[2]), shape)
        options["fibres"] = np.stack([np.cos(angle), np.sin(angle), angle / 4], axis=-1)
        options["sheets"] = (0, 0, 1)
    return dfc.Tissue(heart.model, shape, dx=heart.dx, diffusion=diffusion, stimuli=[], **options)


def compare(mesh: dfc.Mesh, model: str, diffusion: str, engine: str, repeats: int) -> bool:
    """Records the two rates, taken in turn, and says whether their ratio meets the goal."""
    make, stepping, steps = MODELS[model]
    rates = DIFFUSIONS[diffusion]
    heart = dfc.Tissue.from_mesh(make(), mesh, dx=USUAL_DX, diffusion=rates, stimuli=[])
    tissues = heart, cube_like(heart, rates)
    if engine == "native":
        runs = [dfc.compile(x, **stepping, target="vu9p", pipes=1).run for x in tissues]
    else:
        runs = [simulator(x, **stepping) for x in tissues]
    for run in runs:
        run(duration=stepping["dt"], sample=None)  # compiles the engine's code
    whole = [partial(run, duration=steps * stepping["dt"], sample=None) for run in runs]
    seconds = np.min([[timed(run)[1] for run in whole] for _ in range(repeats)], axis=0)
    own, full = [steps * x.grid.live_cells / 1e6 for x in tissues] / seconds
    share = round(100 * own / full)
    row = {"heart": significant(own), "cube": significant(full), "share": share}
    RATES.record(model=model, diffusion=diffusion, engine=engine, **row)
    return share >= GOAL


def grow(mesh: dfc.Mesh, size: str) -> None:
    """Makes and runs orthotropic Minimal ventricles."""
    (dx, margin), (make, stepping, _), steps = SIZES[size], MODELS["Minimal"], 200
    pulse = dfc.Stimulus(1, duration=1, region="endocardium")
    options = {"diffusion": DIFFUSIONS["orthotropic"], "stimuli": pulse, "margin": margin}
    model = make()
    dfc.Tissue.from_mesh(model, mesh, dx=9, **options)  # imports what it needs
    tracemalloc.start()
    heart, making = timed(lambda: dfc.Tissue.from_mesh(model, mesh, dx=dx, **options))
    run = partial(simulator(heart, **stepping), sample=None, probes=[dfc.Near((0, 0, -80))])
    run(duration=2 * stepping["dt"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    _, running = timed(lambda: run(duration=steps * stepping["dt"]))
    live = heart.grid.live_cells
    GROWTH.record(
        size=size,
        live=live,
        box=heart.grid.cells,
        making=significant(1e9 * making / live),
        running=significant(1e9 * running / steps / live),
        bytes=round(peak / live),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=MODELS)
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=SIZES)
    parser.add_argument("--engine", choices=("reference", "native"), default="reference")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    os.environ["DFC_THREADS"] = "1"
    mesh = dfc.Mesh.ventricles(spacing=4).with_fibres()
    for size in given.sizes:
        grow(copy.copy(mesh), size)  # a mesh keeps its last cells
    cases = [(model, diffusion) for model in given.models for diffusion in DIFFUSIONS]
    met = [compare(mesh, *case, given.engine, given.repeats) for case in cases]
    if not all(met):
        raise SystemExit(f"The ventricles ran at under {GOAL} % of the cube's rate.")


if __name__ == "__main__":
    main()
