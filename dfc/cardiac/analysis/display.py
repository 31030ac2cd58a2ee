"""A result as a notebook shows it."""

import numpy as np

from dfc.cardiac.analysis.movie import geometry
from dfc.cardiac.analysis.pictures import plot_map, plot_traces
from dfc.cardiac.sim.result import Result
from dfc.util.notebook import html_figure, html_text

MOST_PLOTTED = 4  # variables


def result_html(result: Result) -> str:
    """Some cells against time, and the whole tissue at the end."""
    names = list(result.traces)[:MOST_PLOTTED] if len(result.t) > 1 else []
    figures = [plot_traces(result, name=name) for name in names]
    if result.snapshot.shape and (name := result.voltage_name):
        last = np.where(geometry(result)[0], result.final[name], np.nan)
        if np.isfinite(last).any():
            label = f"{name} at {result.snapshot.time:g} ms"
            figures.append(plot_map(last, dx=result.dx, label=label))
    warning = html_text(f"Out of range: {', '.join(result.saturated)}") if result.saturated else ""
    return html_text(result) + warning + "".join(map(html_figure, figures))
