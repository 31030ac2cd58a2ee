"""What the open tools need to know of a family of devices."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

TimedPath = list[tuple[float, str]]  # nets or cells, each after the ns in which it is reached


@dataclass(frozen=True)
class Pad:
    """Where one bit of the top module's ports leaves the package."""

    port: str
    site: str
    attributes: Mapping[str, object] = field(default_factory=dict)
    pull: str | None = None  # "UP" or "DOWN"


@dataclass(frozen=True)
class Clock:
    """A setting of the PLL. With no parameters, it is the oscillator itself."""

    mhz: Fraction
    parameters: Mapping[str, int]


class Family(ABC):
    devices: str = ""  # how their names begin
    package: str  # the Python module that has its tools
    router: str  # that module's functions
    packer: str
    constraints_option: str  # nextpnr's, and the suffix of the file
    layout_option: str  # makes nextpnr write what the packer reads
    router_options: tuple[str, ...] = ()
    packer_options: tuple[str, ...] = ()
    used: Mapping[str, str]  # nextpnr's name for each resource that it counts
    lone_flip_flops: float = 0  # the share of them that take up a logic cell of their own
    differential_clock = False  # whether a pair's positive pin and its standard make an input

    @abstractmethod
    def clocks(self, oscillator_mhz: Fraction) -> Iterator[Clock]:
        """Every setting that the data sheet allows, the steadiest first."""

    @abstractmethod
    def pll(self, clock: Clock) -> str:
        """Verilog that makes `clock`, `oscillator` and `locked` from the port `crystal`."""

    @abstractmethod
    def constraints(self, pads: list[Pad], oscillator_mhz: float) -> str: ...

    def part(self, platform: Any) -> tuple[str, ...]:
        """nextpnr's options for an Amaranth platform: its device, `--package` and that, others."""
        return ()

    def fold_registers(self, module: dict[str, Any]) -> None:
        """Moves flip-flops of a netlist into DSPs and RAMs, where synthesis has not."""
        return None

    def untimed_path(self, module: Mapping[str, Any], folder: Path) -> TimedPath | None:
        """The longest path, if there are some that nextpnr cannot time. It ran in `folder`."""
        return None

    def retuned(self, layout: str, clock: Clock) -> str | None:
        """A routed design with another setting of its PLL, if that can be had without routing."""
        return None
