"""A kernel's hardware: its pipeline, its ports and its Verilog."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import cached_property
from typing import Any

from dfc.arith.lower import lower
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.ports import Ports
from dfc.driver.saved_target import SavedTarget
from dfc.fpga.flow.board import Board
from dfc.fpga.flow.vivado import Vivado
from dfc.ir import Graph, Length
from dfc.ir.device import Target, find_target, installed_targets
from dfc.ir.kernel_io import KernelEngine
from dfc.ir.serial import graphs_from_json, graphs_to_json
from dfc.schedule.estimate import estimate
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.scheduler import schedule
from dfc.util.errors import DfcError
from dfc.util.progress import progress


@dataclass
class Hardware:
    """What is slow to make is made on first use. A loaded design brings its own Verilog."""

    graph: Graph  # at Kernel level, with functions expanded and autoloops settled
    name: str
    top: str  # the Verilog module
    target_name: str
    clock_mhz: float
    ports: Ports
    figures: dict[str, Any]  # of the pipeline: see `_figures`
    # The lengths as they were before scheduling. MaxCompiler settles its own autoloops.
    declared: Mapping[str, Length] = field(default_factory=dict, kw_only=True)
    saved_target: SavedTarget | None = field(default=None, kw_only=True)  # if it was loaded

    @staticmethod
    def of(
        graph: Graph,
        name: str,
        target: Target,
        clock_mhz: float,
        interval: int = 1,
        depth: float = 1,
    ) -> "Hardware":
        """With a `depth` above 1, it is scheduled as for a clock that many times as fast."""
        with progress("Scheduling"):
            pipeline = schedule(lower(graph), target, clock_mhz * depth, interval)
        settled = replace(graph, lengths=pipeline.graph.lengths)
        figures = _figures(pipeline, target) | ({"depth": depth} if depth != 1 else {})
        hardware = Hardware(
            settled, name, top_name(name), target.name, clock_mhz, Ports.of(settled), figures
        )
        hardware.target, hardware.pipeline, hardware.declared = target, pipeline, graph.lengths
        return hardware

    def to_json(self, *companions: Graph) -> dict[str, Any]:
        """The companions are saved with the kernel, so that they still share its blocks."""
        return {
            "name": self.name,
            "top": self.top,
            **self.target_to_json(),
            "clock_mhz": self.clock_mhz,
            "figures": self.figures,
            "ports": self.ports.to_json(),
            "declared": lengths_to_json(self.declared),
            "graphs": graphs_to_json([*companions, self.graph]),
        }

    @staticmethod
    def from_json(saved: Mapping[str, Any], verilog: str) -> tuple["Hardware", list[Graph]]:
        """Also gives the other graphs, which end with the companions."""
        *others, graph = graphs_from_json(saved["graphs"])
        names = (saved[key] for key in ("name", "top", "target"))
        name, top, target = map(str, names)
        ports = Ports.from_json(saved["ports"])
        clock = float(saved["clock_mhz"])
        hardware = Hardware(graph, name, top, target, clock, ports, dict(saved["figures"]))
        hardware.verilog, hardware.declared = verilog, lengths_from_json(saved["declared"])
        hardware.read_target(saved)
        return hardware, others

    def target_to_json(self) -> dict[str, Any]:
        kept = self.saved_target or (SavedTarget.of(self.target) if self.has_target else None)
        return {"target": self.target_name} | ({"device": kept.to_json()} if kept else {})

    def read_target(self, saved: Mapping[str, Any]) -> None:
        if "device" in saved:
            self.saved_target = SavedTarget.from_json(saved["device"])

    def side_files(self, fields: Mapping[str, list[str]] | None = None) -> dict[str, str]:
        from dfc.backends.verilog.extras import extra_files

        files = extra_files(self.ports, self.top, self.name, fields)
        if self.is_for(Vivado):
            files |= self.target.board.files(self.top, self.clock_mhz)
        return files

    @property
    def interval(self) -> int:
        """Clocks from one tick to the next."""
        return int(self.figures.get("interval", 1))

    @property
    def depth(self) -> float:
        return float(self.figures.get("depth", 1))

    @property
    def running_mhz(self) -> float:
        """The bitstream's clock, if there is one."""
        return float(self.figures.get("placed", {}).get("clock_mhz", self.clock_mhz))

    @property
    def ticks_a_second(self) -> float:
        return self.running_mhz * 1e6 / self.interval

    @property
    def has_target(self) -> bool:
        """A design need not have been saved with its target's figures, only with its name."""
        known = "target" in vars(self) or self.saved_target is not None
        return known or self.target_name in installed_targets()

    def is_for(self, kind: type) -> bool:
        """Whether its target's `board` is of that kind."""
        return self.has_target and isinstance(self.target.board, kind)

    def check_tools(self) -> None:
        """Only an installed target can be built for, or has a board."""
        if not (self.has_target and self.target.synthesis):
            raise DfcError(
                f"The target {self.target_name} that this design was compiled for is not "
                "installed, or is now another board. Install a package that registers it under "
                'that name, in the entry point group "dfc.targets".'
            )

    @property
    def board(self) -> Board:
        self.check_tools()
        if not isinstance(self.target.board, Board):
            raise DfcError(
                f"dfc knows no board for the target {self.target_name}. Compile for one that has "
                "one, such as ulx3s-85f."
            )
        return self.target.board

    @cached_property
    def target(self) -> Target:
        name, saved = self.target_name, self.saved_target
        return saved.target(name) if saved else find_target(name)

    @cached_property
    def pipeline(self) -> Pipeline:
        return schedule(lower(self.graph), self.target, self.clock_mhz * self.depth, self.interval)

    @cached_property
    def verilog(self) -> str:
        from dfc.backends.verilog.verilog import verilog

        return verilog(self.pipeline, self.ports, self.name)

    def simulator(self, **options: Any) -> KernelEngine:
        """A core in Verilator, fresh from power-up."""
        from dfc.sim.verilator import Simulator

        return Simulator(self.verilog, self.top, self.ports, **options).run

    def component(self) -> Any:
        from dfc.backends.verilog.core import Core

        return Core(self.pipeline, self.ports, self.name)


def lengths_to_json(lengths: Mapping[str, Length]) -> dict[str, Any]:
    return {name: astuple(length) for name, length in lengths.items()}


def lengths_from_json(saved: Mapping[str, Any]) -> dict[str, Length]:
    return {name: Length(int(a), int(b), bool(auto)) for name, (a, b, auto) in saved.items()}


def _figures(pipeline: Pipeline, target: Target) -> dict[str, Any]:
    return {
        "latency": pipeline.latency,
        "interval": pipeline.interval,
        "estimate": asdict(estimate(pipeline, target)),
        "capacity": asdict(target.capacity),
    }
