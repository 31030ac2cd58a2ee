"""The figures, axes and style that all plots share.

A plot goes `into` a file or some matplotlib axes, or with None only into a new figure.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dfc.util.errors import DfcError
from dfc.util.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 120
_STYLE: Any = {
    "svg.hashsalt": "dfc",
    "text.parse_math": False,  # a user's name is only text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
# No date, so that the same plot is the same file.
_METADATA: dict[str, Any] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@contextmanager
def new_figure(path: Any, size: tuple[float, float]) -> Iterator["Figure"]:
    """Yields a figure in dfc's style, and saves it at the end if there is a path."""
    import matplotlib  # slow to import, and most runs draw nothing
    from matplotlib.figure import Figure

    suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else None
    if path is not None and suffix not in _METADATA:
        raise DfcError(f"This plot goes into a .png, .svg or .pdf file, and not into {path}.")
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=size, dpi=DPI, layout="constrained")
        yield figure
        if suffix:
            with replacing(path) as draft:
                figure.savefig(draft, metadata=_METADATA[suffix])


@contextmanager
def axes_for(into: Any, size: tuple[float, float] = (6.4, 4.2)) -> Iterator[Any]:
    """Yields the axes that `into` is, or else those of a new figure that is saved to it."""
    import matplotlib.axes

    if isinstance(into, matplotlib.axes.Axes):
        with matplotlib.rc_context(_STYLE):
            yield into
    else:
        with new_figure(into, size) as figure:
            yield figure.subplots()


def lay_out_sheet(
    axes: Any,
    shape: tuple[int, ...],
    dx: float | None,
    names: str = "xy",
    origin: tuple[float, ...] = (0.0, 0.0),
) -> Any:
    """Sets up axes for a sheet, its first axis to the right. Gives an image's extent."""
    step, unit = (1, "cells") if dx is None else (dx, "mm")
    across, up = (
        (at - step / 2, at + (size - 0.5) * step) for at, size in zip(origin, shape, strict=True)
    )
    axes.set(xlim=across, ylim=up, aspect="equal")
    axes.set(xlabel=f"{names[0]} ({unit})", ylabel=f"{names[1]} ({unit})")
    axes.spines[:].set_visible(True)
    return (*across, *up)


def sheet_size(shape: tuple[int, ...]) -> tuple[float, float]:
    """The size in inches of a figure that suits a sheet of this shape."""
    return 6.4, min(max(4.6 * shape[1] / shape[0] + 0.8, 2.6), 7)
