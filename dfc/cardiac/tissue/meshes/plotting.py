"""Draws a shaded picture of a surface, coloured by a value at each point."""

from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from dfc.cardiac.tissue.meshes.geometry import Array

NO_VALUE = "0.8"
LIGHT = np.array([-0.35, 0.45, 0.82])  # from the upper left, as the viewer sees it


def draw(
    points: Array,
    triangles: Array,
    values: Array,
    *,
    ax: Any,
    view: tuple[float, float],
    cmap: Any,
    limits: tuple[float, float] | None,
    label: str | None,
) -> Any:
    """Draws the triangles by the painter's algorithm, and gives the Matplotlib axes."""
    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    azimuth, elevation = np.radians(view)
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    level = np.cos(elevation)
    towards = np.array([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(elevation)])
    seen = points @ np.array([right, np.cross(towards, right), towards]).T

    a, b, c = seen[triangles.T]
    normals = np.cross(b - a, c - a)
    facing = np.flatnonzero(normals[:, 2] > 0)
    facing = facing[np.argsort((a + b + c)[facing, 2], kind="stable")]  # the farthest first
    triangles, normals = triangles[facing], normals[facing]
    lit = np.clip(normals @ LIGHT / np.linalg.norm(normals, axis=1), 0, 1)

    known = values[np.isfinite(values)]
    if limits is None:
        limits = (known.min(), known.max()) if known.size else (0, 1)
    scale = Normalize(*limits)
    palette = ScalarMappable(scale, colormaps.get_cmap(cmap).with_extremes(bad=NO_VALUE))
    # The median, since a mean would invent values along a wavefront or between two regions.
    colours = palette.to_rgba(np.ma.masked_invalid(np.sort(values[triangles], axis=1)[:, 1]))
    colours[:, :3] *= 0.5 + 0.5 * lit[:, None]
    ax.add_collection(
        PolyCollection(
            list(seen[triangles, :2]), facecolors=colours, linewidths=0, antialiaseds=False
        )
    )
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()
    if label:
        ax.figure.colorbar(palette, ax=ax, label=label, shrink=0.8)
    return ax
