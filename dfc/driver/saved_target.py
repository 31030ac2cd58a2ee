"""What a saved design keeps of its target, so that it is whole where that is not installed.

That is its device's figures, and a description of its flow and board. Yosys's script and a board's
platform are code, so they come only from an installed target.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from dfc.fpga.target import Target, described_flow, find_target, installed_targets
from dfc.ir.device import Areas, Delays, Device
from dfc.ir.resources import Resources

_FIGURES = [x.name for x in fields(Device) if x.name != "name"]
_GROUPS = {"capacity": Resources, "delays": Delays, "areas": Areas}
# The keys in design.json of those fields of a group whose names differ from them.
_KEYS = {"route_to_hard_block_ns": "reach", "route_from_hard_block_ns": "homeward"}
_FIELDS = {key: name for name, key in _KEYS.items()}


@dataclass(frozen=True)
class SavedTarget:
    """The entry "device" of design.json."""

    figures: Mapping[str, Any]  # the fields of its `Device`, but for the name
    built_with: Mapping[str, str]  # its `Target.description`

    @staticmethod
    def of(target: Target) -> "SavedTarget":
        return SavedTarget({x: getattr(target, x) for x in _FIGURES}, target.description())

    def to_json(self) -> dict[str, Any]:
        figures = {
            x: _renamed(asdict(value), _KEYS) if x in _GROUPS else value
            for x, value in self.figures.items()
        }
        return {"figures": figures, "built_with": dict(self.built_with)}

    @staticmethod
    def from_json(saved: Mapping[str, Any]) -> "SavedTarget":
        figures = {
            x: _GROUPS[x](**_renamed(value, _FIELDS)) if x in _GROUPS else _tuples(value)
            for x, value in saved["figures"].items()
            if x in _FIGURES
        }
        restored = SavedTarget(figures, dict(saved["built_with"]))
        restored._without_tools("")  # so that damage is found on loading
        return restored

    def target(self, name: str) -> Target:
        """The target. An installed one of that name lends its flow and board, if they match."""
        if name in installed_targets():
            installed = find_target(name)
            if installed.description() == self.built_with:
                return replace(installed, **self.figures)
        return self._without_tools(name)

    def _without_tools(self, name: str) -> Target:
        return Target(name=name, flow=described_flow(self.built_with), **self.figures)


def _renamed(entries: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(key, key): value for key, value in entries.items()}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
