"""Runs each case alone and on 1 to 4 ranks, and writes a JSON file of what differs.

mpiexec -n 4 python -m tests.cardiac.sim.engines.divided.cases FILE SELECTION
"""

import json
import sys
import tempfile
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import dfc
from dfc.util.mpi.communicator import wait_until, world
from dfc.util.mpi.team import on_rank_zero

SMALL, DT = dfc.dfeFloat(6, 12), 0.125
# The ranks, the depth of the halos, and whether boxes are split to overlap the exchange.
DIVISIONS = [(1, 1, False), (2, 3, True), (3, 1, True), (4, 2, True), (4, 7, False)]
# For each selection, the divisions of the reference's runs, and of those in a design's formats.
SELECTIONS = {
    "quick": ([(4, 2, True)], []),
    "formats": ([], [(3, 3, True)]),
    "all": (DIVISIONS, DIVISIONS),
}


@cache
def cell(rate=1.0, name="cell"):
    """An excitable cell with an input, an output and a parameter."""
    model = dfc.Model(name)
    v, w = model.state("v", 0.0), model.state("w", 0.01 * rate)
    drive, slow = model.input("drive", range=(-1, 1)), model.parameter("slow", 0.125 * rate)
    inward = model.variable("inward", 4 * v * (v - 0.125) * (1 - v))
    model.ode(v, inward - w + drive)
    model.ode(w, slow * (v - w))
    model.output("sum", v + w)
    return model


def noise(shape, seed=0):
    return np.random.default_rng(seed).random(shape)


def ball(shape):
    """A hollow ellipsoid in a corner of its box, with holes."""
    squares = sum((x / size - 0.4) ** 2 for x, size in zip(np.indices(shape), shape, strict=True))
    return (squares < 0.2) & (squares > 0.01) & (noise(shape) < 0.9)


@dataclass
class Case:
    shape: tuple
    tissue: dict = field(default_factory=dict)
    run: dict = field(default_factory=dict)
    formats: tuple = (None, SMALL)  # None is the reference
    method: str = "euler"
    points: int = 1024  # that each cell has room for


def fibres(shape):
    return {"diffusion": (1, 0.2), "fibres": noise((*shape, len(shape)), 1) - 0.5}


CASES = {
    "cable": lambda: Case((61,), run={"sample": DT}),
    "ring": lambda: Case((37,), {"periodic": True}, {"record_from": 1.5, "record": ["inward"]}),
    "three cells": lambda: Case((3,), {"periodic": True}),
    "one cell": lambda: Case((), {"diffusion": None}),
    "population": lambda: Case(
        (5, 7), {"diffusion": None, "parameters": {"slow": noise((5, 7)) / 4}}
    ),
    "cables side by side": lambda: Case((2, 31), {"diffusion": (0, 1)}, formats=(None,)),
    "torus": lambda: Case((23, 26), {"periodic": True}),
    "masked sheet with timers": lambda: Case(
        (29, 25),
        {"mask": ball((29, 25)), "activation": 0.5, "repolarisation": 0.45},
        {"probes": [(28, 0), (3, 9), (20, 20), (3, 9), (-1, -1), (14, 12)], "record": ["w"]},
    ),
    "fibres on a torus": lambda: Case((24, 27), {"periodic": True, **fibres((24, 27))}),
    "thin slab with fibres": lambda: Case(
        (2, 9, 3), {"periodic": (True, False, True), **fibres((2, 9, 3))}, formats=(None,)
    ),
    "masked slab with fibres": lambda: Case(
        (17, 18, 16), {"mask": ball((17, 18, 16)), **fibres((17, 18, 16))}, {"sample": 1}
    ),
    "orthotropic slab": lambda: Case(
        (11, 12, 10),
        {"diffusion": (1, 0.5, 0.2), "fibres": (1, 2, 2), "sheets": (2, 1, -2)}
        | {"periodic": (False, True, False)},
        {"sample": 1},
        (None,),
    ),
    "cell types, second order": lambda: Case(
        (21, 22),
        {"cell_types": {cell(2.0, "other"): noise((21, 22)) < 0.5}, "diffusion": 0.5},
        {"sample": None},
        (None,),
        "rush-larsen-2",
    ),
    "traces that overflow": lambda: Case((45,), points=8, formats=(None,)),
    "over 64 bits": lambda: Case((13,), formats=(dfc.dfeFloat(12, 54),)),
    "overflow": lambda: Case((40,), run={"stimuli": [blast(np.s_[25])]}, formats=(SMALL,)),
    "overflow, flagged": lambda: Case(
        (40,), run={"stimuli": [blast(np.s_[25])], "on_overflow": "flag"}, formats=(SMALL,)
    ),
    "overflow in the halo alone": lambda: brittle_ramp(),
    "divergence": lambda: Case((9, 40), run={"stimuli": [blast((4, 30))]}, formats=(None,)),
}


