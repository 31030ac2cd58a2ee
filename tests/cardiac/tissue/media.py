"""Small tissues with every kind of stencil, and a start that is different in each cell."""

import numpy as np

import dfc
from dfc.cardiac.tuning.choose import Tuning
from dfc.cardiac.tuning.evidence import Evidence
from dfc.ir import rewrite
from tests.designs import plain_cell

FIXED = dfc.dfeFix(3, 24)
KINDS = {
    "masked": {"mask"},
    "periodic": {"periodic"},
    "masked ring": {"mask", "periodic"},
    "varying": {"varying"},
    "fibres": {"fibres"},
    "everything": {"fibres", "varying", "mask", "periodic"},
    "tube": {"fibres", "tube"},
}


def options(kind, shape):
    """Stable at dx = 1 and dt = 0.125."""
    random, features = np.random.default_rng(len(kind) + sum(shape)), KINDS[kind]
    rates = [0.7, 0.2] if "fibres" in features else [0.3, 0.7, 0.5][: len(shape)]
    if "varying" in features:
        rates = [rate * random.uniform(0.2, 1, shape) for rate in rates]
    given = {"dx": 1, "diffusion": rates, "periodic": "periodic" in features}
    if "tube" in features:
        given["periodic"] = [axis == len(shape) - 1 for axis in range(len(shape))]
    if "fibres" in features:
        given["fibres"] = random.normal(size=(*shape, len(shape)))
    if "mask" in features:
        given["mask"] = random.random(shape) < 0.8
        given["mask"].flat[[0, 1]] = True
        given["mask"].flat[2:3] = False
    return given


def tissue(kind, shape, **more):
    pulse = dfc.Stimulus(1, start=0.25, duration=0.5, region=np.s_[..., :3])
    return dfc.Tissue(plain_cell(), shape, stimuli=[pulse], **options(kind, shape), **more)


def start(shape):
    return {"v": np.random.default_rng(0).random(shape)}


def in_fixed_point(tissue, step, setup, **_):
    """Takes the tuner's place, which is slow, with one wide format throughout."""

    def rule(builder, node, args):
        if node.op == "const":
            return builder.constant(node["value"], FIXED)
        coupling = node.attrs.get("label", "").startswith("coupling:")
        format = dfc.dfeFix(FIXED.integer + 2 * coupling, FIXED.fraction)
        return builder.add(node.op, args, format, **node.attrs)

    return Tuning(rewrite(step.graph, rule), lambda: Evidence("fixed", False, ()))
