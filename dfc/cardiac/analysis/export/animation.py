"""An animated GIF."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.analysis.plots import plotted_sample
from dfc.cardiac.analysis.samples import SampledVariable
from dfc.cardiac.sim.results.result import Result
from dfc.util.files import replacing
from dfc.util.progress import progress

MOST_FRAMES = 200
FRAME_MS = 50
DPI = 80


def write_gif(path: Path, result: Result, name: str | None) -> None:
    """Writes a recorded variable as an animation of at most `MOST_FRAMES` frames."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    sampled = SampledVariable.of(result, name)
    shown = range(0, len(sampled.t), -(-len(sampled.t) // MOST_FRAMES))
    with (
        plotted_sample(sampled, 0, None, sampled.name) as (figure, redraw),
        progress(f"Writing {path}", len(shown)) as advance,
    ):
        canvas, clock = FigureCanvasAgg(figure), figure.suptitle("0 ms")
        figure.set_dpi(DPI)
        canvas.draw()
        figure.set_layout_engine("none")  # so that nothing moves between frames

        def pictures() -> Iterator[Any]:
            for index in shown:
                redraw(sampled.frame(index))
                clock.set_text(f"{sampled.t[index]:g} ms")
                canvas.draw()
                advance(1)
                yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

        frames = pictures()
        # Its colour bar has every colour that the others need.
        first = next(frames).quantize(method=Image.Quantize.MAXCOVERAGE)
        others = (frame.quantize(palette=first, dither=Image.Dither.NONE) for frame in frames)
        with replacing(path) as draft:
            first.save(draft, "GIF", save_all=True, append_images=others, duration=FRAME_MS, loop=0)
