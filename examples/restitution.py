"""Restitution of APD and of conduction velocity, on cables. It writes restitution.png."""

import matplotlib.pyplot as plt
import numpy as np

import dfc
from dfc import analysis

MODELS = {
    "Minimal (epi)": dfc.models.minimal,
    "Beeler-Reuter": dfc.models.beeler_reuter,
    "TP06 (epi)": dfc.models.tp06,
}
STEPPING = {"dt": 0.02, "method": "rush-larsen"}
COUPLINGS = [1000, 800, 650, 550, 480, 430, 400, 380, *range(360, 270, -10)]
PERIODS = [1000, 700, 500, 420, *range(360, 210, -20)]


def curves(model):
    """A model's restitution curves, by S1-S2 and by dynamic pacing."""
    cable = dfc.Tissue(model, 64, dx=0.2, diffusion=0.1171)
    return (
        analysis.restitution_s1_s2(cable, COUPLINGS, period=1000, beats=5, **STEPPING),
        analysis.restitution_dynamic(cable, PERIODS, beats=10, **STEPPING),
    )


def draw(found: dict, path: str) -> None:
    figure, (apd, speed, paced) = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
    for name, (premature, dynamic) in found.items():
        premature.plot(apd, label=name)
        premature.plot_velocity(speed)
        paced.plot(dynamic.cycle, dynamic.apd, ".")
    apd.set_title("S1-S2, after five beats at 1 Hz")
    speed.set_title("The same beats")
    paced.set(xlabel="period (ms)", ylabel="APD (ms)", title="Dynamic pacing: the last two beats")
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    found = {name: curves(make()) for name, make in MODELS.items()}
    draw(found, "restitution.png")
    for name, (premature, _) in found.items():
        print(
            f"{name}: APD90 from {premature.apd[0]:.0f} down to {np.nanmin(premature.apd):.0f} ms"
        )
    print("Wrote restitution.png")
