"""Cell updates a second on a GPU, and through OpenCL beside Myokit on the same device.

    python benchmarks/gpu.py                       # Myokit's row, on Intel's CPU runtime
    python benchmarks/gpu.py --device cuda         # the GPU's table
    python benchmarks/gpu.py --device cuda --tune  # the rate of each tiling
    python benchmarks/gpu.py --device opencl:0 --side 96 --duration 4  # a rehearsal with no GPU

The GPU's table has large sheets, in which circular waves spread from sites 32 mm apart. Each case
first checks its bits against the CPU's on a small sheet. A run is timed from the call to the
result, with its kernel compiled; the steps alone are timed too. Designs are tuned on the small
sheet, and `--designs` keeps them. The exit status is 1 if a goal is missed.
"""

import argparse
import itertools
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import plain_kernel
from result_tables import Table, significant

import dfc
from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.sim.engines.gpu.session import GpuTissue
from dfc.cardiac.sim.engines.gpu.tiling import Tiling, choose_tiling
from dfc.cardiac.sim.engines.native import NativeTissue
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running.plan import plan_run
from dfc.cardiac.sim.running.run import run
from dfc.cardiac.sim.setup import Setup
from dfc.sim.gpu.choosing import find_gpu
from dfc.sim.gpu.device import Gpu

DT, SMALL_SIDE, STEPS = 0.02, 131, 200
MYOKIT_GOAL = 2  # times its rate
BESIDE_MYOKIT = Table(
    "opencl",
    "python benchmarks/gpu.py",
    "measured",
    {
        "sheet": "Sheet",
        "myokit": "Myokit, float32",
        "reference": "Reference, float64",
        "tuned": "Tuned",
        "ratio": "Tuned / Myokit",
        "across": "Tuned, wave along the last axis",
    },
)
GPU_COLUMNS = {
    "device": "Device",
    "sheet": "Sheet",
    "precision": "Precision",
    "run": "Call to result",
    "steps": "Steps alone",
    "plain": "Plain fused kernel",
    "traffic": "States, GB/s",
    "copy": "Copy, GB/s",
}
COPY = """KERNEL(256, 1) copy(GLOBAL const u64 *RESTRICT from, GLOBAL u64 *RESTRICT to) {
    const Index first = (Index)GROUP * 1024 + THREAD;
    for (s32 i = 0; i < 1024; i += 256) to[first + i] = from[first + i];
}"""


@dataclass(frozen=True)
class Case:
    model: str
    method: str
    diffusion: float
    amplitude: float
    side: int
    duration: float  # ms
    goals: dict[str, float]  # on an H100, in millions of updates a second

    @cached_property
    def tissue(self) -> dfc.Tissue:
        near = np.arange(self.side) % 128 < 10
        pulse = dfc.Stimulus(amplitude=self.amplitude, duration=1, region=np.outer(near, near))
        model, shape = getattr(dfc.models, self.model)("epi"), (self.side, self.side)
        return dfc.Tissue(model, shape, dx=0.25, diffusion=self.diffusion, stimuli=[pulse])

    @cached_property
    def setup(self) -> Setup:
        return Setup.of(self.tissue, DT, self.method)

    @cached_property
    def step(self):
        weights = self.tissue.grid.weights
        return make_step(self.tissue.model, dt=DT, method=self.method, weights=weights)

    @cached_property
    def small(self) -> "Case":
        return replace(self, side=SMALL_SIDE)

    def design(self, folder: Path | None):
        if folder and (folder / self.model).exists():
            return dfc.load_design(folder / self.model)
        design = dfc.compile(self.small.tissue, dt=DT, method=self.method, target="vu9p")
        if folder:
            design.save(folder / self.model)
        return design

    def engine(self, design) -> CompiledEngine:
        """The CPU's engine: for a design's cell, or with no design the reference."""
        if design:
            return NativeTissue.of_cell(design.parts.cell, self.tissue.grid, self.setup.voltage)
        return Reference(self.step.graph, self.tissue.grid, self.setup.voltage)


CASES = {
    "tp06": Case("tp06", "rush-larsen", 0.154, 52, 2048, 400, {"float64": 3000, "tuned": 8000}),
    "minimal": Case("minimal", "euler", 0.1171, 1, 2074, 2000, {"float64": 20000, "tuned": 40000}),
}


