"""What an engine is: its capabilities, and the parts of a design that it is given."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.kernel.external_memory_host import ExternalMemoryHost
from dfc.cardiac.kernel.host import TissueHost
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.sweep import cell_of
from dfc.cardiac.sim.engines.hosted import HostedTissue
from dfc.cardiac.sim.setup import Setup
from dfc.driver.hardware import Hardware
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelEngine
from dfc.ir.network import Network
from dfc.util.errors import MismatchError
from dfc.util.mpi.team import Team

JOB_PASSES = 256  # through external memory; reading the states back takes one more


class Capability(Enum):
    """Something that not every engine can do. The value completes "It cannot ..."."""

    KERNELS = "run a kernel"
    MANAGERS = "run a manager's network of kernels"
    TISSUES = "run a tissue"
    WAVEFORM = "write a waveform"
    PORT = "connect to a port"
    GPU = "run on a GPU"
    RANKS = "run on several ranks"
    STALLS = "stall its ports at random"
    WRAPS = "find where arithmetic wraps"  # it must run `KernelParts.graphs`, not the Verilog


@dataclass(frozen=True)
class EngineOptions:
    """The options of a run that are for its engine. One is set only if the engine can use it."""

    waveform: str | os.PathLike[str] | None = None
    port: str | os.PathLike[str] | None = None
    stall_seed: int | None = None  # asks for random backpressure, as a cosimulation does
    device: str | None = None  # a GPU, as the option names it
    team: Team | None = None  # the ranks to divide a tissue among


@dataclass(frozen=True)
class KernelParts:
    """What an engine needs of a compiled kernel or manager."""

    hardware: Hardware
    graphs: Sequence[Graph]  # at Kernel level: the one kernel, or each of the network's
    network: Network | None = None  # a manager's links


@dataclass(frozen=True)
class TissueParts:
    """What an engine needs of a compiled tissue."""

    hardware: Hardware  # of the whole kernel: the sweep, in the store that holds the states
    sweep: Graph  # one step of all cells, as a Kernel-level graph
    setup: Setup
    layout: Layout

    @property
    def cell(self) -> Graph:
        """The block that takes one cell through one step."""
        return cell_of(self.sweep)

    def host(self, core: KernelEngine) -> TissueHost:
        """The host that turns jobs into runs of the whole kernel on `core`."""
        kind = ExternalMemoryHost if self.layout.cascade else TissueHost
        return kind(self.cell, self.layout, self.hardware.graph, core)

    def hosted(self, core: KernelEngine) -> TissueEngine:
        """The tissue engine that runs the whole kernel on `core`."""
        return HostedTissue(self.host(core), JOB_PASSES * self.layout.cascade or None)


@dataclass(frozen=True)
class Subject:
    """What a cosimulation compares with golden, in the words of its messages."""

    differing: str  # what is wrong if a bit differs
    running: str  # what gave that bit
    remedy: str

    def mismatch(self, where: str, expected: object, actual: object) -> MismatchError:
        return MismatchError(
            f"{self.differing} differs from the golden model in {where}: golden has {expected}, "
            f"{self.running} {actual}. {self.remedy}"
        )


class Engine:
    """A way to run compiled designs. Every engine gives the same bits.

    A subclass sets its `name` and `capabilities`, and overrides `kernel`, `tissue` or both.
    """

    name: str = "unnamed"
    capabilities: frozenset[Capability] = frozenset({Capability.KERNELS, Capability.TISSUES})
    runs_verilog = False  # whether an edit of the design's Verilog changes what it gives
    reusable = False  # whether a design may keep what the methods give, for its later runs

    @property
    def subject(self) -> Subject:
        """How a cosimulation's messages speak of it."""
        remedy = "Every engine must give the same bits."
        return Subject(f'The engine "{self.name}"', self.name, remedy)

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        """A function that runs the kernel or the manager once."""
        raise NotImplementedError(f"{type(self).__name__} must override `kernel`.")

    def tissue(self, parts: TissueParts, options: EngineOptions) -> TissueEngine:
        """An engine for the tissue. By default its whole kernel runs on `kernel`."""
        whole = KernelParts(parts.hardware, [parts.hardware.graph])
        return parts.hosted(self.kernel(whole, options))
