"""The ECG of a strand through the heart's wall, with and without I_Kr block. It writes ecg.png.

The strand of TP06 cells is paced from its endocardial end, and seen from beyond the epicardial one.
"""

import matplotlib.pyplot as plt
import numpy as np

import dfc
from dfc import analysis

CELLS, DX = 100, 0.15
LAYERS = {"endo": np.s_[:15], "M": np.s_[15:50], "epi": np.s_[50:]}
ELECTRODE = CELLS * DX + 20  # mm
PERIOD = 1000


def last_beat(block: float, beats: int = 5):
    """Runs the strand with a share of I_Kr blocked."""
    types = {dfc.models.tp06(x).scaled("i_Kr", by=1 - block): cells for x, cells in LAYERS.items()}
    pacing = dfc.Stimulus(52, start=20, duration=1, period=PERIOD, region=np.s_[:7])
    wall = dfc.Tissue([*types][-1], CELLS, dx=DX, diffusion=0.154, cell_types=types, stimuli=pacing)
    start = (beats - 1) * PERIOD
    return dfc.simulate(wall, duration=start + 600, record_from=start, dt=0.02, sample=0.5)


def draw(results: dict, path: str) -> None:
    figure, (cells, leads) = plt.subplots(2, figsize=(8, 6), sharex=True, layout="constrained")
    for colour, (name, result) in zip(("C0", "C1"), results.items(), strict=True):
        ecg = analysis.pseudo_ecg(result, ELECTRODE)
        ecg.plot(leads, label=f"{name}: QT {ecg.qt():.0f} ms")
        for style, cell in ((":", 8), ("--", 32), ("-", 90)):
            cells.plot(result.t, result.voltage[:, cell], style, color=colour, linewidth=1)
    cells.legend(LAYERS, frameon=False)
    cells.set(ylabel="V (mV)", title="A transmural strand of TP06 cells, at 1 Hz")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    results = {"No drug": last_beat(0), "I_Kr blocked": last_beat(1)}
    draw(results, "ecg.png")
    for name, result in results.items():
        print(f"{name}: QT is {analysis.pseudo_ecg(result, ELECTRODE).qt():.0f} ms")
    print("Wrote ecg.png")
