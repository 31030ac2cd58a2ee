"""The dog-bone of virtual electrodes round a point cathode. It writes virtual_electrodes.png.

Heart muscle is more anisotropic inside its cells than outside. So a cathode depolarises a dog-bone
across the fibres, and hyperpolarises two spots along them (Sepulveda, Roth and Wikswo 1989). With
equal anisotropy ratios, as in a monodomain, it depolarises only an ellipse.
"""

import matplotlib.pyplot as plt
import numpy as np

import dfc

CAPACITANCE = 1.4  # of the membrane, in µF for each mm³, which turns S/m into mm²/ms
INTRACELLULAR = np.array([0.174, 0.019]) / CAPACITANCE  # along the fibres, and across them
EXTRACELLULAR = {
    "Measured anisotropy": np.array([0.625, 0.236]) / CAPACITANCE,
    "Equal anisotropy ratios": INTRACELLULAR * 0.625 / 0.174,
}
SIZE = (12.0, 8.0)  # in mm, with the fibres along the first axis
CURRENT = 30.0  # in µA for each mm of thickness


def run(extracellular, dx: float = 0.08):
    """The change in voltage after 5 ms, in a passive sheet whose edge is the anode."""
    membrane = dfc.Model("passive")
    voltage = membrane.state("V", 0.0)
    membrane.ode(voltage, -voltage / 5)
    half = [round(side / 2 / dx) for side in SIZE]
    edge = np.pad(np.zeros([2 * n - 1 for n in half], bool), 1, constant_values=True)
    shock = dfc.Shock(CURRENT / CAPACITANCE / dx**2, duration=5, cathode=tuple(half), anode=edge)
    sheet = dfc.Tissue(
        membrane, edge.shape, dx=dx, diffusion=INTRACELLULAR, extracellular=extracellular
    )
    return dfc.simulate(sheet, duration=5, dt=0.02, sample=5, stimuli=shock)


def draw(results, path: str) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained", sharey=True)
    levels = [-2, -1, -0.5, -0.2, 0.2, 0.5, 1, 2, 5, 10]
    colours = plt.get_cmap("RdBu_r")([0.05, 0.15, 0.25, 0.38, 0.5, 0.6, 0.67, 0.74, 0.82, 0.9, 1.0])
    for axes, (title, result) in zip(panels, results.items(), strict=True):
        change = result.voltage[-1]
        x, y = (result.dx * (np.arange(n) - n // 2) for n in change.shape)
        shown = axes.contourf(x, y, change.T, levels, colors=colours, extend="both")
        axes.set(title=title, xlabel="along the fibres (mm)", aspect=1, xlim=(-4, 4), ylim=(-3, 3))
    panels[0].set_ylabel("across the fibres (mm)")
    figure.colorbar(shown, ax=panels, label="change in voltage (mV)", ticks=levels)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    draw({name: run(rates) for name, rates in EXTRACELLULAR.items()}, "virtual_electrodes.png")
    print("Wrote virtual_electrodes.png")
