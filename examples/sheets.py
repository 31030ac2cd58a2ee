"""Sheets of Beeler-Reuter and TP06 cells. It writes sheets.png.

A wave leaves a corner, runs fastest along fibres at 30°, and goes round a scar. A larger, plain
sheet of each holds a spiral.
"""

import matplotlib.pyplot as plt
import numpy as np

import dfc
from dfc import analysis

MODELS = {"Beeler-Reuter": dfc.models.beeler_reuter, "TP06 (epi)": dfc.models.tp06}
DIFFUSION = 0.154  # mm²/ms, along the fibres; a quarter of it across
ANGLE = np.radians(30)


def scarred(model, cells: int = 80):
    """Runs one beat on a sheet with oblique fibres and a scar."""
    dx, stepping = 0.2, {"dt": 0.025, "method": "rush-larsen"}
    x, y = np.indices((cells, cells)) / cells
    sheet = dfc.Tissue(
        model,
        (cells, cells),
        dx=dx,
        diffusion=(DIFFUSION, DIFFUSION / 4),
        fibres=(np.cos(ANGLE), np.sin(ANGLE)),
        mask=np.hypot(x - 0.55, y - 0.4) > 0.13,
    )
    pulse = dfc.protocols.pulse(sheet, region=np.s_[:8, :8], **stepping)
    return dfc.simulate(sheet, duration=380, sample=0.25, stimuli=pulse, **stepping)


def spiral(model, cells: int = 144):
    stepping = {"dt": 0.05, "method": "rush-larsen"}
    sheet = dfc.Tissue(model, (cells, cells), dx=0.4, diffusion=DIFFUSION)
    start = dfc.protocols.spiral(sheet, **stepping)
    return dfc.simulate(sheet, duration=250, sample=5, initial=start, **stepping)


def draw(runs: dict, path: str) -> None:
    figure, rows = plt.subplots(len(runs), 4, figsize=(16, 7), layout="constrained", squeeze=False)
    for row, (name, (beat, turning)) in zip(rows, runs.items(), strict=True):
        times = analysis.activation_times(beat)
        analysis.plot_map(times, row[0], dx=beat.dx, label="activation (ms)", isolines=4)
        analysis.velocities(times, beat.dx).plot(row[1])
        analysis.plot_map(analysis.apd(beat), row[2], dx=beat.dx, label="APD90 (ms)")
        analysis.plot_frame(turning, row[3], time=turning.t[-1])
        row[0].set_title(name, loc="left")
    figure.savefig(path, dpi=75)


if __name__ == "__main__":
    draw({name: (scarred(make()), spiral(make())) for name, make in MODELS.items()}, "sheets.png")
    print("Wrote sheets.png")
