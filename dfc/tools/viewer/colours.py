"""Colours for the viewer: a frame has a byte, or level, for each point, and a palette for those."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import NDArray

Levels = NDArray[np.uint8]

TOP = 254  # the highest level of a ramp
NO_VALUE = 255
GREY = (0.5, 0.5, 0.5)
WAVE = LinearSegmentedColormap.from_list("wave", ["#ffffff", "#ffe600", "#ff8c00", "#c8141e"])
REGION_COLOURS = colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3]  # the strong ones first
FRONT = len(REGION_COLOURS)  # the level after the regions', which is white


@dataclass(frozen=True)
class Picture:
    """The colour of every point at one moment, with the legend that explains it."""

    levels: Levels
    palette: NDArray[np.uint8]  # red, green and blue for each of the 256 levels
    legend: dict[str, Any]


def ramp(values: Any, low: float, high: float, ends: tuple[str, str], colours: Any) -> Picture:
    """Values on a colour map from `low` to `high`, which the legend labels with `ends`."""
    scaled = np.clip((np.ravel(values) - low) * (TOP / (high - low)), 0, TOP)
    levels = np.rint(np.nan_to_num(scaled, nan=NO_VALUE)).astype(np.uint8)
    shades = colormaps.get_cmap(colours)(np.linspace(0, 1, TOP + 1))[:, :3]
    return Picture(levels, _palette(shades), {"ends": ends, "range": (low, high)})


def regions(names: list[str], numbers: NDArray[Any], front: NDArray[np.bool_]) -> Picture:
    """Each point has the colour of its region, `names[number]`, but for those at a wave's front."""
    levels = np.where(front, FRONT, numbers % FRONT).astype(np.uint8)
    swatches = [(name, to_hex(c)) for name, c in zip(names, REGION_COLOURS, strict=False)]
    if len(names) > FRONT:
        swatches.append((f"and {len(names) - FRONT:,} more in the same colours", "transparent"))
    return Picture(levels, _palette([*REGION_COLOURS, (1, 1, 1)]), {"swatches": swatches})


def _palette(shades: Any) -> NDArray[np.uint8]:
    whole = np.full((256, 3), GREY)
    whole[: len(shades)] = shades
    return np.rint(255 * whole).astype(np.uint8)
