"""What a saved design keeps of its target, so that it is whole where that is not installed.

That is its figures, and what it is built with. Yosys's script and a board's platform are code, so
they come only from an installed target.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from dfc.fpga.flow.board import Board
from dfc.fpga.flow.maxeler import Maxeler
from dfc.fpga.flow.vivado import Vivado
from dfc.ir.device import Areas, Delays, Target, find_target, installed_targets
from dfc.ir.resources import Resources

_FIGURES = [x.name for x in fields(Target) if x.name not in ("name", "synthesis", "cells", "board")]
_GROUPS = {"capacity": Resources, "delays": Delays, "areas": Areas}


@dataclass(frozen=True)
class SavedTarget:
    figures: Mapping[str, Any]
    built_with: Mapping[str, str]

    @staticmethod
    def of(target: Target) -> "SavedTarget":
        return SavedTarget({x: getattr(target, x) for x in _FIGURES}, _built_with(target.board))

    def to_json(self) -> dict[str, Any]:
        figures = {x: asdict(v) if x in _GROUPS else v for x, v in self.figures.items()}
        return {"figures": figures, "built_with": dict(self.built_with)}

    @staticmethod
    def from_json(saved: Mapping[str, Any]) -> "SavedTarget":
        figures = {
            x: _GROUPS[x](**value) if x in _GROUPS else _tuples(value)
            for x, value in saved["figures"].items()
            if x in _FIGURES
        }
        restored = SavedTarget(figures, dict(saved["built_with"]))
        restored._alone("")  # so that damage is found on loading
        return restored

    def target(self, name: str) -> Target:
        """An installed target of that name lends its tools, unless it is for another board."""
        if name in installed_targets():
            installed = find_target(name)
            if _built_with(installed.board) == self.built_with:
                return replace(installed, **self.figures)
        return self._alone(name)

    def _alone(self, name: str) -> Target:
        kind = self.built_with
        board = Vivado(part=kind["vivado"]) if "vivado" in kind else None
        return Target(
            name=name,
            synthesis="",
            cells={},
            board=Maxeler() if "maxeler" in kind else board,
            **self.figures,
        )


def _built_with(board: Any) -> dict[str, str]:
    if isinstance(board, Board):
        return {"platform": board.platform}
    if isinstance(board, Vivado):
        return {"vivado": board.part}
    return {"maxeler": "MAX5C"} if isinstance(board, Maxeler) else {}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
