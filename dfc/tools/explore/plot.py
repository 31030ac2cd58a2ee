"""Plots an exploration: speed and error against size, with a row for each target."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfc.cardiac.analysis.figures import new_figure
from dfc.tools.explore.points import Point

MOST_LABELS = 40  # in one panel
LEAST_ERROR = 1e-9  # where an exact design stands on a logarithmic axis


def draw(name: str, points: Sequence[Point], front: Sequence[int], into: Any) -> Any:
    """Plots the points, with those at the indices `front` marked, and gives the figure."""
    from matplotlib.colors import LogNorm

    made = {index: point for index, point in enumerate(points) if np.isfinite(point.size)}
    # An error that every design shares would only hide their differences.
    stepping = len({point.step_error for point in made.values()}) > 1
    errors = {
        i: max(x.error if stepping else x.rounding_error, LEAST_ERROR) for i, x in made.items()
    }
    label = "error of rounding and step" if stepping else "error of rounding"
    scale = LogNorm(min(errors.values(), default=1) / 1.05, max(errors.values(), default=1) * 1.05)
    targets = list(dict.fromkeys(point.report["target"] for point in made.values()))
    with new_figure(into, (11, 0.9 + 3.7 * max(len(targets), 1))) as figure:
        rows = figure.subplots(max(len(targets), 1), 2, squeeze=False)
        for target, (left, right) in zip(targets, rows, strict=False):
            own = {i: point for i, point in made.items() if point.report["target"] == target}
            speeds = {index: point.speed for index, point in own.items()}
            dots = _panel(left, own, speeds, errors, front, scale)
            _panel(right, own, errors, errors, front, scale)
            routed = all(point.standing == "routed" for point in own.values() if point.fits)
            left.set_ylabel(f"times real time ({'routed clock' if routed else 'predicted'})")
            right.set_ylabel(label)
            bar = figure.colorbar(dots, ax=left).ax
            bar.set_title("error", fontsize="medium")
            _plain_ticks(bar.yaxis)
        figure.suptitle(f"{name}: {len(front)} of {len(points)} designs are on the Pareto front")
        figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        return figure


def _panel(
    axes: Any,
    points: Mapping[int, Point],
    heights: Mapping[int, float],
    errors: Mapping[int, float],
    front: Sequence[int],
    scale: Any,
) -> Any:
    best = [index for index in front if index in points]
    kinds: dict[str, tuple[list[int], dict[str, Any]]] = {
        "on the front": (best, {"s": 80, "edgecolors": "black", "zorder": 3}),
        "dominated": ([i for i, x in points.items() if x.fits and i not in best], {"s": 18}),
        "too large": ([i for i, x in points.items() if not x.fits], {"s": 40, "marker": "x"}),
    }
    for label, (chosen, style) in kinds.items():
        places = [100 * points[i].size for i in chosen], [heights[i] for i in chosen]
        dots = axes.scatter(*places, c=[errors[i] for i in chosen], norm=scale, **style)
        axes.scatter([], [], color="0.6", label=label, **style)
    first = next(iter(points.values()))
    standings = " or ".join(dict.fromkeys(point.standing for point in points.values()))
    axes.set(xscale="log", yscale="log", xlabel=f"% of {first.report['target']} ({standings})")
    axes.margins(0.1)
    for axis in (axes.xaxis, axes.yaxis):
        _plain_ticks(axis)
    if len(best) <= MOST_LABELS:
        _number(axes, {index + 1: (100 * points[index].size, heights[index]) for index in best})
    return dots


def _plain_ticks(axis: Any) -> None:
    from matplotlib import ticker

    decades = np.ptp(np.log10(axis.get_view_interval()))
    axis.set_major_locator(ticker.LogLocator(subs=(1,) if decades > 3 else (1, 2, 5)))
    if decades < 1:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def _number(axes: Any, places: Mapping[int, tuple[float, float]]) -> None:
    """Labels designs with their numbers. Those that nearly cover each other share one label."""
    spans = np.ptp(np.log([axes.get_xlim(), axes.get_ylim()]), axis=1)
    labels: dict[tuple[float, float], list[int]] = {}
    for number, place in places.items():
        near = (x for x in labels if (abs(np.log(np.divide(x, place))) / spans < 0.04).all())
        labels.setdefault(next(near, place), []).append(number)
    for place, numbers in labels.items():
        text = ", ".join(map(str, numbers))
        axes.annotate(text, place, (0, 7), textcoords="offset points", ha="center", fontsize=8)
