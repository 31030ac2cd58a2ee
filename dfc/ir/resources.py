"""The kinds of hardware that a design uses."""

from dataclasses import asdict, astuple, dataclass
from typing import Annotated

from dfc.util.serial import UNLESS_DEFAULT


@dataclass(frozen=True)
class Resources:
    """An area, or a device's capacity: counts of logic, flip-flops, DSPs and blocks of RAM."""

    logic: int = 0  # look-up tables, with those that carry chains and distributed RAM occupy
    ff: int = 0
    dsp: int = 0
    bram: int = 0
    uram: Annotated[int, UNLESS_DEFAULT] = 0  # blocks of AMD's UltraRAM

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(
            self.logic + other.logic,
            self.ff + other.ff,
            self.dsp + other.dsp,
            self.bram + other.bram,
            self.uram + other.uram,
        )

    def __mul__(self, count: int) -> "Resources":
        return Resources(
            self.logic * count,
            self.ff * count,
            self.dsp * count,
            self.bram * count,
            self.uram * count,
        )

    def fits(self, capacity: "Resources") -> bool:
        return all(used <= has for used, has in zip(astuple(self), astuple(capacity), strict=True))

    def counts(self, beside: "Resources | None" = None) -> dict[str, int]:
        """Its entries in a report. They leave out UltraRAM unless it, or `beside`, has some."""
        shown = self if beside is None else beside
        return {kind: n for kind, n in asdict(self).items() if kind != "uram" or shown.uram}
