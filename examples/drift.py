"""How far TP06 drifts from float64 in ten minutes of pacing, tuned and in binary32.

A concentration moves by about 1e-7 of itself in a step, which binary32 rounds away. The tuner gives
such a state the bits that it needs. This takes about five minutes, and writes drift.png.
"""

import numpy as np
from matplotlib.figure import Figure

import dfc

STEPPING = {"dt": 0.02, "method": "rush-larsen"}
PERIOD = 1000
PRECISIONS = {"tuned": "auto", "binary32": dfc.dfeFloat(8, 24)}
BOUNDS = {"APD90": 0.5, "Na_i": 0.1, "K_i": 0.1}  # per cent


def follow(run, beats: int, every: int) -> np.ndarray:
    """Paces in stretches of several beats, and measures the last beat of each stretch."""
    rows, result = [], None
    for _ in range(beats // every):
        result = run(duration=(every - 1) * PERIOD, sample=None, resume=result)
        result = run(duration=PERIOD, sample=0.1, resume=result)
        ions = (float(result.final[name]) for name in ("Na_i", "K_i"))
        rows.append([dfc.analysis.apd(result.t, result.voltage), *ions])
    return np.array(rows)


def drifts(beats: int = 600, every: int = 20) -> dict[str, np.ndarray]:
    """For each precision, the measures' differences from float64 in per cent."""
    pacing = dfc.Stimulus(52, start=10, duration=1, period=PERIOD)
    cell = dfc.Tissue(dfc.models.tp06("epi"), shape=(), stimuli=[pacing])
    exact = follow(lambda **run: dfc.simulate(cell, **STEPPING, **run), beats, every)
    found = {}
    for name, precision in PRECISIONS.items():
        design = dfc.compile(cell, **STEPPING, precision=precision, target="vu9p")
        found[name] = 100 * (follow(design.run, beats, every) / exact - 1)
    return found


def draw(found: dict[str, np.ndarray], beats: int, path: str) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = figure.subplots(1, len(BOUNDS))
    for column, (axes, (measure, bound)) in enumerate(zip(panels, BOUNDS.items(), strict=True)):
        axes.axhspan(-bound, bound, color="0.92", label="allowed")
        for name, rows in found.items():
            axes.plot(np.linspace(0, beats, len(rows) + 1)[1:], rows[:, column], label=name)
        axes.set(title=measure, xlabel="beat")
    panels[0].set_ylabel("difference from float64 (%)")
    panels[0].legend(frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    found = drifts(600)
    draw(found, 600, "drift.png")
    for name, rows in found.items():
        print(name, *(f"{x} {error:+.4f} %" for x, error in zip(BOUNDS, rows[-1], strict=True)))
