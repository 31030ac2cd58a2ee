"""What a board's top module and its pin constraints need to know of a family of devices."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from dfc.fpga.pins import Pad


@dataclass(frozen=True)
class PllSetting:
    """A clock, and the parameters of the PLL that make it. With none, it is the oscillator."""

    mhz: Fraction
    parameters: Mapping[str, int]


class Family(ABC):
    """A family of FPGAs: its PLL, and the format of its pin constraints."""

    devices: str = ""  # how their names begin in an Amaranth platform
    constraints_suffix: str  # of the file of constraints
    differential_clock = False  # whether a pair's positive pin and its standard make an input

    @abstractmethod
    def clocks(self, oscillator_mhz: Fraction) -> Iterator[PllSetting]:
        """Every setting of the PLL that the data sheet allows, those with least jitter first."""

    @abstractmethod
    def pll(self, clock: PllSetting) -> str:
        """Verilog that makes `clock`, `oscillator` and `locked` from the port `crystal`."""

    @abstractmethod
    def constraints(self, pads: list[Pad], oscillator_mhz: float) -> str:
        """The text that places the pads, and gives the frequency of the port `crystal`."""
