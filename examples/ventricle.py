"""A wave through ventricles with fibres. It writes ventricle.png, and ventricle.vtu for ParaView.

    python examples/ventricle.py [MESH] [--scale 10] [--dx 0.5]

The wave starts at the mesh's lowest point. Each cell keeps its own activation time, so no movie is
recorded. Without a mesh, the ventricles are generated. A mesh with no fibres gets them by rule.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np

import dfc
from dfc import analysis

STEPPING = {"dt": 0.1, "method": "euler"}
DIFFUSION = (0.3, 0.1171)  # along the fibres, and across them
RADIUS = 3  # mm, of the stimulus
STRETCH = 20  # ms


def activate(mesh, dx: float):
    """Runs until the wave reaches no more cells."""
    heart = dfc.Tissue.from_mesh(
        dfc.models.minimal(), mesh, dx=dx, diffusion=DIFFUSION, activation=0.5
    )
    lowest = dfc.Near(mesh.points[mesh.points[:, 2].argmin()], radius=RADIUS)
    pulse = dfc.protocols.pulse(heart, region=lowest, **STEPPING)
    result, reached, cells = None, 0, heart.grid.live_cells
    while True:
        options = {"duration": STRETCH, "sample": None, "stimuli": pulse, **STEPPING}
        result = dfc.simulate(heart, resume=result, **options)
        before, reached = reached, np.isfinite(analysis.activation_times(result)).sum()
        print(f"{result.snapshot.time:4.0f} ms: {reached:,} of {cells:,} cells")
        if reached in (before, cells):
            return result


def draw(mesh, result, path: str) -> None:
    times = analysis.activation_times(result)
    figure, (outside, cut) = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
    mesh.plot(analysis.at_points(result, mesh, times), ax=outside, limits=(0, np.nanmax(times)))
    middle = times[:, times.shape[1] // 2]
    analysis.plot_map(middle, cut, dx=result.dx, label="activation (ms)", isolines=10)
    cut.images[0].set_clim(0, np.nanmax(times))
    cut.set(ylabel="z (mm)", title="Cut at mid y, with a line every 10 ms")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mesh", nargs="?", help="a file of tetrahedra, such as heart.vtu")
    parser.add_argument("--scale", type=float, help="10 for a mesh in cm")
    parser.add_argument("--dx", type=float, default=0.75, help="between cells, in mm")
    options = parser.parse_args()
    try:
        mesh = dfc.Mesh.read(options.mesh) if options.mesh else dfc.Mesh.ventricles()
        mesh = mesh if options.scale is None else mesh.scaled(options.scale)
        mesh = mesh.with_fibres() if mesh.fibres is None else mesh
        result = activate(mesh, options.dx)
    except dfc.DfcError as error:
        parser.error(str(error))
    draw(mesh, result, "ventricle.png")
    analysis.export(result, "ventricle.vtu", mesh=mesh)
    print("Wrote ventricle.png and ventricle.vtu")


if __name__ == "__main__":
    main()
