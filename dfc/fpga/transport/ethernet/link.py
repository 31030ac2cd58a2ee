"""The Ethernet link as a transport."""

import re
import socket
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import TYPE_CHECKING, ClassVar

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.pins import Pad, Pin
from dfc.fpga.platforms import Platform
from dfc.fpga.transport.base import Connection, EmulatedPort, Timebase, Transport
from dfc.fpga.transport.ethernet.channel import UdpChannel
from dfc.fpga.transport.ethernet.connection import EthernetConnection
from dfc.fpga.transport.ethernet.emulator import EmulatedBoard, NetworkConditions, behind_udp_socket
from dfc.fpga.transport.ethernet.liteeth_core import liteeth_verilog
from dfc.fpga.transport.ethernet.phy import Phy
from dfc.fpga.transport.ethernet.protocol import (
    BOARD_PAYLOAD,
    FRAMING,
    LONGEST_DATAGRAM,
    WORD_BYTES,
)
from dfc.fpga.transport.records import queues_area
from dfc.fpga.transport.traffic import Traffic
from dfc.ir.resources import Resources
from dfc.util.errors import BoardError, BuildError

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component

LITEETH_MODULE = "dfc_liteeth"
FIXED_AREA = Resources(logic=4600, ff=3100)  # synthesised, for the ECP5
BRAM_BYTES = 2048
# Of a run: to open a session, find the design, start, see the end, and close.
SESSION_TRIPS = 7
DATAGRAM_CLOCKS, COMMAND_CLOCKS = 300, 8  # that the board takes over a request, and each command
WINDOW_SPEED_UP = 1.7  # how much faster the window fills than the wire empties it
# The limits of `window_bytes` and of `buffer_bytes`.
WINDOW_BYTES, BUFFER_BYTES = (1 << 14, 1 << 18), (1 << 11, 1 << 16)

_PORT = re.compile(r"udp://([A-Za-z0-9][A-Za-z0-9._-]*):([0-9]{1,5})")
_MAC = re.compile(r"[0-9a-f][02468ace](:[0-9a-f]{2}){5}", re.IGNORECASE)  # not a group's