def brittle_ramp():
    """A ramp that its ends hold still. Any change overflows, as those in a halo would."""
    model = dfc.Model("brittle")
    v, w, z = (model.state(name, 0.0) for name in "vwz")
    for state, rate in (
        (v, model.input("drive", range=(-1, 1))),
        (w, 0),
        (z, (1e5 * (v - w)) ** 4),
    ):
        model.ode(state, rate)
    ends = [dfc.Stimulus(x, duration=9, region=at) for x, at in ((-0.25, 0), (0.25, 39))]
    run = {"initial": dict.fromkeys("vw", np.arange(40) / 8), "inputs": {"drive": 0}}
    return Case((40,), {"model": model, "stimuli": ends}, run, (SMALL,))


def blast(region, amplitude=99):
    return dfc.Stimulus(amplitude, start=2, duration=2, region=region)


def prepared(case, format):
    """The run's setup and options, its engine, and the same step for blocks."""
    from dfc.arith.functions import expand_functions
    from dfc.cardiac.kernel.sweep import cell_of, make_sweep
    from dfc.cardiac.model.integrators.methods import make_step
    from dfc.cardiac.sim.engines.divided.block_engines import NativeBlocks, ReferenceBlocks
    from dfc.cardiac.sim.engines.native import NativeTissue
    from dfc.cardiac.sim.engines.reference import Reference
    from dfc.cardiac.sim.running.activation_timers import timed
    from dfc.cardiac.sim.setup import Setup
    from dfc.cardiac.tuning.uniform_float import uniform_cell

    stimuli = [dfc.Stimulus(0.5, start=0.3, duration=1.1, period=3)]
    if case.shape:
        stimuli.append(dfc.Stimulus(0.5, start=0, duration=2, region=np.s_[1:9]))
        stimuli.append(dfc.Stimulus(0.25, start=1, duration=2, region=noise(case.shape, 2) < 0.7))
    given = {"model": cell(), "dx": 1, "diffusion": 1, "stimuli": stimuli} | case.tissue
    tissue = dfc.Tissue(shape=case.shape, **given)
    setup, grid = Setup.of(tissue, DT, case.method), tissue.grid
    step = make_step(
        tissue.model, dt=DT, method=case.method, weights=grid.weights, runtime=(*setup.parameters,)
    )
    options = {"duration": 5, "sample": 0.375, "initial": {"v": noise(case.shape, 3) / 2}}
    options |= {"inputs": {"drive": noise(40, 4) / 16}} | case.run
    if format is None:
        setup, graph = timed(setup, step.graph, tissue)
        return setup, options, Reference(graph, grid, "v"), ReferenceBlocks(graph, "v")
    setup, block = timed(setup, expand_functions(uniform_cell(step.graph, format)), tissue)
    sweep = make_sweep(block, grid, "v")
    return setup, options, NativeTissue(sweep, grid), NativeBlocks.of(cell_of(sweep), "v")


def outcome(setup, engine, options):
    """Every member of the saved result as bytes, and the error if the run stopped."""
    from dfc.cardiac.sim.running.run import run

    try:
        result, error = run(setup, engine, **options), ""
    except dfc.DfcError as stop:
        result, error = stop.result, repr(stop)
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder, "run.npz"))
        with np.load(Path(folder, "run.npz")) as saved:
            return {name: saved[name].tobytes() for name in saved} | {"error": error}


@cache
def alone(name, format):
    setup, options, engine, blocks = prepared(CASES[name](), format)
    return setup, options, blocks, outcome(setup, engine, options)


def compare(found, exact, depth, overlap, team):
    from dfc.cardiac.sim.engines.divided import engine as divided
    from dfc.cardiac.sim.results import compressed, disk_arrays

    # So that results go through files too.
    disk_arrays.IN_MEMORY_DIVIDED = 4096 if overlap else 1 << 23
    for name, make in CASES.items():
        for format in (x for x in make().formats if (x is not None) == exact):
            compressed.USUAL_POINTS, compressed.ENOUGH_POINTS = 0, make().points
            compressed.FEWEST_POINTS = 2
            setup, options, blocks, expected = alone(name, format)
            engine = divided.DividedTissue(team, blocks, setup.grid)
            engine.decomposition = cut = replace(
                engine.decomposition, depth=depth, overlapped=overlap
            )
            actual = outcome(setup, engine, options)
            found.setdefault(name, []).append(
                {
                    "run": f"{format or 'float64'}, {team.size} ranks, depth {depth}",
                    "differing": [x for x in expected | actual if expected.get(x) != actual.get(x)],
                    "members": [*expected],
                    "error": expected["error"],
                    "blocks": max(len(cut.blocks(rank)) for rank in range(team.size)),
                }
            )


if __name__ == "__main__":
    everyone, found = world(), {}
    comms = {size: everyone.Split(everyone.rank < size) for size in (1, 2, 3, 4)}
    for exact, divisions in enumerate(SELECTIONS[sys.argv[2]]):
        for size, depth, overlap in divisions:
            if everyone.rank < size:
                on_rank_zero(comms[size], partial(compare, found, exact, depth, overlap))
    wait_until(everyone.Ibarrier().Test)
    if everyone.rank == 0:
        Path(sys.argv[1]).write_text(json.dumps(found))
