"""The benchmark of Niederer et al. (2011): a wave crosses a slab of TP06 cells from one corner.

It prints the activation times at nine points, and draws how they converge as dx shrinks. The cells
time themselves, so nothing is recorded. A dx of 0.1 takes several minutes.

python examples/niederer.py --dx 0.5 0.2 0.1 --tuned
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import map_coordinates

import dfc

SIZE = (20, 7, 3)  # mm, with the fibres along the first axis
ALONG, ACROSS = 0.095298, 0.012576  # mm²/ms
STIMULATED = 1.5  # mm
STEPPING = {"dt": 0.01, "method": "rush-larsen"}
STRETCH, LONGEST = 5, 200  # ms
TOLERANCE = 0.01
# P1 to P9 in ms, by dx, from an independent program with the same 7-point scheme in float64.
EXPECTED = {
    0.5: (1.24, 114.30, 45.10, 125.53, 27.23, 115.74, 50.38, 126.47, 55.83),
    0.2: (1.24, 40.62, 35.24, 53.92, 12.01, 42.49, 36.73, 54.92, 25.25),
    0.1: (1.24, 30.78, 33.08, 44.44, 9.21, 32.26, 34.29, 45.37, 20.63),
}
LIMIT = 42.8  # of P8, as it is commonly quoted


def slab(model, dx):
    corner = np.s_[: int(STIMULATED / dx + 1e-9) + 1]
    return dfc.Tissue(
        model,
        [round(length / dx) + 1 for length in SIZE],
        dx=dx,
        diffusion=(ALONG, ACROSS),
        fibres=(1, 0, 0),
        activation=0,
        stimuli=dfc.Stimulus(35.714, duration=2, region=(corner,) * 3),
    )


def activation_map(run):
    """Runs on until every cell has activated."""
    result = None
    for _ in range(LONGEST // STRETCH):
        result = run(duration=STRETCH, sample=None, resume=result)
        times = dfc.analysis.activation_times(result)
        if np.isfinite(times).all():
            break
    return times


def reference_map(tissue):
    return activation_map(lambda **options: dfc.simulate(tissue, **STEPPING, **options))


def nine_points(times):
    corners = [times[x, y, z] for z in (0, -1) for x in (0, -1) for y in (0, -1)]
    return np.array([*corners, times[tuple(size // 2 for size in times.shape)]])


def compare(name, times, expected=None):
    """Prints a row, and says whether it is close enough."""
    error = 0 if expected is None else np.abs(times / expected - 1).max()
    shown = "" if expected is None else f"{error:9.2%}"
    print(f"{name:20}{''.join(f'{time:8.2f}' for time in times)}{shown}", flush=True)
    return error <= TOLERANCE


def draw(reference, tuned, path):
    """Draws the convergence. `reference` and `tuned` each hold an activation map for each dx."""
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    panels = figure.subplot_mosaic([["line", "corner"], ["map", "map"]], height_ratios=(3, 2.4))
    steps = sorted(reference)
    for dx in steps:
        times = reference[dx]
        share = np.linspace(0, 1, len(times))
        line = map_coordinates(times, np.outer(np.subtract(times.shape, 1), share), order=1)
        panels["line"].plot(share * np.linalg.norm(SIZE), line, label=f"dx = {dx:g} mm")
    panels["line"].set(xlabel="From P1 towards P8 (mm)", ylabel="Activation (ms)")

    corner = panels["corner"]
    corner.plot(steps, [reference[dx][-1, -1, -1] for dx in steps], "o-", label="dfc, float64")
    if tuned:
        corner.plot(list(tuned), [x[-1, -1, -1] for x in tuned.values()], "+", ms=14, label="tuned")
    others = [row[7] for row in EXPECTED.values()]
    corner.plot(list(EXPECTED), others, "ks", mfc="none", ms=11, label="an independent program")
    corner.axhline(LIMIT, color="0.5", ls=":", label=f"the limit, {LIMIT} ms")
    corner.set(xlabel="dx (mm)", ylabel="Activation at P8 (ms)", xlim=(0, 0.55), ylim=(0, 140))
    for panel in (panels["line"], corner):
        panel.legend(frameon=False)

    face = reference[steps[0]][:, :, 0].T
    bands = panels["map"].contourf(face, 20, extent=(0, SIZE[0], 0, SIZE[1]), cmap="viridis")
    panels["map"].set(aspect=1, xlabel="x (mm)", ylabel="y (mm)")
    panels["map"].set_title(f"The face z = 0, at dx = {steps[0]:g} mm")
    figure.colorbar(bands, label="Activation (ms)")
    figure.savefig(path, dpi=100)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dx", type=float, nargs="+", choices=EXPECTED, default=[0.5, 0.2])
    parser.add_argument(
        "--model", help="the benchmark's CellML file, in place of the built-in TP06"
    )
    parser.add_argument("--tuned", action="store_true", help="also tune a design, and run that")
    parser.add_argument("--picture", default="niederer.png")
    given = parser.parse_args(arguments)
    model = dfc.load(given.model) if given.model else dfc.models.tp06("epi")
    reference, tuned, close = {}, {}, []
    print(f"{'ms':20}{''.join(f'P{n + 1}'.rjust(8) for n in range(9))}{'error':>9}")
    for dx in given.dx:
        tissue = slab(model, dx)
        reference[dx] = reference_map(tissue)
        compare(f"dx {dx:g}, expected", EXPECTED[dx])
        close.append(compare("  float64", nine_points(reference[dx]), EXPECTED[dx]))
        if given.tuned:
            tuned[dx] = activation_map(dfc.compile(tissue, **STEPPING, target="vu9p").run)
            close.append(compare("  tuned", nine_points(tuned[dx]), nine_points(reference[dx])))
    draw(reference, tuned, given.picture)
    print(f"Wrote {given.picture}")
    if not all(close):
        raise SystemExit(f"A row is not within {TOLERANCE:.0%} of the one above it.")


if __name__ == "__main__":
    main()
