"""What a live tissue and a saved run share: a grid coloured by one variable, and a probe."""

from abc import abstractmethod
from typing import Any

import numpy as np

from dfc.tools.viewer import colours
from dfc.tools.viewer.scene import Scene
from dfc.tools.viewer.solids import Voxels


class GridScene(Scene):
    """A tissue's grid, coloured by one variable, with a probe whose trace is plotted."""

    solid: Voxels

    def __init__(self, solid: Voxels, variables: list[str], first: str | None) -> None:
        self.solid = solid
        self.colourings = variables
        self.colouring = first or variables[0]
        self.probe = solid.middle()
        self._ranges: dict[str, tuple[float, float]] = {}

    @abstractmethod
    def values(self) -> Any:
        """The present value, in every cell, of the variable that is shown."""

    def widen(self, name: str, values: Any) -> None:
        """Extends a variable's colour scale to these values.

        It never shrinks, so nothing flickers.
        """
        flat = np.ravel(np.asarray(values, np.float64))
        if (sound := flat[np.isfinite(flat)]).size:
            low, high = self._ranges.get(name, (np.inf, -np.inf))
            self._ranges[name] = min(low, sound.min()), max(high, sound.max())

    def picture(self) -> colours.Picture:
        values = np.where(self.solid.inside, self.values(), np.nan)
        self.widen(self.colouring, values)
        low, high = self._ranges.get(self.colouring, (0.0, 0.0))
        high = high if high > low else low + (abs(low) or 1)
        return colours.ramp(values, low, high, (f"{low:.4g}", f"{high:.4g}"), "viridis")

    def marker(self) -> list[float] | None:
        return self.solid.centre(self.probe) if self.solid.inside.size > 1 else None

    def probed(self) -> str:
        """The trace's caption: the variable, the probe's cell and the value there."""
        where = f" at {list(self._name_of_probe())}" if self.probe else ""
        return f"{self.colouring}{where}: {np.asarray(self.values())[self.probe]:.4g}"

    def _name_of_probe(self) -> tuple[int, ...]:
        return self.probe


def extent(shape: tuple[int, ...]) -> str:
    """A tissue's size in words, for a subtitle."""
    return f"{' × '.join(map(str, shape))} cells" if shape else "one cell"
