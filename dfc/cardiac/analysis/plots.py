"""Plots of maps, frames and traces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dfc.cardiac.analysis.figures import axes_for, lay_out_sheet, new_figure, sheet_size
from dfc.cardiac.analysis.samples import SampledVariable, numbers
from dfc.cardiac.analysis.traces import Array
from dfc.cardiac.sim.results.result import Result
from dfc.util.checks import positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

MOST_TRACES = 8
MAP_COLOURS, VOLTAGE_COLOURS = "viridis", "magma"

Redraw = Callable[[Array], None]


@suggests_keywords
def plot_map(
    values: Any,
    into: Any = None,
    *,
    dx: float | None = None,
    label: str = "",
    isolines: float | None = None,
) -> Any:
    """Plots a value for each cell, such as its activation time, and gives the figure.

    `isolines` is the step between contour lines. A slab is seen from three sides, and cut through
    its middle.
    """
    array = numbers(values, "A map, such as activation_times(result),")
    if not 1 <= array.ndim <= 3 or not array.size:
        raise DfcError(f"A map has one to three axes, not shape {array.shape}.")
    known = array[np.isfinite(array)]
    if not known.size:
        raise DfcError("No cell of this map has a value. Did the wave pass within the recording?")
    ends = float(known.min()), float(known.max())
    levels: Any = [] if isolines is None else _levels(ends, positive(isolines, "isolines"))
    spacing = None if dx is None else positive(dx, "dx")
    with plotted_field(array, into, spacing, label, ends, MAP_COLOURS, levels) as (figure, _):
        return figure


@suggests_keywords
def plot_frame(result: Result, into: Any = None, *, time: float, name: str | None = None) -> Any:
    """Plots the voltage, or another recorded variable, at the sample nearest to `time`."""
    sampled = SampledVariable.of(result, name)
    index = sampled.nearest(time)
    label = f"{sampled.name} at {sampled.t[index]:g} ms"
    with plotted_sample(sampled, index, into, label) as (figure, _):
        return figure


@suggests_keywords
def plot_traces(result: Result, into: Any = None, *, name: str | None = None) -> Any:
    """Plots a variable against time, in up to eight cells spread evenly among those recorded."""
    sampled = SampledVariable.of(result, name)
    cells = np.flatnonzero(sampled.inside)
    chosen = cells[np.linspace(0, len(cells) - 1, min(len(cells), MOST_TRACES)).round().astype(int)]
    traces = sampled.values.reshape(len(sampled.t), -1)[:, chosen]
    with axes_for(into) as axes:
        axes.plot(sampled.t, traces, linewidth=1.2)
        axes.set(xlabel="time (ms)", ylabel=sampled.name)
        if sampled.shape:
            names = cell_names(result, chosen)
            axes.legend(names, title="cell", loc="upper left", bbox_to_anchor=(1, 1))
        return axes.figure


def cell_names(result: Result, columns: Any) -> list[str]:
    """Labels such as "[3, 0]" for some of the recorded cells."""
    cells = columns if result.probes is None else result.probes[columns]
    places = np.unravel_index(cells, result.snapshot.shape or (1,))
    return [str(place) for place in np.transpose(places).tolist()]


def plotted_sample(sampled: SampledVariable, index: int, into: Any, label: str) -> Any:
    """Plots one sample as `plotted_field` does, on a colour scale that suits every sample."""
    if sampled.probed or not sampled.shape:
        raise DfcError("A picture needs every cell of a tissue. For probes, plot the traces.")
    return plotted_field(
        sampled.frame(index), into, sampled.dx, label, sampled.extremes, VOLTAGE_COLOURS, []
    )


@contextmanager
def plotted_field(
    values: Array,
    into: Any,
    dx: float | None,
    label: str,
    ends: tuple[float, float],
    colours: str,
    levels: Any,
) -> Iterator[tuple[Any, Redraw]]:
    """Plots a cable, a sheet or a slab. Yields the figure, and a function to change its values."""
    if values.ndim == 1:
        with axes_for(into) as axes:
            (line,) = axes.plot(np.arange(len(values)) * (dx or 1), values)
            axes.update_datalim([(0, end) for end in ends])
            axes.set(xlabel="x (mm)" if dx else "x (cells)", ylabel=label)
            yield axes.figure, line.set_ydata
    elif values.ndim == 2:
        with axes_for(into, sheet_size(values.shape)) as axes:
            image = _image(axes, values, dx, "xy", ends, colours, levels)
            axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=label)
            yield axes.figure, lambda other: image.set_data(other.T)
    else:
        with new_figure(into, (10, 6.4)) as figure:
            views, images = _views(np.isfinite(values)), []
            panels = figure.subplots(2, 3).flat
            for axes, (title, names, see) in zip(panels, views, strict=True):
                images.append(_image(axes, see(values), dx, names, ends, colours, levels))
                axes.set_title(title, fontsize="medium")
            figure.colorbar(images[0], ax=figure.axes, label=label, shrink=0.6)

            def redraw(other: Array) -> None:
                for image, (*_, see) in zip(images, views, strict=True):
                    image.set_data(see(other).T)

            yield figure, redraw


def _image(
    axes: Any, values: Array, dx: float | None, names: str, ends: Any, colours: str, levels: Any
) -> Any:
    extent = lay_out_sheet(axes, values.shape, dx, names)
    placed = {"origin": "lower", "extent": extent}
    if len(levels) and min(values.shape) > 1 and np.isfinite(values).any():
        axes.contour(values.T, levels, colors="white", linewidths=0.6, linestyles="-", **placed)
    return axes.imshow(values.T, cmap=colours, vmin=ends[0], vmax=ends[1], **placed)


def _views(inside: Any) -> list[tuple[str, str, Callable[[Array], Array]]]:
    """Six views of a slab: along each axis its surface, and its section through the middle."""

    def view(axis: int, title: str, depth: Any) -> tuple[str, str, Callable[[Array], Array]]:
        name = "xyz"[axis]
        return (
            title.format(name),
            "xyz".replace(name, ""),
            lambda values: np.take_along_axis(values, depth, axis).squeeze(axis),
        )

    return [
        *(view(i, "seen from low {}", inside.argmax(i, keepdims=True)) for i in range(3)),
        *(view(i, "cut at mid {}", np.full((1, 1, 1), inside.shape[i] // 2)) for i in range(3)),
    ]


def _levels(ends: tuple[float, float], step: float) -> Array:
    if ends[1] - ends[0] > 500 * step:
        raise DfcError(f"isolines = {step:g} is too many for {ends[0]:g} to {ends[1]:g}. Raise it.")
    return step * np.arange(np.floor(ends[0] / step) + 1, np.ceil(ends[1] / step))
