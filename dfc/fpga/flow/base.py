"""The interface between a flow and the rest of dfc, and the flow that only synthesises."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

from dfc.fpga.board.board import Board
from dfc.fpga.core import CompiledCore
from dfc.fpga.flow.yosys import Synthesis
from dfc.ir.resources import Resources

if TYPE_CHECKING:
    from dfc.util.pool import Pool


class Buildable(Protocol):
    """What a flow may ask of a design."""

    @property
    def hardware(self) -> CompiledCore: ...

    @property
    def cycles_per_step(self) -> float:
        """The clocks that one unit of its work takes."""

    def fits(self, synthesised: Resources | None = None) -> bool:
        """Whether it fits the device, by those counts or else by its estimate."""

    def check_fit(self, synthesised: Resources | None = None) -> None:
        """Raises an error with a remedy unless it fits."""

    def check_clock(self, mhz: float) -> None:
        """Raises an error if that clock is too slow for it."""

    def deepened(self, factor: float) -> Self | None:
        """The design pipelined for a clock that many times as fast, if that keeps its results."""

    def maxj_project(self) -> dict[str, str]:
        """Its MaxCompiler project, with a first job to run: the text of each file by its path."""


B = TypeVar("B", bound=Buildable)


@dataclass(frozen=True)
class BuildOptions:
    """How hard a flow should try to meet timing."""

    seeds: range  # of the placer, one for each attempt
    fastest: bool  # whether to use every attempt, and take the fastest clock that passes
    pool: "Pool"  # routes seeds side by side


@dataclass(frozen=True)
class Built(Generic[B]):
    """The result of a build."""

    design: B  # the one that was built, which may be a deeper one than was given
    figures: Mapping[str, object]  # entries for its report
    files: Mapping[str, str] = field(default_factory=dict)  # those that went into the bitstream
    bitstream: bytes | None = None


@dataclass(frozen=True, kw_only=True)
class Flow:
    """The tools that build for a target. This one only synthesises, and subclasses do more."""

    synthesis: Synthesis

    def description(self) -> dict[str, str]:
        """What a saved design records of the flow. It is data, and is never run."""
        return {}

    def project_files(self, design: Buildable, board: Board | None) -> dict[str, str]:
        """The files that it adds to a design's folder, by their paths."""
        return {}

    def placed_area(self, netlist: Resources) -> Resources:
        """An estimate of what a netlist with those resources takes once it is placed."""
        return netlist

    def build(self, design: B, board: Board | None, options: BuildOptions) -> Built[B]:
        """Takes a design as far towards a bitstream as the flow can."""
        used = self.synthesis.area(design.hardware.verilog, design.hardware.top)
        design.check_fit(used)
        return Built(design, {"synthesised": used.counts()})

    def without_bitstream(self, folder: Path, board: Board | None) -> str:
        """What to tell a user whose build, of the design in that folder, gave no bitstream."""
        return "The open tools cannot route this target, so there is no bitstream."
