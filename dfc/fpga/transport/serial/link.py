"""The serial link as a transport."""

import math
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import serial
from serial.tools.list_ports import comports

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.pins import Pad, Pin
from dfc.fpga.platforms import Platform
from dfc.fpga.transport.base import TIMEOUT_SECONDS, Connection, Timebase, Transport
from dfc.fpga.transport.faults import Fault
from dfc.fpga.transport.records import queues_area
from dfc.fpga.transport.serial.connection import (
    QUIET_SECONDS,
    SerialConnection,
    most_payload,
    polls,
)
from dfc.fpga.transport.serial.diagnosis import examine_line
from dfc.fpga.transport.serial.protocol import BITS_A_BYTE, COMMAND, OVERHEAD
from dfc.fpga.transport.traffic import Traffic
from dfc.ir.resources import Resources
from dfc.util.errors import BoardError, BuildError

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component

TURNAROUND_SECONDS = 0.002  # between two of the link's frames: a USB frame each way
ESCAPED = 1 + 2 / 256  # bytes on the line for each byte of data, of which two values are escaped
# Oversampling: the UART needs the first, and is given the second if the oscillator allows.
LEAST_CYCLES_A_BIT, AMPLE_CYCLES_A_BIT = 6, 8
FIXED_AREA = Resources(logic=700, ff=480, bram=3)  # with the RAM of the outputs' queue


@dataclass(frozen=True, kw_only=True)
class SerialLink(Transport):
    """A UART on the board, and a serial port on the host."""

    name: ClassVar[str] = "serial link"
    port_form: ClassVar[str] = "a serial port, such as /dev/ttyUSB0"

    baud: int
    buffer_bytes: int = 2048  # a power of two: the longest frame, and each queue's size
    usb: tuple[int, int] | None = None  # the vendor and product by which its adapter is found
    resource: str = "uart"  # the platform's resource that has the signals "rx" and "tx"
    # Whether its emulator keeps time, with the core's true clock and the adapter's turnaround. That
    # makes it several times slower.
    timed: bool = False

    @property
    def pins(self) -> list[Pin]:
        prefix = "" if self.resource == "uart" else f"{self.resource}_"
        return [Pin(f"{prefix}rx", 1, inward=True), Pin(f"{prefix}tx", 1, inward=False)]

    def pads(self, platform: Platform) -> list[Pad]:
        remedy = "Add a UARTResource in a subclass, on a connector's pins if need be"
        rx, tx = self.pins
        return [
            *platform.pads(rx.bit_names, self.resource, "rx", remedy),
            *platform.pads(tx.bit_names, self.resource, "tx", remedy),
        ]

    def least_timebase_hertz(self, platform: Platform) -> int:
        mhz = platform.oscillator_mhz
        if self.baud > (fastest := mhz * 10**6 // LEAST_CYCLES_A_BIT):
            raise BuildError(
                f"The {float(mhz):g} MHz oscillator of {platform.name} is too slow for "
                f"{self.baud:,} baud. Give the board's link {fastest:,} at most."
            )
        return AMPLE_CYCLES_A_BIT * self.baud

    def gateware(self, ports: CorePorts, timebase: Timebase) -> "Component":
        from dfc.fpga.transport.serial.bridge import Bridge  # Amaranth is slow to import

        return Bridge(ports, self.pins, timebase.hertz / self.baud, self.buffer_bytes)

    def no_lock_wave(self) -> tuple[Pin, int]:
        return self.pins[1], self.baud  # which a UART reads as "UUU..."

    def area(self, ports: CorePorts) -> Resources:
        input_queues = Resources(bram=len(ports.inputs))
        return FIXED_AREA + input_queues + queues_area(ports, self.word_bytes)

    def emulate(
        self, verilog: str, top: str, timebase: Timebase, clock_mhz: float
    ) -> AbstractContextManager[str]:
        from dfc.fpga.transport.serial.emulator import Timing, behind_pseudo_terminal

        hertz = float(timebase.oscillator_mhz) * 1e6
        timing = Timing(hertz, clock_mhz * 1e6, TURNAROUND_SECONDS) if self.timed else None
        return behind_pseudo_terminal(verilog, top, self.pins, hertz / self.baud, timing)

    def accepts(self, port: str) -> bool:
        return "://" not in port

    def discover(self) -> list[str]:
        found = [port for port in sorted(comports()) if (port.vid, port.pid) == self.usb]
        # An adapter with two channels uses its first for programming.
        return list({port.serial_number: port.device for port in found}.values())

    def connect(self, port: str, ports: CorePorts) -> Connection:
        try:
            line = self.open(port)
            line.timeout, line.write_timeout = QUIET_SECONDS, TIMEOUT_SECONDS
        except (OSError, ValueError) as error:
            raise BoardError(
                f"Cannot open {port}: {error}. Check the cable, that no other program has it open, "
                "and that you may use serial ports."
            ) from error
        return SerialConnection(line, port, ports, self.buffer_bytes)

    def examine(self, port: str, ports: CorePorts) -> Fault | None:
        return examine_line(partial(self.open, port), port, self.baud)

    def open(self, port: str) -> serial.SerialBase:
        """The byte stream that carries the frames."""
        line = serial.Serial(port, self.baud, exclusive=True)
        # Otherwise an FTDI adapter holds the end of each frame for 16 ms. Only Linux can say so.
        with suppress(AttributeError, NotImplementedError, ValueError):
            line.set_low_latency_mode(True)
        return line

    def seconds_for(self, size: int) -> float:
        return size * (BITS_A_BYTE / self.baud + TURNAROUND_SECONDS / self.buffer_bytes)

    def run_seconds(self, ports: CorePorts, traffic: Traffic) -> float:
        """Requests and answers take turns, and each pair of them costs a turnaround."""
        byte, payload = BITS_A_BYTE / self.baud, most_payload(ports, self.buffer_bytes)
        empty = TURNAROUND_SECONDS + 2 * (OVERHEAD + 2) * byte
        poll = empty + (len(polls(ports)) * (COMMAND.size + 4) + COMMAND.size) * byte
        # Two requests find the design, others set it up and read it, and a last poll sees the end.
        setting_up = math.ceil((traffic.writes + 1) / (payload // COMMAND.size))
        commands = (traffic.writes + traffic.reads + 2) * COMMAND.size + (traffic.reads + 1) * 4
        seconds = (2 + setting_up + traffic.requests) * empty + commands * byte + poll
        for stretch in traffic.stretches:
            frames = max(stretch.fed, stretch.given) / payload
            carrying = (stretch.fed + stretch.given) * ESCAPED * byte + frames * poll
            # What the queue cannot hold waits for the next poll, and then for frame after frame.
            pulls = math.ceil((stretch.burst_bytes - self.buffer_bytes) / payload)
            accepting = poll / 2 + (pulls - 1) * (payload * ESCAPED * byte + poll)
            seconds += stretch.lasts(carrying, accepting if pulls > 0 else 0)
        return seconds + poll  # the first and the last frames of tokens are on average half empty
