"""A stable spiral in the Minimal model, on a compiled design. It writes spiral.png and spiral.gif.

Its tip slides along a line of block and pivots at each end, so the core is long and thin.
"""

import matplotlib.pyplot as plt
import numpy as np

import dfc
from dfc import analysis

STEPPING = {"dt": 0.1, "method": "euler"}


def run(cells: int = 224, duration: float = 1200):
    sheet = dfc.Tissue(dfc.models.minimal("epi"), (cells, cells), dx=0.4, diffusion=0.1171)
    design = dfc.compile(sheet, target="vu9p", pipes=4, **STEPPING)
    return design.run(duration=duration, sample=5, initial=dfc.protocols.spiral(sheet, **STEPPING))


def period(result) -> float:
    """The spiral's period: the time between the last two waves, far from its core."""
    last, before = (analysis.activation_times(result, beat=beat) for beat in (-1, -2))
    return float(np.nanmedian(last - before))


def draw(result, tips, path: str) -> None:
    figure, (voltage, paths, front) = plt.subplots(1, 3, figsize=(14, 4.3), layout="constrained")
    analysis.plot_frame(result, voltage, time=result.t[-1])
    voltage.set_title(f"Minimal (epi): a turn every {period(result):.0f} ms")
    tips.plot(paths)
    analysis.wavefronts(result, time=result.t[-1]).plot(front)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    result = run()
    tips = analysis.spiral_tips(result)
    draw(result, tips, "spiral.png")
    analysis.export(result, "spiral.gif")
    print(f"At most {tips.count.max()} tip, which goes round every {period(result):.0f} ms")
    print("Wrote spiral.png and spiral.gif")
