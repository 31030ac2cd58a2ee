"""The flow for Maxeler's cards."""

from dataclasses import dataclass

from dfc.fpga.board.board import Board
from dfc.fpga.flow.base import Buildable, Flow


@dataclass(frozen=True, kw_only=True)
class MaxCompiler(Flow):
    """Adds a project for MaxCompiler to a design's folder, as maxj/."""

    def description(self) -> dict[str, str]:
        return {"maxeler": "MAX5C"}

    def project_files(self, design: Buildable, board: Board | None) -> dict[str, str]:
        return {f"maxj/{path}": text for path, text in design.maxj_project().items()}
