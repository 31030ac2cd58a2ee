"""What a saved design keeps of its target, so that it is whole where that is not installed.

That is its device's figures, and a description of its flow and board. Yosys's script and a board's
platform are code, so they come only from an installed target.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from dfc.fpga.target import Target, described_flow, find_target, installed_targets
from dfc.ir.device import Device
from dfc.util.serial import Data, saved_with


@dataclass(frozen=True)
class SavedTarget:
    """The entry "device" of design.json."""

    figures: Device  # it is saved without its name
    built_with: Mapping[str, str]  # its `Target.description`

    @staticmethod
    def of(target: Target) -> "SavedTarget":
        """What is saved of a target."""
        return SavedTarget(Device(name="", **_figures(target)), target.description())

    def __post_init__(self) -> None:
        described_flow(self.built_with)  # so that damage is found on loading

    def target(self, name: str) -> Target:
        """The target. An installed one of that name lends its flow and board, if they match."""
        if name in installed_targets():
            installed = find_target(name)
            if installed.description() == self.built_with:
                return replace(installed, **_figures(self.figures))
        return Target(name=name, flow=described_flow(self.built_with), **_figures(self.figures))


def _figures(device: Device) -> Data:
    return {x.name: getattr(device, x.name) for x in fields(Device) if x.name != "name"}


saved_with(
    SavedTarget,
    write=lambda data: (
        data | {"figures": {x: y for x, y in data["figures"].items() if x != "name"}}
    ),
    read=lambda data: data | {"figures": data["figures"] | {"name": ""}},
)
