"""The interface between a transport and the rest of dfc: the board engine, and a board's design."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.pins import Pad, Pin
from dfc.fpga.platforms import Platform
from dfc.fpga.transport.faults import Fault
from dfc.fpga.transport.records import OutputRecords
from dfc.fpga.transport.traffic import Traffic
from dfc.ir.resources import Resources

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component

CORE_DOMAIN = "core"  # the clock domain that a host resets before each run
# The attribute of a clock that gateware divides from the oscillator. Its value is as "50 MHz".
CLOCK_ATTRIBUTE = "divided_clock"
TIMEOUT_SECONDS = 4.0  # with no answer or no progress, after which a host gives up


@dataclass(frozen=True)
class Timebase:
    """A pulse of known frequency, whatever the core's clock: the board's oscillator, divided.

    It times the transports and real-time steps, so the PLL can be retuned after routing.
    """

    oscillator_mhz: Fraction
    divider: int

    @property
    def hertz(self) -> Fraction:
        return self.oscillator_mhz * 10**6 / self.divider


class Transfer(NamedTuple):
    """What one round of a run's traffic achieved."""

    ticks: int  # of the run so far
    carried: int  # bytes of tokens so far, both ways
    fed: bool  # whether tokens moved towards the core
    gave: bool  # whether any came back


@dataclass
class LinkCounters:
    """What a connection has carried so far."""

    bytes: int = 0  # both ways, with their framing
    packets: int = 0  # or frames, that the host has sent
    repeats: int = 0  # those of them that it sent because an earlier one had no answer


class EmulatedPort(str):
    """The port of an emulated board, which may also count the board's clocks.

    `seconds()` gives the time that a real board would take over the traffic since the last call,
    from the host's first request to the board's last reply.
    """

    seconds: Callable[[], float]
    closed = False  # once it is, the system may give its name to another terminal or socket

    def __new__(cls, port: str, seconds: Callable[[], float]) -> "EmulatedPort":
        self = super().__new__(cls, port)
        self.seconds = seconds
        return self

    def close(self) -> None:
        self.closed = True

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


class Connection(ABC):
    """A host's open connection to a core. Each method raises `BoardError` if the link fails."""

    @cached_property
    def counters(self) -> LinkCounters:
        """A subclass adds to these as it sends and receives, for `dfc doctor`."""
        return LinkCounters()

    @abstractmethod
    def holds_core(self) -> bool:
        """Whether the board holds the core whose ports the connection was opened with."""

    @abstractmethod
    def start(self, writes: Sequence[tuple[int, int]], outputs: OutputRecords) -> None:
        """Resets the core, gives the record queues the outputs' settings, and writes bus words.

        Each write is an address and a word. The last of them starts the run.
        """

    @abstractmethod
    def exchange(self, inputs: Sequence[bytes], outputs: OutputRecords) -> Iterator[Transfer]:
        """Sends each input's records and gathers the outputs', until the run is done."""

    @abstractmethod
    def read(self, addresses: Sequence[int]) -> list[int]:
        """Reads words from the core's bus."""

    @abstractmethod
    def counts(self) -> tuple[int, list[int]]:
        """How many real-time samples were dropped, and how many tokens each input accepted."""

    def exercise(self) -> None:
        """Carries a burst of data that changes nothing, as fast as it can, to measure the link."""
        self.read([0] * 200)

    @abstractmethod
    def close(self) -> None: ...


class Transport(ABC):
    """One way for a host to reach a core on a board. A `Board` lists those that it has."""

    name: ClassVar[str]  # for messages, as "serial link"
    port_form: ClassVar[str]  # for messages: what its `port=` looks like
    word_bytes: ClassVar[int] = 1  # the width of the words that it takes from `RecordPorts`

    # On the board.

    @property
    @abstractmethod
    def pins(self) -> list[Pin]:
        """Its ports on the board's top module."""

    @abstractmethod
    def pads(self, platform: Platform) -> list[Pad]:
        """The place of each bit of its pins."""

    def least_timebase_hertz(self, platform: Platform) -> int:
        """The slowest timebase that it works with. It refuses an oscillator that is too slow."""
        return 0

    @abstractmethod
    def gateware(self, ports: CorePorts, timebase: Timebase) -> "Component":
        """The logic between its pins and a core.

        The component's members are those of `dfc.fpga.gateware.transport_members`. It runs in the
        domain "sync", and drives the clock and the reset of `CORE_DOMAIN`. On a board with several
        transports, the one that last reset the core has it. The domain "crystal" is the oscillator.
        """

    def no_lock_wave(self) -> tuple[Pin, int] | None:
        """An output that tells a host when the PLL has no lock, and its changes a second then."""
        return None

    def instantiated_verilog(self) -> str:
        """The text of any Verilog modules that its gateware instantiates."""
        return ""

    @abstractmethod
    def area(self, ports: CorePorts) -> Resources:
        """An estimate of its gateware's size, for a core with those ports."""

    @abstractmethod
    def emulate(
        self, verilog: str, top: str, timebase: Timebase, clock_mhz: float
    ) -> AbstractContextManager[str]:
        """Simulates a board's wrapper module `top`, and yields a port that leads to its pins.

        `clock_mhz` is the core's clock. No run opens an `EmulatedPort` after it is closed.
        """

    # On the host.

    @abstractmethod
    def accepts(self, port: str) -> bool:
        """Whether a value of `port=` is meant for this transport."""

    def discover(self) -> list[str]:
        """The port of each attached board, if it can find them by itself."""
        return []

    @abstractmethod
    def connect(self, port: str, ports: CorePorts) -> Connection:
        """Opens a connection to a core with those ports."""

    def examine(self, port: str, ports: CorePorts) -> Fault | None:
        """Why a connection to that port has failed, if it can tell more than the error did."""
        return None

    @abstractmethod
    def seconds_for(self, size: int) -> float:
        """About how long it takes to carry so many bytes."""

    def run_seconds(self, ports: CorePorts, traffic: Traffic) -> float:
        """The predicted time of one run of a core. By default, that of its tokens alone."""
        return sum(
            x.lasts(
                self.seconds_for(round(x.fed + x.given)), self.seconds_for(round(x.burst_bytes))
            )
            for x in traffic.stretches
        )