@dataclass(frozen=True, kw_only=True)
class EthernetLink(Transport):
    """A PHY and LiteEth's UDP stack on the board, and a UDP socket on the host.

    The addresses are built into the bitstream. The link has no authentication or encryption.
    """

    name: ClassVar[str] = "Ethernet link"
    word_bytes: ClassVar[int] = WORD_BYTES
    port_form: ClassVar[str] = "udp://HOST:PORT"

    phy: Phy
    ip: str = "192.168.223.2"
    udp_port: int = 57280
    mac: str | None = None  # by default 02:df and then `ip`, which is locally administered
    # Powers of two. The window must hold what the link carries in a round trip to the host.
    window_bytes: int = 32768
    buffer_bytes: int = 4096  # for commands, and for each input
    network: NetworkConditions = field(default_factory=NetworkConditions)

    def __post_init__(self) -> None:
        if not _is_one_host(self.ip):
            raise BuildError(
                f"A board's ip must be one host's IPv4 address, as 192.168.1.50, not {self.ip!r}."
            )
        if self.mac is not None and not _MAC.fullmatch(str(self.mac)):
            raise BuildError(
                f"A board's mac must be a unicast address, as 02:00:00:00:00:01, not {self.mac!r}."
            )
        if type(self.udp_port) is not int or not 0 < self.udp_port < 1 << 16:
            raise BuildError(f"A board's udp_port must be 1 to 65535, not {self.udp_port!r}.")
        for name, size, (least, most) in (
            ("window_bytes", self.window_bytes, WINDOW_BYTES),
            ("buffer_bytes", self.buffer_bytes, BUFFER_BYTES),
        ):
            if type(size) is not int or size.bit_count() != 1 or not least <= size <= most:
                raise BuildError(f"{name} must be a power of two, {least} to {most}, not {size!r}.")

    @property
    def port(self) -> str:
        """The value of `port=` that reaches a real board with this link."""
        return f"udp://{self.ip}:{self.udp_port}"

    @property
    def pins(self) -> list[Pin]:
        return self.phy.pins

    def pads(self, platform: Platform) -> list[Pad]:
        return self.phy.pads(platform)

    def gateware(self, ports: CorePorts, timebase: Timebase) -> "Component":
        from dfc.fpga.transport.ethernet.bridge import EthernetBridge  # Amaranth is slow to import

        sizes = self.window_bytes, self.buffer_bytes
        return EthernetBridge(ports, self.phy, LITEETH_MODULE, timebase.oscillator_mhz, *sizes)

    def instantiated_verilog(self) -> str:
        ip = int(IPv4Address(self.ip))
        mac = int(self.mac.replace(":", ""), 16) if self.mac else 0x02DF << 32 | ip
        hertz = self.phy.least_stack_mhz * 10**6  # it only times ARP's retries
        return liteeth_verilog(LITEETH_MODULE, self.phy.name, mac, ip, self.udp_port, hertz)

    def area(self, ports: CorePorts) -> Resources:
        stored = self.window_bytes + self.buffer_bytes * (1 + len(ports.inputs))
        return FIXED_AREA + Resources(bram=stored // BRAM_BYTES) + queues_area(ports, WORD_BYTES)

    def emulate(
        self, verilog: str, top: str, timebase: Timebase, clock_mhz: float
    ) -> AbstractContextManager[EmulatedPort]:
        board = EmulatedBoard(
            oscillator_mhz=float(timebase.oscillator_mhz),
            clock_mhz=clock_mhz,
            ip=int(IPv4Address(self.ip)),
            udp_port=self.udp_port,
        )
        return behind_udp_socket(verilog, top, self.phy, board, self.network)

    def accepts(self, port: str) -> bool:
        return port.lower().startswith("udp:")

    def connect(self, port: str, ports: CorePorts) -> Connection:
        address = self._address(port)
        with ExitStack() as on_failure:
            udp = on_failure.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            channel = UdpChannel(udp, port, self.buffer_bytes)
            channel.open(address)
            on_failure.pop_all()
        return EthernetConnection(channel, port, ports, self.buffer_bytes)

    def seconds_for(self, size: int) -> float:
        return size / BOARD_PAYLOAD * (LONGEST_DATAGRAM + FRAMING) / self.phy.bytes_a_second

    def run_seconds(self, ports: CorePorts, traffic: Traffic) -> float:
        """Records stream through the window, and an input gets a queue's worth each round trip."""
        trip = self.network.round_trip_seconds + DATAGRAM_CLOCKS / traffic.clock_hertz
        seconds = (SESSION_TRIPS + traffic.requests) * trip
        seconds += (traffic.writes + traffic.reads) * COMMAND_CLOCKS / traffic.clock_hertz
        byte = max(self.seconds_for(1), trip / self.window_bytes)
        for stretch in traffic.stretches:
            # The poll after a push finds a third of the queue still full, so the next push is less.
            # Half of a push travels before the board starts on it, and it takes a byte a clock.
            pushes = stretch.fed / (self.buffer_bytes * 2 / 3)
            feeding = pushes * trip + stretch.fed * (1 / traffic.clock_hertz + byte / 2)
            burst = stretch.burst_bytes
            accepting = max((burst - self.window_bytes) * byte, burst * byte / WINDOW_SPEED_UP)
            # A poll's answer waits behind the records, so the two directions do not overlap.
            giving = stretch.given * byte
            seconds += max(feeding + giving, stretch.lasts(giving, accepting))
        return seconds

    def _address(self, port: str) -> tuple[str, int]:
        """The IP address and the UDP port that `port` names."""
        given = _PORT.fullmatch(port)
        if not given or not 0 < int(given[2]) < 1 << 16:
            raise BoardError(
                f"{port!r} is not a port on Ethernet. Give {self.port_form}, with a name or an "
                f"IPv4 address and a number from 1 to 65535. This board's is {self.port}."
            )
        # The resolver would read a mistyped address such as 192.168.2 as another one.
        ip = host = given[1]
        if not host.replace(".", "").isdigit():
            try:
                ip = socket.gethostbyname(host)
            except (OSError, UnicodeError) as error:
                raise BoardError(
                    f"The host of {port} is not known ({error}). This board's port is {self.port}."
                ) from error
        if not _is_one_host(ip):
            raise BoardError(
                f"{ip} is not the IPv4 address of one host. This board's port is {self.port}."
            )
        return ip, int(given[2])


def _is_one_host(ip: str) -> bool:
    """Whether the text is an IPv4 address, and not that of no host, of all, or of a group."""
    with suppress(ValueError):
        address = IPv4Address(str(ip))
        return not (address.is_unspecified or address.is_multicast or address.is_reserved)
    return False
