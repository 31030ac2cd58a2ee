"""A strong shock ends a spiral, and a weak one does not. It writes defibrillation.png.

The sheet lies in a bath, between two plates. A uniform sheet would be polarised only at its edges.
This one has small vessels, which make virtual electrodes all over it. The shock is biphasic, as a
defibrillator's is: its second phase excites the side of each vessel that the first left at rest.
"""

import matplotlib.pyplot as plt
import numpy as np

import dfc

STEPPING = {"dt": 0.1, "method": "rush-larsen"}
SHOCKS = {"Weak shock": 30.0, "Strong shock": 160.0}
START, REVERSAL, STOP, END = 200, 208, 214, 400  # in ms
CELLS, MARGIN = 64, 3


def sheet() -> dfc.Tissue:
    vessels = np.random.default_rng(0).random((CELLS, CELLS)) <= 0.06
    return dfc.Tissue(
        dfc.models.karma(),
        (CELLS + 2 * MARGIN,) * 2,
        dx=0.35,
        mask=np.pad(~vessels, MARGIN),
        diffusion=(0.124, 0.03),
        extracellular=(0.446, 0.3),
        bath=0.5,
        stimuli=[],
    )


def biphasic(amplitude: float) -> list[dfc.Shock]:
    plates = {"anode": np.s_[0], "cathode": np.s_[-1]}
    return [
        dfc.Shock(amplitude, start=START, duration=REVERSAL - START, **plates),
        dfc.Shock(-0.6 * amplitude, start=REVERSAL, duration=STOP - REVERSAL, **plates),
    ]


def run():
    """For each shock, the run from its start. The cheaper monodomain forms the spiral."""
    tissue = sheet()
    plain = tissue.monodomain()
    start = dfc.protocols.spiral(plain, **STEPPING)
    spiral = dfc.simulate(plain, duration=START, initial=start, sample=None, **STEPPING)
    options = {"duration": END - START, "resume": spiral, "sample": 2}
    return {
        name: dfc.simulate(tissue, stimuli=biphasic(amplitude), **options)
        for name, amplitude in SHOCKS.items()
    }


def excited(result) -> float:
    """The share of the tissue that is excited at the end."""
    return float(np.mean(result.voltage[-1, result.grid.inside] > 1))


def draw(results, path: str) -> None:
    times = (START, REVERSAL, START + 50, END)
    figure, rows = plt.subplots(2, len(times), figsize=(13, 6.2), layout="constrained")
    for row, (name, result) in zip(rows, results.items(), strict=True):
        extent = [0, result.dx * (len(result.voltage[0]) - 1)] * 2
        for axes, time in zip(row, times, strict=True):
            frame = result.voltage[np.searchsorted(result.t, time)]
            frame = np.where(result.grid.inside, frame, np.nan).T
            shown = axes.imshow(frame, "magma", vmin=-1, vmax=5, origin="lower", extent=extent)
            axes.set(title=f"{name}, {time} ms", xlabel="mm")
    figure.colorbar(shown, ax=rows, label="voltage")
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    results = run()
    draw(results, "defibrillation.png")
    for name, result in results.items():
        print(f"{name}: {excited(result):.0%} of the sheet is still excited at {END} ms")
    print("Wrote defibrillation.png")
