"""The four kinds of hardware that a design uses."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Resources:
    """An area, or a device's capacity: counts of logic, flip-flops, DSPs and block RAMs."""

    logic: int = 0  # look-up tables, with those that carry chains and distributed RAM occupy
    ff: int = 0
    dsp: int = 0
    bram: int = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(
            self.logic + other.logic,
            self.ff + other.ff,
            self.dsp + other.dsp,
            self.bram + other.bram,
        )

    def __mul__(self, count: int) -> "Resources":
        return Resources(self.logic * count, self.ff * count, self.dsp * count, self.bram * count)

    def fits(self, capacity: "Resources") -> bool:
        return all(used <= has for used, has in zip(astuple(self), astuple(capacity), strict=True))
