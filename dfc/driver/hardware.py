"""The hardware of a kernel or a manager: its pipeline, its ports and its Verilog."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Unpack

import networkx as nx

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
from dfc.ir.network import Network
from dfc.ir.resources import Resources
from dfc.schedule.estimate import estimate, queue_estimate
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.scheduler import schedule
from dfc.util.errors import DfcError
from dfc.util.serial import Data, from_data, key, to_data

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component

    from dfc.backends.verilog.submodules import SubmoduleFactory
    from dfc.sim.verilator.bus_driver import BusDriver


@dataclass(frozen=True)
class HardwareOptions:
    """What the stages from a kernel to its Verilog are asked for."""

    name: str
    target: Target
    clock_mhz: float
    interval: int = 1  # the initiation interval
    depth: float = 1  # it is pipelined as for a clock this many times as fast


class SimulatorOptions(TypedDict, total=False):
    """The options of `dfc.sim.verilator.Simulator`."""

    stalls: float
    seed: int
    waveform: str | os.PathLike[str] | None
    bench: "BusDriver | None"


@dataclass(kw_only=True)
class SavedHardware:
    """The part of `Hardware` that design.json holds under these keys."""

    name: str
    top: str  # the Verilog module
    target_name: Annotated[str, key("target")]
    saved_target: Annotated[SavedTarget | None, key("device")] = None
    clock_mhz: float
    figures: dict[str, Any]  # entries of the report, from the pipeline and from any build
    ports: CorePorts
    # The lengths as they were before scheduling. MaxCompiler settles its own autoloops.
    declared: Mapping[str, Length]


@dataclass(kw_only=True)
class Hardware(SavedHardware):
    """A kernel as a core for one target and one clock. What is slow is made on first use."""

    graph: Graph  # at Kernel level, with functions expanded and autoloops settled
    source: "str | Emitter"  # a loaded design's Verilog, or else the function that emits it
    realtime_plan: RealtimePlan | None = None  # if it has pins

    @staticmethod
    def of(
        kernel: Graph, pipeline: Pipeline, options: HardwareOptions, emit: "Emitter"
    ) -> "Hardware":
        """The hardware of a kernel that has been scheduled as that pipeline."""
        settled = replace(kernel, lengths=pipeline.graph.lengths)
        figures = _kernel_figures(pipeline, options)
        saved = _described(settled, figures, kernel.lengths, options)
        hardware = Hardware(**vars(saved), graph=settled, source=emit)
        hardware.target, hardware.pipeline = options.target, pipeline
        return hardware

    @staticmethod
    def loaded(data: Mapping[str, Any], graph: Graph, verilog: str) -> "Hardware":
        """The hardware that has those entries of design.json."""
        return Hardware(**vars(from_data(data, SavedHardware)), graph=graph, source=verilog)

    def saved(self) -> Data:
        """Its entries of design.json, but for its graphs."""
        kept = self.saved_target or (SavedTarget.of(self.target) if self.has_target else None)
        data = to_data(replace(self, saved_target=kept), SavedHardware)
        return {name: entry for name, entry in data.items() if entry is not None}

    @property
    def options(self) -> HardwareOptions:
        """The options that it was compiled with."""
        return HardwareOptions(self.name, self.target, self.clock_mhz, self.interval, self.depth)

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
        """The kernel's rate at `running_mhz`."""
        return self.running_mhz * 1e6 / self.interval

    @property
    def has_target(self) -> bool:
        """Whether its target is known. A design of format 1 may have only the target's name."""
        known = "target" in vars(self) or self.saved_target is not None
        return known or self.target_name in installed_targets()

    @property
    def flow(self) -> Flow:
        """Its target's flow, for a build. It raises unless the target is installed."""
        return self.installed_target().flow

    @property
    def board(self) -> Board:
        """Its target's board. It raises unless the target is installed and has one."""
        if (board := self.installed_target().board) is None:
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

    def installed_target(self) -> Target:
        """Its target, with the tools to build for it. It raises unless that is installed."""
        if not self.has_target or self.target.flow.synthesis == NO_SYNTHESIS:
            raise DfcError(
                f"The target {self.target_name} that this design was compiled for is not "
                "installed, or is now another board. Install a package that registers it under "
                'that name, in the entry point group "dfc.targets".'
            )
        return self.target

    @cached_property
    def target(self) -> Target:
        """Its target, with the device's figures as they were when it was compiled."""
        name, saved = self.target_name, self.saved_target
        return saved.target(name) if saved else find_target(name)

    @cached_property
    def pipeline(self) -> Pipeline:
        """Its schedule. That is not saved, so a loaded design makes it again for its drawings."""
        return schedule(lower(self.graph), self.target, self.clock_mhz * self.depth, self.interval)

    @cached_property
    def verilog(self) -> str:
        """The text of design.v."""
        return self.source if isinstance(self.source, str) else self.source(self)

    def simulator(self, **options: Unpack[SimulatorOptions]) -> KernelEngine:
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

    def component(self, factory: "SubmoduleFactory | None" = None) -> "Component":
        """The core as an Amaranth component. `factory` makes its blocks, else they are inlined."""
        from dfc.backends.verilog.core import Core

        return Core(self.pipeline, self.ports, self.name, factory)


