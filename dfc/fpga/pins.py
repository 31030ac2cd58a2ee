"""The ports of a board's top module, and their places on the package."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Pin:
    """A port of the top module, of one or more bits."""

    name: str
    width: int
    inward: bool
    pull: str | None = None  # "UP" or "DOWN"

    @property
    def bit_names(self) -> list[str]:
        """The name of each bit in constraints. The tools give a port of one bit no index."""
        if self.width == 1:
            return [self.name]
        return [f"{self.name}[{bit}]" for bit in range(self.width)]


@dataclass(frozen=True)
class Pad:
    """The place where one bit of a port leaves the package."""

    port: str
    site: str
    attributes: Mapping[str, object] = field(default_factory=dict)
    pull: str | None = None  # "UP" or "DOWN"
    clock_mhz: float | None = None  # if it brings in a clock that is unrelated to the oscillator


@dataclass(frozen=True)
class Led:
    """One of a board's LEDs."""

    name: str  # for messages, as "LED 0"
    site: str
    attributes: Mapping[str, object]
    active_low: bool
