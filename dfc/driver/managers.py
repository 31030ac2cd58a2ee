"""A compiled manager: to its user, a kernel's design like any other."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import networkx as nx

from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.backends import maxj
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.ports import CorePorts
from dfc.driver.engines.engine import Capability, KernelParts
from dfc.driver.hardware import Hardware, SavedHardware
from dfc.driver.kernels import KernelDesign
from dfc.fpga.target import Target
from dfc.ir.kernel_io import KernelEngine, KernelInputs
from dfc.ir.network import Network
from dfc.schedule.estimate import Resources, estimate, queue_estimate
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.scheduler import schedule
from dfc.util.errors import KernelError
from dfc.util.progress import progress
from dfc.util.serial import from_data


@dataclass
class NetworkHardware(Hardware):
    """A manager's hardware. Its `graph` is the network's outline; each kernel has a pipeline."""

    network: Network

    @staticmethod
    def compile(network: Network, name: str, target: Target, clock_mhz: float) -> "NetworkHardware":
        """Schedules each of a network's kernels."""
        kernels = tuple(map(expand_functions, network.kernels))
        with progress("Scheduling"):
            pipelines = [schedule(lower(graph), target, clock_mhz) for graph in kernels]
        network = replace(network, name=name, kernels=kernels)
        return NetworkHardware.scheduled(network, pipelines, target, clock_mhz)

    @staticmethod
    def scheduled(
        network: Network, pipelines: Sequence[Pipeline], target: Target, clock_mhz: float
    ) -> "NetworkHardware":
        """The hardware of a network whose kernels have those pipelines."""
        declared = network.outline.lengths
        pairs = zip(network.kernels, pipelines, strict=True)
        network = replace(
            network, kernels=tuple(replace(g, lengths=p.graph.lengths) for g, p in pairs)
        )
        name, outline = network.name, network.outline
        figures = _figures(network, pipelines, target)
        hardware = NetworkHardware(
            outline,
            name,
            top_name(name),
            target.name,
            clock_mhz,
            CorePorts.of(outline),
            figures,
            network,
            declared=declared,
        )
        hardware.target, hardware.pipelines = target, list(pipelines)
        return hardware

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        return [schedule(lower(x), self.target, self.clock_mhz) for x in self.network.kernels]

    @cached_property
    def verilog(self) -> str:
        from dfc.backends.verilog.emit import component_verilog

        return component_verilog(self.component, self.name)

    def component(self, parts: Any = None) -> Any:
        from dfc.backends.verilog.network import NetworkCore

        return NetworkCore(self.network, self.pipelines, self.ports, self.name, parts)

    def maxj_ports(self) -> maxj.MaxjPorts:
        kernels = [*map(self._with_open_autoloops, self.network.kernels)]
        depths = {label: link.depth for label, link in self.network.links.items()}
        return maxj.MaxjPorts(kernels, depths, self.network.tick_limited)

    def simulator(self, **options: Any) -> KernelEngine:
        from dfc.sim.network.verilator import NetworkSimulator

        return NetworkSimulator(self.network, self.verilog, self.top, self.ports, **options).run


class _SavedManager(SavedHardware):
    network: Network


class ManagerDesign(KernelDesign):
    """A network of kernels that is compiled into one core."""

    hardware: NetworkHardware
    kind = "manager"
    _needs = Capability.MANAGERS

    def drawings(self) -> dict[str, str]:
        """The network, and each kernel before and after scheduling, as SVG, by title."""
        from dfc.backends.drawing import network_drawings

        hardware = self.hardware
        pipelines = (lambda: hardware.pipelines) if hardware.has_target else None
        return network_drawings(hardware.network, pipelines)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], verilog: str) -> Self:
        saved = from_data(data, _SavedManager)
        network = saved["network"]
        return cls(
            NetworkHardware.loaded(network.outline, network.name, saved, verilog, network=network)
        )

    def _saved(self) -> tuple[object, type]:
        return {**self.hardware.saved(), "network": self.hardware.network}, _SavedManager

    def _kernel_inputs(self, streams: Any, scalars: Any, memories: Any, ticks: Any) -> KernelInputs:
        for graph in self.hardware.network.kernels:
            if ticks is None and not graph.labelled("input"):
                raise KernelError(
                    f"Kernel {graph.name} has no input to run out of. Say how long to run with "
                    "ticks=."
                )
        return super()._kernel_inputs(streams, scalars, memories, ticks)

    @property
    def parts(self) -> KernelParts:
        network = self.hardware.network
        return KernelParts(self.hardware, network.kernels, network)


def _figures(network: Network, pipelines: Sequence[Pipeline], target: Target) -> dict[str, Any]:
    from dfc.backends.verilog.network import LINK_CLOCKS, queue_entries

    estimates = [estimate(pipeline, target) for pipeline in pipelines]
    kernels = {
        graph.name: {"latency": pipeline.latency, "estimate": asdict(used)}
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
        "estimate": asdict(total),
        "capacity": asdict(target.capacity),
        "kernels": kernels,
    }