def check_bits(case: Case, design, gpu: Gpu, tiling: Tiling) -> None:
    """Exits unless a small sheet has the CPU's bits under the large sheet's tiling."""
    small = case.small
    engine, go = small.engine(design), partial(run, small.setup, duration=3, sample=1)
    wanted, found = go(engine), go(GpuTissue(engine, gpu, lambda *_: tiling))
    pairs = {name: (x, found.snapshot.values[name]) for name, x in wanted.snapshot.values.items()}
    pairs |= {"samples": (wanted.voltage, found.voltage)}
    pairs |= {"compressed traces": (wanted.compressed.points, found.compressed.points)}
    if wrong := [name for name, (a, b) in pairs.items() if a.tobytes() != b.tobytes()]:
        raise SystemExit(f"Under {tiling}, these differ from the CPU's: {', '.join(wrong)}")


def step_seconds(case: Case, engine: TissueEngine, start: Result) -> float:
    """The least time of a step, in a session that is under way."""
    plan = plan_run(case.setup, engine, duration=STEPS * DT, sample=None, resume=start)
    (_, job), seconds = next(plan.jobs), []
    with closing(engine.open()) as session:
        session.load(plan.start.states)
        for _ in range(3):
            began = time.perf_counter()
            session.advance(job)
            seconds.append((time.perf_counter() - began) / job.steps)
    return min(seconds)


def warmed_up(case: Case, engine: GpuTissue) -> tuple[Result, Tiling]:
    """The sheet once its waves have started, and the tiling that the engine has chosen."""
    start = run(case.setup, engine, duration=min(20, case.duration), sample=None)
    _, job = next(plan_run(case.setup, engine, duration=DT, sample=None).jobs)
    return start, engine.program(job, None, False).tiling


def plain_seconds(case: Case, device: str, engine: GpuTissue, start: Result) -> float:
    """The time of the plain kernel's step. Its voltages must be near the reference's."""
    names, voltage = list(case.setup.initial), case.setup.voltage
    states = np.array([start.snapshot.values[name] for name in names])
    text = plain_kernel.source(case.step.graph, names, voltage, case.side)
    final, seconds = plain_kernel.run(engine.gpu, device, text, states, STEPS)
    wanted = run(case.setup, engine, duration=STEPS * DT, sample=None, resume=start).final[voltage]
    np.testing.assert_allclose(final[names.index(voltage)], wanted.ravel(), atol=1e-6)
    return seconds


