"""Small tissues, and their designs. dfc's cache shares a tuning between tests and processes."""

from functools import cache

import numpy as np

import dfc
from dfc.cardiac.sim.engines.hosted import WithinLayout

# For each model: how it is made, dt, the method, the diffusion and a stimulus that starts a wave.
MODELS = {
    "karma": (dfc.models.karma, 0.05, "euler", 0.1, 3.0),
    "minimal": (dfc.models.minimal, 0.0125, "euler", 0.1171, 0.66),
    "beeler_reuter": (dfc.models.beeler_reuter, 0.02, "rush-larsen", 0.1, 80.0),
}
BINARY32 = dfc.dfeFloat(8, 24)


def cable(model, cells=100, start=(0, 300, 700)):
    make, _, _, diffusion, amplitude = MODELS[model]
    pulse = dfc.Stimulus(amplitude=amplitude, start=start, duration=1, region=np.s_[:5])
    return dfc.Tissue(make(), shape=(cells,), dx=0.25, diffusion=diffusion, stimuli=[pulse])


def stepping(model):
    return {"dt": MODELS[model][1], "method": MODELS[model][2]}


@cache
def cable_design(model, precision="auto", pipes=1, cells=100):
    options = {"precision": precision, "pipes": pipes, "target": "generic"}
    return dfc.compile(cable(model, cells), **stepping(model), **options)


def bits(result):
    """Every state of every cell at the end, as the engine holds it."""
    return {name: values.tolist() for name, values in result.snapshot.values.items()}


def hosted(design, core):
    """The tissue engine that runs a design's whole kernel on `core`."""
    return WithinLayout(design.parts.hosted(core), design.parts.layout)


def leaky_cell():
    """A cell with an input, an output and a parameter, whose hardware is tiny."""
    model = dfc.Model("leaky")
    v, w = model.state("v", 0.0), model.state("w", 0.25)
    leak, drive = model.parameter("leak", 0.5), model.input("drive", range=(-1, 1))
    model.ode(v, drive - leak * v - w / 8)
    model.ode(w, (v - w) / 4)
    model.output("current", leak * v)
    return model


def plain_cell():
    model = dfc.Model("plain")
    v, w = model.state("v", 0.0), model.state("w", 0.25)
    model.ode(v, -v / 2 - w / 8)
    model.ode(w, (v - w) / 4)
    return model


SMALL = {"dt": 0.125, "method": "euler", "precision": dfc.dfeFloat(6, 12)}


@cache
def small_design(pipes=2):
    pulse = dfc.Stimulus(amplitude=1, start=0.25, duration=0.5, region=np.s_[:3])
    tissue = dfc.Tissue(plain_cell(), shape=(11,), dx=1, diffusion=1, stimuli=[pulse])
    return dfc.compile(tissue, pipes=pipes, **SMALL)
