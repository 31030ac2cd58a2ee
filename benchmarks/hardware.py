"""Sizes by Yosys, and rates by nextpnr and Verilator, each beside its baseline.

    python benchmarks/hardware.py [case ...] [--models FOLDER] [--attempts N]

A rate is cells ÷ clocks per step, counted in Verilator, × the clock that passed routing, with the
serial link in the design. A routed case takes ten minutes or more. The designs go to build/.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

import dfc
from dfc.fpga.synthesis import synthesise

ROOT = Path(__file__).resolve().parents[1]
COUNTED_STEPS = 8


@dataclass
class Case:
    model: Callable[[Path], dfc.Model]  # from the folder of published models
    shape: int | tuple[int, int]
    options: dict = field(default_factory=dict)
    baseline: str = ""
    stage: str = "synthesised"  # or "routed", or "counted" alone, or "counted and synthesised"
    diffusion: float = 0.1
    amplitude: float = 50


def published(name: str) -> Callable[[Path], dfc.Model]:
    return lambda folder: dfc.load(next(folder.glob(f"{name}*")))


def minimal(shape, baseline: str, stage: str = "synthesised", **options) -> Case:
    options = {"dt": 0.0125, "method": "euler", **options}
    return Case(lambda _: dfc.models.minimal(), shape, options, baseline, stage, 0.1171, 0.66)


beeler_reuter = partial(Case, published("beeler_reuter_model_1977"))
tp06 = partial(Case, lambda _: dfc.models.tp06())

CASES = {
    "minimal-size": minimal(256, "sized by hand: 1,100 logic and 12 DSP a pipe"),
    "beeler-reuter-size": beeler_reuter(
        256, {"dt": 0.02}, "holoso: 7,809 logic and 19 DSP, at 82 clocks an update"
    ),
    "minimal-binary32": minimal(
        8192, "published, on a VU9P: 33,302 LUT and 151 DSP", precision=dfc.dfeFloat(8, 24)
    ),
    "minimal-vu9p": minimal(1_000_000, "published: one pipe", target="vu9p", pipes=64),
    "tp06-size": tp06(256, {"dt": 0.02, "interval": 1}),
    "ohara-vu9p": Case(published("ohara"), 256, {"target": "vu9p"}),
    "iyer-vu9p": Case(published("iyer"), 256, {"target": "vu9p"}),
    "minimal": minimal(8192, "sized by hand: 752 M; published: 0.77 M", "routed", pipes="auto"),
    "beeler-reuter": beeler_reuter(2048, {"dt": 0.02, "pipes": 6}, "Myokit: 3.3 M", "routed"),
    "tp06": tp06(512, {"dt": 0.02}, "finitewave: 1.6 M", "routed"),
    "minimal-icebreaker": minimal(256, "real time: 5.12 M", "routed", dt=0.05, target="icebreaker"),
    "sheet": minimal((128, 128), "real time: 164 M", "routed", dt=0.1, pipes=8),
    "sheet-vu9p": minimal(
        (520, 520),
        "Tesla C2070: 0.51 times real time",
        "counted and synthesised",
        dt=0.1,
        target="vu9p",
        pipes=58,
    ),
    "sheet-external": minimal(
        (2074, 2074), "a step a pass: 2 cells a clock", "counted", dt=0.1, target="vu9p", pipes=18
    ),
}


def counted_clocks(design) -> float:
    """The clocks that one more step takes."""
    steps = design.report.get("steps_per_pass", COUNTED_STEPS)
    short, long = (
        design.run(duration=n * design.dt, sample=None, stimuli=[], engine="verilator").clocks
        for n in (steps, 2 * steps)
    )
    return (long - short) / steps


def compiled(case: Case, models: Path):
    pulse = dfc.Stimulus(amplitude=case.amplitude, start=10, duration=1, region=np.s_[:5])
    options = {"dx": 0.25, "diffusion": case.diffusion, "stimuli": [pulse]}
    return dfc.compile(dfc.Tissue(case.model(models), case.shape, **options), **case.options)


def measure(name: str, case: Case, models: Path, attempts: int) -> str:
    design = compiled(case, models)
    report = design.report
    text = f"{report['pipes']} pipes at interval {report['interval']}, dt {design.dt:g}: "
    mhz, used, source = report["clock_mhz"], report["estimate"], "estimated"
    if case.stage == "routed":
        design = design.build(attempts=attempts, fastest=True)
        used, source = design.report["placed"], "routed"
        mhz = used["clock_mhz"]
    elif "synthesised" in case.stage:
        used, source = (
            vars(synthesise(design.verilog, report["top"], report["target"])),
            "synthesised",
        )
    if case.stage != "synthesised":
        clocks = counted_clocks(design)
        each = np.prod(case.shape) / clocks
        text += f"{clocks:,g} clocks a step, {each:.2f} cells a clock, at {mhz:g} MHz "
        text += (
            f"{each * mhz:,.1f} M updates/s, {1e3 * mhz / clocks * design.dt:.2f} times real time; "
        )
    text += f"{source} "
    design.save(ROOT / "build" / name)
    shares = (f"{used[x]:,} {x} ({used[x] / has:.0%})" for x, has in report["capacity"].items())
    return text + ", ".join(shares)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
    parser.add_argument("--models", type=Path, default=ROOT.parent / "shared/models/files")
    parser.add_argument("--attempts", type=int, default=1)
    given = parser.parse_args()
    for name in given.cases or CASES:
        case = CASES[name]
        print(f"{name}: {measure(name, case, given.models, given.attempts)}", flush=True)
        if case.baseline:
            print(f"  beside {case.baseline}", flush=True)
