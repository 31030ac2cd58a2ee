"""The flow of the open tools: Yosys, nextpnr and a family's packer."""

from dataclasses import dataclass

from dfc.fpga.board.board import Board
from dfc.fpga.flow.base import B, BuildOptions, Built, Flow
from dfc.fpga.flow.nextpnr import Nextpnr
from dfc.ir.resources import Resources


@dataclass(frozen=True, kw_only=True)
class OpenTools(Flow):
    """Makes a bitstream that meets timing. Without a board it only synthesises."""

    nextpnr: Nextpnr
    lone_flip_flops: float = 0  # the share of them that take up a logic element of their own

    def placed_area(self, netlist: Resources) -> Resources:
        return netlist + Resources(logic=int(self.lone_flip_flops * netlist.ff))

    def build(self, design: B, board: Board | None, options: BuildOptions) -> Built[B]:
        if board is None:
            return super().build(design, board, options)
        from dfc.fpga.flow.timing_closure import TimingClosure  # only a build needs workers

        return TimingClosure(self.synthesis, self.nextpnr, board, options.pool).run(design, options)
