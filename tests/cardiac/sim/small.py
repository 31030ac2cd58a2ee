"""Models whose runs can be worked out by hand, and a way to run them in a format."""

from functools import cache

import sympy as sp

import dfc
from dfc.arith.functions import expand_functions
from dfc.cardiac.kernel.sweep import make_sweep
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.sim.engines.golden import GoldenTissue
from dfc.cardiac.sim.engines.native import NativeTissue
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.tissue import as_tissue
from dfc.cardiac.tuning.uniform_float import uniform_cell


@cache
def bucket():
    """The voltage is the integral of the stimulus."""
    model = dfc.Model("bucket")
    model.ode(model.state("v", 0.0), 0)
    return model


@cache
def leak():
    """With Euler, v is (1 - dt / tau) ** step, and `clock` is the time."""
    model = dfc.Model("leak")
    v, clock = model.state("cell.v", 1.0), model.state("clock", 0.0)
    model.ode(v, -model.variable("cell.current", v / model.parameter("cell.tau", 4.0)))
    model.ode(clock, model.parameter("rate", 1.0))
    return model


@cache
def clamp():
    """No voltage: x is the integral of the input."""
    model = dfc.Model("clamp", voltage=None)
    x, drive = model.state("x", 0.0), model.input("drive", range=(-2, 2))
    model.ode(x, drive)
    model.output("sum", x + drive)
    return model


@cache
def explosion():
    """With dt = 1, v doubles on every step."""
    model = dfc.Model("explosion")
    v = model.state("v", 1.0)
    model.ode(v, v)
    return model


@cache
def mitchell_schaeffer():
    """Ten times as fast as the published one, so that its trials are short."""
    model = dfc.Model("mitchell_schaeffer")
    v, h = model.state("v", 0.0), model.state("h", 1.0)
    inward = model.variable("inward", h * v**2 * (1 - v) / model.parameter("tau_in", 0.3))
    model.ode(v, inward - v / 6)
    model.ode(h, sp.Piecewise(((1 - h) / 12, v < 0.13), (-h / 15, True)))
    return model


def tissue_engine(cell, grid, voltage, engine="native"):
    kind = {"golden": GoldenTissue, "native": NativeTissue}[engine]
    return kind(make_sweep(cell, grid, voltage), grid)


def in_format(source, format, *, dt, runtime=None, engine="golden"):
    """The first two arguments of `driver.run` and of `LiveRun`."""
    tissue = as_tissue(source)
    setup = Setup.of(tissue, dt, "euler", runtime)
    weights, settable = tissue.grid.weights, tuple(setup.parameters)
    step = make_step(tissue.model, dt=dt, method="euler", weights=weights, runtime=settable)
    cell = expand_functions(uniform_cell(step.graph, format))
    return setup, tissue_engine(cell, tissue.grid, step.voltage, engine)
