"""Targets, and their registry: the entry point group "dfc.targets"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.board.board import Board
from dfc.fpga.flow.base import Flow
from dfc.fpga.flow.maxcompiler import MaxCompiler
from dfc.fpga.flow.vivado import Vivado
from dfc.fpga.flow.yosys import NO_SYNTHESIS
from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.util.errors import DfcError, unknown_name
from dfc.util.plugins import load_plugin, plugin_names

ENTRY_POINT_GROUP = "dfc.targets"

# The flows that can write their projects from a description alone, by its key.
_DESCRIBED_FLOWS: dict[str, Callable[[str], Flow]] = {
    "maxeler": lambda card: MaxCompiler(synthesis=NO_SYNTHESIS),
    "vivado": lambda part: Vivado(synthesis=NO_SYNTHESIS, part=part),
}


@dataclass(frozen=True, kw_only=True)
class Target(Device):
    """A device, the flow that builds for it, and the board that carries it with its transports."""

    flow: Flow = field(repr=False, compare=False)
    board: Board | None = field(default=None, repr=False, compare=False)

    def total_area(self, core: Resources, ports: CorePorts) -> Resources:
        """An estimate of all that the device will hold, for a core with that area and ports."""
        return self.flow.placed_area(core + self.board.area(ports)) if self.board else core

    def description(self) -> dict[str, str]:
        """What a saved design records of the flow and the board. It is data, and is never run."""
        return self.flow.description() | ({"platform": self.board.platform} if self.board else {})


def described_flow(description: Mapping[str, str]) -> Flow:
    """The flow of a target that is not installed. It can write a project, and cannot build."""
    for key, make in _DESCRIBED_FLOWS.items():
        if key in description:
            return make(description[key])
    return Flow(synthesis=NO_SYNTHESIS)


def installed_targets() -> list[str]:
    """The name of each registered target. None of them is imported."""
    return plugin_names(ENTRY_POINT_GROUP)


def find_target(name: str | Target) -> Target:
    """The installed target of that name. A `Target` stands for itself."""
    if isinstance(name, Target):
        return name
    installed = installed_targets()
    if not isinstance(name, str) or name not in installed:
        raise DfcError(unknown_name("target", name, installed))
    target, registered = load_plugin(ENTRY_POINT_GROUP, name, "target")
    if not isinstance(target, Target):
        raise DfcError(
            f"{registered}, which is not a Target. Mend that entry point in the package that "
            "provides it."
        )
    # A saved design finds its target again by this name.
    return target if target.name == name else replace(target, name=name)
