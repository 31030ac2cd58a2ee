"""Time and peak memory to record, save and measure a long run, each size in a fresh process.

The baseline for a map is `analysis.beats` on one cell after another.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from result_tables import Table

import dfc
from dfc import analysis

SIDE = 256
BASELINE_CELLS = 1024
TABLE = Table(
    "recording",
    "python benchmarks/recording.py",
    "measured",
    {
        "size": "Recording, MiB",
        "run": "Run, s",
        "save": "Save, s",
        "map": "Map, s",
        "loop": "Map by `beats` on each cell, s",
        "peak": "Peak memory, MiB",
    },
)


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def measure(samples: int) -> None:
    pulse = dfc.Stimulus(3, duration=1, region=np.s_[::16])
    sheet = dfc.Tissue(dfc.models.karma(), (SIDE, SIDE), dx=0.5, diffusion=0.11, stimuli=pulse)
    options = {"duration": samples / 4, "dt": 0.25, "sample": 0.25, "method": "euler"}
    result, running = timed(lambda: dfc.simulate(sheet, **options))
    with tempfile.TemporaryDirectory() as folder:
        _, saving = timed(lambda: result.save(Path(folder) / "run.npz"))
        result = dfc.load_result(Path(folder) / "run.npz")
        _, mapping = timed(lambda: analysis.activation_times(result))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        traces = result.voltage.reshape(len(result.t), -1)[:, :BASELINE_CELLS].T.copy()
        _, looping = timed(lambda: [analysis.beats(result.t, trace) for trace in traces])
    TABLE.record(
        size=round(result.voltage.nbytes / 2**20),
        run=round(running, 1),
        save=round(saving, 1),
        map=round(mapping, 1),
        loop=round(looping * SIDE**2 / BASELINE_CELLS),
        peak=round(peak),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        for samples in (1024, 4096):
            subprocess.run([sys.executable, __file__, str(samples)], check=True)
