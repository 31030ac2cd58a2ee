"""A kernel's hardware: its pipeline, its ports and its Verilog."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NotRequired, Self, TypedDict

from dfc.arith.lower import lower
from dfc.backends import maxj
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.ports import CorePorts
from dfc.driver.saved_target import SavedTarget
from dfc.fpga.board.board import Board
from dfc.fpga.core import host_ports
from dfc.fpga.flow.base import Flow
from dfc.fpga.flow.yosys import NO_SYNTHESIS
from dfc.fpga.realtime.plan import RealtimePlan
from dfc.fpga.target import Target, find_target, installed_targets
from dfc.ir import Graph, Length
from dfc.ir.kernel_io import KernelEngine
from dfc.ir.resources import Resources
from dfc.schedule.estimate import estimate
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.scheduler import schedule
from dfc.util.errors import DfcError
from dfc.util.progress import progress

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component


class SavedHardware(TypedDict):
    """The entries of design.json that every kind of design has."""

    top: str
    target: str
    device: NotRequired[SavedTarget | None]
    clock_mhz: float
    figures: dict[str, Any]
    ports: CorePorts
    declared: Mapping[str, Length]


@dataclass
class Hardware:
    """A kernel as a core for one target and one clock.

    What is slow to make is made on first use. A loaded design brings its own Verilog.
    """

    graph: Graph  # at Kernel level, with functions expanded and autoloops settled
    name: str
    top: str  # the Verilog module
    target_name: str
    clock_mhz: float
    ports: CorePorts
    figures: dict[str, Any]  # of the pipeline: see `_figures`
    # The lengths as they were before scheduling. MaxCompiler settles its own autoloops.
    declared: Mapping[str, Length] = field(default_factory=dict, kw_only=True)
    saved_target: SavedTarget | None = field(default=None, kw_only=True)  # if it was loaded
    realtime_plan: RealtimePlan | None = field(default=None, kw_only=True)  # if it has pins

    @staticmethod
    def of(
        graph: Graph,
        name: str,
        target: Target,
        clock_mhz: float,
        interval: int = 1,
        depth: float = 1,
    ) -> "Hardware":
        """Lowers and schedules a kernel, as for a clock `depth` times as fast as `clock_mhz`."""
        with progress("Scheduling"):
            pipeline = schedule(lower(graph), target, clock_mhz * depth, interval)
        settled = replace(graph, lengths=pipeline.graph.lengths)
        figures = _figures(pipeline, target) | ({"depth": depth} if depth != 1 else {})
        hardware = Hardware(
            settled, name, top_name(name), target.name, clock_mhz, CorePorts.of(settled), figures
        )
        hardware.target, hardware.pipeline, hardware.declared = target, pipeline, graph.lengths
        return hardware

    def saved(self) -> SavedHardware:
        """Its entries of design.json, but for its name and its graphs."""
        kept = self.saved_target or (SavedTarget.of(self.target) if self.has_target else None)
        return {
            "top": self.top,
            "target": self.target_name,
            "device": kept,
            "clock_mhz": self.clock_mhz,
            "figures": self.figures,
            "ports": self.ports,
            "declared": self.declared,
        }

    @classmethod
    def loaded(
        cls, graph: Graph, name: str, saved: SavedHardware, verilog: str, **own: Any
    ) -> Self:
        """The hardware of a saved design. `own` has the fields that a subclass adds."""
        hardware = cls(
            graph,
            name,
            saved["top"],
            saved["target"],
            saved["clock_mhz"],
            saved["ports"],
            saved["figures"],
            declared=saved["declared"],
            saved_target=saved.get("device"),
            **own,
        )
        hardware.verilog = verilog
        return hardware

    def side_files(self, fields: Mapping[str, list[str]] | None = None) -> dict[str, str]:
        """The files that help to use the core in a design of one's own.

        `fields` gives names to the fields of its streams.
        """
        from dfc.backends.verilog.companion_files import companion_files

        files = companion_files(self.ports, self.top, self.name, fields)
        if self.realtime_plan:
            from dfc.fpga.realtime.rig import rig_verilog

            files["realtime.v"] = rig_verilog(self.top, self.realtime_plan, self.clock_mhz)
        return files

    def maxj_ports(self) -> maxj.MaxjPorts:
        """Its ports on Maxeler's card."""
        return maxj.MaxjPorts([self._with_open_autoloops(self.graph)])

    def _with_open_autoloops(self, graph: Graph) -> Graph:
        """A kernel with its lengths as they were declared, for MaxCompiler to settle."""
        return replace(graph, lengths={name: self.declared[name] for name in graph.lengths})

    @property
    def total_area(self) -> Resources:
        """The estimate of the core, with its transports if the target has a board."""
        return self.target.total_area(Resources(**self.figures["estimate"]), self.ports)

    @property
    def interval(self) -> int:
        """The initiation interval: clocks from one tick to the next."""
        return int(self.figures.get("interval", 1))

    @property
    def depth(self) -> float:
        """The clock that it was scheduled for, as a multiple of `clock_mhz`."""
        return float(self.figures.get("depth", 1))

    @property
    def running_mhz(self) -> float:
        """The bitstream's clock, or without a bitstream the one that was asked for."""
        return float(self.figures.get("placed", {}).get("clock_mhz", self.clock_mhz))

    @property
    def ticks_a_second(self) -> float:
        return self.running_mhz * 1e6 / self.interval

    @property
    def has_target(self) -> bool:
        """Whether its target is known. A design of format 1 may have only the target's name."""
        known = "target" in vars(self) or self.saved_target is not None
        return known or self.target_name in installed_targets()

    @property
    def flow(self) -> Flow:
        """Its target's flow, for a build. It raises unless the target is installed."""
        return self._installed_target().flow

    @property
    def board(self) -> Board:
        """Its target's board. It raises unless the target is installed and has one."""
        if (board := self._installed_target().board) is None:
            raise DfcError(
                f"dfc knows no board for the target {self.target_name}. Compile for one that has "
                "one, such as ulx3s-85f."
            )
        return board

    def required_realtime_plan(self) -> RealtimePlan:
        """Its `realtime_plan`. It raises if there is none."""
        if self.realtime_plan is None:
            raise DfcError("This design has no pins. Compile it with realtime=dfc.Realtime(...).")
        return self.realtime_plan

    def _installed_target(self) -> Target:
        if not self.has_target or self.target.flow.synthesis == NO_SYNTHESIS:
            raise DfcError(
                f"The target {self.target_name} that this design was compiled for is not "
                "installed, or is now another board. Install a package that registers it under "
                'that name, in the entry point group "dfc.targets".'
            )
        return self.target

    @cached_property
    def target(self) -> Target:
        name, saved = self.target_name, self.saved_target
        return saved.target(name) if saved else find_target(name)

    @cached_property
    def pipeline(self) -> Pipeline:
        return schedule(lower(self.graph), self.target, self.clock_mhz * self.depth, self.interval)

    @cached_property
    def verilog(self) -> str:
        from dfc.backends.verilog.emit import verilog

        return verilog(self.pipeline, self.ports, self.name)

    def simulator(self, **options: Any) -> KernelEngine:
        """An engine that runs the core in Verilator, fresh from power-up."""
        from dfc.sim.verilator import Simulator

        return Simulator(self.verilog, self.top, self.ports, **options).run

    def board_engine(
        self, port: str | os.PathLike[str] | None, *, partial_memories: bool = False
    ) -> KernelEngine:
        """An engine that runs the core on its board. The options are those of `BoardEngine`."""
        from dfc.fpga.engine import BoardEngine

        ports, rate = host_ports(self), self.ticks_a_second
        return BoardEngine(ports, self.board, rate, port, partial_memories=partial_memories).run

    def component(self) -> "Component":
        """The core as an Amaranth component."""
        from dfc.backends.verilog.core import Core

        return Core(self.pipeline, self.ports, self.name)


def _figures(pipeline: Pipeline, target: Target) -> dict[str, Any]:
    return {
        "latency": pipeline.latency,
        "interval": pipeline.interval,
        "estimate": asdict(estimate(pipeline, target)),
        "capacity": asdict(target.capacity),
    }
