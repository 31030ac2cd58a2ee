"""The interfaces between the FPGA and an Ethernet PHY chip: their pins, rates and clocks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import ClassVar

from dfc.fpga.pins import Pad, Pin
from dfc.fpga.platforms import Platform
from dfc.util.errors import BuildError

REFERENCE_CLOCK = Pin("eth_reference_clk", 1, inward=False)
_REMEDY = "Give the board's link the right phy, or add that resource in a subclass"


class Phy(ABC):
    """The interface of a board's PHY chip. It runs at one rate, in full duplex."""

    name: ClassVar[str]  # as `generate_liteeth.py` and the emulator know it
    bytes_a_second: ClassVar[int]
    clock_mhz: ClassVar[int]  # of the clocks that the PHY gives
    # Of LiteEth's stack. At 32 bits a clock it leaves room for the stack's pauses between frames.
    least_stack_mhz: ClassVar[int]
    resource: str  # in the board's platform

    @property
    @abstractmethod
    def signals(self) -> dict[Pin, str]:
        """The pins that LiteEth's core uses, with the name of each in the platform's resource."""

    @property
    def pins(self) -> list[Pin]:
        return list(self.signals)

    def pads(self, platform: Platform) -> list[Pad]:
        pads = []
        for pin, signal in self.signals.items():
            found = platform.pads(
                pin.bit_names, self.resource, signal, _REMEDY, invert=pin.name.endswith("_n")
            )
            clock_mhz = self.clock_mhz if pin.inward and pin.name.endswith("_clk") else None
            pads += [replace(pad, pull=pin.pull, clock_mhz=clock_mhz) for pad in found]
        return pads


def _signals(
    rx_valid: str, tx_valid: str, *, gives_tx_clk: bool, strap: str | None
) -> dict[Pin, str]:
    return {
        Pin("eth_reset_n", 1, inward=False): "rst",
        Pin("eth_rx_clk", 1, inward=True): "rx_clk",
        Pin("eth_rx_valid", 1, inward=True): rx_valid,
        Pin("eth_rx_data", 4, inward=True, pull=strap): "rx_data",
        Pin("eth_tx_clk", 1, inward=gives_tx_clk): "tx_clk",
        Pin("eth_tx_valid", 1, inward=False): tx_valid,
        Pin("eth_tx_data", 4, inward=False): "tx_data",
    }


@dataclass(frozen=True, kw_only=True)
class Rgmii(Phy):
    """RGMII at 1 Gbit/s on an ECP5, for a PHY that delays its receive clock, as the KSZ9031 does.

    The stack's clock is the oscillator, divided.
    """

    name: ClassVar[str] = "rgmii"
    bytes_a_second: ClassVar[int] = 125_000_000
    clock_mhz: ClassVar[int] = 125
    least_stack_mhz: ClassVar[int] = 50

    resource: str = "eth_rgmii"

    @property
    def signals(self) -> dict[Pin, str]:
        # The KSZ9031 reads its mode from these pins in reset. All high, it offers every rate.
        return _signals("rx_ctrl", "tx_ctrl", gives_tx_clk=False, strap="UP")

    def stack_mhz(self, oscillator_mhz: Fraction) -> Fraction:
        """The stack's clock, which does not need the PLL."""
        least = self.least_stack_mhz
        if oscillator_mhz < least:
            raise BuildError(
                f"Gigabit Ethernet needs an oscillator of {least} MHz or more, and this "
                f"board's has {float(oscillator_mhz):g}. Make a faster one its default_clk."
            )
        return oscillator_mhz / (oscillator_mhz // least)


@dataclass(frozen=True, kw_only=True)
class Mii(Phy):
    """MII at 100 Mbit/s, on any device. The stack's clock is the PHY's transmit clock."""

    name: ClassVar[str] = "mii"
    bytes_a_second: ClassVar[int] = 12_500_000
    clock_mhz: ClassVar[int] = 25
    least_stack_mhz: ClassVar[int] = 25

    resource: str = "eth_mii"
    # The resource through which the FPGA gives the PHY 25 MHz, unless that has a crystal.
    reference: str | None = "eth_clk25"

    @property
    def signals(self) -> dict[Pin, str]:
        return _signals("rx_dv", "tx_en", gives_tx_clk=True, strap=None)

    @property
    def pins(self) -> list[Pin]:
        return [*self.signals, *([REFERENCE_CLOCK] if self.reference else [])]

    def pads(self, platform: Platform) -> list[Pad]:
        pads = super().pads(platform)
        if self.reference:
            if (mhz := platform.oscillator_mhz) % (2 * self.clock_mhz):
                raise BuildError(
                    f"The {float(mhz):g} MHz oscillator of {platform.name} does not divide evenly "
                    f"into the PHY's {self.clock_mhz} MHz. Make another its default_clk."
                )
            pads += platform.pads(REFERENCE_CLOCK.bit_names, self.reference, None, _REMEDY)
        return pads
