"""A board that the open tools can make a bitstream for, and the files that fit a core to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from dfc.fpga.flow.family import Clock, Family, Pad
from dfc.fpga.flow.platforms import find_platform
from dfc.fpga.transport.link import LEAST_CYCLES_A_BIT, Link
from dfc.fpga.transport.pins import PACE, Pin
from dfc.util.errors import BuildError

CLOCK_MARGIN = 1.25  # over the link's reference, every cycle of which the core must see


@dataclass(frozen=True, kw_only=True)
class Board:
    platform: str  # an Amaranth platform, as "module:Class", with a default clock and a "uart"
    family: Family
    link: Link
    loader: tuple[str, ...]  # openFPGALoader's options
    device: tuple[str, ...] = ()  # nextpnr's options that name the part, if not the platform's
    held_high: tuple[tuple[str, str], ...] = ()  # each (resource, signal) that needs a pull-up
    avoided: tuple[str, ...] = ()  # sites on the connectors that are not free

    @property
    def timed_link(self) -> Link:
        """The link, with the frequency of the platform's oscillator."""
        mhz, link = find_platform(self.platform).oscillator_mhz, self.link
        if link.oscillator_mhz and abs(float(link.oscillator_mhz) - float(mhz)) > 1e-6:
            raise BuildError(
                f"The board's link has oscillator_mhz={link.oscillator_mhz}, but that of "
                f"{self.platform} runs at {float(mhz):g} MHz. Leave oscillator_mhz out."
            )
        if link.baud > (fastest := mhz * 10**6 // LEAST_CYCLES_A_BIT):
            raise BuildError(
                f"The {float(mhz):g} MHz oscillator of {self.platform} is too slow for "
                f"{link.baud:,} baud. Give the board's link {fastest:,} at most."
            )
        return replace(link, oscillator_mhz=mhz)

    @property
    def part(self) -> tuple[str, ...]:
        """nextpnr's options. `device` may add to the platform's, or name another speed grade."""
        platform = find_platform(self.platform).amaranth
        try:
            ours = getattr(platform, "device", "").startswith(self.family.devices)
            own = self.family.part(platform) if ours else None
        except KeyError:
            own = None
        if own is None:
            raise BuildError(
                f"The device of {self.platform} is not one that the family "
                f"{type(self.family).__name__} knows. Give the board the right family."
            )
        given = {option.lower() for option in self.device}
        if given and not all(option.lower() in given for option in own[:3]):
            raise BuildError(
                f"The board's device is {' '.join(self.device)}, but that of {self.platform} is "
                f"{' '.join(own)}. Leave device out."
            )
        return self.device or own

    def clock(self, at_most_mhz: float) -> Clock:
        """The fastest that the PLL can make."""
        link, _ = self.timed_link, self.part  # a wrong board is refused before hours are spent
        least = CLOCK_MARGIN * link.reference_hertz / 10**6
        made = self.family.clocks(Fraction(link.oscillator_mhz))
        clocks = [clock for clock in made if clock.mhz >= least or not clock.parameters]
        if not clocks:
            raise BuildError(
                f"The PLL cannot take the {float(link.oscillator_mhz):g} MHz oscillator of "
                f"{self.platform}. Make another its default_clk."
            )
        usable = [clock for clock in clocks if float(clock.mhz) <= at_most_mhz]
        if not usable:
            slowest = min(clock.mhz for clock in clocks)
            raise BuildError(
                f"This board's clock is at least {float(slowest):g} MHz, and the design runs at "
                f"{at_most_mhz:g} MHz. Compile it for a faster clock."
            )
        return max(usable, key=lambda clock: clock.mhz)

    def constraints(self, pins: Sequence[Pin]) -> str:
        return self.family.constraints(self.pads(pins), float(self.timed_link.oscillator_mhz))

    def pads(self, pins: Sequence[Pin]) -> list[Pad]:
        """The pins take the connectors' free places in order."""
        platform = find_platform(self.platform)
        serial = "Add a UARTResource in a subclass, on a connector's pins if need be"
        pads = [platform.oscillator_pad("crystal", differential=self.family.differential_clock)]
        pads += [platform.pad(name, "uart", name, serial) for name in ("rx", "tx")]
        for port, signal in zip(_ports("high", len(self.held_high)), self.held_high, strict=True):
            pad = platform.pad(port, *signal, "Take it out of the board's held_high")
            pads.append(replace(pad, pull="UP"))
        taken = {*self.avoided, *(pad.site for pad in pads)}
        sites = [site for site in platform.connector_sites() if site not in taken]
        bits = [(port, pin) for pin in pins for port in _ports(pin.name, pin.width)]
        if len(bits) > len(sites):
            raise BuildError(
                f"The design has {len(bits)} pins, and the board's connectors {len(sites)}. Use "
                "fewer, or give the inputs and outputs narrower formats with port_formats=."
            )
        return pads + [
            Pad(port, site, pull="DOWN" if pin.name == PACE else None)  # an open pin does not pace
            for (port, pin), site in zip(bits, sites, strict=False)
        ]

    def top_verilog(self, name: str, wrapper: str, clock: Clock, pins: Sequence[Pin]) -> str:
        """The module with the vendor's primitives."""
        ports = ["input crystal", "input rx", "output tx"]
        ports += [f"{'input' if p.inward else 'output'} {_bits(p.width)}{p.name}" for p in pins]
        wires = ["clock", "oscillator", "locked", "rx", "tx", *(pin.name for pin in pins)]
        body = f"  {wrapper} link ({', '.join(f'.{wire}({wire})' for wire in wires)});\n"
        if self.held_high:
            ports.append(f"input {_bits(len(self.held_high))}high")
        return (
            f"// {name}: generated by dfc, for {float(clock.mhz):g} MHz.\n"
            f"module {name} ({', '.join(ports)});\n  wire clock, oscillator, locked;\n"
            f"{self.family.pll(clock)}{body}endmodule\n"
        )


def _bits(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _ports(name: str, width: int) -> list[str]:
    """The tools name a port of one bit with no index."""
    return [name] if width == 1 else [f"{name}[{bit}]" for bit in range(width)]
