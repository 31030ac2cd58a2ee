"""The estimate beside Yosys, on designs that were not used to calibrate it.

    python benchmarks/estimates.py [design ...]

The aim is 20 % for logic and 10 % for DSP and block RAM. Synthesis takes minutes, and is cached.
"""

import sys

from designs import build, cable, example, formula
from result_tables import Table

import dfc
from dfc.fpga.synthesis import synthesise
from dfc.ir import Float
from dfc.schedule.estimate import estimate
from dfc.targets import find_target


def softplus(a, b):
    return dfc.log(1 + dfc.exp(a)) * b


def length(a, b):
    return dfc.sqrt(a * a + b * b)


# The weights were fitted on the Minimal cable, `gates`, a binary32 `exp`, `length` in fixed point
# and in binary64, and the kernels pass_through, add, branches, scale_streamed and image_average.
# The VU9P's were also fitted on O'Hara-Rudy, and stacked block RAMs on long Minimal cables.
DESIGNS = {  # the graph, the target and the interval
    "karma": (cable("karma", 1024, 0.02, pipes=2), "ulx3s-85f", 1),
    "beeler-reuter": (cable("beeler_reuter", 2048, 0.02), "ulx3s-85f", 1),
    "beeler-reuter-shared": (cable("beeler_reuter", 512, 0.02), "ulx3s-85f", 4),
    "moving-average": (example("moving_average"), "ulx3s-85f", 1),
    "softplus": (formula(Float(6, 18), softplus), "ulx3s-85f", 1),
    "length-48-bits": (formula(Float(9, 39), length), "ulx3s-85f", 2),
    "karma-ice40": (cable("karma", 256, 0.02, target="icebreaker"), "icebreaker", 2),
    "softplus-ice40": (formula(Float(5, 11), softplus), "icebreaker", 1),
    "karma-xcup": (cable("karma", 4096, 0.02, pipes=2, target="vu9p"), "vu9p", 1),
    "karma-long-xcup": (cable("karma", 500_000, 0.02, target="vu9p"), "vu9p", 1),
    "tp06-xcup": (cable("tp06", 256, 0.02, target="vu9p"), "vu9p", 1),
    "softplus-xcup": (formula(Float(6, 18), softplus), "vu9p", 1),
}
TABLE = Table(
    "estimates",
    "python benchmarks/estimates.py",
    "synthesised",
    {
        "design": "Design",
        "target": "Target",
        "logic": "Logic",
        "ff": "FF",
        "dsp": "DSP",
        "bram": "Block RAM",
    },
)


def compare(name: str) -> None:
    """Records each resource as estimated/synthesised."""
    graph, device, interval = DESIGNS[name]
    target = find_target(device)
    pipeline, text, top = build(graph(), device, None, interval)
    estimated, real = estimate(pipeline, target).counts(), synthesise(text, top, target).counts()
    TABLE.record(design=name, target=device, **{x: f"{estimated[x]}/{real[x]}" for x in real})


if __name__ == "__main__":
    for name in sys.argv[1:] or DESIGNS:
        compare(name)