def copy_bandwidth(gpu: Gpu) -> float:
    """Bytes read and written in a second, by a copy that no cache holds."""
    size = 1 << 27 if gpu.properties.is_cpu else 1 << 30
    buffers, seconds = [gpu.allocate(size, "the copy", "") for _ in range(2)], []
    for _ in range(5):
        began = time.perf_counter()
        for _ in range(4):
            gpu.kernel(COPY, "copy")(size // (8 * 1024), 256, *buffers)
        gpu.finish()
        seconds.append((time.perf_counter() - began) / 4)
    return 2 * size / min(seconds)


def measure(case: Case, design, device: str, choose: Callable[..., Tiling]) -> bool:
    """Records one row of the GPU's table, and says whether it meets its goal."""
    gpu, precision = find_gpu(device), "tuned" if design else "float64"
    engine, millions = GpuTissue(case.engine(design), gpu, choose), case.side**2 / 1e6
    start, tiling = warmed_up(case, engine)
    check_bits(case, design, gpu, tiling)
    print(f"{case.model}, {precision}: the bits are the CPU's, under {tiling}", flush=True)
    began = time.perf_counter()
    run(case.setup, engine, duration=case.duration, sample=None)
    rate = millions * case.duration / DT / (time.perf_counter() - began)
    seconds = step_seconds(case, engine, start)
    row = {"run": rate, "steps": millions / seconds, "copy": copy_bandwidth(gpu) / 1e9}
    row["traffic"] = 2 * engine.states.size / tiling.steps / seconds / 1e9
    row["plain"] = None if design else millions / plain_seconds(case, device, engine, start)
    row = {name: value and significant(value) for name, value in row.items()}
    sheet = f"{case.model}, {case.side} × {case.side}"
    row |= {"device": gpu.properties.name, "sheet": sheet, "precision": precision}
    if gpu.properties.is_cpu:  # a rehearsal must not pass for a GPU's figure
        print(row)
        return True
    Table("gpu", "python benchmarks/gpu.py --device cuda", "measured", GPU_COLUMNS, 3).record(**row)
    return rate >= case.goals[precision]


def tune(case: Case, design, device: str, choose: Callable[..., Tiling]) -> bool:
    """Prints the rate of the steps under each tiling that differs from the chosen one in a way."""
    gpu, source = find_gpu(device), case.engine(design)
    start, chosen = warmed_up(case, GpuTissue(source, gpu, choose))
    groups = itertools.product((128, 256, 512), (512, 640, 768, 1024, 2048))
    tilings = [replace(chosen, rows=1, columns=x, steps=1, resident_threads=n) for x, n in groups]
    tiles = itertools.product(((16, 32), (16, 64), (32, 32)), (2, 3, 4), (1024, 2048))
    tilings += [Tiling(*shape, steps, n, chosen.shared_tables) for shape, steps, n in tiles]
    tilings += [replace(chosen, shared_tables=not chosen.shared_tables, windows=False)] * bool(
        design
    )
    print(f"{case.model}, {'tuned' if design else 'float64'}; the first is the one that is chosen")
    for tiling in dict.fromkeys([chosen, *tilings]):
        try:
            seconds = step_seconds(case, GpuTissue(source, gpu, lambda *_, x=tiling: x), start)
            print(f"{case.side**2 / 1e6 / seconds:10,.0f}  {tiling}", flush=True)
        except (dfc.DfcError, ValueError) as error:
            print(f"{'':10}  {tiling}: {str(error).splitlines()[0]}")
    return True


def beside_myokit(designs: Path | None) -> bool:
    """Records TP06 on one core, through the runtime that Myokit is given too."""
    import myokit_model
    import peers
    import software

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    device, sheet = "opencl:0", software.SHEETS["tp06"]
    if not find_gpu(device).properties.is_cpu:
        raise SystemExit("Myokit's side runs on the processor, so hide the GPU's OpenCL driver.")
    pulse, across = (software.plane_wave(sheet, axis) for axis in (0, 1))
    model, shape = dfc.models.tp06("epi"), (sheet.side, sheet.side)
    tissue = dfc.Tissue(model, shape, dx=sheet.dx, diffusion=sheet.diffusion, stimuli=[pulse])
    stepping, saved = {"dt": sheet.dt, "method": sheet.method}, designs and designs / "myokit"
    design = dfc.load_design(saved) if saved and saved.exists() else None
    design = design or dfc.compile(tissue, **stepping, target="vu9p")
    if saved and not saved.exists():
        design.save(saved)
    task = asdict(sheet) | {"mmt": myokit_model.as_mmt(model, sheet.amplitude)}
    os.environ.pop("OCL_ICD_FILENAMES", None)  # the peer has its own copy of the runtime
    found = {
        "myokit": peers.MYOKIT.run(task),
        "reference": software.measure(
            sheet, partial(dfc.simulate, tissue, **stepping, device=device)
        ),
        "tuned": software.measure(sheet, partial(design.run, device=device)),
        "across": software.measure(sheet, partial(design.run, device=device, stimuli=[across])),
    }
    print("Excited:", *(f"{name} {row['excited']:.0%}" for name, row in found.items()))
    ratio = found["tuned"]["rate"] / found["myokit"]["rate"]
    rates = {name: significant(row["rate"] / 1e6) for name, row in found.items()}
    BESIDE_MYOKIT.record(sheet=f"tp06, {sheet.side} × {sheet.side}", **rates, ratio=round(ratio, 1))
    return ratio >= MYOKIT_GOAL


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", help="for the GPU's table")
    parser.add_argument("--model", choices=CASES, help="by default, each")
    parser.add_argument("--precision", choices=("float64", "tuned"), help="by default, each")
    parser.add_argument("--side", type=int, help="cells along each axis")
    parser.add_argument("--duration", type=float, help="of the timed run, in ms")
    parser.add_argument("--designs", type=Path, help="a folder that keeps the tuned designs")
    parser.add_argument("--tune", action="store_true", help="time many tilings")
    fields = ",".join(asdict(Tiling())).upper()
    parser.add_argument("--tiling", metavar=fields, help="in place of dfc's, as 32,32,2,1024,1,0")
    options = parser.parse_args()
    if not options.device:
        return int(not beside_myokit(options.designs))
    wants_cupy = options.device.startswith("cuda") and not options.tune
    if wants_cupy and options.precision != "tuned" and not find_spec("cupy"):
        parser.error("the plain kernel needs CuPy: pip install cupy-cuda12x")
    forced = options.tiling and Tiling(*map(int, options.tiling.split(",")))
    choose, met = (lambda *_: forced) if forced else choose_tiling, []
    for case in [CASES[options.model]] if options.model else CASES.values():
        sizes = {"side": options.side or case.side, "duration": options.duration or case.duration}
        case = replace(case, **sizes)
        for precision in [options.precision] if options.precision else case.goals:
            design = case.design(options.designs) if precision == "tuned" else None
            met.append((tune if options.tune else measure)(case, design, options.device, choose))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
