"""Sizes by Yosys, and rates by nextpnr and Verilator. baselines.json has those of others.

    python benchmarks/hardware.py [case ...] [--models FOLDER] [--attempts N]

A rate is cells ÷ clocks per step, counted in Verilator, × the clock that passed routing, with the
board's links in the design. A full device takes about twenty minutes.
The designs go to build/.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.fpga.synthesis import synthesise

ROOT = Path(__file__).resolve().parents[1]
MODELS = ROOT.parent / "shared/models/files"
COUNTED_STEPS = 8
CASE = {"tissue": "Tissue", "target": "Target", "pipes": "Pipes"}
AREA = {"logic": "Logic", "ff": "FF", "dsp": "DSP", "bram": "Block RAM"}
CLOCKS = {"asked": "Asked, MHz", "predicted": "Predicted", "mhz": "Routed"}
ROUTED = Table(
    "hardware-routed",
    "python benchmarks/hardware.py",
    "routed",
    {**CASE, **CLOCKS, "rate": "Million updates/s", "speed": "× real time", **AREA},
    keys=2,
)
SYNTHESISED = Table(
    "hardware-synthesised", "python benchmarks/hardware.py", "synthesised", {**CASE, **AREA}, keys=2
)
COUNTED = Table(
    "hardware-counted",
    "python benchmarks/hardware.py",
    "measured",
    {**CASE, "each": "Cells per clock", "speed": "× real time at 250 MHz"},
    keys=2,
)


@dataclass
class Case:
    title: str
    model: Callable[[Path], dfc.Model]  # from the folder of published models
    shape: int | tuple[int, int]
    options: dict = field(default_factory=dict)
    stage: str = "synthesised"  # or "routed", or "counted" alone, or "counted and synthesised"
    diffusion: float = 0.1
    amplitude: float = 50


def published(name: str) -> Callable[[Path], dfc.Model]:
    return lambda folder: dfc.load(next(folder.glob(f"{name}*")))


def minimal(title: str, shape, stage: str = "synthesised", **options) -> Case:
    options = {"dt": 0.0125, "method": "euler", **options}
    return Case(
        f"Minimal, {title}", lambda _: dfc.models.minimal(), shape, options, stage, 0.1171, 0.66
    )


def tp06(_: Path) -> dfc.Model:
    return dfc.models.tp06()


beeler_reuter = published("beeler_reuter_model_1977")
FULL_ECPIX5 = {"target": "ecpix5-85f", "pipes": "auto"}

CASES = {
    "minimal-size": minimal("256 cells", 256),
    "beeler-reuter-size": Case(
        "Beeler-Reuter from CellML, 256 cells", beeler_reuter, 256, {"dt": 0.02}
    ),
    "minimal-binary32": minimal("8192 cells, binary32", 8192, precision=dfc.dfeFloat(8, 24)),
    "minimal-vu9p": minimal(
        "1,000,000 cells, in external memory", 1_000_000, target="vu9p", pipes=64, memory="external"
    ),
    "tp06-size": Case("TP06, 256 cells", tp06, 256, {"dt": 0.02, "interval": 1}),
    "ohara-vu9p": Case(
        "O'Hara-Rudy from CellML, 256 cells", published("ohara"), 256, {"target": "vu9p"}
    ),
    "iyer-vu9p": Case("Iyer from CellML, 256 cells", published("iyer"), 256, {"target": "vu9p"}),
    "minimal": minimal("8192 cells, `dt` 0.0125", 8192, "routed", pipes="auto"),
    "minimal-ecpix5": minimal("8192 cells, `dt` 0.0125", 8192, "routed", **FULL_ECPIX5),
    "beeler-reuter": Case(
        "Beeler-Reuter from CellML, 2048 cells, `dt` 0.02",
        beeler_reuter,
        2048,
        {"dt": 0.02, "pipes": 6},
        "routed",
    ),
    "tp06": Case("TP06, 512 cells, `dt` 0.02", tp06, 512, {"dt": 0.02, "pipes": "auto"}, "routed"),
    "tp06-ecpix5": Case(
        "TP06, 512 cells, `dt` 0.02", tp06, 512, {"dt": 0.02, **FULL_ECPIX5}, "routed"
    ),
    "minimal-icebreaker": minimal(
        "256 cells, `dt` 0.05", 256, "routed", dt=0.05, target="icebreaker"
    ),
    "sheet": minimal("128 × 128, `dt` 0.1", (128, 128), "routed", dt=0.1, pipes=8),
    "sheet-vu9p": minimal(
        "520 × 520", (520, 520), "counted and synthesised", dt=0.1, target="vu9p", pipes=58
    ),
    "sheet-external": minimal(
        "2074 × 2074, in external memory", (2074, 2074), "counted", dt=0.1, target="vu9p", pipes=18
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


def tissue_of(case: Case, models: Path = MODELS, **timers) -> dfc.Tissue:
    pulse = dfc.Stimulus(amplitude=case.amplitude, start=10, duration=1, region=np.s_[:5])
    options = {"dx": 0.25, "diffusion": case.diffusion, "stimuli": [pulse]}
    return dfc.Tissue(case.model(models), case.shape, **options, **timers)


def rates(design, case: Case, mhz: float) -> tuple[float, float]:
    """The cells that a clock updates, and the speed over real time at a clock rate."""
    clocks = counted_clocks(design)
    return float(np.prod(case.shape) / clocks), significant(1e3 * mhz / clocks * design.dt)


def measure(name: str, case: Case, models: Path, attempts: int) -> None:
    design = dfc.compile(tissue_of(case, models), **case.options)
    report = design.report
    row = {"tissue": case.title, "target": report["target"], "pipes": report["pipes"]}
    if case.stage == "routed":
        design = design.build(attempts=attempts, fastest=True)
        placed = design.report["placed"]
        mhz, area = placed["clock_mhz"], {kind: placed[kind] for kind in AREA}
        each, speed = rates(design, case, mhz)
        clocks = {"asked": report["clock_mhz"], "predicted": design.report.get("predicted_mhz")}
        clocks["mhz"] = round(mhz, 1)
        ROUTED.record(**row, **clocks, rate=significant(each * mhz), speed=speed, **area)
    if "synthesised" in case.stage:
        SYNTHESISED.record(
            **row, **vars(synthesise(design.verilog, report["top"], report["target"]))
        )
    if "counted" in case.stage:
        each, speed = rates(design, case, report["clock_mhz"])
        COUNTED.record(**row, each=round(each, 1), speed=speed)
    design.save(ROOT / "build" / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
    parser.add_argument("--models", type=Path, default=MODELS)
    parser.add_argument("--attempts", type=int, default=1)
    given = parser.parse_args()
    for name in given.cases or CASES:
        measure(name, CASES[name], given.models, given.attempts)