Emitter = Callable[[Hardware], str]


@dataclass(kw_only=True)
class NetworkHardware(Hardware):
    """A manager's hardware. Its `graph` is the network's outline; each kernel has a pipeline."""

    network: Network

    @staticmethod
    def scheduled(
        network: Network, pipelines: Sequence[Pipeline], options: HardwareOptions, emit: Emitter
    ) -> "NetworkHardware":
        """The hardware of a network whose kernels have been scheduled as those pipelines."""
        pairs = zip(network.kernels, pipelines, strict=True)
        kernels = tuple(replace(graph, lengths=x.graph.lengths) for graph, x in pairs)
        settled = replace(network, name=options.name, kernels=kernels)
        figures = _network_figures(settled, pipelines, options.target)
        saved = _described(settled.outline, figures, network.outline.lengths, options)
        hardware = NetworkHardware(
            **vars(saved), graph=settled.outline, source=emit, network=settled
        )
        hardware.target, hardware.pipelines = options.target, list(pipelines)
        return hardware

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        """The schedule of each kernel."""
        return [schedule(lower(x), self.target, self.clock_mhz) for x in self.network.kernels]

    def component(self, factory: "SubmoduleFactory | None" = None) -> "Component":
        from dfc.backends.verilog.network import NetworkCore

        return NetworkCore(self.network, self.pipelines, self.ports, self.name, factory)

    def maxj_ports(self) -> maxj.MaxjPorts:
        kernels = [*map(self._with_open_autoloops, self.network.kernels)]
        depths = {label: link.depth for label, link in self.network.links.items()}
        return maxj.MaxjPorts(kernels, depths, self.network.tick_limited)

    def simulator(self, **options: Unpack[SimulatorOptions]) -> KernelEngine:
        from dfc.sim.network.verilator import NetworkSimulator

        return NetworkSimulator(self.network, self.verilog, self.top, self.ports, **options).run


def _described(
    graph: Graph, figures: Data, declared: Mapping[str, Length], options: HardwareOptions
) -> SavedHardware:
    return SavedHardware(
        name=options.name,
        top=top_name(options.name),
        target_name=options.target.name,
        clock_mhz=options.clock_mhz,
        figures=figures,
        ports=CorePorts.of(graph),
        declared=declared,
    )


def _kernel_figures(pipeline: Pipeline, options: HardwareOptions) -> Data:
    used = estimate(pipeline, options.target)
    return {
        "latency": pipeline.latency,
        "interval": pipeline.interval,
        "estimate": used.counts(),
        "capacity": options.target.capacity.counts(beside=used),
        **({"keeps_states": True} if pipeline.kept else {}),
    } | ({"depth": options.depth} if options.depth != 1 else {})


def _network_figures(network: Network, pipelines: Sequence[Pipeline], target: Target) -> Data:
    from dfc.backends.verilog.network import LINK_CLOCKS, queue_entries

    estimates = [estimate(pipeline, target) for pipeline in pipelines]
    kernels = {
        graph.name: {"latency": pipeline.latency, "estimate": used.counts()}
        for graph, pipeline, used in zip(network.kernels, pipelines, estimates, strict=True)
    }
    total = sum(estimates, Resources())
    for label, link in network.links.items():
        width = sum(format.width for format in network.formats(label)) + 2
        total += queue_estimate(queue_entries(link.depth, pipelines[link.source]), width, target)

    # The longest path, where the kernels of a ring each count once.
    flow = nx.DiGraph((link.source, link.sink) for link in network.links.values())
    flow.add_nodes_from(range(len(pipelines)))
    rings = nx.condensation(flow)
    latest: dict[int, int] = {}
    for ring in nx.topological_sort(rings):
        own = sum(pipelines[n].latency + LINK_CLOCKS for n in rings.nodes[ring]["members"])
        latest[ring] = own + max((latest[other] for other in rings.pred[ring]), default=0)
    return {
        "latency": max(latest.values()) - LINK_CLOCKS,
        "estimate": total.counts(),
        "capacity": target.capacity.counts(beside=total),
        "kernels": kernels,
    }
