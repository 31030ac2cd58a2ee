"""A board, and the files that fit a core to it."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.board.family import Family, PllSetting
from dfc.fpga.core import CompiledCore
from dfc.fpga.pins import Led, Pad, Pin
from dfc.fpga.platforms import find_platform
from dfc.fpga.transport.base import Timebase, Transport
from dfc.ir.resources import Resources
from dfc.util.errors import BoardError, BuildError

PORT_VARIABLE = "DFC_PORT"
# The core's clock must see every pulse of the timebase, so it is this much faster, and a fast
# oscillator is divided down to no less than this frequency.
CLOCK_MARGIN, LEAST_TIMEBASE_HERTZ = 1.25, 12_000_000
LED_MEANINGS = ("heartbeat", "lock", "traffic")  # a board with fewer LEDs shows the first ones
STATUS_AREA = Resources(logic=50, ff=40)  # of the logic that drives them


@dataclass(frozen=True, kw_only=True)
class Board:
    """A circuit board with an FPGA, an oscillator, connectors and at least one transport."""

    platform: str  # an Amaranth platform with a default clock, as "module:Class"
    family: Family
    link: Transport  # its first transport, which is the one that is emulated
    other_links: tuple[Transport, ...] = ()  # every design has these too, and `port=` chooses
    loader: tuple[str, ...]  # openFPGALoader's options
    device: tuple[str, ...] = ()  # nextpnr's options that name the part, if not the platform's
    held_high: tuple[tuple[str, str], ...] = ()  # each (resource, signal) that needs a pull-up
    avoided: tuple[str, ...] = ()  # sites on the connectors that are not free
    idcode: int | None = None  # of its FPGA, as `openFPGALoader --list-fpga` has it, if it has JTAG

    @property
    def transports(self) -> tuple[Transport, ...]:
        return (self.link, *self.other_links)

    @property
    def timebase(self) -> Timebase:
        """The oscillator, divided as far as the transports allow."""
        platform = find_platform(self.platform)
        mhz = platform.oscillator_mhz
        needed = (transport.least_timebase_hertz(platform) for transport in self.transports)
        return Timebase(mhz, max(mhz * 10**6 // max(LEAST_TIMEBASE_HERTZ, *needed), 1))

    @property
    def leds(self) -> list[Led]:
        """The LEDs that show `LED_MEANINGS`: the platform's first, of those that are free."""
        taken = {*self.avoided, *(pad.site for pad in self._link_pads())}
        free = [led for led in find_platform(self.platform).leds() if led.site not in taken]
        return free[: len(LED_MEANINGS)]

    def area(self, ports: CorePorts) -> Resources:
        """An estimate of what the transports and the LEDs add to a core with those ports."""
        return sum((transport.area(ports) for transport in self.transports), STATUS_AREA)

    def find_transport(self, port: str | os.PathLike[str] | None) -> tuple[Transport, str]:
        """The transport and the port for a run: as given, from the environment, or discovered."""
        if given := port or os.environ.get(PORT_VARIABLE):
            name = os.fspath(given)
            for transport in self.transports:
                if transport.accepts(name):
                    return transport, name
            forms = ", or ".join(transport.port_form for transport in self.transports)
            raise BoardError(f"This board cannot be reached at {name!r}. Give {forms}.")
        cause = "No board found"
        for transport in self.transports:
            if len(found := transport.discover()) == 1:
                return transport, found[0]
            if found:
                cause = f"There are several boards: {', '.join(found)}"
                break
        raise BoardError(f"{cause}. Plug one in, or name its port with port= or --port.")

    def transport_for(self, port: str | os.PathLike[str] | None) -> Transport:
        """The transport of the port that is given or in the environment, or else the first."""
        named = port or os.environ.get(PORT_VARIABLE)
        return self.find_transport(named)[0] if named else self.link

    def clock(self, at_most_mhz: float) -> PllSetting:
        """The fastest clock that the PLL can make, up to a limit."""
        timebase = self.timebase
        if not find_platform(self.platform).device.startswith(self.family.devices):
            raise BuildError(
                f"The device of {self.platform} is not one that the family "
                f"{type(self.family).__name__} knows. Give the board the right family."
            )
        least = CLOCK_MARGIN * timebase.hertz / 10**6
        made = self.family.clocks(timebase.oscillator_mhz)
        clocks = [clock for clock in made if clock.mhz >= least or not clock.parameters]
        if not clocks:
            raise BuildError(
                f"The PLL cannot take the {float(timebase.oscillator_mhz):g} MHz oscillator of "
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

    def files(self, core: CompiledCore, clock: PllSetting) -> dict[str, str]:
        """The files of a design's folder board/: the wrapper, the top module, the constraints."""
        pins = _realtime_pins(core)
        constraints = self.constraints(pins)
        return {
            "board/link.v": self.wrapper_verilog(core),
            "board/top.v": self._top_verilog(core, clock),
            f"board/pins.{self.family.constraints_suffix}": constraints,
        }

    def wrapper_verilog(self, core: CompiledCore) -> str:
        """The module `wrapper_name(core)`, which holds the core and the transports."""
        # Amaranth is slow to import.
        from dfc.fpga.board.wrapper import Wrapper
        from dfc.fpga.gateware import to_verilog

        wrapper = Wrapper(core, self.transports, self._pins(core), self.timebase, self.leds)
        parts = dict.fromkeys(transport.instantiated_verilog() for transport in self.transports)
        return to_verilog(wrapper, wrapper_name(core)) + "".join(parts)

    def emulate(self, core: CompiledCore) -> AbstractContextManager[str]:
        """Simulates the core in its wrapper, and yields a port for the first transport."""
        from dfc.sim.verilator.toolchain import check_harmless

        timebase = self.timebase
        check_harmless(core.verilog, [core.top, *core.ports.pins()])
        verilog = core.verilog + self.wrapper_verilog(core)
        return self.link.emulate(verilog, wrapper_name(core), timebase, core.running_mhz)

    def constraints(self, pins: Sequence[Pin]) -> str:
        """The pin constraints of a design with those real-time pins."""
        return self.family.constraints(self.pads(pins), float(self.timebase.oscillator_mhz))

    def pads(self, pins: Sequence[Pin]) -> list[Pad]:
        """Every pad of a design. Its real-time pins take the connectors' free sites in order."""
        platform, pads = find_platform(self.platform), self._link_pads()
        for port, led in zip(self._led_pin.bit_names, self.leds, strict=True):
            pads.append(Pad(port, led.site, led.attributes))
        taken = {*self.avoided, *(pad.site for pad in pads)}
        sites = [site for site in platform.connector_sites() if site not in taken]
        bits = [(port, pin) for pin in pins for port in pin.bit_names]
        if len(bits) > len(sites):
            raise BuildError(
                f"The design has {len(bits)} pins, and the board's connectors {len(sites)}. Use "
                "fewer, or give the inputs and outputs narrower formats with port_formats=."
            )
        places = zip(bits, sites, strict=False)
        return pads + [Pad(port, site, pull=pin.pull) for (port, pin), site in places]

    def _link_pads(self) -> list[Pad]:
        """The pads without which a host cannot reach the core."""
        platform = find_platform(self.platform)
        pads = [platform.oscillator_pad("crystal", differential=self.family.differential_clock)]
        pads += [pad for transport in self.transports for pad in transport.pads(platform)]
        names = Pin("high", len(self.held_high), inward=True).bit_names
        for port, signal in zip(names, self.held_high, strict=True):
            [pad] = platform.pads([port], *signal, "Take it out of the board's held_high")
            pads.append(replace(pad, pull="UP"))
        return pads

    @property
    def _led_pin(self) -> Pin:
        return Pin("led", len(self.leds), inward=False)

    def _pins(self, core: CompiledCore) -> list[Pin]:
        """The wrapper's pins: those of the transports, the LEDs, and those for real time."""
        pins = [pin for transport in self.transports for pin in transport.pins]
        pins += [self._led_pin] if self.leds else []
        pins += _realtime_pins(core)
        name, uses = Counter(pin.name for pin in pins).most_common(1)[0]
        if uses > 1:
            raise BuildError(
                f"On {self.platform} the pin {name} would have two uses. Give each of the board's "
                "links pins of its own."
            )
        return pins

    def _top_verilog(self, core: CompiledCore, clock: PllSetting) -> str:
        """The module `board_top_name(core)`, which has the vendor's PLL and the wrapper."""
        name, pins = board_top_name(core), self._pins(core)
        ports = ["input crystal"]
        ports += [f"{'input' if p.inward else 'output'} {_range(p.width)}{p.name}" for p in pins]
        if self.held_high:
            ports.append(f"input {_range(len(self.held_high))}high")
        wires = ["clock", "oscillator", "locked", *(pin.name for pin in pins)]
        body = f"  {wrapper_name(core)} link ({', '.join(f'.{x}({x})' for x in wires)});\n"
        return (
            f"// {name}: generated by dfc, for {float(clock.mhz):g} MHz.\n"
            f"module {name} ({', '.join(ports)});\n  wire clock, oscillator, locked;\n"
            f"{self.family.pll(clock)}{body}endmodule\n"
        )


def wrapper_name(core: CompiledCore) -> str:
    return f"{core.top}__link"


def board_top_name(core: CompiledCore) -> str:
    return f"{core.top}__board"


def _realtime_pins(core: CompiledCore) -> list[Pin]:
    return core.realtime_plan.pins if core.realtime_plan else []


def _range(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""
