"""Projects for AMD's Vivado: a board's whole design, or a core out of context.

No Vivado has run these files. The tests run them in tclsh, against stand-ins for its commands.
"""

import math
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dfc.fpga.board.board import Board, board_top_name
from dfc.fpga.board.family import PllSetting
from dfc.fpga.board.series7 import Series7
from dfc.fpga.core import CompiledCore
from dfc.fpga.flow.base import B, Buildable, BuildOptions, Built, Flow
from dfc.fpga.flow.vivado_reports import read_slacks, read_utilisation
from dfc.util.cache import cached_build
from dfc.util.errors import BuildError, DfcError, ToolError, warn

PROGRAM = "vivado"
_BATCH = ("-mode", "batch", "-source")
_TIMING = "vivado/timing.txt"

_CORE_CONSTRAINTS = """\
create_clock -name clk -period {period:.3f} [get_ports clk]
"""
_CORE_START = """\
# Implements the core alone: vivado -mode batch -source build.tcl
# It ends with an error, and writes no checkpoint, if timing is not met.
cd [file dirname [file normalize [info script]]]
read_verilog ../design.v
read_xdc -mode out_of_context design.xdc
synth_design -mode out_of_context -top {top} -part {part}
"""
_BOARD_START = """\
# Makes the board's bitstream, design.bit: vivado -mode batch -source build.tcl
# It ends with an error, and leaves no bitstream, if timing is not met.
cd [file dirname [file normalize [info script]]]
file delete design.bit
read_verilog {{../design.v link.v top.v}}
read_xdc pins.xdc
synth_design -top {top} -part {part}
"""
_IMPLEMENT = """\
opt_design
place_design
phys_opt_design
route_design
report_utilization -file utilization.txt
report_timing_summary -file timing.txt
foreach check {-setup -hold} {
    if {[get_property SLACK [get_timing_paths $check]] < 0} {
        error "Timing is not met: see timing.txt. Compile again with a lower --clock-mhz."
    }
}
"""


@dataclass(frozen=True, kw_only=True)
class Vivado(Flow):
    """Adds a project to a design's folder, as vivado/.

    With a 7-series board the project makes a bitstream, and `build` runs it if Vivado is on PATH.
    Otherwise it implements the core alone.
    """

    part: str
    properties: tuple[tuple[str, str], ...] = ()  # of a board's design, such as CONFIG_VOLTAGE

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.part):  # it is written into a Tcl script
            raise DfcError(f"{self.part!r} is not a part's name, such as xcvu9p-flga2104-2L-e.")

    def description(self) -> dict[str, str]:
        return {"vivado": self.part}

    def project_files(self, design: Buildable, board: Board | None) -> dict[str, str]:
        core = design.hardware
        if board and _is_for_vivado(board):
            try:
                return self._board_project(core, board.files(core, board.clock(core.clock_mhz)))
            except DfcError as error:  # the design can still be saved, and simulated
                warn(f"The folder has no project for Vivado. {error}")
                return {}
        start = _CORE_START.format(top=core.top, part=self.part)
        return {
            "vivado/design.xdc": _CORE_CONSTRAINTS.format(period=1000 / core.clock_mhz),
            "vivado/build.tcl": f"{start}{_IMPLEMENT}write_checkpoint -force design.dcp\n",
        }

    def build(self, design: B, board: Board | None, options: BuildOptions) -> Built[B]:
        if not (board and _is_for_vivado(board)):
            return super().build(design, board, options)
        core = design.hardware
        clock = board.clock(core.clock_mhz)
        design.check_clock(float(clock.mhz))
        files = board.files(core, clock)
        if program := shutil.which(PROGRAM):
            sources = {"design.v": core.verilog} | self._board_project(core, files)
            return _built(design, clock, files, _run(program, sources, core.top))
        verilog = (core.verilog, *(text for name, text in files.items() if name.endswith(".v")))
        used = self.synthesis.area("\n".join(verilog), board_top_name(core))
        design.check_fit(used)
        return Built(design, {"synthesised": used.counts()})

    def without_bitstream(self, folder: Path, board: Board | None) -> str:
        command = f"{PROGRAM} {' '.join(_BATCH)} {folder / 'vivado/build.tcl'}"
        if not (board and _is_for_vivado(board)):
            return f"{super().without_bitstream(folder, board)} To implement the core: {command}"
        return (
            f"There is no {PROGRAM} on PATH, so there is no bitstream. Source Vivado's "
            f"settings64.sh and build again. Or, where Vivado is installed, run\n  {command}\n"
            f"and then copy {folder / 'vivado/design.bit'} into {folder} for `dfc program`."
        )

    def _board_project(self, core: CompiledCore, files: Mapping[str, str]) -> dict[str, str]:
        """The board's `files`, moved beside the script that makes a bitstream of them."""
        script = _BOARD_START.format(top=board_top_name(core), part=self.part)
        script += "".join(f"set_property {x} {y} [current_design]\n" for x, y in self.properties)
        script += f"{_IMPLEMENT}write_bitstream -force design.bit\n"
        moved = {f"vivado/{Path(name).name}": text for name, text in files.items()}
        return moved | {"vivado/build.tcl": script}


def _is_for_vivado(board: Board) -> bool:
    return board.family.constraints_suffix == Series7.constraints_suffix


def _run(program: str, sources: Mapping[str, str], top: str) -> Path:
    """Runs the project, and gives its cached folder. One that misses timing is cached too."""

    def build(folder: Path) -> None:
        (folder / "vivado").mkdir()
        for name, text in sources.items():
            (folder / name).write_text(text, encoding="utf-8")
        done = subprocess.run(
            [program, *_BATCH, "vivado/build.tcl"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        made = not done.returncode and (folder / "vivado/design.bit").is_file()
        timed = (folder / _TIMING).is_file()
        if not (timed and (made or not read_slacks(_text(folder / _TIMING)).met)):
            lines = (done.stdout + done.stderr).splitlines()
            errors = [line for line in lines if line.startswith("ERROR")]
            advice = "For the whole log, run vivado/build.tcl in the design's folder."
            raise ToolError(
                "\n".join([f"Vivado failed on {top}:", *(errors or lines)[-8:], advice])
            )

    # Each release is installed in a folder of its own, so its path stands for its version.
    key = [str(Path(program).resolve()), dict(sources)]
    return cached_build("vivado", key, f"Running Vivado on {top}", build)


def _built(design: B, clock: PllSetting, files: Mapping[str, str], folder: Path) -> Built[B]:
    """The result of a run. It raises if timing was missed."""
    slacks, mhz = read_slacks(_text(folder / _TIMING)), float(clock.mhz)
    fmax = 1000 / (1000 / mhz - slacks.setup)
    if not slacks.met:
        remedy = f" Compile it with --clock-mhz {int(fmax)} or less." if slacks.setup < 0 else ""
        raise BuildError(
            f"The design misses timing at {mhz:g} MHz, so there is no bitstream. Its slack is "
            f"{slacks.setup:g} ns for set-up, {slacks.hold:g} for hold and {slacks.pulse_width:g} "
            f"for pulse width.{remedy} Vivado's report is {folder / _TIMING}"
        )
    used = read_utilisation(_text(folder / "vivado/utilization.txt"))
    clocks = {
        "clock_mhz": math.floor(clock.mhz * 1000) / 1000,
        "fmax_mhz": math.floor(fmax * 1000) / 1000,
    }
    figures = {"placed": used.counts() | clocks, "critical_path": list(slacks.critical_path)}
    return Built(design, figures, files, (folder / "vivado/design.bit").read_bytes())


def _text(report: Path) -> str:
    return report.read_text(errors="replace")
