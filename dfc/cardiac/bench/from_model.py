"""Makes a float64 bench from a model's equations."""

from collections.abc import Mapping
from dataclasses import replace

from dfc.cardiac.bench.runner import Bench
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.model import Model
from dfc.cardiac.sim.setup import Range, Setup
from dfc.cardiac.tissue.tissue import Tissue


def model_bench(
    model: Model,
    dt: float,
    method: str,
    *,
    weights: tuple[tuple[int, float], ...] = (),
    ranges: Mapping[str, Range | None] | None = None,
    strict: bool = False,
) -> Bench:
    """A bench for isolated cells of a model, and for cables that have those `Grid.weights`.

    `ranges` names the parameters that a trial may set. The cells get none of the model's pacing.
    """
    ranges = ranges or {}
    step = make_step(model, dt=dt, method=method, weights=weights, runtime=ranges)
    setup = Setup.of(Tissue(model, (), stimuli=()), dt, method, dict.fromkeys(ranges))
    return Bench(replace(setup, formulas=()), step.graph, strict=strict)
