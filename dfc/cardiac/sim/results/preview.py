"""The pictures that a notebook shows of a result. `dfc.analysis` draws those that users ask for."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dfc.util.notebook import html_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CELLS = 8  # in one plot of traces


def traces_html(
    name: str,
    t: NDArray[np.float64],
    trace: NDArray[np.float64],
    columns: NDArray[np.int64],
    legend: Callable[[NDArray[np.int64]], Sequence[str]],
) -> str:
    """Plots a variable against time, in a few of some columns, which `legend` gives names for."""
    spread = np.linspace(0, len(columns) - 1, min(len(columns), MOST_CELLS))
    chosen = columns[spread.round().astype(int)]

    def draw(axes: "Axes") -> None:
        axes.plot(t, trace.reshape(len(t), -1)[:, chosen], linewidth=1.2)
        axes.set(xlabel="time (ms)", ylabel=name)
        if names := legend(chosen):
            axes.legend(names, title="cell", loc="upper left", bbox_to_anchor=(1, 1))

    return _html(draw)


def map_html(label: str, values: NDArray[np.float64], dx: float | None) -> str:
    """Plots a value for each cell: a curve for a cable, else an image. A slab is cut in half."""
    unit, size = ("mm", dx) if dx else ("cells", 1.0)

    def draw(axes: "Axes") -> None:
        if values.ndim == 1:
            axes.plot(np.arange(len(values)) * size, values)
            axes.set(xlabel=f"x ({unit})", ylabel=label)
            return
        sheet = values if values.ndim == 2 else values[..., values.shape[2] // 2]
        width, height = (size * (cells - 0.5) for cells in sheet.shape)
        image = axes.imshow(sheet.T, origin="lower", extent=(-size / 2, width, -size / 2, height))
        title = "" if values.ndim == 2 else "cut at mid z"
        axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})", title=title)
        axes.figure.colorbar(image, label=label)

    return _html(draw)


def _html(draw: Callable[["Axes"], None]) -> str:
    import matplotlib  # slow to import, and most runs draw nothing
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False}):  # a user's name is only text
        figure = Figure(figsize=(6.4, 4.2), dpi=120, layout="constrained")
        draw(figure.subplots())
        return html_figure(figure)
