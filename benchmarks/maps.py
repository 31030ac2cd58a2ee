"""What the compressed traces cost a run, in CPU time on one thread, and how exact their maps are.

The baseline for time is the same run with `record_from` at its end, which keeps none. That for a
map is a row of the sheet, sampled on every step.
"""

import os
import time
from functools import partial

import numpy as np
from result_tables import Table, significant

import dfc
from dfc import analysis
from dfc.cardiac.simulation import simulator

REPEATS = 3
# The model, the side of the sheet, the stimulus, dt, the method, and the duration.
CASES = {
    "Minimal, 256 × 256, 1000 ms": (dfc.models.minimal, 256, 1, 0.1, "euler", 1000),
    "Minimal, 128 × 128, 400 ms": (dfc.models.minimal, 128, 1, 0.1, "euler", 400),
    "TP06, 32 × 32, 400 ms": (dfc.models.tp06, 32, 70, 0.02, "rush-larsen", 400),
}
TABLE = Table(
    "maps",
    "python benchmarks/maps.py",
    "measured",
    {
        "sheet": "Sheet",
        "engine": "Engine",
        "added": "Added time, %",
        "bytes": "Bytes per cell",
        "mapping": "APD map, s",
        "activation": "Activation error, ms",
        "apd": "APD90 error, ms",
    },
    keys=2,
)


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def measure(name: str, engine: str, run, duration: float, dt: float, side: int) -> None:
    run(duration=dt, sample=None)  # compiles
    go = partial(run, duration=duration, sample=None)
    pairs = [(timed(partial(go, record_from=duration)), timed(go)) for _ in range(REPEATS)]
    without, keeping = (min(seconds for _, seconds in runs) for runs in zip(*pairs, strict=True))
    result, row = pairs[0][1][0], [(x, side // 2) for x in range(side)]
    exact = go(sample=dt, probes=row)
    durations, mapping = timed(lambda: analysis.apd(result))
    half = float(exact.voltage.min() + exact.voltage[:, -1].max()) / 2
    times = [analysis.activation_times(x, threshold=half) for x in (result, exact)]
    TABLE.record(
        sheet=name,
        engine=engine,
        added=round(100 * (keeping / without - 1), 1),
        bytes=round(result.compressed.points.nbytes / side**2),
        mapping=round(mapping, 2),
        activation=significant(np.abs(times[0][:, side // 2] - times[1]).max(), 1),
        apd=significant(np.abs(durations[:, side // 2] - analysis.apd(exact)).max(), 2),
    )


if __name__ == "__main__":
    os.environ["DFC_THREADS"] = "1"
    for name, (model, side, amplitude, dt, method, duration) in CASES.items():
        pulse = dfc.Stimulus(amplitude, duration=1, region=np.s_[:8, :8])
        sheet = dfc.Tissue(model(), (side, side), dx=0.25, diffusion=0.1171, stimuli=pulse)
        measure(name, "reference", simulator(sheet, dt=dt, method=method), duration, dt, side)
        if side == 128:
            design = dfc.compile(sheet, dt=dt, method=method, target="vu9p")
            measure(name, "native", design.run, duration, dt, side)
