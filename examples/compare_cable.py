"""Measures and draws two runs of one cable, as `dfc simulate` and `dfc run` save them.

python examples/compare_cable.py reference.npz design.npz --dx 0.25 --picture wave.png
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import dfc


def measure(run, dx):
    """A run's APD90 at three quarters of the cable's length, and its wave's velocity."""
    t, voltage = run["t"], run["voltage"]
    return {
        "APD90 (ms)": dfc.analysis.apd(t, voltage[:, 3 * voltage.shape[1] // 4]),
        "velocity (mm/ms)": dfc.analysis.conduction_velocity(t, voltage, dx),
    }


def draw(reference, design, dx, path):
    t, voltage = design["t"], design["voltage"]
    cell = 3 * voltage.shape[1] // 4
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    wave, trace = figure.subplots(1, 2)
    extent = (t[0], t[-1], 0, dx * voltage.shape[1])
    image = wave.imshow(voltage.T, origin="lower", aspect="auto", extent=extent, cmap="inferno")
    figure.colorbar(image, label="voltage")
    wave.set(xlabel="time (ms)", ylabel="position (mm)", title="The design's wave")
    trace.plot(reference["t"], reference["voltage"][:, cell], "0.75", lw=4, label="float64")
    trace.plot(t, voltage[:, cell], lw=1.2, label="design")
    trace.set(xlabel="time (ms)", title=f"At {cell * dx:g} mm")
    trace.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=np.load)
    parser.add_argument("design", type=np.load)
    parser.add_argument("--dx", type=float, required=True)
    parser.add_argument("--tolerance", type=float, default=0.002)
    parser.add_argument("--picture")
    given = parser.parse_args(arguments)
    expected, actual = measure(given.reference, given.dx), measure(given.design, given.dx)
    errors = {name: abs(actual[name] / expected[name] - 1) for name in expected}
    print(f"{'':18}{'float64':>10}{'design':>10}{'error':>10}")
    for name, error in errors.items():
        print(f"{name:18}{expected[name]:10.4f}{actual[name]:10.4f}{error:10.1e}")
    if given.picture:
        draw(given.reference, given.design, given.dx, given.picture)
    if not all(error <= given.tolerance for error in errors.values()):
        raise SystemExit(f"The design is not within {given.tolerance:g} of float64.")


if __name__ == "__main__":
    main()
