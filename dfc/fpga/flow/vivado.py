"""A core as an out-of-context project for AMD's Vivado, which has not run these files."""

import re
from dataclasses import dataclass

from dfc.fpga.board.board import Board
from dfc.fpga.flow.base import Buildable, Flow
from dfc.util.errors import DfcError

_CONSTRAINTS = """\
create_clock -name clk -period {period:.3f} [get_ports clk]
"""
_SCRIPT = """\
# Implements the core alone: vivado -mode batch -source build.tcl
# It ends with an error, and writes no checkpoint, if timing is not met.
cd [file dirname [file normalize [info script]]]
read_verilog ../design.v
read_xdc -mode out_of_context design.xdc
synth_design -mode out_of_context -top {top} -part {part}
opt_design
place_design
phys_opt_design
route_design
report_utilization -file utilization.txt
report_timing_summary -file timing.txt
foreach check {{-setup -hold}} {{
    if {{[get_property SLACK [get_timing_paths $check]] < 0}} {{
        error "Timing is not met: see timing.txt. Compile again with a lower --clock-mhz."
    }}
}}
write_checkpoint -force design.dcp
"""


@dataclass(frozen=True, kw_only=True)
class Vivado(Flow):
    """Adds a project that implements the core alone to a design's folder, as vivado/."""

    part: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.part):  # it is written into a Tcl script
            raise DfcError(f"{self.part!r} is not a part's name, such as xcvu9p-flga2104-2L-e.")

    def description(self) -> dict[str, str]:
        return {"vivado": self.part}

    def project_files(self, design: Buildable, board: Board | None) -> dict[str, str]:
        core = design.hardware
        return {
            "vivado/design.xdc": _CONSTRAINTS.format(period=1000 / core.clock_mhz),
            "vivado/build.tcl": _SCRIPT.format(top=core.top, part=self.part),
        }
